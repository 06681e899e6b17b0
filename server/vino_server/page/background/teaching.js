// Makes the bank hold what the drafts ask for. Every step can be repeated, so a lost reply costs nothing.

import { uncheck } from "../actions/checking.js";
import { openPhoto } from "../actions/navigation.js";
import { refresh } from "../actions/reading.js";
import { lasting, unlessGone } from "../server/refusal.js";
import { checkOf, exampleOf, lessonKey, lessonsDue, UNTOUCHED } from "../state/boxes.js";
import { isUnsent } from "../state/standing.js";
import { notify, setPhoto } from "../state/state.js";

/** @import { Desk, Lesson, Photo } from "../state/types.js" */
/** @import { Job } from "./lanes.js" */

const isDue = (/** @type {Photo} */ photo) => !photo.unsaved && isUnsent(photo);
/** @param {Desk} desk */
export const isTeaching = (desk) => desk.photos.some(isDue);

/** @param {Desk} desk @returns {Job} */
export function nextLesson(desk) {
  const photo = desk.photos.find(isDue);
  return photo && (() => send(desk, photo));
}

/** @param {Desk} desk @param {Photo} photo */
async function send(desk, photo) {
  try {
    const file = await desk.shelf.file(photo);
    await refresh(desk); // A label may have been renamed elsewhere.
    // New examples go in before old ones go out, so that a label whose only box was moved lives on.
    const { missing, unwanted } = lessonsDue(photo);
    if (missing.length) await addExamples(desk, photo, file, missing);
    else if (unwanted.length) await withdrawExamples(desk, photo, unwanted);
    else if (photo.checking) await addCheck(desk, photo, file);
  } catch (error) {
    setPhoto(desk, photo, { unsaved: lasting(error) });
    notify({ text: `The boxes of ${photo.name} are kept here, but are not in the bank. ${photo.unsaved}`, bad: true });
  }
}

/** @param {Desk} desk @param {Photo} photo @param {Lesson[]} lessons @param {Lesson[]} instead */
function replaceSent(desk, photo, lessons, instead) {
  const keys = new Set(lessons.map(lessonKey));
  setPhoto(desk, photo, { sent: [...photo.sent.filter((lesson) => !keys.has(lessonKey(lesson))), ...instead] });
}

/** @param {Desk} desk @param {Photo} photo @param {Blob} file @param {Lesson[]} lessons */
async function addExamples(desk, photo, file, lessons) {
  replaceSent(desk, photo, lessons, lessons);
  await desk.api.teach(
    file,
    photo.name,
    lessons.map(({ label, rect, negative }) => ({ label: label || null, box: rect, negative })),
  );
  await refresh(desk);
  replaceSent(
    desk,
    photo,
    lessons,
    lessons.map((lesson) => ({ ...lesson, stored: true })),
  );
}

/** @param {Desk} desk @param {Photo} photo @param {Lesson[]} lessons */
async function withdrawExamples(desk, photo, lessons) {
  replaceSent(
    desk,
    photo,
    lessons,
    lessons.map((lesson) => ({ ...lesson, stored: false })),
  );
  for (const example of lessons.map((lesson) => exampleOf(desk, photo, lesson))) {
    if (example) await desk.api.forget("prompts", example.id).catch(unlessGone);
  }
  await refresh(desk);
  replaceSent(desk, photo, lessons, []);
}

/** @param {Desk} desk @param {Photo} photo @param {Blob} file */
async function addCheck(desk, photo, file) {
  const [{ draft, region }, earlier] = [photo, checkOf(desk, photo)];
  const boxes = draft.marks.filter((mark) => !mark.gone);
  const fields = { complete: true, ...(region && { region: JSON.stringify(region) }) };
  const { checked } = await desk.api.teach(
    file,
    photo.name,
    boxes.map(({ label, rect }) => ({ label, box: rect })),
    fields,
  );
  // The server takes its own copy of a photo for another picture, and would keep both checks.
  if (earlier && earlier.id !== checked.id) await desk.api.forget("checked", earlier.id).catch(unlessGone);
  await refresh(desk);
  setPhoto(desk, photo, {
    checkedId: checked.id,
    drawn: boxes.filter((box) => box.drawn).map((box) => String(box.rect)),
  });
  if (photo.draft !== draft) return;
  desk.undo.delete(photo.id);
  setPhoto(desk, photo, { checking: false, draft: UNTOUCHED, sent: [] });
  const undo = () => uncheck(desk, photo).then(() => openPhoto(desk, photo));
  notify({ text: `${photo.name} is checked.`, topic: "checked", undo: earlier ? undefined : undo });
}
