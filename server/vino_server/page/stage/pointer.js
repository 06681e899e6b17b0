// Mouse, pen and fingers on the stage. A gesture changes the draft only when it ends, and only if nothing cancelled it.

import { addBox, addBoxAt, addNegative, commitName, LEAST_SIDE, reshape, select } from "../actions/editing.js";
import { area, distance, holds, mapRect, shifted, sides, within } from "../lib/geometry.js";
import { frameOf, selectedIn, visibleIn } from "../state/boxes.js";
import { set, state } from "../state/state.js";
import { move, toPhoto, toScreen, viewOf } from "./viewport.js";

/** @import { Point } from "../lib/geometry.js" */
/** @import { Desk, Editor, Gesture } from "../state/types.js" */

/** In pixels on screen: how far a click may slip, how near an edge must be to be taken, and the thinnest box. */
const MOUSE = { slip: 10, reach: 6, thinnest: 5 };
const FINGER = { slip: 18, reach: 16, thinnest: 10 };
/** @type {Map<number, Point>} The pointers that are down. */
const down = new Map();

/** @type {(event: MouseEvent) => Point} */
function placeOf(event) {
  const { left, top } = /** @type {Element} */ (event.currentTarget).getBoundingClientRect();
  return [event.clientX - left, event.clientY - top];
}

const toleranceOf = (/** @type {PointerEvent} */ event) => (event.pointerType === "touch" ? FINGER : MOUSE);

/**
 * The smallest, so that one inside another can be had.
 * @param {Desk} desk @param {Editor} editor @param {Point} place
 */
function boxAt(desk, editor, place) {
  const view = viewOf(editor);
  const under = visibleIn(desk, editor.photo).filter((box) => holds(box.rect, toPhoto(view, place), 2 / view.scale));
  return under.sort((a, b) => area(a.rect) - area(b.rect))[0];
}

/**
 * The selected box's edges that a drag from here would move: all four from inside it.
 * @param {Desk} desk @param {Editor} editor @param {Point} place @param {number} reach
 */
function edgesAt(desk, editor, place, reach) {
  const box = selectedIn(desk);
  const rect = box && toScreen(viewOf(editor), box.rect);
  if (!rect || !holds(rect, place, reach)) return [];
  const inset = (/** @type {number} */ edge) => (place[edge % 2] - rect[edge]) * (edge < 2 ? 1 : -1);
  const near = [0, 1, 2, 3].filter((edge) => inset(edge) < Math.min(reach, sides(rect)[edge % 2] / 4));
  return near.length ? near : [0, 1, 2, 3];
}

/** @param {Desk} desk @param {Editor} editor @param {PointerEvent} event */
function press(desk, editor, event) {
  const [canvas, start] = [/** @type {HTMLElement} */ (event.currentTarget), placeOf(event)];
  commitName(desk);
  canvas.focus({ preventScroll: true });
  event.preventDefault(); // Or the canvas would take the focus back from a name that is asked for.
  canvas.setPointerCapture(event.pointerId);
  if (event.isPrimary) down.clear();
  down.set(event.pointerId, start);
  const edges = edgesAt(desk, editor, start, toleranceOf(event).reach);
  const onlyPans = down.size > 1 || event.button !== 0 || state.spaceHeld;
  const kind =
    onlyPans || state.tool === "pan" ? "pan" : event.shiftKey ? "negative" : edges.length ? "reshape" : "draw";
  set(editor, {
    hovered: "",
    gesture: { kind, start, from: toPhoto(viewOf(editor), start), edges, dragged: onlyPans, rect: null },
  });
}

