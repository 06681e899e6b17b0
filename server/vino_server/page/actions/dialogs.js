// Asking the user, and telling them when an action fails.

import { reason } from "../server/refusal.js";
import { notify, set, state } from "../state/state.js";

/** @import { Dialog } from "../state/types.js" */

/**
 * Work that was ended by a change of bank or user has nothing to report.
 * @param {unknown} error
 */
export const wasEnded = (error) => error instanceof DOMException && error.name === "AbortError";
/** @param {Dialog} dialog */
export const ask = (dialog) => set(state, { dialog });
/** @param {Dialog} dialog */
export const close = (dialog) => state.dialog === dialog && set(state, { dialog: null });

/** @param {Dialog} dialog */
export async function submit(dialog) {
  if (dialog.busy) return;
  set(dialog, { busy: true, error: "" });
  const error = await dialog.submit?.(dialog.value ?? "").catch((error) => (wasEnded(error) ? "" : reason(error)));
  if (!error) close(dialog);
  else if (state.dialog === dialog) set(dialog, { busy: false, error });
  else notify({ text: `${dialog.title}: ${error}`, bad: true });
}

/** @param {string} failure How the notice begins. @param {() => Promise<unknown>} action */
export const attempt = (failure, action) =>
  action().catch((error) => wasEnded(error) || notify({ text: `${failure} ${reason(error)}`, bad: true }));
