// The side panels. Users' text only ever goes in as text nodes.

import { colourOf } from "./stage.js";

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function row(tag, labelId, name, count) {
  const swatch = element("i");
  swatch.style.background = colourOf(labelId);
  return element(tag, { className: "row" }, swatch, element("bdi", {}, name), element("span", {}, count));
}

/** `actions` has choose(label), remove(id) and picture(id), which resolves to an address. */
export function showBank(bank, actions) {
  const examples = Map.groupBy(bank?.examples ?? [], (example) => example.label_id);
  const labels = [...(bank?.labels ?? []), ...(examples.has(null) ? [{ id: null, name: "not any of these" }] : [])];
  $("classes").replaceChildren(
    ...labels.flatMap((label) => [
      Object.assign(row("button", label.id, label.name, label.examples ?? ""), {
        onclick: () => label.id === null || actions.choose(label.name),
      }),
      element("div", { className: "examples" }, ...(examples.get(label.id) ?? []).map((item) => tile(item, actions))),
    ]),
  );
  $("labels").replaceChildren(...(bank?.labels ?? []).map(({ name }) => element("option", { value: name })));
  $("no-examples").hidden = Boolean(bank?.example_count);
  $("more").hidden = !bank?.next_cursor;
  $("export").disabled = !bank;
}

function tile(example, actions) {
  const face = example.text ? element("span", {}, example.text) : element("img", { alt: example.label ?? "negative" });
  if (!example.text) actions.picture(example.id).then((src) => Object.assign(face, { src }), () => {});
  const flag = example.negative ? "not this" : example.odd ? "odd" : null;
  const title = example.odd ? "Looks unlike the rest of its class" : (example.source ?? "");
  const remove = element("button", { ariaLabel: "Delete this example", onclick: () => actions.remove(example.id) }, "×");
  const className = `example${example.odd ? " odd" : ""}`;
  return element("div", { className, title }, face, ...(flag ? [element("b", {}, flag)] : []), remove);
}

/** `detections` is null while there is no result. */
export function showCounts(detections, note) {
  const groups = [...Map.groupBy(detections ?? [], (found) => found.label_id)].sort(([a], [b]) => a - b);
  $("total").textContent = detections?.length ?? "–";
  $("counts").replaceChildren(...groups.map(([id, found]) => row("li", id, found[0].label, found.length)));
  $("note").textContent = note;
}

export function showImages(images, current, open) {
  const button = (image) =>
    element(
      "button",
      { title: image.file.name, ariaCurrent: String(image === current), onclick: () => open(image) },
      element("img", { src: image.picture.src, alt: image.file.name }),
    );
  $("images").replaceChildren(...images.map(button));
  $("strip").hidden = !images.length;
  $("welcome").hidden = Boolean(images.length);
}
