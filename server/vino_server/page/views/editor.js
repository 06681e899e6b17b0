// One photo: its tools, the stage or the crops, and the selected box's controls.

import { canCheck, checkAndGoOn } from "../actions/checking.js";
import { commitName, deleteSelected, labelSelected, stepsOf, toggleExample, travel } from "../actions/editing.js";
import { chooseLabel } from "../actions/labels.js";
import { neighbour, openPhoto, step } from "../actions/navigation.js";
import { retry } from "../actions/photos.js";
import { h } from "../lib/dom.js";
import { percent } from "../lib/words.js";
import { ZOOM_STEP } from "../stage/keys.js";
import { paintStage } from "../stage/paint.js";
import { pointerHandlers } from "../stage/pointer.js";
import { move, viewOf } from "../stage/viewport.js";
import { labelNames, nextLabel, selectedIn } from "../state/boxes.js";
import { standingOf } from "../state/standing.js";
import { set, state } from "../state/state.js";
import { cropGrid } from "./crops.js";
import { badge, button, choice, icon, iconButton, name, plain } from "./parts.js";

/** @import { Box, Desk, Editor, State } from "../state/types.js" */

/** @type {[State["tool"], string][]} */
const TOOLS = [
  ["draw", "Draw (D)"],
  ["click", "Click to box (W)"],
  ["pan", "Pan (H)"],
];
const NEW_LABEL = " new"; // No label begins with a space.

const sizes = new ResizeObserver((entries) => {
  const { width, height } = entries[entries.length - 1].contentRect;
  if (width && height) set(state, { stage: [width, height] });
});

/** @param {Desk} desk @param {Editor} editor */
export function editorView(desk, editor) {
  const box = selectedIn(desk);
  return h(
    "main.editor",
    {},
    titleBar(desk, editor),
    toolBar(desk, editor),
    h(
      "div.stage",
      {},
      canvas(desk, editor),
      editor.crops && editor.picture && cropGrid(desk, editor),
      !editor.picture && noPicture(desk, editor),
    ),
    h("div.bar.selection", {}, box ? boxControls(desk, editor, box) : hint(desk, editor)),
  );
}

/** @param {Desk} desk @param {Editor} editor */
function titleBar(desk, editor) {
  const done = ["checked", "saving"].includes(standingOf(desk, editor.photo));
  return h(
    "div.bar.title",
    {},
    iconButton("gallery", "Gallery (Esc)", () => openPhoto(desk)),
    iconButton("back", "Previous photo (←)", () => step(desk, -1), { disabled: !neighbour(desk, -1) }),
    iconButton("forward", "Next photo (→)", () => step(desk, 1), { disabled: !neighbour(desk, 1) }),
    h("h2", {}, name(editor.photo.name)),
    badge(desk, editor.photo),
    h("span.spacer"),
    h(
      "button.primary",
      {
        title: "Every object has its box, and every box is right (C)",
        disabled: !canCheck(desk, editor),
        // The second click of a double one would check the next photo unseen.
        onclick: (event) => event.detail < 2 && checkAndGoOn(desk, editor),
      },
      icon("tick"),
      done ? "Next to check" : "Check and next",
    ),
  );
}

/** @param {Desk} desk @param {Editor} editor */
function toolBar(desk, editor) {
  const { past, future } = stepsOf(desk, editor.photo);
  return h(
    "div.bar.tools",
    {},
    h(
      "span.group",
      {},
      TOOLS.map(([tool, label]) =>
        iconButton(tool, label, () => set(state, { tool }), { "aria-pressed": state.tool === tool }),
      ),
    ),
    h(
      "span.group",
      {},
      iconButton("undo", "Undo (Z)", () => travel(desk, editor, "past"), { disabled: !past.length }),
      iconButton("redo", "Redo (Y)", () => travel(desk, editor, "future"), { disabled: !future.length }),
    ),
    h(
      "span.group",
      {},
      iconButton("minus", "Zoom out (−)", () => move(editor, 1 / ZOOM_STEP)),
      iconButton("plus", "Zoom in (+)", () => move(editor, ZOOM_STEP)),
      iconButton("fit", "Fit (0)", () => set(editor, { view: null })),
    ),
    editor.picture && h("span.zoom.quiet.wide-only", {}, percent(viewOf(editor).scale)),
    h("span.spacer"),
    button("Crops", () => set(editor, { crops: !editor.crops }), {
      "aria-pressed": editor.crops,
      title: "One label's boxes, least sure first (G)",
    }),
  );
}

