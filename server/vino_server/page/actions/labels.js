// Labels, their thresholds and their examples.

import { clamp } from "../lib/geometry.js";
import { counted, tidied } from "../lib/words.js";
import { labelNamed, thresholdOf } from "../state/boxes.js";
import { keep, notify, set, setPhoto, state } from "../state/state.js";
import { ask, attempt } from "./dialogs.js";
import { select } from "./editing.js";
import { refresh, relabel } from "./reading.js";

/** @import { Example, Label } from "../server/replies.js" */
/** @import { Desk } from "../state/types.js" */

export const [LOWEST, HIGHEST] = [0.03, 0.95];
const LONGEST_NAME = 256;

/**
 * For the next box. Empty asks for a new name.
 * @param {Desk} desk @param {string} label
 */
export function chooseLabel(desk, label) {
  select(desk);
  keep(desk, { label });
}

/** An undo on offer would bring the label back under its old name. */
const withdrawUndos = () => set(state, { notices: state.notices.filter((notice) => !notice.undo) });

/** @param {Desk} desk @param {Label} label */
export const askToRename = (desk, label) =>
  ask({
    title: `Rename ${label.name}`,
    field: { label: "Name" },
    value: label.name,
    action: "Rename",
    async submit(value) {
      const name = tidied(value);
      if (!name || name.length > LONGEST_NAME) return `A name has 1 to ${LONGEST_NAME} characters.`;
      if (name !== label.name && labelNamed(desk, name))
        return "Another label has that name. To make them one, choose Merge.";
      await desk.api.changeLabel(label.id, { name });
      withdrawUndos();
      return refresh(desk);
    },
  });

/** @param {Desk} desk @param {Label} label */
export function askToMerge(desk, label) {
  const others = desk.bank?.labels.filter(({ id }) => id !== label.id) ?? [];
  ask({
    title: `Merge ${label.name} into another label`,
    text: "Its examples and checked boxes go to the label that you choose. This cannot be undone.",
    field: { label: "Into", options: others.map(({ name }) => name) },
    value: others[0].name,
    action: "Merge",
    async submit(name) {
      const into = others.find((other) => other.name === name) ?? others[0];
      await desk.api.mergeLabel(label.id, into.id);
      withdrawUndos();
      relabel(desk, new Map([[label.name, into.name]]));
      for (const photo of desk.photos) {
        const detections = photo.search?.detections.map((found) =>
          found.label_id === label.id ? { ...found, label_id: into.id } : found,
        );
        if (photo.search && detections) setPhoto(desk, photo, { search: { ...photo.search, detections } });
      }
      await refresh(desk);
    },
  });
}

/** @param {Desk} desk @param {Label} label */
export const askToDeleteLabel = (desk, label) =>
  ask({
    title: `Delete ${label.name}?`,
    text: `Its ${counted(label.examples, "example")} and ${counted(label.checked_boxes, "checked box", "checked boxes")} go with it. This cannot be undone.`,
    action: "Delete",
    danger: true,
    async submit() {
      await desk.api.deleteLabel(label.id);
      withdrawUndos();
      relabel(desk, new Map([[label.name, null]]));
      await refresh(desk);
    },
  });

/**
 * Shows a threshold at once, before it is saved.
 * @param {Desk} desk @param {Label} label @param {number} value
 */
export const slide = (desk, label, value) => set(desk, { sliding: { id: label.id, value } });

/**
 * It goes into the bank, so that scripts count as the page does. Null is the model's.
 * @param {Desk} desk @param {Label} label @param {number | null} threshold
 */
export async function saveThreshold(desk, label, threshold) {
  slide(desk, label, threshold ?? state.model.threshold);
  const { sliding } = desk;
  await attempt("The threshold was not saved.", async () => {
    await desk.api.changeLabel(label.id, { threshold });
    await refresh(desk);
    const photo = desk.editor?.photo;
    if (photo) setPhoto(desk, photo, { draft: { ...photo.draft, held: false } });
  });
  if (desk.sliding === sliding) set(desk, { sliding: null });
}

/** @param {Desk} desk @param {number} by */
export function stepThreshold(desk, by) {
  const label = labelNamed(desk, desk.kept.label);
  if (label) saveThreshold(desk, label, Math.round(clamp(thresholdOf(desk, label) + by, LOWEST, HIGHEST) * 100) / 100);
}

/** @param {Desk} desk @param {Example} example */
export const deleteExample = (desk, example) =>
  attempt("The example was not deleted.", async () => {
    const copy = await desk.api.exportBank(example.id);
    await desk.api.forget("prompts", example.id);
    const undo = () =>
      attempt("The example was not brought back.", () => desk.api.importBank(copy, "merge").then(() => refresh(desk)));
    notify({ text: "Example deleted.", topic: example.id, undo });
    await refresh(desk);
  });
