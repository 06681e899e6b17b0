// What the server says, as far as the page reads it. `vino_client/replies.py` is the whole of it.

/** @import { Rect } from "../lib/geometry.js" */
/** @import { Mask } from "../lib/masks.js" */

/**
 * @typedef {{name: string, revision: string}} Summary
 * @typedef {object} Label
 * @property {number} id
 * @property {string} name
 * @property {number | null} threshold
 * @property {number} examples
 * @property {number} checked_boxes
 *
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
 * @typedef {object} Disagreement
 * @property {string} checked_id
 * @property {string | null} source
 * @property {Rect} box
 * @property {string | null} label
 * @property {string | null} found
 * @property {number} confidence
 *
 * @typedef {object} Particulars
 * @property {string} revision
 * @property {number} checked_images
 * @property {(Accuracy & {name: string})[]} labels
 * @property {Disagreement[]} disagreements
 * @typedef {Accuracy & Particulars} Report
 */

export {};