/** @param {Desk} desk @param {Editor} editor @param {PointerEvent} event */
function drag(desk, editor, event) {
  const [{ gesture }, place, last] = [editor, placeOf(event), down.get(event.pointerId)];
  if (!last) return hover(desk, editor, event);
  const other = [...down].find(([id]) => id !== event.pointerId)?.[1];
  down.set(event.pointerId, place);
  if (!gesture) return;
  const slip = gesture.kind === "reshape" ? toleranceOf(event).reach : toleranceOf(event).slip;
  set(gesture, { dragged: gesture.dragged || distance(gesture.start, place) >= slip });
  if (other) {
    /** @type {(point: Point) => Point} */
    const between = ([x, y]) => [(x + other[0]) / 2, (y + other[1]) / 2];
    move(editor, distance(place, other) / (distance(last, other) || 1), between(last), between(place));
  } else if (gesture.kind === "pan") move(editor, 1, last, place);
  else if (gesture.dragged) set(gesture, { rect: draggedRect(desk, editor, gesture, place) });
}

/** @param {Desk} desk @param {Editor} editor @param {Gesture} gesture @param {Point} place */
function draggedRect(desk, editor, { kind, from, edges }, place) {
  const [view, frame, box] = [viewOf(editor), frameOf(editor.photo), selectedIn(desk)];
  const to = toPhoto(view, place);
  if (kind !== "reshape") return within([...from, ...to], frame);
  if (!box) return null;
  /** @type {Point} */
  const by = [to[0] - from[0], to[1] - from[1]];
  if (edges.length === 4) return shifted(box.rect, by, frame);
  return within(
    mapRect(box.rect, (value, edge) => value + (edges.includes(edge) ? by[edge % 2] : 0)),
    frame,
  );
}

/** @param {Desk} desk @param {Editor} editor @param {PointerEvent} event */
function hover(desk, editor, event) {
  const edges = edgesAt(desk, editor, placeOf(event), MOUSE.reach);
  const compass = [1, 3, 0, 2]
    .filter((edge) => edges.includes(edge))
    .map((edge) => "wnes"[edge])
    .join("");
  const cursor = edges.length === 4 ? "move" : compass && `${compass}-resize`;
  const hovered = boxAt(desk, editor, placeOf(event))?.id ?? "";
  if (hovered !== editor.hovered || cursor !== editor.cursor) set(editor, { hovered, cursor });
}

/** @param {Desk} desk @param {Editor} editor @param {PointerEvent} event */
function lift(desk, editor, event) {
  const { gesture, photo } = editor;
  if (!down.delete(event.pointerId) || down.size) return;
  set(editor, { gesture: null });
  if (!gesture) return;
  const [{ kind, rect, start, from }, view] = [gesture, viewOf(editor)];
  if (!gesture.dragged) {
    if (state.tool === "click" && kind === "draw" && holds(frameOf(photo), from)) addBoxAt(desk, editor, from);
    else select(desk, boxAt(desk, editor, start));
  } else if (rect && kind === "reshape") reshape(desk, rect);
  else if (rect && Math.min(...sides(rect)) >= Math.max(LEAST_SIDE, toleranceOf(event).thinnest / view.scale)) {
    if (kind === "draw") addBox(desk, photo, rect);
    if (kind === "negative") addNegative(desk, photo, rect);
  }
}

/** @param {Desk} desk @param {Editor} editor */
export const pointerHandlers = (desk, editor) => ({
  onpointerdown: (/** @type {PointerEvent} */ event) => editor.picture && press(desk, editor, event),
  onpointermove: (/** @type {PointerEvent} */ event) => editor.picture && drag(desk, editor, event),
  onpointerup: (/** @type {PointerEvent} */ event) => lift(desk, editor, event),
  onpointerleave: () => set(editor, { hovered: "" }),
  onpointercancel() {
    down.clear();
    set(editor, { gesture: null });
  },
  oncontextmenu: (/** @type {Event} */ event) => event.preventDefault(),
  onwheel(/** @type {WheelEvent} */ event) {
    event.preventDefault();
    // A pinch on a touchpad comes as a wheel with Ctrl, in small steps.
    if (!editor.gesture)
      move(editor, Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : event.ctrlKey ? 0.01 : 0.002)), placeOf(event));
  },
});
