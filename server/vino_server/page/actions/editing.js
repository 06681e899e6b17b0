// Changes to a photo's draft. None of them talks to the bank: `background/teaching.js` makes the bank follow.

import { mapRect, nearest, shifted, sides, within } from "../lib/geometry.js";
import { tidied } from "../lib/words.js";
import {
  boxesOf,
  frameOf,
  labelNamed,
  lessonKey,
  lessonsDue,
  lessonsOf,
  nextLabel,
  selectedIn,
  UNTOUCHED,
} from "../state/boxes.js";
import { keep, set, setPhoto } from "../state/state.js";
import { attempt } from "./dialogs.js";

/** @import { Point, Rect } from "../lib/geometry.js" */
/** @import { Box, Desk, Draft, Editor, Photo } from "../state/types.js" */

/** New boxes become examples by themselves until their label has so many. */
const ENOUGH_EXAMPLES = 5;
export const LEAST_SIDE = 2;

/** @param {Rect} rect @param {string} label @returns {Box} */
export const newMark = (rect, label) => ({
  id: `mark ${Math.random()}`,
  rect,
  first: rect,
  label,
  score: null,
  drawn: false,
});

/** @param {Desk} desk @param {Photo} photo */
export function stepsOf(desk, photo) {
  const steps = desk.undo.get(photo.id) ?? { past: [], future: [] };
  desk.undo.set(photo.id, steps);
  return steps;
}

/**
 * One step that can be undone.
 * @param {Desk} desk @param {Photo} photo @param {Draft} draft
 */
export function redraft(desk, photo, draft) {
  const steps = stepsOf(desk, photo);
  set(steps, { past: [...steps.past, photo.draft], future: [] });
  setPhoto(desk, photo, { draft, checking: false, unsaved: "" });
}

/** @param {Desk} desk @param {Editor} editor @param {"past" | "future"} to */
export function travel(desk, editor, to) {
  const [{ photo }, steps] = [editor, stepsOf(desk, editor.photo)];
  const draft = steps[to].pop();
  if (!draft) return;
  steps[to === "past" ? "future" : "past"].push(photo.draft);
  set(editor, { typed: null, gesture: null });
  setPhoto(desk, photo, { draft, checking: false, unsaved: "" });
}

/**
 * Puts a box into the draft. A correction holds the other boxes still; a new lesson asks for a new search.
 * @param {Desk} desk @param {Photo} photo @param {Box} box
 */
function put(desk, photo, box) {
  const marks = [...photo.draft.marks.filter(({ id }) => id !== box.id), box];
  const [before, after] = [photo.draft, { marks }].map((draft) => String(lessonsOf(draft).map(lessonKey).sort()));
  redraft(desk, photo, { ...photo.draft, marks, held: before === after && Boolean(photo.search) });
}

/** @param {Desk} desk @param {Photo} photo @param {string} name */
function needsExamples(desk, photo, name) {
  const [label, due] = [labelNamed(desk, name), lessonsDue(photo).missing.filter((lesson) => lesson.label === name)];
  return !label?.checked_boxes && (label?.examples ?? 0) + due.length < ENOUGH_EXAMPLES;
}

/** @param {Desk} desk @param {Photo} photo @param {Rect} rect @param {{label?: string, drawn?: boolean}} options */
export function addBox(desk, photo, rect, { label = nextLabel(desk), drawn = true } = {}) {
  const box = { ...newMark(rect, label), drawn, teach: Boolean(label) && needsExamples(desk, photo, label) };
  put(desk, photo, box);
  if (desk.editor?.photo === photo) select(desk, label ? undefined : box);
}

/**
 * It counts against the label of the box under it, or else against all.
 * @param {Desk} desk @param {Photo} photo @param {Rect} rect
 */
export function addNegative(desk, photo, rect) {
  put(desk, photo, { ...(nearest(boxesOf(desk, photo), rect, 0.2) ?? newMark(rect, "")), gone: true, teach: true });
}

