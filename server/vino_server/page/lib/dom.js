// Views describe elements with `h`, and `patch` makes the document match. Text is only ever set as text.

/**
 * @typedef {object} Special
 * @property {string | number} [key] Tells siblings apart when their order changes.
 * @property {Record<string, string>} [style]
 * @property {(element: any, isNew: boolean) => void} [after] Called once the document is up to date.
 * @typedef {Special & {[on: `on${string}`]: (event: any) => unknown} & Record<string, unknown>} Props
 * @typedef {{selector: string, props: Props, children: (View | string)[]}} View
 * @typedef {View | string | number | false | null | undefined} Child
 */

const PROPERTIES = new Set(["value", "checked", "disabled", "hidden"]);
const SVG_TAGS = new Set(["svg", "path", "circle"]);
/** @type {WeakMap<Node, {key: string, props: Props}>} */
const rendered = new WeakMap();

/**
 * @param {string} selector A tag, with any classes: "button.primary".
 * @param {Props} props
 * @param {(Child | (Child | Child[])[])[]} children
 * @returns {View}
 */
export function h(selector, props = {}, ...children) {
  const shown = children.flat(2).flatMap((child) => (child || child === 0 ? [child] : []));
  return { selector, props, children: shown.map((child) => (typeof child === "number" ? String(child) : child)) };
}

/** @param {Element} root @param {Child[]} views */
export function patch(root, views) {
  /** @type {(() => void)[]} */
  const hooks = [];
  patchChildren(root, h("", {}, views).children, hooks);
  for (const hook of hooks) hook();
}

/** @param {Element} parent @param {(View | string)[]} views @param {(() => void)[]} hooks */
function patchChildren(parent, views, hooks) {
  const seen = new Map();
  const keys = views.map((view) => {
    const kind = typeof view === "string" ? "" : `${view.selector} ${view.props.key}`;
    seen.set(kind, (seen.get(kind) ?? 0) + 1);
    return `${kind} ${seen.get(kind)}`;
  });
  const [wanted, kept] = [new Set(keys), new Map()];
  for (const node of [...parent.childNodes]) {
    const key = rendered.get(node)?.key ?? "";
    if (wanted.has(key)) kept.set(key, node);
    else node.remove();
  }
  let next = parent.firstChild;
  views.forEach((view, index) => {
    const node = kept.get(keys[index]) ?? create(view);
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
    const before = rendered.get(node)?.props;
    rendered.set(node, { key: keys[index], props: typeof view === "string" ? {} : view.props });
    if (typeof view === "string") {
      if (node.data !== view) node.data = view;
      return;
    }
    if (before === view.props) return; // A view that was remembered.
    patchChildren(node, view.children, hooks);
    patchProps(node, before ?? {}, view.props);
    const { after } = view.props;
    if (after) hooks.push(() => after(node, !before));
  });
}

/** @param {View | string} view */
function create(view) {
  if (typeof view === "string") return document.createTextNode(view);
  const [tag, ...classes] = view.selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  return element;
}

/** @param {any} element @param {Props} before @param {Props} props */
function patchProps(element, before, props) {
  for (const name of Object.keys({ ...before, ...props })) {
    const value = props[name];
    if (name === "key" || name === "after") continue;
    if (name === "style") {
      for (const rule of Object.entries(props.style ?? {})) element.style.setProperty(...rule);
    } else if (name.startsWith("on")) {
      // What a handler returns is dropped, since `false` would cancel the event.
      element[name] = typeof value === "function" ? (/** @type {Event} */ event) => void value(event) : null;
    } else if (PROPERTIES.has(name)) {
      // The user changes these too, so it is the element that they are compared with.
      if (!(name in before) || element[name] !== value) element[name] = value;
    } else if (value === undefined) {
      element.removeAttribute(name);
    } else if (value !== before[name]) {
      element.setAttribute(name, value);
    }
  }
}
