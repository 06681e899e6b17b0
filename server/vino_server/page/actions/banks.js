// Whole banks.

import { choose, download } from "../lib/files.js";
import { counted } from "../lib/words.js";
import { unlessGone } from "../server/refusal.js";
import { set, state } from "../state/state.js";
import { ask, attempt } from "./dialogs.js";
import { openBank, ownBank, SAMPLE_BANK } from "./session.js";

/** @import { Api } from "../server/api.js" */
/** @import { Desk } from "../state/types.js" */

/** @param {string} name */
export const switchBank = (name) => attempt("The bank was not opened.", () => openBank(name));

/**
 * @param {Desk} desk @param {{title: string, action: string, value?: string}} words
 * @param {(api: Api) => Promise<unknown>} make
 */
const askForName = (desk, words, make) =>
  ask({
    ...words,
    text: "A bank holds what VINO has learnt about one kind of job, and has its own gallery.",
    field: { label: "Name" },
    async submit(value) {
      const name = value.trim();
      if (!/^(?!\.\.?$)[\w.-]{1,64}$/.test(name))
        return "Use up to 64 letters, digits, dots, dashes and underscores, with no spaces or accents.";
      if (name === SAMPLE_BANK) return "That name is kept for the sample.";
      if ((await desk.api.banks()).some((bank) => bank.name === name)) return "There is a bank of that name already.";
      await make(desk.api.at(name));
      return void (await openBank(name));
    },
  });

/** @param {Desk} desk */
export const askForNewBank = (desk) =>
  askForName(desk, { title: "New bank", action: "Create" }, (api) => api.createBank());

/** @param {Desk} desk */
export async function importBank(desk) {
  const [chosen] = await choose({ accept: ".vino,.zip" });
  if (!chosen) return;
  const value = chosen.name
    .replace(/\.\w+$/, "")
    .replace(/[^\w.-]+/g, "-")
    .slice(0, 64);
  askForName(desk, { title: `Import ${chosen.name}`, action: "Import", value }, (api) =>
    api.importBank(chosen.file, "create"),
  );
}

/** @param {Desk} desk */
export const exportBank = (desk) =>
  attempt("The bank was not exported.", async () => download(`${desk.name}.vino`, await desk.api.exportBank()));

/** @param {Desk} desk */
export function askToDeleteBank(desk) {
  const holds =
    desk.bank &&
    `${counted(desk.bank.examples.length, "example")} and ${counted(desk.bank.checked.length, "checked photo")}`;
  ask({
    title: `Delete the bank ${desk.name}?`,
    text: `Its ${holds ?? "contents"} go with it, and its gallery is emptied. This cannot be undone.`,
    action: "Delete",
    danger: true,
    async submit() {
      await desk.api.deleteBank().catch(unlessGone);
      set(state, { banks: state.banks.filter((bank) => bank.name !== desk.name) });
      // In one turn, so that nothing is written to the shelf between its clearing and the desk's end.
      await Promise.all([desk.shelf.clear(), openBank(ownBank())]);
    },
  });
}

/** @param {Desk} desk */
export function showCurl({ api, editor, kept: { quality, masks } }) {
  const code = api.curl(editor?.photo.name ?? "photo.jpg", { quality, masks });
  const copy = async () => navigator.clipboard.writeText(code);
  ask({
    title: "The same from a script",
    code,
    action: "Copy",
    submit: () => copy().catch(() => "This browser will not let the page copy. Select the text and copy it yourself."),
  });
}
