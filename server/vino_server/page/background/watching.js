// Keeping up with the server: the connection, changes made elsewhere, and the bank's fit.

import { refresh } from "../actions/reading.js";
import { connect } from "../actions/session.js";
import { lasting, Refusal } from "../server/refusal.js";
import { keep, set, state } from "../state/state.js";
import { rest } from "./lanes.js";

/** @import { Bank, Desk } from "../state/types.js" */
/** @import { Job } from "./lanes.js" */

const POLL_SECONDS = 4;

/** @returns {Job} */
export function nextPoll() {
  const { api, halted, desk } = state;
  if (!api) return !halted && connect;
  return desk && (() => poll(desk));
}

/** @param {Desk} desk */
async function poll(desk) {
  if (!document.hidden || !desk.bank) {
    await refresh(desk).catch((error) => set(desk, { problem: lasting(error) }));
    set(state, { model: await desk.api.model() });
  }
  await rest(POLL_SECONDS);
}

/** @param {Desk} desk @returns {Job} */
export function nextReport(desk) {
  const { bank, fit } = desk;
  return bank && bank.labels.length > 0 && fit.revision !== bank.revision && (() => readReport(desk, bank));
}

/** @param {Desk} desk @param {Bank} bank */
async function readReport(desk, { revision, learnt }) {
  try {
    const report = await desk.api.report();
    if (report.revision !== revision) return await refresh(desk);
    set(desk.fit, { report, revision, learnt, progress: 0, problem: "" });
    if (report.f1 === null || desk.kept.history.at(-1)?.learnt === learnt) return;
    keep(desk, {
      history: [...desk.kept.history, { learnt, photos: report.checked_images, f1: report.f1 }].slice(-50),
    });
  } catch (error) {
    if (error instanceof Refusal && error.progress !== undefined)
      set(desk.fit, { progress: error.progress, problem: "" });
    set(desk.fit, { problem: lasting(error), revision });
  }
}
