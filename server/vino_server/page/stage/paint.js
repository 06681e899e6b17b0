// Drawing the open photo and its boxes.

import { centre, cornerAndSides, mapRect, sides } from "../lib/geometry.js";
import { maskPath } from "../lib/masks.js";
import { memory } from "../lib/memory.js";
import { frameOf, visibleIn } from "../state/boxes.js";
import { colourOf, NEGATIVE } from "../state/colours.js";
import { standingOf } from "../state/standing.js";
import { state } from "../state/state.js";
import { toScreen, viewOf } from "./viewport.js";

/** @import { Rect } from "../lib/geometry.js" */
/** @import { Box, Desk, Editor } from "../state/types.js" */
/** @typedef {CanvasRenderingContext2D} Pen */

const INK = "#0e1016";
const SPOT_MARGIN = 28;
const knownPaths = memory();

/**
 * Sizes a canvas to the screen's pixels, and clears it.
 * @param {HTMLCanvasElement} canvas @param {number} width @param {number} height
 */
function penFor(canvas, width, height) {
  const [across, down] = [width, height].map((side) => Math.round(side * devicePixelRatio));
  if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
  const pen = /** @type {Pen} */ (canvas.getContext("2d"));
  pen.reset();
  pen.scale(devicePixelRatio, devicePixelRatio);
  return pen;
}

/** @param {Desk} desk @param {Box} box */
const colourOfBox = (desk, box) => (box.gone ? NEGATIVE : colourOf(desk, box.label));

/** @param {HTMLCanvasElement} canvas @param {Desk} desk @param {Editor} editor */
export function paintStage(canvas, desk, editor) {
  const [pen, { photo, picture, gesture }] = [penFor(canvas, ...state.stage), editor];
  if (!picture) return;
  const [view, boxes] = [viewOf(editor), visibleIn(desk, photo)];
  pen.save();
  pen.transform(view.scale, 0, 0, view.scale, view.x, view.y);
  pen.drawImage(picture, 0, 0, photo.width, photo.height);
  pen.globalAlpha = 0.35;
  for (const { mask, label, gone } of boxes) {
    if (!mask || gone) continue;
    pen.fillStyle = colourOf(desk, label);
    pen.fill(knownPaths(mask, [], () => maskPath(mask)));
  }
  pen.restore();
  if (photo.region) shadeAround(pen, toScreen(view, frameOf(photo)));

  const outdated = standingOf(desk, photo) === "outdated";
  const placeOf = (/** @type {Box} */ box) =>
    toScreen(view, (box.id === editor.selected && gesture?.kind === "reshape" && gesture.rect) || box.rect);
  for (const box of boxes) {
    pen.globalAlpha = outdated && box.score !== null ? 0.45 : 1;
    outline(
      pen,
      placeOf(box),
      colourOfBox(desk, box),
      box.teach || box.id === editor.hovered ? 3 : 1.5,
      box.gone || !box.label,
    );
  }
  pen.globalAlpha = 1;
  for (const box of boxes.filter(({ id }) => id === editor.selected || id === editor.hovered)) {
    if (box.id === editor.selected) handles(pen, placeOf(box));
    tag(pen, placeOf(box), caption(box), colourOfBox(desk, box));
  }
  if (gesture?.rect && gesture.kind !== "reshape") {
    outline(
      pen,
      toScreen(view, gesture.rect),
      gesture.kind === "negative" ? NEGATIVE : colourOf(desk, desk.kept.label),
      2,
      true,
    );
  }
  if (editor.spotlight) {
    const lit = mapRect(
      toScreen(view, editor.spotlight),
      (value, edge) => value + (edge < 2 ? -SPOT_MARGIN : SPOT_MARGIN),
    );
    shadeAround(pen, lit);
    outline(pen, lit, "#fff", 1.5, true);
  }
  for (const point of editor.clicks) {
    const [x, y] = toScreen(view, [...point, ...point]);
    outline(pen, [x - 5, y - 5, x + 5, y + 5], "#fff", 2, false);
  }
}

/** @param {Box} box */
export function caption({ label, score, gone, teach }) {
  if (gone) return label ? `not ${label}` : "not any label";
  return [label || "no name", teach ? "example" : score?.toFixed(2)].filter(Boolean).join(" · ");
}

/** @param {Pen} pen @param {Rect} rect @param {string} colour @param {number} width @param {boolean} [dashed] */
function outline(pen, rect, colour, width, dashed) {
  Object.assign(pen, { strokeStyle: "#0007", lineWidth: width + 2 }).strokeRect(...cornerAndSides(rect));
  pen.setLineDash(dashed ? [6, 4] : []);
  Object.assign(pen, { strokeStyle: colour, lineWidth: width }).strokeRect(...cornerAndSides(rect));
  pen.setLineDash([]);
}

/** @param {Pen} pen @param {Rect} rect */
function handles(pen, rect) {
  outline(pen, rect, "#fff", 2);
  for (const x of [rect[0], rect[2]]) {
    for (const y of [rect[1], rect[3]]) {
      Object.assign(pen, { fillStyle: INK }).fillRect(x - 5, y - 5, 10, 10);
      Object.assign(pen, { fillStyle: "#fff" }).fillRect(x - 4, y - 4, 8, 8);
    }
  }
}

/** @param {Pen} pen @param {Rect} rect @param {string} text @param {string} colour */
function tag(pen, [x1, y1, , y2], text, colour) {
  pen.font = "600 12px system-ui, sans-serif";
  const width = Math.min(pen.measureText(text).width, 260) + 12;
  const [x, y] = [Math.max(Math.min(x1 - 1, state.stage[0] - width), 0), y1 < 28 ? y2 + 7 : y1 - 27];
  pen.beginPath();
  pen.roundRect(x, y, width, 20, 5);
  Object.assign(pen, { fillStyle: colour }).fill();
  Object.assign(pen, { fillStyle: INK }).fillText(text, x + 6, y + 14, 260);
}

/** @param {Pen} pen @param {Rect} rect */
function shadeAround(pen, rect) {
  pen.beginPath();
  pen.rect(0, 0, ...state.stage);
  pen.rect(...cornerAndSides(rect));
  Object.assign(pen, { fillStyle: "#0e1016a0" }).fill("evenodd");
}

/**
 * A box with a little of what is round it.
 * @param {HTMLCanvasElement} canvas @param {Editor} editor @param {Rect} rect @param {string} colour
 */
export function paintCrop(canvas, { photo, picture }, rect, colour) {
  const side = 96;
  const [pen, scale, [x, y]] = [penFor(canvas, side, side), side / (1.35 * Math.max(...sides(rect))), centre(rect)];
  const view = { scale, x: side / 2 - x * scale, y: side / 2 - y * scale };
  if (picture) pen.drawImage(picture, ...cornerAndSides(toScreen(view, [0, 0, photo.width, photo.height])));
  outline(pen, toScreen(view, rect), colour, 2);
}
