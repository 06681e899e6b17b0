// What the server says, as far as the page reads it. `vino_client/replies.py` is the whole of it.

/** @import { Rect } from "../lib/geometry.js" */
/** @import { Mask } from "../lib/masks.js" */

/**
 * @typedef {{name: string, revision: string}} Summary
 * @typedef {{id: number, name: string, threshold: number | null, examples: number, negatives: number, checked_boxes: number}} Label
 * @typedef {object} Example
 * @property {string} id
 * @property {string | null} label
 * @property {boolean} negative
 * @property {Rect | null} box
 * @property {string | null} text
 * @property {string | null} source
 * @property {boolean | null} odd
 *
 * @typedef {object} Checked
 * @property {string} id
 * @property {number} width
 * @property {number} height
 * @property {Rect} region
 * @property {{label: string, label_id: number, box: Rect}[]} boxes
 * @property {string | null} source
 * @property {string[]} unchecked_labels
 *
 * @typedef {{revision: string, labels: Label[], examples: Example[], checked: Checked[]}} Contents
 * @typedef {{label_id: number, score: number, box: Rect, mask?: Mask}} Detection
 * @typedef {{detections: Detection[], doubt: number, truncated: boolean}} Result
 * @typedef {{revision: string, provisional: boolean, results: Result[]}} Found
 *
 * @typedef {object} Accuracy
 * @property {number} objects
 * @property {number | null} f1
 * @property {number | null} precision
 * @property {number | null} recall
 * @property {number | null} miscount
 * @property {Record<string, [number, number] | undefined>} intervals
 *
 * @typedef {{checked_id: string, source: string | null, box: Rect, label: string | null, found: string | null, confidence: number}} Disagreement
 * @typedef {Accuracy & {revision: string, checked_images: number, labels: (Accuracy & {name: string})[], disagreements: Disagreement[]}} Report
 */

export {};
