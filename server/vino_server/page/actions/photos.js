// Adding photos to the gallery, and taking them out.

import { choose } from "../lib/files.js";
import { sampleTrays } from "../lib/trays.js";
import { counted, listed } from "../lib/words.js";
import { keep, notify, set, setPhoto, state } from "../state/state.js";
import { ask, attempt } from "./dialogs.js";
import { newMark } from "./editing.js";
import { openPhoto } from "./navigation.js";
import { openBank, ownBank, SAMPLE_BANK } from "./session.js";
import { newPhoto, shelve } from "./shelving.js";

/** @import { Named } from "../lib/files.js" */
/** @import { Desk, Photo } from "../state/types.js" */

const ENDINGS = ".jpg,.jpeg,.jfif,.mpo,.png,.webp,.avif,.tif,.tiff,.bmp,.gif,.heic,.heif";
const MOST_NAMED = 8;

/** @param {Named} item */
const mayBePhoto = ({ file: { name, type } }) =>
  type.startsWith("image/") ||
  !name.includes(".") ||
  ENDINGS.split(",").some((ending) => name.toLowerCase().endsWith(ending));

/** @param {Named[]} given */
export const addPhotos = (given) =>
  attempt("The photos were not added.", async () => {
    const files = given.filter(({ file }) => !file.name.startsWith("."));
    if (!state.desk || !files.length) return;
    const desk = state.desk.name === SAMPLE_BANK ? await openBank(ownBank()) : state.desk;
    const others = files.filter((item) => !mayBePhoto(item)).map(({ name }) => name);
    if (others.length) {
      const names =
        others.length > MOST_NAMED ? [...others.slice(0, MOST_NAMED), `${others.length - MOST_NAMED} more`] : others;
      notify({
        text: `Left out ${counted(others.length, "file that is not a photo", "files that are not photos")}: ${listed(names)}.`,
      });
    }
    const photos = files.filter(mayBePhoto);
    if (photos.length > 1) openPhoto(desk);
    for (const { name, file } of photos) {
      const photo = await shelve(desk, newPhoto(`${file.size} ${file.lastModified} ${name}`, name), file);
      if (photos.length === 1) openPhoto(desk, photo);
    }
  });

export const choosePhotos = async () => addPhotos(await choose({ multiple: true, accept: `image/*,${ENDINGS}` }));
export const chooseFolder = async () => addPhotos(await choose({ webkitdirectory: true }));

export const trySample = () =>
  attempt("The sample was not opened.", async () => {
    const [trays, desk] = [await sampleTrays(), await openBank(SAMPLE_BANK)];
    for (const [index, { file, marks }] of trays.entries()) {
      const photo = newPhoto(file.name, file.name);
      if (!index)
        photo.draft = {
          ...photo.draft,
          marks: marks.map(({ rect, label }) => ({ ...newMark(rect, label), teach: true })),
        };
      await shelve(desk, photo, file);
    }
    keep(desk, { label: desk.kept.label || "washer" });
  });

/** @param {Desk} desk @param {Photo[]} photos */
export async function removePhotos(desk, photos) {
  const gone = new Set(photos);
  if (desk.editor && gone.has(desk.editor.photo)) openPhoto(desk);
  set(desk, { photos: desk.photos.filter((photo) => !gone.has(photo)) });
  for (const { id } of photos) desk.undo.delete(id);
  await desk.shelf.remove(photos);
}

/** @param {Desk} desk @param {Photo[]} photos */
export const askToRemove = (desk, photos) =>
  ask({
    title: `Remove ${photos.length === 1 ? photos[0].name : counted(photos.length, "photo")} from the gallery?`,
    text: "Edits that you have not checked are lost. Your files stay, and so does all that the bank has learnt from them.",
    action: "Remove",
    danger: true,
    submit: () => removePhotos(desk, photos),
  });

/**
 * Lets the background work have another go at what failed.
 * @param {Desk} desk @param {Photo[]} photos
 */
export function retry(desk, photos) {
  for (const photo of photos) setPhoto(desk, photo, { unreadable: "", unsaved: "", failed: null });
  if (desk.editor) set(desk.editor, { problem: "" });
}
