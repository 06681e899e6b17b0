// A photo's boxes: what was checked or found, with the user's marks laid over it.

import { centre, holds, nearest } from "../lib/geometry.js";
import { memory } from "../lib/memory.js";
import { state } from "./state.js";

/** @import { Rect } from "../lib/geometry.js" */
/** @import { Label } from "../server/replies.js" */
/** @import { Box, Desk, Draft, Lesson, Photo } from "./types.js" */

const SAME_OBJECT = 0.5;
/** @type {Draft} */
export const UNTOUCHED = { marks: [], held: false, whole: false };
const [knownBoxes, knownCounts] = [memory(), memory()];

/** @type {(photo: Photo) => Rect} Where boxes may lie. */
export const frameOf = (photo) => photo.region ?? [0, 0, photo.width, photo.height];
/** @param {Desk} desk @param {Photo} photo */
export const checkOf = (desk, photo) => desk.bank?.checkedById.get(photo.checkedId);
/** @param {Desk} desk @param {string} name */
export const labelNamed = (desk, name) => desk.bank?.labels.find((label) => label.name === name);
/**
 * The one in force.
 * @param {Desk} desk @param {Label} label
 */
export const thresholdOf = (desk, label) =>
  desk.sliding?.id === label.id ? desk.sliding.value : (label.threshold ?? state.model.threshold);

/**
 * The objects in a photo, least sure first.
 * @param {Desk} desk @param {Photo} photo
 */
export function boxesOf(desk, photo) {
  return knownBoxes(photo, [desk.bank, desk.sliding, photo.search, photo.draft, photo.checkedId], () => {
    const { marks, whole } = photo.draft;
    const boxes = [...unmarked(whole ? [] : beneath(desk, photo), marks), ...marks.filter((mark) => !mark.gone)];
    return boxes.sort((a, b) => (a.score ?? 2) - (b.score ?? 2));
  });
}

/**
 * The objects, and the places marked "not this".
 * @param {Desk} desk @param {Photo} photo
 */
export const visibleIn = (desk, photo) => [
  ...boxesOf(desk, photo),
  ...photo.draft.marks.filter((mark) => mark.gone && mark.teach),
];

/** @param {Desk} desk */
export const selectedIn = (desk) =>
  desk.editor?.selected
    ? visibleIn(desk, desk.editor.photo).find((box) => box.id === desk.editor?.selected)
    : undefined;

/**
 * A check speaks for the labels that it knew, and the search for the rest.
 * @param {Desk} desk @param {Photo} photo @returns {Box[]}
 */
function beneath(desk, photo) {
  const [check, drawn] = [checkOf(desk, photo), new Set(photo.drawn)];
  const checked = (check?.boxes ?? []).map(({ box, label }, index) => {
    return { id: `${box} ${index}`, rect: box, first: box, label, score: null, drawn: drawn.has(String(box)) };
  });
  const open = desk.bank?.labels.filter((label) => !check || check.unchecked_labels.includes(label.name));
  const labels = new Map(open?.map((label) => [label.id, label]));
  const found = (photo.search?.detections ?? []).flatMap(({ box, label_id, score, mask }) => {
    const label = labels.get(label_id);
    if (!label || score < thresholdOf(desk, label) || !holds(frameOf(photo), centre(box))) return [];
    if (nearest(checked, box, SAME_OBJECT)) return [];
    return [{ id: `${box} ${label_id} ${score}`, rect: box, first: box, label: label.name, score, drawn: false, mask }];
  });
  return [...checked, ...found];
}

/**
 * Each mark takes the place of one box: the one it was made from or, after a new search, the one on its object.
 * @param {Box[]} boxes @param {Box[]} marks
 */
function unmarked(boxes, marks) {
  const left = new Map(boxes.map((box) => [box.id, box]));
  for (const mark of marks.filter(({ id }) => !left.delete(id))) {
    const same = nearest(left.values(), mark.rect, SAME_OBJECT) ?? nearest(left.values(), mark.first, SAME_OBJECT);
    if (same) left.delete(same.id);
  }
  return [...left.values()];
}

/**
 * By label.
 * @param {Box[]} boxes
 */
export function countsOf(boxes) {
  return knownCounts(
    boxes,
    [],
    () => new Map([...Map.groupBy(boxes, (box) => box.label)].map(([label, own]) => [label, own.length])),
  );
}

/**
 * The bank's labels, then those that so far only a draft has.
 * @param {Desk} desk
 */
export function labelNames(desk) {
  const drafted = desk.photos.flatMap((photo) =>
    photo.draft.marks.filter((mark) => !mark.gone).map((mark) => mark.label),
  );
  return [...new Set([...(desk.bank?.labels.map((label) => label.name) ?? []), ...drafted])].filter(Boolean);
}

/**
 * For the next box. Empty if none is chosen, or it went with its only box.
 * @param {Desk} desk
 */
export const nextLabel = (desk) => (labelNames(desk).includes(desk.kept.label) ? desk.kept.label : "");

/**
 * The examples that a draft asks for.
 * @param {Pick<Draft, "marks">} draft @returns {Lesson[]}
 */
export const lessonsOf = (draft) =>
  draft.marks
    .filter((mark) => mark.teach && (mark.label || mark.gone))
    .map(({ label, rect, gone }) => ({ label, rect, negative: Boolean(gone) }));

/** @param {Lesson} lesson */
export const lessonKey = ({ label, rect, negative }) => `${rect} ${negative} ${label}`;

/**
 * What must be added to the bank, and taken from it, for it to hold what the draft asks for.
 * @param {Photo} photo
 */
export function lessonsDue(photo) {
  const wanted = lessonsOf(photo.draft);
  const [keys, stored] = [wanted, photo.sent.filter((lesson) => lesson.stored)].map(
    (some) => new Set(some.map(lessonKey)),
  );
  return {
    missing: wanted.filter((lesson) => !stored.has(lessonKey(lesson))),
    unwanted: photo.sent.filter((lesson) => !keys.has(lessonKey(lesson))),
  };
}

/**
 * The bank's example for a lesson.
 * @param {Desk} desk @param {Photo} photo @param {Lesson} lesson
 */
export const exampleOf = (desk, photo, lesson) =>
  desk.bank?.examples.find(
    ({ source, box, label, negative }) =>
      box && source === photo.name && lessonKey({ label: label ?? "", rect: box, negative }) === lessonKey(lesson),
  );

/**
 * All of the chosen label's that were asked for, and a row of the others'.
 * @param {Desk} desk @param {string} name
 */
export function examplesShown({ bank, kept, examplesShown }, name) {
  const row = (bank?.labels.length ?? 0) > 12 ? 0 : 4;
  return bank?.examplesByLabel.get(name)?.slice(0, [kept.label, ""].includes(name) ? examplesShown : row) ?? [];
}