/** @param {Desk} desk @param {Editor} editor */
function canvas(desk, editor) {
  const panning = state.spaceHeld || state.tool === "pan";
  return h("canvas.photo", {
    tabindex: -1,
    role: "img",
    "aria-label": "The photo. Drag to draw a box.",
    "aria-busy": !editor.picture,
    style: { cursor: panning ? "grab" : editor.cursor || (state.tool === "click" ? "cell" : "crosshair") },
    ...pointerHandlers(desk, editor),
    after(element, isNew) {
      if (isNew) sizes.disconnect();
      if (isNew) sizes.observe(element);
      if (!editor.crops) paintStage(element, desk, editor);
    },
  });
}

/** @param {Desk} desk @param {Editor} editor */
const noPicture = (desk, { problem, photo }) =>
  problem
    ? h(
        "div.empty",
        {},
        h("p", {}, `This photo cannot be shown. ${problem}`),
        button("Try again", () => retry(desk, [photo])),
      )
    : h("div.empty", {}, h("p.working", {}, "Opening…"));

/** @param {Desk} desk @param {Editor} editor */
function hint(desk, { crops, spotlight }) {
  if (spotlight) return h("p.quiet", {}, "The bank disagrees with the check here. If it is right, correct the photo.");
  if (crops) return h("p.quiet", {}, "Click a crop to change its label, or its × to delete it.");
  if (state.tool === "pan") return h("p.quiet", {}, "Drag to move the photo.");
  const how = state.tool === "click" ? "Click an object to box it" : "Drag to draw a box";
  if (!labelNames(desk).length) return h("p.quiet", {}, `${how}, then give it a name.`);
  /** @param {string} label */
  function chosen(label) {
    chooseLabel(desk, label);
    focusStage();
  }
  return [
    h("span.quiet", {}, `${how} as`),
    choice("Label of the next box", [...plain(labelNames(desk)), ["", "A new label"]], nextLabel(desk), chosen),
  ];
}

/** @param {Desk} desk @param {Editor} editor @param {Box} box */
function boxControls(desk, editor, box) {
  const options = plain([...new Set([...labelNames(desk), box.label])].filter(Boolean));
  if (!box.label) options.push(["", box.gone ? "any label" : "No name"]);
  if (!box.gone) options.push([NEW_LABEL, "New label…"]);
  /** @param {string} label */
  function chosen(label) {
    if (label === NEW_LABEL) return set(editor, { typed: "" });
    labelSelected(desk, label);
    focusStage();
  }
  return [
    box.gone && h("span.quiet", {}, "Not"),
    editor.typed === null ? choice("Label of this box", options, box.label, chosen) : nameField(desk, editor),
    h(
      "datalist",
      { id: "label-names" },
      labelNames(desk).map((value) => h("option", { value })),
    ),
    box.score !== null && h("span.quiet.wide-only", {}, `score ${box.score.toFixed(2)}`),
    h("span.spacer"),
    box.label &&
      button("Example", () => toggleExample(desk), {
        "aria-pressed": Boolean(box.teach && !box.gone),
        title: "Teach the bank to find more like this (E)",
      }),
    box.label &&
      !box.gone &&
      button("Not this", () => deleteSelected(desk, true), {
        title: "Delete it, and teach the bank to leave such things out (X)",
      }),
    button("Delete", () => deleteSelected(desk, false), { title: "Delete" }),
  ];
}

/** So that the keys work again. */
const focusStage = () => document.querySelector("canvas")?.focus({ preventScroll: true });

/** @param {Desk} desk @param {Editor} editor */
const nameField = (desk, editor) =>
  h("input", {
    key: editor.selected,
    "aria-label": "Name of this object",
    placeholder: "Name this object",
    list: "label-names",
    maxlength: 256,
    autocomplete: "off",
    autocapitalize: "off",
    enterkeyhint: "done",
    value: editor.typed,
    after: (element, isNew) => isNew && element.focus(),
    oninput: (event) => set(editor, { typed: event.target.value }),
    onblur: () => document.hasFocus() && commitName(desk),
    onkeydown(event) {
      if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
      event.stopPropagation();
      if (event.key === "Escape") set(editor, { typed: null });
      commitName(desk);
      focusStage();
    },
  });
