// What the bank's report means, and what to do next.

import { counted } from "../lib/words.js";

/** @import { Report } from "../server/replies.js" */
/** @import { Bank, Kept } from "./types.js" */

export const FEWEST_CHECKED = 3;
/** @type {[least: number, word: string][]} */
const GRADES = [
  [0.95, "Excellent"],
  [0.85, "Good"],
  [0.7, "Fair"],
  [0, "Rough"],
];
const SURE = 0.8;

/** @param {number} f1 @param {number} spread Of its likely range. */
export const gradeOf = (f1, spread) => (spread > 0.2 ? "Uncertain" : GRADES.find(([least]) => f1 >= least)?.[1]);
/**
 * The places where the bank is sure enough to be worth a second look.
 * @param {Report} report
 */
export const disputesOf = (report) => report.disagreements.filter(({ confidence }) => confidence >= SURE);

/**
 * Since the first measurement.
 * @param {Kept["history"]} history
 */
export function trendOf(history) {
  if (history.length < 2) return "";
  const points = Math.round(100 * history[history.length - 1].f1) - Math.round(100 * history[0].f1);
  const since = `since it was first measured, on ${counted(history[0].photos, "photo")}`;
  return points ? `${points > 0 ? "Up" : "Down"} ${counted(Math.abs(points), "point")} ${since}.` : `Level ${since}.`;
}

/** @param {Bank} bank @param {Report | null} report @param {Kept["history"]} history */
export function adviceOn(bank, report, history) {
  if (!bank.labels.length) return "Draw a box round one object, and name it.";
  const short = FEWEST_CHECKED - bank.checked.length;
  if (short > 0)
    return `Correct and check ${counted(short, bank.checked.length ? "more photo" : "photo")}. Then the bank can say how good it is.`;
  const partial = bank.checked.filter((check) => check.unchecked_labels.length).length;
  if (partial) return `Check ${counted(partial, "photo")} again: the bank has gained a label since.`;
  if (!report || report.f1 === null) return "Go on checking photos that have objects in them.";
  const { f1, intervals, labels, miscount } = report;
  const [low, high] = intervals.f1 ?? [f1, f1];
  const unmeasured = labels.find((label) => !label.objects);
  if (unmeasured) return `Check a photo that has ${unmeasured.name} in it. That label has not been measured.`;
  if (low >= 0.9 && (miscount ?? 0) <= 0.05)
    return "You can stop teaching. On photos like the checked ones, its counts can be trusted.";
  const earlier = history.findLast(({ photos }) => photos <= report.checked_images - 5);
  if (earlier && f1 - earlier.f1 < 0.01)
    return "The last five photos did not make it better. For exact counts, check the doubtful photos by eye.";
  const weakest = labels.toSorted((a, b) => (a.f1 ?? 1) - (b.f1 ?? 1))[0];
  if ((weakest?.f1 ?? 1) < f1 - 0.1) return `Check photos that have ${weakest.name} in them. It is the weakest label.`;
  return high - low > 0.1
    ? "Check more photos. The figure still rests on few objects."
    : "Check the most doubtful photos. They teach it most.";
}
