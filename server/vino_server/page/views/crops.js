// One label's boxes side by side, least sure first.

import { deleteSelected, select } from "../actions/editing.js";
import { chooseLabel } from "../actions/labels.js";
import { h } from "../lib/dom.js";
import { paintCrop } from "../stage/paint.js";
import { show } from "../stage/viewport.js";
import { boxesOf, countsOf, labelNames } from "../state/boxes.js";
import { colourOf } from "../state/colours.js";
import { iconButton, name, swatch } from "./parts.js";

/** @import { Box, Desk, Editor } from "../state/types.js" */

/** @param {Desk} desk @param {Editor} editor */
export function cropGrid(desk, editor) {
  const boxes = boxesOf(desk, editor.photo);
  const [counts, chosen] = [countsOf(boxes), desk.kept.label];
  const tabs = labelNames(desk).filter((label) => counts.has(label) || label === chosen);
  const tab = (/** @type {string} */ label) =>
    h(
      "button",
      { "aria-pressed": label === chosen, onclick: () => chooseLabel(desk, label) },
      swatch(desk, label),
      name(label),
      ` ${counts.get(label) ?? 0}`,
    );
  return h(
    "div.crop-grid",
    {},
    h("div.row.tabs", {}, tabs.map(tab)),
    crops(
      desk,
      editor,
      boxes.filter((box) => box.label === chosen),
    ),
  );
}

/** @param {Desk} desk @param {Editor} editor @param {Box[]} boxes */
export const crops = (desk, editor, boxes) =>
  h(
    "ul.tiles",
    {},
    boxes.map((box) => crop(desk, editor, box)),
  );

/** @param {Desk} desk @param {Editor} editor @param {Box} box */
function crop(desk, editor, box) {
  const [colour, selected] = [colourOf(desk, box.label), box.id === editor.selected];
  return h(
    "li.tile",
    { key: `${editor.photo.id} ${box.id} ${box.rect} ${colour}` },
    h(
      "button.face",
      {
        "aria-label": `${box.label} ${box.score?.toFixed(2) ?? ""}`,
        "aria-pressed": selected,
        onclick: () => show(desk, editor, box),
      },
      h("canvas", { after: (element, isNew) => isNew && paintCrop(element, editor, box.rect, colour) }),
      box.score !== null && h("small", {}, box.score.toFixed(2)),
      selected &&
        editor.crops &&
        h("span", { after: (element, isNew) => isNew && element.parentElement.scrollIntoView({ block: "nearest" }) }),
    ),
    iconButton("cross", "Delete this box", () => {
      select(desk, box);
      deleteSelected(desk, false);
    }),
  );
}
