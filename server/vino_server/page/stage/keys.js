// The keyboard. Keys act only in the editor, and never while something is being typed.

import { checkAndGoOn } from "../actions/checking.js";
import { ask } from "../actions/dialogs.js";
import { deleteSelected, inTurn, labelSelected, nudge, select, toggleExample, travel } from "../actions/editing.js";
import { chooseLabel, stepThreshold } from "../actions/labels.js";
import { openPhoto, step } from "../actions/navigation.js";
import { labelNames, selectedIn } from "../state/boxes.js";
import { keep, set, state } from "../state/state.js";
import { move, show, viewOf } from "./viewport.js";

/** @import { Point } from "../lib/geometry.js" */
/** @import { Desk, Editor } from "../state/types.js" */

export const ZOOM_STEP = 1.5;
/** @type {Record<string, Point | undefined>} */
const ARROWS = { arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, -1], arrowdown: [0, 1] };
const TEXT_FIELD = "input:not([type=checkbox], [type=range])";
/** Only these go on while they are held down. */
const REPEATING = ["arrowup", "arrowdown", "+", "=", "-"];

/** @type {Record<string, ((desk: Desk, editor: Editor) => unknown) | undefined>} */
const KEYS = {
  c: checkAndGoOn,
  e: toggleExample,
  x: (desk) => deleteSelected(desk, true),
  delete: (desk) => deleteSelected(desk, false),
  backspace: (desk) => deleteSelected(desk, false),
  n: (desk, editor) => (selectedIn(desk) ? set(editor, { typed: "" }) : chooseLabel(desk, "")),
  z: (desk, editor) => travel(desk, editor, "past"),
  y: (desk, editor) => travel(desk, editor, "future"),
  d: () => set(state, { tool: "draw" }),
  w: () => set(state, { tool: "click" }),
  h: () => set(state, { tool: "pan" }),
  g: (_, editor) => set(editor, { crops: !editor.crops }),
  m: (desk) => keep(desk, { masks: !desk.kept.masks }),
  0: (_, editor) => set(editor, { view: null }),
  "+": (_, editor) => move(editor, ZOOM_STEP),
  "=": (_, editor) => move(editor, ZOOM_STEP),
  "-": (_, editor) => move(editor, 1 / ZOOM_STEP),
  "[": (desk) => stepThreshold(desk, -0.05),
  "]": (desk) => stepThreshold(desk, 0.05),
  arrowleft: (desk) => step(desk, -1),
  arrowright: (desk) => step(desk, 1),
  arrowup: (desk, editor) => stepBox(desk, editor, "before"),
  arrowdown: (desk, editor) => stepBox(desk, editor, "after"),
  escape,
};

export const showKeys = () =>
  ask({
    title: "Mouse and keys",
    table: [
      ["Drag", "Draw a box; with Shift, mark what not to find"],
      ["Click, ↓, ↑", "Select a box; the arrows go from the least sure"],
      ["Shift + arrows", "Move the selected box; with Ctrl too, resize it"],
      ["1 to 9, N", "Give the selected box a label, or choose the next box's; N is a new one"],
      ["Delete", "Delete the selected box"],
      ["E, X", "Teach the bank that it is an example, or that it is not"],
      ["C", "Check the photo, and go to the most doubtful one"],
      ["Z, Y", "Undo and redo, with or without Ctrl"],
      ["D, W, H", "Draw, click to box, or pan; Space pans while it is held"],
      ["Wheel, +, −, 0", "Zoom, and fit"],
      ["G, M", "Crops, and masks"],
      ["[, ]", "Lower and raise the chosen label's threshold"],
      ["←, →, Esc", "Previous and next photo, and back to the gallery"],
    ],
  });

/**
 * Past either end, it begins again with the least sure.
 * @param {Desk} desk @param {Editor} editor @param {"before" | "after"} side
 */
function stepBox(desk, editor, side) {
  const boxes = inTurn(desk, editor);
  const box = boxes.find(({ id }) => id === editor.around[side]) ?? boxes.at(0);
  if (box) show(desk, editor, box);
}

/** @param {Desk} desk @param {Editor} editor */
function escape(desk, editor) {
  if (editor.gesture) set(editor, { gesture: null });
  else if (selectedIn(desk) || editor.spotlight) select(desk);
  else if (editor.crops) set(editor, { crops: false });
  else openPhoto(desk);
}

/**
 * With the pointer on the photo, Space pans. Elsewhere it also works the control that has the focus.
 * @param {Event} event @param {boolean} spaceHeld
 */
function holdSpace(event, spaceHeld) {
  if (document.querySelector(".stage:hover") && !document.activeElement?.matches(TEXT_FIELD)) event.preventDefault();
  set(state, { spaceHeld });
}

/** @param {KeyboardEvent} event */
export function keyDown(event) {
  const [{ desk }, target, key] = [state, /** @type {Element} */ (event.target), event.key?.toLowerCase()];
  if (key === " " && desk?.editor) return holdSpace(event, true);
  const typing = target.matches(`${TEXT_FIELD}, select`) || (target.matches("[type=range]") && key in ARROWS);
  if (typing || state.dialog || document.querySelector(":popover-open")) return;
  if (key === "?") return showKeys();
  const editor = desk?.editor;
  if (!desk?.bank || !editor) return;
  const [command, arrow] = [event.ctrlKey || event.metaKey, ARROWS[key]];
  if (arrow && event.shiftKey) {
    event.preventDefault();
    const pixels = Math.max(1, Math.round(2 / viewOf(editor).scale));
    return nudge(desk, editor, [arrow[0] * pixels, arrow[1] * pixels], command);
  }
  // The browser keeps its own shortcuts. Some layouts need Alt for the brackets.
  if (event.altKey ? !["[", "]"].includes(key) : command && !["z", "y"].includes(key)) return;
  const label = /^[1-9]$/.test(key) && labelNames(desk)[Number(key) - 1];
  const action = label
    ? () => (selectedIn(desk) ? labelSelected : chooseLabel)(desk, label)
    : KEYS[key === "z" && event.shiftKey ? "y" : key];
  if (!action) return;
  event.preventDefault();
  if ((!event.repeat || REPEATING.includes(key)) && (!editor.gesture || key === "escape")) action(desk, editor);
}

/** @param {Event} event A key's release, or the window's losing the focus. */
export function keyUp(event) {
  if (state.spaceHeld && !(event instanceof KeyboardEvent && event.key !== " ")) holdSpace(event, false);
}
