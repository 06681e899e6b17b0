/**
 * @typedef {[number, number]} Point
 * @typedef {[number, number, number, number]} Rect x1, y1, x2, y2, in pixels of the upright photo.
 */

/** @type {(value: number, least: number, most: number) => number} */
export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
/** @type {(rect: Rect) => Point} */
export const sides = ([x1, y1, x2, y2]) => [x2 - x1, y2 - y1];
/** @type {(rect: Rect) => Point} */
export const centre = ([x1, y1, x2, y2]) => [(x1 + x2) / 2, (y1 + y2) / 2];
/** @type {(rect: Rect) => number} */
export const area = ([x1, y1, x2, y2]) => Math.max(x2 - x1, 0) * Math.max(y2 - y1, 0);
/** @type {(rect: Rect) => Rect} As canvases and COCO want it. */
export const cornerAndSides = (rect) => [rect[0], rect[1], ...sides(rect)];
/** @type {(a: Point, b: Point) => number} */
export const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
/** @type {(rect: Rect, point: Point, reach?: number) => boolean} */
export const holds = ([x1, y1, x2, y2], [x, y], reach = 0) =>
  x >= x1 - reach && x <= x2 + reach && y >= y1 - reach && y <= y2 + reach;
/** @type {(rect: Rect, change: (value: number, index: number) => number) => Rect} */
export const mapRect = (rect, change) => /** @type {Rect} */ (rect.map(change));
/** @type {(rect: Rect) => Rect} To the server's own precision. */
export const rounded = (rect) => mapRect(rect, (value) => Math.round(value * 100) / 100);

/**
 * With its corners in order, and cut to the frame.
 * @param {Rect} rect @param {Rect} frame
 */
export function within([x1, y1, x2, y2], frame) {
  /** @type {Rect} */
  const ordered = [Math.min(x1, x2), Math.min(y1, y2), Math.max(x1, x2), Math.max(y1, y2)];
  return rounded(mapRect(ordered, (value, index) => clamp(value, frame[index % 2], frame[(index % 2) + 2])));
}

/**
 * Moved as far as the frame allows.
 * @param {Rect} rect @param {Point} by @param {Rect} frame
 */
export function shifted(rect, by, frame) {
  const step = by.map((value, axis) => clamp(value, frame[axis] - rect[axis], frame[axis + 2] - rect[axis + 2]));
  return rounded(mapRect(rect, (value, index) => value + step[index % 2]));
}

/**
 * Intersection over union.
 * @param {Rect} a @param {Rect} b
 */
export function overlap(a, b) {
  const shared = area([Math.max(a[0], b[0]), Math.max(a[1], b[1]), Math.min(a[2], b[2]), Math.min(a[3], b[3])]);
  return shared && shared / (area(a) + area(b) - shared);
}

/**
 * The item that overlaps most, if any does by more than `least`.
 * @template {{rect: Rect}} T
 * @param {Iterable<T>} items @param {Rect} rect @param {number} least
 */
export function nearest(items, rect, least) {
  let best;
  for (const item of items) {
    const share = overlap(item.rect, rect);
    if (share > least) [best, least] = [item, share];
  }
  return best;
}
