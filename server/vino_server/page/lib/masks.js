// COCO's compressed run lengths.

/** @typedef {{size: [number, number], counts: string}} Mask */

/** @param {string} text */
function runLengths(text) {
  /** @type {number[]} */
  const runs = [];
  for (let position = 0; position < text.length; ) {
    let value = 0;
    let place = 1;
    let digit;
    do {
      digit = text.charCodeAt(position++) - 48;
      value += (digit & 31) * place;
      place *= 32;
    } while (digit & 32);
    if (digit & 16) value -= place;
    runs.push(runs.length > 2 ? value + runs[runs.length - 2] : value);
  }
  return runs;
}

/** @param {Mask} mask */
export const maskArea = (mask) => runLengths(mask.counts).reduce((sum, length, index) => sum + (index % 2) * length, 0);

/** @param {Mask} mask */
export function maskPath({ size: [height], counts }) {
  const path = new Path2D();
  let start = 0;
  runLengths(counts).forEach((length, index) => {
    // Runs go down the columns, and every second one is the object.
    for (let at = start; index % 2 && at < start + length; ) {
      const part = Math.min(start + length - at, height - (at % height));
      path.rect(Math.floor(at / height), at % height, 1, part);
      at += part;
    }
    start += length;
  });
  return path;
}
