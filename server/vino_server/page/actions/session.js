// Who the user is, and which bank is open. A change of either ends all that the last one had going.

import { Api } from "../server/api.js";
import { openDatabase, Shelf } from "../state/shelf.js";
import { notify, set, state } from "../state/state.js";
import { ask } from "./dialogs.js";
import { openPhoto } from "./navigation.js";
import { inOrder } from "./shelving.js";

/** @import { Refusal } from "../server/refusal.js" */
/** @import { Desk } from "../state/types.js" */

export const FIRST_BANK = "my-objects";
export const SAMPLE_BANK = "vino-sample";
export const NEEDS_KEY = "This server needs an API key.";
const KEY = "vino-key";

let [userLife, deskLife] = [new AbortController(), new AbortController()];

/** Two tabs on one bank would overwrite each other's drafts, so the one that opened it last has it. */
const tabs = new BroadcastChannel("vino");
tabs.onmessage = (/** @type {MessageEvent} */ { data }) => {
  if (data !== `${state.database?.name} ${state.desk?.name}`) return;
  leave("This bank is open in another tab.");
  set(state, { dialog: null });
};

/** @param {string} halted */
function leave(halted) {
  [userLife, deskLife].forEach((life) => life.abort());
  userLife = new AbortController();
  state.database?.close();
  set(state, { api: null, database: null, banks: [], desk: null, notices: [], halted });
}

/** @param {Refusal | null} refusal */
function heard(refusal) {
  set(state, { link: refusal?.away ? "down" : refusal?.passing && refusal.progress === undefined ? "busy" : "up" });
  if (refusal?.status !== 401) return;
  const error = sessionStorage.getItem(KEY) ? refusal.message : "";
  sessionStorage.removeItem(KEY);
  leave(NEEDS_KEY);
  askForKey(error);
}

export async function connect() {
  const api = new Api(sessionStorage.getItem(KEY) ?? "", "", userLife.signal, heard);
  const [user, model] = [await api.user(), await api.model()];
  const [banks, database] = [await api.banks(), await openDatabase(user.name)];
  api.signal.throwIfAborted();
  set(state, { api, database, model, banks, halted: "" });
  await openBank(sessionStorage.getItem(database.name) ?? ownBank());
}

export const reconnect = () => leave("");

export function askForKey(error = "") {
  ask({
    title: "API key",
    text: "Needed when the server has keys. It is kept until you close this tab. Save an empty one to sign out.",
    field: { label: "API key", type: "password" },
    action: "Save",
    error,
    async submit(value) {
      if (!/^[!-~]*$/.test(value.trim())) return "A key has only unaccented letters, digits and punctuation.";
      sessionStorage.setItem(KEY, value.trim());
      leave(NEEDS_KEY);
      return connect();
    },
  });
}

/** The user's last bank that is not the sample. */
export function ownBank() {
  const names = state.banks.map((bank) => bank.name).filter((name) => name !== SAMPLE_BANK);
  return names.find((name) => name === localStorage.getItem(state.database?.name ?? "")) ?? names[0] ?? FIRST_BANK;
}

/** @param {string} name @returns {Promise<Desk>} */
export async function openBank(name) {
  const { api, database } = state;
  deskLife.abort();
  if (!api || !database) throw deskLife.signal.reason;
  const { signal } = (deskLife = new AbortController());
  const text =
    "This browser has no room to keep your work through a reload. Remove some photos, or free some disk space.";
  const shelf = new Shelf(database, name, signal, () => notify({ text, bad: true }));
  sessionStorage.setItem(database.name, name);
  if (name !== SAMPLE_BANK) localStorage.setItem(database.name, name);
  tabs.postMessage(`${database.name} ${name}`);
  set(state, { desk: null, notices: [] });
  const [kept, photos] = await Promise.all([shelf.kept(), shelf.photos()]);
  signal.throwIfAborted();
  /** @type {Desk} */
  const desk = {
    name,
    api: api.at(name, signal),
    shelf,
    bank: null,
    problem: "",
    reading: Promise.resolve(),
    kept: kept ?? {
      label: "",
      open: "",
      editing: false,
      order: "name",
      quality: "auto",
      masks: false,
      seen: { labels: [], ids: [] },
      history: [],
    },
    photos: inOrder(photos),
    editor: null,
    fit: { report: null, learnt: "", revision: "", progress: 0, problem: "" },
    sliding: null,
    thumbnails: new Map(),
    examplesShown: 12,
    undo: new Map(),
  };
  set(state, { desk });
  if (kept?.editing)
    openPhoto(
      desk,
      photos.find((photo) => photo.id === kept.open),
    );
  return desk;
}
