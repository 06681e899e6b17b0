// Searching the open photo, and behind it the gallery.

import { LOWEST } from "../actions/labels.js";
import { refresh } from "../actions/reading.js";
import { lasting } from "../server/refusal.js";
import { isFitted, isStale, questionOf, sorted, wantsSearch } from "../state/standing.js";
import { set, setPhoto } from "../state/state.js";
import { rest } from "./lanes.js";
import { isTeaching } from "./teaching.js";

/** @import { Fields } from "../server/api.js" */
/** @import { Desk, Editor, Photo } from "../state/types.js" */
/** @import { Job } from "./lanes.js" */

const MOST_BOXES = 10_000;
const SLOW_SECONDS = 8;

/** @param {Desk} desk @returns {Job} */
export function nextOpenSearch(desk) {
  const { editor } = desk;
  if (!editor?.photo.width || isTeaching(desk)) return null;
  const { photo } = editor;
  if (wantsSearch(desk, photo)) return () => searchOpen(desk, editor);
  return desk.sliding && photo.search && !photo.search.faint && !isStale(desk, photo) && (() => addFaint(desk, photo));
}

/**
 * Searches slow a fit down. So while one runs, only photos with no result at all are searched, and with pauses.
 * @param {Desk} desk @returns {Job}
 */
export function nextGallerySearch(desk) {
  if (isTeaching(desk)) return null;
  const fitting = !isFitted(desk) && !desk.fit.problem;
  const due = sorted(desk).filter((photo) => photo.width && photo !== desk.editor?.photo && wantsSearch(desk, photo));
  const photo = due.find(({ search }) => !search) ?? (fitting ? null : due[0]);
  if (!photo) return null;
  return async () => {
    const start = performance.now();
    await search(desk, photo);
    if (!isFitted(desk) && !desk.fit.problem) await rest(Math.min((3 * (performance.now() - start)) / 1000, 10));
  };
}

/** @param {Desk} desk @param {Editor} editor */
async function searchOpen(desk, editor) {
  const timer = setTimeout(() => set(editor, { slow: true }), SLOW_SECONDS * 1000);
  await search(desk, editor.photo).finally(() => {
    clearTimeout(timer);
    set(editor, { slow: false });
  });
}

/**
 * Null if the bank has changed meanwhile.
 * @param {Desk} desk @param {Photo} photo @param {Fields} more
 */
async function detect(desk, photo, more = {}) {
  const [revision, { quality, masks }] = [desk.bank?.revision, desk.kept];
  const options = { quality, masks, provisional: true, max_detections: MOST_BOXES, ...more };
  const found = await desk.api.detect(await desk.shelf.file(photo), options);
  if (found.revision === revision) return { ...found.results[0], provisional: found.provisional };
  await refresh(desk);
  return null;
}

/** @param {Desk} desk @param {Photo} photo */
async function search(desk, photo) {
  const [question, wasFitted] = [questionOf(desk), isFitted(desk)];
  try {
    const found = await detect(desk, photo);
    if (found && !(photo.draft.held && photo.search))
      setPhoto(desk, photo, { search: { ...found, question }, failed: null });
    if (found?.provisional && wasFitted) await rest(2); // Another replica has the fit, and this one will soon.
  } catch (error) {
    const failed = { question, reason: lasting(error) };
    if (!(photo.draft.held && photo.search)) setPhoto(desk, photo, { search: null, failed });
  }
}

/**
 * All that the slider can reach, so that it needs no further request.
 * @param {Desk} desk @param {Photo} photo
 */
async function addFaint(desk, photo) {
  const [{ search }, found] = [photo, await detect(desk, photo, { threshold: LOWEST })];
  if (found && search && photo.search === search)
    setPhoto(desk, photo, { search: { ...search, detections: found.detections, faint: true } });
}
