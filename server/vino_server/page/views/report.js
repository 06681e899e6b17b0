// How good the bank is, and the checked photos that say so.

import { openChecked, openPhoto } from "../actions/navigation.js";
import { h } from "../lib/dom.js";
import { counted, percent } from "../lib/words.js";
import { adviceOn, disputesOf, FEWEST_CHECKED, gradeOf, trendOf } from "../state/advice.js";
import { isFitted, nextToCheck } from "../state/standing.js";
import { set } from "../state/state.js";
import { button, name, progress, swatch } from "./parts.js";

/** @import { Disagreement, Report } from "../server/replies.js" */
/** @import { Bank, Desk, Kept } from "../state/types.js" */

/** @param {Desk} desk */
export function reportPanel(desk) {
  const { bank, fit, kept } = desk;
  if (!bank) return null;
  const report = bank.checked.length >= FEWEST_CHECKED ? fit.report : null;
  const next = !desk.editor && nextToCheck(desk);
  return h(
    "section.report",
    {},
    h("h2", {}, "How good is this bank?"),
    report && report.f1 !== null ? figures(desk, report, report.f1) : unmeasured(bank),
    bank.labels.length > 0 && !isFitted(desk) && fitting(desk),
    h(
      "div.advice",
      {},
      h("h3", {}, "Next"),
      h("p", {}, desk.photos.length ? adviceOn(bank, report, kept.history) : "Add some photos."),
      next &&
        button(
          bank.labels.length ? "Open the most doubtful" : "Open a photo",
          () => openPhoto(desk, next),
          {},
          ".primary",
        ),
    ),
    report && isFitted(desk) && disputes(desk, bank, disputesOf(report)),
    checkedPhotos(desk, bank),
  );
}

/** @param {Bank} bank */
const unmeasured = ({ checked }) => [
  h(
    "div.steps",
    {},
    Array.from({ length: FEWEST_CHECKED }, (_, index) => h(index < checked.length ? "i.done" : "i")),
  ),
  h(
    "p.quiet",
    {},
    `Not measured yet. ${checked.length < FEWEST_CHECKED ? `${checked.length} of ${FEWEST_CHECKED} photos checked.` : ""}`,
  ),
];

/** @param {Desk} desk */
const fitting = ({ fit }) =>
  fit.problem
    ? [
        h("p.error", {}, `The bank could not finish learning. ${fit.problem}`),
        button("Try again", () => set(fit, { revision: "", problem: "" })),
      ]
    : h(
        "div.fitting",
        {},
        h("p.quiet", {}, `Learning: ${percent(fit.progress)}. You can keep working.`),
        progress(fit.progress, "Learning"),
      );

/** @param {Desk} desk @param {Report} report @param {number} f1 */
function figures(desk, { precision, recall, miscount, intervals, labels, objects }, f1) {
  const [low, high] = intervals.f1 ?? [f1, f1];
  const sentences = [
    recall !== null && `It finds ${percent(recall)} of the objects.`,
    precision !== null && `${percent(precision)} of its boxes are right.`,
    miscount !== null &&
      (miscount ? `Counts are off by about ${percent(Math.max(miscount, 0.01))}.` : "Its counts were exact."),
  ];
  const own = desk.bank?.labels.some((label) => label.threshold !== null)
    ? " It does not allow for your own thresholds."
    : "";
  return h(
    "div.figures",
    { "data-current": isFitted(desk) },
    h(
      "p.row",
      {},
      h("span.figure", {}, percent(f1)),
      h("b", {}, gradeOf(f1, high - low)),
      h("span.spacer"),
      sparkline(desk.kept.history),
    ),
    meter(f1, low, high),
    !isFitted(desk) && h("p", {}, "These figures are from before your last change."),
    h("p", {}, sentences.filter(Boolean).join(" "), ` ${trendOf(desk.kept.history)}`),
    h(
      "small.quiet",
      {},
      `Measured on ${counted(objects, "checked object")}; likely between ${percent(low)} and ${percent(high)}.${own}`,
    ),
    labels.length > 1 &&
      labels.map((label) =>
        h(
          "p.row",
          {},
          swatch(desk, label.name),
          name(label.name),
          h("span.spacer"),
          label.f1 === null ? "–" : percent(label.f1),
        ),
      ),
  );
}

/** @param {number} value @param {number} low @param {number} high */
const meter = (value, low, high) =>
  h("div.meter", {
    role: "meter",
    "aria-label": "Quality",
    "aria-valuenow": Math.round(100 * value),
    style: { "--value": percent(value), "--low": percent(low), "--high": percent(high) },
  });

/** @param {Kept["history"]} history */
function sparkline(history) {
  if (history.length < 2) return null;
  const values = history.map(({ f1 }) => f1);
  const [least, span] = [Math.min(...values), Math.max(Math.max(...values) - Math.min(...values), 0.1)];
  const points = values.map((value, index) => [
    4 + (56 * index) / (values.length - 1),
    28 - (24 * (value - least)) / span,
  ]);
  const [cx, cy] = points[points.length - 1];
  return h(
    "svg.sparkline",
    { viewBox: "0 0 64 32", "aria-hidden": true },
    h("path", { d: `M${points.join("L")}` }),
    h("circle", { cx, cy, r: 2.5 }),
  );
}

/** @param {Desk} desk @param {Bank} bank @param {Disagreement[]} places */
function disputes(desk, bank, places) {
  const row = (/** @type {Disagreement} */ { checked_id, source, box, label, found }) => {
    const check = bank.checkedById.get(checked_id);
    const words = `${label ? `Marked ${label}` : "Not marked"}, but it sees ${found ?? "nothing"}`;
    return (
      check &&
      h(
        "button.face",
        { onclick: () => openChecked(desk, check, box) },
        name(words),
        h("small.quiet", {}, name(source ?? "")),
      )
    );
  };
  return (
    places.length > 0 &&
    h("details", {}, h("summary", {}, `${counted(places.length, "place")} worth a second look`), places.map(row))
  );
}

/** @param {Desk} desk @param {Bank} bank */
const checkedPhotos = (desk, { checked }) =>
  checked.length > 0 &&
  h(
    "details.checked",
    {},
    h("summary", {}, counted(checked.length, "checked photo")),
    checked.map((check) =>
      h(
        "button.face.row",
        { key: check.id, onclick: () => openChecked(desk, check) },
        name(check.source ?? "No name"),
        h("span.spacer"),
        check.boxes.length,
      ),
    ),
  );
