// How far each photo has come, and so how far its count can be trusted.

import { boxesOf, checkOf, lessonsDue } from "./boxes.js";
import { state } from "./state.js";

/** @import { Desk, Photo } from "./types.js" */
/** @typedef {keyof typeof STANDINGS} Standing */

export const STANDINGS = {
  unreadable: "Cannot be read",
  unsaved: "Not saved",
  saving: "Saving…",
  checked: "Checked",
  failed: "Search failed",
  untaught: "Not searched",
  waiting: "Waiting…",
  edited: "Edited",
  outdated: "Out of date",
  recheck: "Has a new label",
  provisional: "First look",
  found: "Found",
};

/**
 * All that a search's result depends on, but the fit.
 * @param {Desk} desk
 */
export const questionOf = ({ bank, kept }) =>
  String([bank?.learnt, bank?.labels.map((label) => label.threshold), kept.quality, kept.masks, state.model.model]);

/** @param {Desk} desk */
export const isFitted = (desk) => desk.fit.learnt === desk.bank?.learnt;

/**
 * Whether the bank lacks something that the photo has for it.
 * @param {Photo} photo
 */
export const isUnsent = (photo) => photo.checking || Object.values(lessonsDue(photo)).some((due) => due.length);

/**
 * Whether its boxes are all known without a search.
 * @param {Desk} desk @param {Photo} photo
 */
export const isSettled = (desk, photo) => photo.draft.whole || checkOf(desk, photo)?.unchecked_labels.length === 0;

/**
 * Whether a search now would say something new.
 * @param {Desk} desk @param {Photo} photo
 */
export function isStale(desk, { search }) {
  if (!desk.bank?.labels.length) return false;
  return search?.question !== questionOf(desk) || (search.provisional && isFitted(desk));
}

/** @param {Desk} desk @param {Photo} photo */
export const wantsSearch = (desk, photo) =>
  !photo.unreadable &&
  !isSettled(desk, photo) &&
  !(photo.draft.held && photo.search) &&
  photo.failed?.question !== questionOf(desk) &&
  isStale(desk, photo);

/** @param {Desk} desk @param {Photo} photo @returns {Standing} */
export function standingOf(desk, photo) {
  if (photo.unreadable) return "unreadable";
  if (photo.unsaved) return "unsaved";
  if (photo.checking) return "saving";
  if (isSettled(desk, photo)) return photo.draft.whole || photo.draft.marks.length ? "edited" : "checked";
  if (!desk.bank?.labels.length) return "untaught";
  if (!photo.search) return photo.failed?.question === questionOf(desk) ? "failed" : "waiting";
  if (photo.draft.held) return "edited";
  if (photo.search.question !== questionOf(desk)) return "outdated";
  if (checkOf(desk, photo)) return "recheck";
  return photo.search.provisional ? "provisional" : "found";
}

/**
 * Whether its boxes amount to a count.
 * @param {Desk} desk @param {Photo} photo
 */
export const isCounted = (desk, photo) => isSettled(desk, photo) || Boolean(photo.search && desk.bank?.labels.length);

/**
 * The expected number of mistakes, or null where no search stands behind the count.
 * @param {Desk} desk @param {Photo} photo
 */
export const doubtOf = (desk, photo) =>
  isCounted(desk, photo) && !isSettled(desk, photo) ? (photo.search?.doubt ?? null) : null;

/** @param {Desk} desk @param {Desk["kept"]["order"]} order */
export function sorted(desk, order = desk.kept.order) {
  /** @type {(photo: Photo) => number} */
  const rank = {
    name: () => 0,
    doubt: (/** @type {Photo} */ photo) => doubtOf(desk, photo) ?? (isSettled(desk, photo) ? -2 : -1),
    count: (/** @type {Photo} */ photo) => boxesOf(desk, photo).length,
  }[order];
  const ranked = desk.photos.map((photo) => ({ photo, rank: rank(photo) }));
  return ranked.sort((a, b) => b.rank - a.rank).map(({ photo }) => photo);
}

/**
 * The most doubtful that is still to be checked.
 * @param {Desk} desk
 */
export const nextToCheck = (desk) =>
  sorted(desk, "doubt").find(
    (photo) => photo !== desk.editor?.photo && !["unreadable", "saving", "checked"].includes(standingOf(desk, photo)),
  );
