// Where the photo lies on the stage.

import { select } from "../actions/editing.js";
import { centre, clamp, holds, sides } from "../lib/geometry.js";
import { set, state } from "../state/state.js";

/** @import { Point, Rect } from "../lib/geometry.js" */
/** @import { Box, Desk, Editor, Viewport } from "../state/types.js" */

const FILL = 0.96;
const CLOSEST = 32;

/** @param {Editor} editor */
const fittingScale = ({ photo }) => FILL * Math.min(state.stage[0] / photo.width, state.stage[1] / photo.height);
/** @type {() => Point} */
const middle = () => [state.stage[0] / 2, state.stage[1] / 2];
/** @type {(scale: number, inPhoto: Point, onScreen: Point) => Viewport} */
const placed = (scale, inPhoto, onScreen) => ({
  scale,
  x: onScreen[0] - inPhoto[0] * scale,
  y: onScreen[1] - inPhoto[1] * scale,
});

/** @param {Editor} editor */
export const viewOf = (editor) =>
  editor.view ?? placed(fittingScale(editor), [editor.photo.width / 2, editor.photo.height / 2], middle());
/** @type {(view: Viewport, point: Point) => Point} */
export const toPhoto = ({ scale, x, y }, point) => [(point[0] - x) / scale, (point[1] - y) / scale];
/** @type {(view: Viewport, rect: Rect) => Rect} */
export const toScreen = ({ scale, x, y }, rect) => [
  rect[0] * scale + x,
  rect[1] * scale + y,
  rect[2] * scale + x,
  rect[3] * scale + y,
];

/**
 * Zooms about `from`, and carries that point to `to`. Some of the photo always stays in sight.
 * @param {Editor} editor @param {number} factor
 */
export function move(editor, factor, from = middle(), to = from) {
  if (!editor.picture) return;
  const [view, least] = [viewOf(editor), fittingScale(editor)];
  const { scale, x, y } = placed(clamp(view.scale * factor, least, Math.max(CLOSEST, least)), toPhoto(view, from), to);
  const [across, down] = middle();
  const kept = {
    scale,
    x: clamp(x, across - editor.photo.width * scale, across),
    y: clamp(y, down - editor.photo.height * scale, down),
  };
  set(editor, { view: factor < 1 && scale === least ? null : kept });
}

/**
 * Selects a box, and brings it into sight and near enough to judge.
 * @param {Desk} desk @param {Editor} editor @param {Box} box
 */
export function show(desk, editor, box) {
  select(desk, box);
  const [view, { rect }] = [viewOf(editor), box];
  const [x1, y1, x2, y2] = toScreen(view, rect);
  const [stage, side] = [/** @type {Rect} */ ([0, 0, ...state.stage]), Math.max(...sides(rect))];
  if (side * view.scale >= 24 && holds(stage, [x1, y1]) && holds(stage, [x2, y2])) return;
  const scale = clamp(view.scale, 64 / side, (FILL * Math.min(...state.stage)) / side);
  set(editor, { view: placed(clamp(scale, fittingScale(editor), CLOSEST), centre(rect), middle()) });
}
