// Background work is read off the state, never queued: what is still to do after a failure or a reload is simply found
// again.

import { wasEnded } from "../actions/dialogs.js";
import { reason, Refusal } from "../server/refusal.js";
import { changed, notify, onChange, state } from "../state/state.js";

/** @import { Desk } from "../state/types.js" */
/** @typedef {(() => Promise<unknown>) | false | null | undefined} Job */

/**
 * Leaving the bank cuts it short.
 * @param {number} seconds
 */
export function rest(seconds) {
  return new Promise((resolve) => {
    const signal = state.desk?.api.signal;
    const wake = () => resolve(signal?.removeEventListener("abort", wake));
    signal?.addEventListener("abort", wake);
    setTimeout(wake, seconds * 1000);
  });
}

/**
 * Runs one job at a time, for as long as `next` has one.
 * @param {() => Job} next
 */
export function lane(next) {
  let busy = false;
  onChange(async () => {
    const job = !busy && next();
    if (!job) return;
    busy = true;
    await job().catch((error) => {
      if (wasEnded(error)) return undefined;
      if (error instanceof Refusal && error.passing) return rest(error.wait);
      notify({ text: reason(error), bad: true });
      return rest(10);
    });
    busy = false;
    changed();
  });
}

/**
 * A lane that works on the open bank, once that has been read.
 * @param {(desk: Desk) => Job} next
 */
export const bankLane = (next) => lane(() => state.desk?.bank && next(state.desk));