/** @param {Desk} desk @param {Editor} editor @param {Point} point */
export async function addBoxAt(desk, editor, point) {
  const [{ photo }, label] = [editor, nextLabel(desk)];
  set(editor, { clicks: [...editor.clicks, point] });
  await attempt("The click made no box.", async () => {
    const rect = within(await desk.api.boxAt(await desk.shelf.file(photo), point), frameOf(photo));
    addBox(desk, photo, rect, { label: labelNamed(desk, label) ? label : nextLabel(desk), drawn: false });
  });
  set(editor, { clicks: editor.clicks.filter((other) => other !== point) });
}

/**
 * The boxes that the arrows go through.
 * @param {Desk} desk @param {Editor} editor
 */
export const inTurn = (desk, { photo, crops }) =>
  boxesOf(desk, photo).filter(({ label }) => !crops || label === desk.kept.label);

/** @param {Desk} desk @param {Box} [box] */
export function select(desk, box) {
  if (!desk.editor) return;
  commitName(desk);
  set(desk.editor, { selected: box?.id ?? "", typed: box && !box.label && !box.gone ? "" : null, spotlight: null });
  const boxes = inTurn(desk, desk.editor);
  const place = boxes.findIndex(({ id }) => id === box?.id);
  if (box) set(desk.editor, { around: { before: boxes[place - 1]?.id, after: boxes[place + 1]?.id } });
}

/** @param {Desk} desk @param {(box: Box, photo: Photo) => Partial<Box>} change */
function changeSelected(desk, change) {
  const [box, photo] = [selectedIn(desk), desk.editor?.photo];
  if (box && photo) put(desk, photo, { ...box, ...change(box, photo) });
}

/** @param {Desk} desk @param {Rect} rect */
export function reshape(desk, rect) {
  if (Math.min(...sides(rect)) >= LEAST_SIDE)
    changeSelected(desk, () => ({ rect, score: null, drawn: true, mask: undefined }));
}

/** @param {Desk} desk @param {Editor} editor @param {Point} by @param {boolean} resizing */
export function nudge(desk, editor, by, resizing) {
  const [rect, frame] = [selectedIn(desk)?.rect, frameOf(editor.photo)];
  if (!rect) return;
  reshape(
    desk,
    resizing
      ? within(
          mapRect(rect, (value, index) => value + (by[index - 2] ?? 0)),
          frame,
        )
      : shifted(rect, by, frame),
  );
}

/** @param {Desk} desk @param {string} label */
export function labelSelected(desk, label) {
  const box = selectedIn(desk);
  if (!box || box.label === label) return;
  const isNew = !box.label || !labelNamed(desk, label);
  if (isNew && !box.gone) keep(desk, { label });
  changeSelected(desk, (box, photo) => ({
    label,
    score: null,
    teach: box.teach || (isNew && needsExamples(desk, photo, label)),
  }));
}

/**
 * A name counts however its typing ends, unless by Escape.
 * @param {Desk} desk
 */
export function commitName(desk) {
  const name = tidied(desk.editor?.typed ?? "");
  if (!desk.editor || !name) return;
  labelSelected(desk, name);
  set(desk.editor, { typed: null, selected: "" });
}

/** @param {Desk} desk */
export const toggleExample = (desk) => changeSelected(desk, (box) => ({ gone: false, teach: box.gone || !box.teach }));

/** @param {Desk} desk @param {boolean} teach Also tells the bank that this is not what it took it for. */
export function deleteSelected(desk, teach) {
  if (!desk.editor || !selectedIn(desk)) return;
  changeSelected(desk, () => ({ gone: true, teach }));
  set(desk.editor, { selected: "", typed: null });
}

/**
 * Lets a new search in. The user's own marks stay.
 * @param {Desk} desk @param {Photo} photo
 */
export const release = (desk, photo) => redraft(desk, photo, { ...photo.draft, held: false, whole: false });

/**
 * Examples stay, since they are in the bank.
 * @param {Desk} desk @param {Photo} photo
 */
export const discard = (desk, photo) =>
  redraft(desk, photo, { ...UNTOUCHED, marks: photo.draft.marks.filter((mark) => mark.teach) });
