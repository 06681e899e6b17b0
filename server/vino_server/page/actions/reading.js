// Reading the bank, and bringing the drafts in line with what has been done to it.

import { fingerprint } from "../lib/words.js";
import { unlessGone } from "../server/refusal.js";
import { exampleOf, lessonKey, lessonsOf } from "../state/boxes.js";
import { keep, set, setPhoto, state } from "../state/state.js";

/** @import { Contents } from "../server/replies.js" */
/** @import { Bank, Desk, Draft, Photo } from "../state/types.js" */

/** @type {Contents} */
const NOTHING = { revision: "", labels: [], examples: [], checked: [] };

/**
 * Afterwards the desk's bank is no older than this call. Reads take turns, so an old one never wins.
 * @param {Desk} desk
 */
export function refresh(desk) {
  const done = desk.reading.then(() => read(desk));
  desk.reading = done.catch(() => {});
  return done;
}

/** @param {Desk} desk */
async function read(desk) {
  set(state, { banks: await desk.api.banks() });
  const revision = state.banks.find((bank) => bank.name === desk.name)?.revision ?? "";
  if (desk.bank?.revision === revision) return;
  const bank = indexed((revision && (await desk.api.contents().catch(unlessGone))) || NOTHING);
  set(desk, { bank, problem: "" });
  followLabels(desk, bank);
  for (const photo of desk.photos) followExamples(desk, photo);
}

/** @param {Contents} contents @returns {Bank} */
function indexed(contents) {
  const { examples, checked } = contents;
  const learnt = fingerprint([
    examples.map(({ id, negative }) => [id, negative]),
    checked.map(({ id, boxes, unchecked_labels }) => [
      id,
      unchecked_labels.length,
      boxes.map((box) => [box.label_id, box.box]),
    ]),
  ]);
  const oddFirst = examples.toSorted((a, b) => Number(b.odd) - Number(a.odd));
  const examplesByLabel = Map.groupBy(oddFirst, (example) => example.label ?? "");
  const labels = contents.labels.toSorted((a, b) => a.id - b.id);
  return {
    ...contents,
    labels,
    learnt,
    examplesByLabel,
    checkedById: new Map(checked.map((check) => [check.id, check])),
  };
}

/**
 * Labels' ids mean the same only while it is the same bank, and not another that has taken its name.
 * @param {Desk} desk @param {Bank} bank
 */
function followLabels(desk, bank) {
  const { seen } = desk.kept;
  const ids = [...bank.examples, ...bank.checked].map(({ id }) => id);
  const names = new Map(bank.labels.map((label) => [label.id, label.name]));
  const [earlier, differing] = [new Set(seen.ids), seen.labels.filter(({ id, name }) => names.get(id) !== name)];
  if (ids.some((id) => earlier.has(id))) {
    relabel(desk, new Map(differing.map(({ id, name }) => [name, names.get(id) ?? name])));
  } else if (differing.length) {
    for (const photo of desk.photos) setPhoto(desk, photo, { search: null });
  }
  const gone = differing.some(({ name }) => name === desk.kept.label) && ![...names.values()].includes(desk.kept.label);
  const label = gone ? "" : desk.kept.label || (seen.labels.length ? "" : (bank.labels[0]?.name ?? ""));
  keep(desk, { seen: { labels: bank.labels, ids }, label });
}

/**
 * A box whose example has been deleted stays, as a plain box.
 * @param {Desk} desk @param {Photo} photo
 */
function followExamples(desk, photo) {
  const lost = new Set(photo.sent.filter((lesson) => lesson.stored && !exampleOf(desk, photo, lesson)).map(lessonKey));
  if (!lost.size) return;
  const marks = photo.draft.marks.map((mark) =>
    lessonsOf({ marks: [mark] }).some((lesson) => lost.has(lessonKey(lesson))) ? { ...mark, teach: false } : mark,
  );
  setPhoto(desk, photo, {
    draft: { ...photo.draft, marks },
    sent: photo.sent.filter((lesson) => !lost.has(lessonKey(lesson))),
  });
}

/**
 * Gives labels their new names wherever the page holds them. Null deletes.
 * @param {Desk} desk @param {Map<string, string | null>} names
 */
export function relabel(desk, names) {
  if (!names.size) return;
  /** @template {{label: string}} T @param {T[]} items @returns {T[]} */
  const renamed = (items) =>
    items
      .filter(({ label }) => names.get(label) !== null)
      .map((item) => ({ ...item, label: names.get(item.label) ?? item.label }));
  const redrafted = (/** @type {Draft} */ draft) => ({ ...draft, marks: renamed(draft.marks) });
  for (const photo of desk.photos) {
    if (photo.draft.marks.length || photo.sent.length)
      setPhoto(desk, photo, { draft: redrafted(photo.draft), sent: renamed(photo.sent) });
  }
  for (const steps of desk.undo.values())
    set(steps, { past: steps.past.map(redrafted), future: steps.future.map(redrafted) });
  keep(desk, { label: renamed([desk.kept])[0]?.label ?? "" });
}
