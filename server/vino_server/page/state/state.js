// The one state. Whoever changes it says so, and then the views and the background work look at it afresh.

/** @import { Desk, Kept, Notice, Photo, State } from "./types.js" */

/** @type {State} */
export const state = {
  api: null,
  database: null,
  model: { model: "", threshold: 0 },
  banks: [],
  desk: null,
  halted: "",
  link: "up",
  dialog: null,
  notices: [],
  tool: "draw",
  spaceHeld: false,
  stage: [1, 1],
};

const NOTICE_SECONDS = 12;
/** @type {(() => void)[]} */
const listeners = [];
let told = true;

/** @param {() => void} listener */
export const onChange = (listener) => listeners.push(listener);

export function changed() {
  if (!told) return;
  told = false;
  queueMicrotask(() => {
    told = true;
    for (const listener of listeners) listener();
  });
}

/** @template {object} T @param {T} part Of the state. @param {Partial<T>} changes */
export function set(part, changes) {
  Object.assign(part, changes);
  changed();
}

/**
 * Like `set`, for what must outlive a reload.
 * @param {Desk} desk @param {Photo} photo @param {Partial<Photo>} changes
 */
export function setPhoto(desk, photo, changes) {
  set(photo, changes);
  if (desk.photos.includes(photo)) desk.shelf.putPhoto(photo);
}

/** @param {Desk} desk @param {Partial<Kept>} changes */
export function keep(desk, changes) {
  set(desk.kept, changes);
  desk.shelf.putKept(desk.kept);
}

/**
 * Bad news stays until it is dismissed.
 * @param {Notice} notice
 */
export function notify(notice) {
  const others = state.notices.filter((other) => (other.topic ?? other.text) !== (notice.topic ?? notice.text));
  set(state, { notices: [...others.slice(-3), notice] });
  if (!notice.bad) setTimeout(() => dismiss(notice), NOTICE_SECONDS * 1000);
}

/** @param {Notice} notice */
export const dismiss = (notice) => set(state, { notices: state.notices.filter((other) => other !== notice) });
