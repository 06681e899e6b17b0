// Saying that a photo's boxes are all right, and taking that back.

import { unlessGone } from "../server/refusal.js";
import { boxesOf, checkOf } from "../state/boxes.js";
import { isCounted, nextToCheck, standingOf } from "../state/standing.js";
import { notify, setPhoto } from "../state/state.js";
import { attempt } from "./dialogs.js";
import { commitName, redraft, select } from "./editing.js";
import { openPhoto } from "./navigation.js";
import { refresh } from "./reading.js";

/** @import { Desk, Editor, Photo } from "../state/types.js" */

/**
 * Turns all that is shown into the user's own marks.
 * @param {Desk} desk @param {Photo} photo
 */
function seal(desk, photo) {
  const marks = [...boxesOf(desk, photo), ...photo.draft.marks.filter((mark) => mark.gone)];
  redraft(desk, photo, { marks, held: true, whole: true });
}

/**
 * A photo that has not been seen with its boxes cannot be vouched for.
 * @param {Desk} desk @param {Editor} editor
 */
export const canCheck = (desk, { photo, picture, clicks }) =>
  Boolean(picture) && !clicks.length && (isCounted(desk, photo) || standingOf(desk, photo) === "failed");

/** @param {Desk} desk @param {Editor} editor */
export function checkAndGoOn(desk, editor) {
  const { photo } = editor;
  commitName(desk);
  if (!canCheck(desk, editor)) return;
  const unnamed = boxesOf(desk, photo).find((box) => !box.label);
  if (unnamed) {
    select(desk, unnamed);
    return notify({ text: "This box has no name yet. Name it or delete it, then check the photo." });
  }
  if (!["checked", "saving"].includes(standingOf(desk, photo))) {
    seal(desk, photo);
    setPhoto(desk, photo, { checking: true });
  }
  openPhoto(desk, nextToCheck(desk));
}

/**
 * Its boxes stay as a draft, so checking it again undoes this.
 * @param {Desk} desk @param {Photo} photo
 */
export const uncheck = (desk, photo) =>
  attempt(`${photo.name} is still checked.`, async () => {
    if (!checkOf(desk, photo)) return;
    seal(desk, photo);
    await desk.api.forget("checked", photo.checkedId).catch(unlessGone);
    await refresh(desk);
  });
