import { labelNamed } from "./boxes.js";

/** @import { Desk } from "./types.js" */

const PALETTE = [
  "#22d3ee",
  "#fbbf24",
  "#f472b6",
  "#a3e635",
  "#a78bfa",
  "#fb923c",
  "#60a5fa",
  "#34d399",
  "#fde68a",
  "#e879f9",
];
export const NEGATIVE = "#f87171";

/**
 * White until the bank has the label.
 * @param {Desk} desk @param {string} name
 */
export function colourOf(desk, name) {
  const label = labelNamed(desk, name);
  return label ? PALETTE[label.id % PALETTE.length] : "#ffffff";
}
