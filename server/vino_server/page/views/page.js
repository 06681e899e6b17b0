// The whole page: the header, and whatever the state has to put under it.

import { askForNewBank, askToDeleteBank, exportBank, importBank, showCurl, switchBank } from "../actions/banks.js";
import { trySample } from "../actions/photos.js";
import { askForKey, NEEDS_KEY, reconnect, SAMPLE_BANK } from "../actions/session.js";
import { h } from "../lib/dom.js";
import { byName } from "../lib/words.js";
import { showKeys } from "../stage/keys.js";
import { state } from "../state/state.js";
import { editorView } from "./editor.js";
import { gallery } from "./gallery.js";
import { labelsPanel } from "./labels.js";
import { dialogView, notices } from "./messages.js";
import { button, choice, menu } from "./parts.js";
import { photoPanel } from "./photo.js";
import { reportPanel } from "./report.js";

/** @import { Desk } from "../state/types.js" */

const LINKS = {
  up: "",
  busy: "The server is busy. Trying again…",
  down: "The server does not answer. Your work is kept until it does.",
};

export function page() {
  const { desk, link, dialog } = state;
  return [
    header(desk),
    h("p.link", { role: "status", hidden: link === "up" }, LINKS[link]),
    desk?.bank ? workspace(desk) : waiting(desk),
    notices(),
    dialog && dialogView(dialog),
  ];
}

/** @param {Desk | null} desk */
const header = (desk) =>
  h(
    "header",
    {},
    h("h1", {}, h("img", { src: "page/icon.svg", alt: "" }), h("span", {}, "VINO")),
    desk && bankControls(desk),
    h("span.spacer"),
    button("API key", askForKey),
    button("?", showKeys, { "aria-label": "Mouse and keys", title: "Mouse and keys" }, ".square.wide-only"),
    h("a.wide-only", { href: "docs" }, "API docs"),
  );

/** @param {Desk} desk */
function bankControls(desk) {
  const names = [...new Set([...state.banks.map((bank) => bank.name), desk.name])].sort(byName);
  return [
    h("span.quiet.wide-only", { "aria-hidden": true }, "Bank"),
    choice(
      "Bank",
      names.map((name) => [name, name === SAMPLE_BANK ? "The sample" : name]),
      desk.name,
      switchBank,
    ),
    menu("bank-menu", "Bank actions", [
      ["New bank…", () => askForNewBank(desk)],
      ["Import a bank…", () => importBank(desk)],
      Boolean(desk.bank?.revision) && ["Export this bank", () => exportBank(desk)],
      ["Use it from a script…", () => showCurl(desk)],
      ["Open the sample", trySample],
      ["Delete this bank…", () => askToDeleteBank(desk)],
    ]),
  ];
}

/** @param {Desk} desk */
const workspace = (desk) =>
  h(
    "div.workspace",
    { key: desk.name },
    desk.editor ? editorView(desk, desk.editor) : gallery(desk),
    h("aside.left", {}, labelsPanel(desk)),
    h("aside.right", {}, desk.editor && photoPanel(desk, desk.editor), reportPanel(desk)),
  );

/** @param {Desk | null} desk */
function waiting(desk) {
  const { halted } = state;
  if (halted)
    return h(
      "main.empty",
      {},
      h("p", {}, halted),
      halted === NEEDS_KEY ? button("Enter a key", askForKey) : button("Use it here", reconnect),
    );
  if (desk?.problem) return h("main.empty", {}, h("p", {}, `This bank cannot be opened. ${desk.problem}`));
  return h("main.empty", {}, h("p.working", {}, state.api ? "Opening the bank…" : "Connecting…"));
}
