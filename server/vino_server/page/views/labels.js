// The bank's labels with their counts and examples, and the search's settings.

import {
  askToDeleteLabel,
  askToMerge,
  askToRename,
  chooseLabel,
  deleteExample,
  HIGHEST,
  LOWEST,
  saveThreshold,
  slide,
} from "../actions/labels.js";
import { h } from "../lib/dom.js";
import { boxesOf, countsOf, examplesShown, labelNamed, labelNames, thresholdOf } from "../state/boxes.js";
import { isCounted, standingOf } from "../state/standing.js";
import { keep, set } from "../state/state.js";
import { button, choice, iconButton, image, menu, name, swatch } from "./parts.js";

/** @import { Example, Label } from "../server/replies.js" */
/** @import { Desk } from "../state/types.js" */

/** @type {[string, string][]} */
const QUALITIES = [
  ["fast", "Fast: one pass"],
  ["auto", "Auto: looks closer"],
  ["best", "Best: much slower"],
];

/** @param {Desk} desk */
export function labelsPanel(desk) {
  const [names, photos] = [
    labelNames(desk),
    desk.editor ? [desk.editor.photo] : desk.photos.filter((photo) => !photo.unreadable),
  ];
  const known = photos.filter((photo) => isCounted(desk, photo));
  const counts = known.map((photo) => countsOf(boxesOf(desk, photo)));
  const total = (/** @type {string} */ label) => counts.reduce((sum, own) => sum + (own.get(label) ?? 0), 0);
  const behind = known.length < photos.length || known.some((photo) => standingOf(desk, photo) === "outdated");
  return [
    h(
      "section.labels",
      { "data-standing": behind ? "outdated" : undefined },
      h(
        "div.row",
        {},
        h("h2.spacer", {}, "Labels"),
        known.length > 0 && h("small.quiet", {}, desk.editor ? "in this photo" : behind ? "so far" : "in all photos"),
      ),
      !names.length && h("p.quiet", {}, "None yet. A label begins with the first box that you name."),
      names.map((label, index) => labelRow(desk, label, index, known.length ? total(label) : null)),
      desk.editor &&
        names.length > 0 &&
        button("New label", () => chooseLabel(desk, ""), {
          "aria-pressed": !desk.kept.label,
          title: "Name the next box (N)",
        }),
      desk.bank?.examplesByLabel.has("") && [h("h3", {}, "Not any label"), examples(desk, "")],
    ),
    h(
      "section.settings",
      {},
      h("h2", {}, "Search"),
      choice("Quality", QUALITIES, desk.kept.quality, (quality) => keep(desk, { quality })),
      h(
        "label.row",
        {},
        h("input", {
          type: "checkbox",
          checked: desk.kept.masks,
          onchange: (event) => keep(desk, { masks: event.target.checked }),
        }),
        "Outline each object",
      ),
    ),
  ];
}

/** @param {Desk} desk @param {string} text @param {number} index @param {number | null} count */
function labelRow(desk, text, index, count) {
  const [label, chosen] = [labelNamed(desk, text), text === desk.kept.label];
  return h(
    "div.label",
    { key: text, "data-chosen": chosen },
    h(
      "div.row",
      {},
      h(
        "button.face.row",
        { "aria-pressed": chosen, onclick: () => chooseLabel(desk, text) },
        swatch(desk, text),
        name(text),
        desk.editor && index < 9 && h("kbd.wide-only", {}, index + 1),
        h("b.total", {}, count?.toLocaleString("en")),
      ),
      label &&
        menu(`label-menu-${label.id}`, `Actions for ${text}`, [
          ["Rename…", () => askToRename(desk, label)],
          (desk.bank?.labels.length ?? 0) > 1 && ["Merge into…", () => askToMerge(desk, label)],
          ["Delete label…", () => askToDeleteLabel(desk, label)],
        ]),
    ),
    examples(desk, text),
    chosen && label && threshold(desk, label),
  );
}

/** @param {Desk} desk @param {string} label */
function examples(desk, label) {
  const shown = examplesShown(desk, label);
  const hidden = (desk.bank?.examplesByLabel.get(label)?.length ?? 0) - shown.length;
  const more = () =>
    label && label !== desk.kept.label
      ? chooseLabel(desk, label)
      : set(desk, { examplesShown: desk.examplesShown + 48 });
  return (
    shown.length > 0 && [
      h(
        "ul.tiles",
        {},
        shown.map((example) => tile(desk, example)),
      ),
      hidden > 0 && button(`${hidden} more`, more, {}, ".plain"),
    ]
  );
}

/** @param {Desk} desk @param {Example} example */
function tile(desk, example) {
  const picture = desk.thumbnails.get(example.id);
  return h(
    "li.tile.example",
    { key: example.id, title: example.text ?? example.source ?? undefined },
    picture ? image(picture, `Example of ${example.label ?? "nothing"}`) : example.text,
    example.negative
      ? h("small.negative", {}, "not this")
      : example.odd && h("small.odd", { title: "It looks unlike the others" }, "odd"),
    iconButton("cross", "Delete this example", () => deleteExample(desk, example)),
  );
}

/** @param {Desk} desk @param {Label} label */
function threshold(desk, label) {
  const value = thresholdOf(desk, label);
  return h(
    "div.threshold",
    {},
    h(
      "div.row",
      {},
      h("span.quiet.spacer", { title: "Lower finds more; higher makes fewer false boxes" }, "Threshold"),
      label.threshold !== null && button("Reset", () => saveThreshold(desk, label, null), {}, ".plain"),
      h("output", {}, value.toFixed(2)),
    ),
    h("input", {
      type: "range",
      "aria-label": "Threshold",
      min: LOWEST,
      max: HIGHEST,
      step: 0.01,
      value: String(value),
      oninput: (event) => slide(desk, label, Number(event.target.value)),
      onchange: (event) => saveThreshold(desk, label, Number(event.target.value)),
      // Let go where it began, it sends no change.
      onpointerup: () =>
        desk.sliding?.value === thresholdOf({ ...desk, sliding: null }, label) && set(desk, { sliding: null }),
    }),
  );
}
