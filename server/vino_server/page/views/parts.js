// Small pieces that several views use.

import { h } from "../lib/dom.js";
import { colourOf } from "../state/colours.js";
import { standingOf, STANDINGS } from "../state/standing.js";

/** @import { Child, Props } from "../lib/dom.js" */
/** @import { Desk, Photo } from "../state/types.js" */

const ICONS = {
  back: "M15 5l-7 7 7 7",
  forward: "M9 5l7 7-7 7",
  gallery: "M4 4h6v6H4zM14 4h6v6h-6zM4 14h6v6H4zM14 14h6v6h-6z",
  draw: "M4 4h12v4M4 4v12h4M16 12v8M12 16h8",
  click: "M10 10l10 4-4 2-2 4zM10 3v3M3 10h3M5 5l2 2",
  pan: "M12 3v18M3 12h18M9 6l3-3 3 3M9 18l3 3 3-3M6 9l-3 3 3 3M18 9l3 3-3 3",
  undo: "M9 14L4 9l5-5M4 9h10a6 6 0 010 12h-3",
  redo: "M15 14l5-5-5-5M20 9H10a6 6 0 000 12h3",
  plus: "M12 5v14M5 12h14",
  minus: "M5 12h14",
  fit: "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5",
  tick: "M5 13l4 4L19 7",
  cross: "M6 6l12 12M18 6L6 18",
  more: "M5 11.5v1M12 11.5v1M19 11.5v1",
};

/** @typedef {keyof typeof ICONS} Icon */
/** @param {Icon} name */
export const icon = (name) =>
  h("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": true }, h("path", { d: ICONS[name] }));
/** @param {Child} text @param {() => unknown} onclick @param {Props} props @param {string} look */
export const button = (text, onclick, props = {}, look = "") =>
  h(`button${look}`, { type: "button", onclick: () => onclick(), ...props }, text);
/** @param {Icon} name @param {string} label @param {() => unknown} onclick @param {Props} props */
export const iconButton = (name, label, onclick, props = {}) =>
  button(icon(name), onclick, { "aria-label": label, title: label, ...props }, ".square");
/**
 * A user's text, which must not turn the words round it.
 * @param {string} text
 */
export const name = (text) => h("bdi.name", { title: text }, text);
/** @param {Desk} desk @param {string} label */
export const swatch = (desk, label) => h("i.swatch", { style: { background: colourOf(desk, label) } });
/** @param {number} share @param {string} label */
export const progress = (share, label) => h("progress", { max: 1, value: share, "aria-label": label });

/** @param {Desk} desk @param {Photo} photo */
export function badge(desk, photo) {
  const standing = standingOf(desk, photo);
  return h("span.badge", { "data-standing": standing }, standing === "checked" && icon("tick"), STANDINGS[standing]);
}

/** @param {Blob} data @param {string} alt */
export const image = (data, alt = "") =>
  h("img", {
    alt,
    draggable: false,
    after: (element, isNew) => isNew && (element.src = URL.createObjectURL(data)),
    onload: (event) => URL.revokeObjectURL(event.target.src),
  });

/**
 * Options that show their values.
 * @param {string[]} values @returns {[string, string][]}
 */
export const plain = (values) => values.map((value) => [value, value]);

/**
 * @param {string} label @param {[value: string, text: string][]} options @param {string} value
 * @param {(value: string) => unknown} chosen
 */
export const choice = (label, options, value, chosen) =>
  h(
    "select",
    { "aria-label": label, value, onchange: (event) => chosen(event.target.value) },
    options.map(([value, text]) => h("option", { key: value, value }, text)),
  );

/**
 * @param {string} id @param {string} label
 * @param {([text: string, action: () => unknown] | false | undefined)[]} items @param {Child} face
 */
export function menu(id, label, items, face = icon("more")) {
  /** @param {MouseEvent & {currentTarget: HTMLButtonElement}} event */
  function place({ currentTarget }) {
    const { right, bottom } = currentTarget.getBoundingClientRect();
    const { style } = /** @type {HTMLElement} */ (currentTarget.popoverTargetElement);
    style.setProperty("--right", `${right}px`);
    style.setProperty("--bottom", `${bottom}px`);
  }
  const look = typeof face === "string" ? "" : ".square";
  const closing = { popovertarget: id, popovertargetaction: "hide" };
  return h(
    "span.menu",
    {},
    h(`button${look}`, { popovertarget: id, "aria-label": label, title: label, onclick: place }, face),
    h(
      "div",
      { id, popover: "" },
      items.map((item) => item && button(item[0], item[1], closing)),
    ),
  );
}
