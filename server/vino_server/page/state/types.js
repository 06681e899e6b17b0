// The shape of the page's state.

/** @import { Point, Rect } from "../lib/geometry.js" */
/** @import { Mask } from "../lib/masks.js" */
/** @import { Api } from "../server/api.js" */
/** @import { Checked, Contents, Example, Label, Report, Result, Summary } from "../server/replies.js" */
/** @import { Shelf } from "./shelf.js" */

/**
 * @typedef {object} State
 * @property {Api | null} api Null until the server has said who the user is.
 * @property {IDBDatabase | null} database The user's own.
 * @property {{model: string, threshold: number}} model
 * @property {Summary[]} banks
 * @property {Desk | null} desk
 * @property {string} halted Why there is no desk, where waiting will not bring one.
 * @property {"up" | "busy" | "down"} link
 * @property {Dialog | null} dialog
 * @property {Notice[]} notices
 * @property {"draw" | "click" | "pan"} tool
 * @property {boolean} spaceHeld
 * @property {Point} stage The canvas's size on screen.
 *
 * @typedef {object} Desk All that belongs to one bank. Another bank or user gets a new one, and the old one's requests
 *   end.
 * @property {string} name
 * @property {Api} api
 * @property {Shelf} shelf
 * @property {Bank | null} bank Null until it has been read.
 * @property {string} problem Why it cannot be read.
 * @property {Promise<unknown>} reading The last read in the queue.
 * @property {Kept} kept
 * @property {Photo[]} photos In order of name.
 * @property {Editor | null} editor
 * @property {Fit} fit
 * @property {{id: number, value: number} | null} sliding A threshold that is not in the bank yet.
 * @property {Map<string, Blob | null>} thumbnails Of examples, by id. Null when there is none to be had.
 * @property {number} examplesShown Of the chosen label.
 * @property {Map<string, {past: Draft[], future: Draft[]}>} undo By the photo's id.
 *
 * @typedef {object} Indices
 * @property {string} learnt Changes with all that is in the bank but names and thresholds.
 * @property {Map<string, Checked>} checkedById
 * @property {Map<string, Example[]>} examplesByLabel Odd ones first.
 * @typedef {Contents & Indices} Bank
 *
 * @typedef {object} Kept A bank's settings in this browser.
 * @property {string} label For the next box. Empty asks for a name.
 * @property {string} open The id of the photo that is in the editor, or was last.
 * @property {boolean} editing
 * @property {"name" | "doubt" | "count"} order
 * @property {string} quality
 * @property {boolean} masks
 * @property {{labels: Label[], ids: string[]}} seen The bank when it was last read, to notice what others do to it.
 * @property {{learnt: string, photos: number, f1: number}[]} history
 *
 * @typedef {object} Fit
 * @property {Report | null} report The last one.
 * @property {string} learnt What the last fit was made from.
 * @property {string} revision The last one asked about with an answer.
 * @property {number} progress Of the fit under way, 0..1.
 * @property {string} problem
 *
 * @typedef {object} Photo All of it outlives a reload.
 * @property {string} id
 * @property {string} name
 * @property {number} width 0 until the server has read the file.
 * @property {number} height
 * @property {Blob | null} thumbnail
 * @property {string} unreadable Why the server cannot read it.
 * @property {Search | null} search
 * @property {{question: string, reason: string} | null} failed The last search, if it failed.
 * @property {Draft} draft
 * @property {Lesson[]} sent Examples from the draft that the bank has, or may have.
 * @property {boolean} checking Its draft is on the way to the bank as a checked image.
 * @property {string} unsaved Why the bank refused the draft.
 * @property {string} checkedId
 * @property {string[]} drawn Which of its checked boxes the user drew.
 * @property {Rect | null} region The part that was checked, in a photo that came from the bank.
 *
 * @typedef {Result & {question: string, provisional: boolean, faint?: boolean}} Search `faint` has detections
 *   below the thresholds too.
 *
 * @typedef {object} Draft What the user has done to a photo. It is replaced and never changed, so undo keeps the
 *   earlier ones.
 * @property {Box[]} marks
 * @property {boolean} held No new search moves the boxes while they are being corrected.
 * @property {boolean} whole The marks are all the boxes that there are.
 *
 * @typedef {object} Box
 * @property {string} id A mark with a detection's id takes its place.
 * @property {Rect} rect
 * @property {Rect} first Where it lay before any move.
 * @property {string} label Empty until it is named, and for a negative against every label.
 * @property {number | null} score Null for a box that the user made or changed, or checked.
 * @property {boolean} drawn The user gave it its outline.
 * @property {boolean} [gone] Deleted.
 * @property {boolean} [teach] Belongs in the bank as an example; if `gone`, as a negative.
 * @property {Mask} [mask]
 *
 * @typedef {{label: string, rect: Rect, negative: boolean, stored?: boolean}} Lesson
 *
 * @typedef {object} Editor
 * @property {Photo} photo
 * @property {ImageBitmap | null} picture
 * @property {string} problem Why there is no picture.
 * @property {boolean} crops Shows the grid in place of the photo.
 * @property {string} selected A box's id.
 * @property {string} hovered
 * @property {string} cursor Over the selected box, what a drag would do.
 * @property {{before?: string, after?: string}} around The ids next to the last selection, in the order of doubt. They
 *   are noted because a box that is changed or deleted leaves its place.
 * @property {string | null} typed The name being typed for the selected box.
 * @property {Viewport | null} view Null fits the photo to the stage.
 * @property {Gesture | null} gesture
 * @property {Point[]} clicks Waiting for their boxes.
 * @property {Rect | null} spotlight A place that the report points to.
 * @property {boolean} slow The search is taking long.
 *
 * @typedef {{scale: number, x: number, y: number}} Viewport screen = photo * scale + (x, y)
 *
 * @typedef {object} Gesture
 * @property {"draw" | "negative" | "reshape" | "pan"} kind
 * @property {Point} start On screen.
 * @property {Point} from The same in the photo.
 * @property {boolean} dragged It has gone too far to be a click.
 * @property {number[]} edges Those of the selected box that it moves.
 * @property {Rect | null} rect
 *
 * @typedef {object} Dialog
 * @property {string} title
 * @property {string} [text]
 * @property {{label: string, type?: string, options?: string[]}} [field]
 * @property {string} [value]
 * @property {string} [code]
 * @property {string[][]} [table]
 * @property {string} [action] The main button's text.
 * @property {boolean} [danger]
 * @property {(value: string) => Promise<string | void>} [submit] Returns what is wrong, to keep the dialog open.
 * @property {string} [error]
 * @property {boolean} [busy]
 *
 * @typedef {{text: string, topic?: string, bad?: boolean, undo?: () => unknown}} Notice It replaces one on its topic.
 */

export {};
