// What the open photo holds, and how far to believe it.

import { uncheck } from "../actions/checking.js";
import { discard, release } from "../actions/editing.js";
import { retry } from "../actions/photos.js";
import { h } from "../lib/dom.js";
import { listed } from "../lib/words.js";
import { boxesOf, checkOf } from "../state/boxes.js";
import { doubtOf, isCounted, isSettled, isStale, isUnsent, standingOf } from "../state/standing.js";
import { state } from "../state/state.js";
import { crops } from "./crops.js";
import { button } from "./parts.js";

/** @import { Desk, Editor } from "../state/types.js" */

const LEAST_SURE = 8;

/** @param {Desk} desk @param {Editor} editor */
export function photoPanel(desk, editor) {
  const { photo } = editor;
  const [boxes, standing, check] = [boxesOf(desk, photo), standingOf(desk, photo), checkOf(desk, photo)];
  const doubtful = boxes.filter((box) => box.score !== null).slice(0, LEAST_SURE);
  const [words, working] = account(desk, editor);
  return h(
    "section.this-photo",
    { "data-standing": standing },
    h("h2", {}, "This photo"),
    h("p.total.figure", {}, isCounted(desk, photo) ? boxes.length : "–"),
    h(working ? "p.account.working" : "p.account", { role: "status" }, words),
    !isSettled(desk, photo) && photo.search?.truncated && h("p.quiet", {}, "There may be more objects than these."),
    ["failed", "unsaved"].includes(standing) && button("Try again", () => retry(desk, [photo])),
    editor.picture &&
      !editor.crops &&
      doubtful.length > 0 && [h("h3", {}, "Least sure"), crops(desk, editor, doubtful)],
    standing === "edited" &&
      !check &&
      (photo.draft.whole || isStale(desk, photo)) &&
      button("Search again, keeping my edits", () => release(desk, photo)),
    standing === "edited" &&
      photo.draft.marks.some((mark) => !mark.teach) &&
      button("Discard my edits", () => discard(desk, photo)),
    check &&
      !photo.checking &&
      button("Uncheck", () => uncheck(desk, photo), { title: "Take it out of the bank. Its boxes stay here." }),
  );
}

/** @param {Desk} desk @param {Editor} editor @returns {[words: string, working?: boolean]} */
function account(desk, { photo, slow }) {
  const [standing, doubt] = [standingOf(desk, photo), Math.round(doubtOf(desk, photo) ?? 0)];
  if (standing === "unsaved") return [`Your boxes are kept here, but are not in the bank. ${photo.unsaved}`];
  if (isUnsent(photo))
    return [state.link === "up" ? "Saving to the bank…" : "Waiting for the server, to save your boxes…", true];
  const searching =
    state.link !== "up"
      ? "Waiting for the server…"
      : slow
        ? "Still searching. The server is busy, or the photo is large."
        : "Searching…";
  switch (standing) {
    case "unreadable":
      return [photo.unreadable];
    case "failed":
      return [`The search failed. ${photo.failed?.reason}`];
    case "untaught":
      return ["Draw a box round one object, and VINO finds the rest."];
    case "waiting":
      return [searching, true];
    case "outdated":
      return [`This count is out of date. ${searching}`, true];
    case "checked":
      return ["Checked. The bank learns from every box in it."];
    case "edited":
      return ["Check the photo, and the bank learns from your corrections."];
    case "recheck":
      return [
        `It was checked before the bank had ${listed(checkOf(desk, photo)?.unchecked_labels ?? [])}. Check it again.`,
      ];
    case "provisional":
      return ["A first look, while the bank is still learning."];
    default:
      return [
        doubt
          ? `Expect about ${doubt === 1 ? "one mistake" : `${doubt} mistakes`}. Correct them, then check the photo.`
          : "It expects no mistakes. Look it over, then check the photo.",
      ];
  }
}
