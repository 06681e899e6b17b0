// Fetching what is shown: the open photo, the gallery's thumbnails and the examples'.

import { lasting } from "../server/refusal.js";
import { examplesShown } from "../state/boxes.js";
import { sorted } from "../state/standing.js";
import { changed, set, setPhoto } from "../state/state.js";

/** @import { Desk, Editor, Photo } from "../state/types.js" */
/** @import { Job } from "./lanes.js" */

const THUMBNAIL_SIDE = 480;
const PICTURE_SIDE = matchMedia("(pointer: coarse)").matches ? 4096 : 6144;

/** @param {Desk} desk @returns {Job} */
export function nextPicture(desk) {
  const { editor } = desk;
  return editor && !editor.picture && !editor.problem && (() => loadPicture(desk, editor));
}

/** @param {Desk} desk @param {Editor} editor */
async function loadPicture(desk, editor) {
  try {
    const { data, width, height } = await desk.api.preview(await desk.shelf.file(editor.photo), PICTURE_SIDE);
    setPhoto(desk, editor.photo, { width, height });
    if (desk.editor === editor) set(editor, { picture: await createImageBitmap(data) });
  } catch (error) {
    set(editor, { problem: lasting(error) });
  }
}

/** @param {Desk} desk @returns {Job} */
export function nextThumbnail(desk) {
  const examples = [...(desk.bank?.examplesByLabel.keys() ?? [])].flatMap((name) => examplesShown(desk, name));
  const example = examples.find(({ id, text }) => !text && !desk.thumbnails.has(id));
  if (example) return () => loadExample(desk, example.id);
  const photo = sorted(desk).find(({ thumbnail, unreadable }) => !thumbnail && !unreadable);
  return photo && (() => loadThumbnail(desk, photo));
}

/** @param {Desk} desk @param {string} id */
async function loadExample(desk, id) {
  const picture = await desk.api.picture("prompts", id).catch(lasting);
  desk.thumbnails.set(id, picture instanceof Blob ? picture : null);
  changed();
}

/** @param {Desk} desk @param {Photo} photo */
async function loadThumbnail(desk, photo) {
  if (!desk.bank?.revision && !desk.photos.some(({ thumbnail }) => thumbnail)) {
    await desk.api.createBank().catch(lasting); // So that the list of banks leads back to this gallery.
  }
  try {
    const { data, width, height } = await desk.api.preview(await desk.shelf.file(photo), THUMBNAIL_SIDE);
    setPhoto(desk, photo, { thumbnail: data, width, height });
  } catch (error) {
    setPhoto(desk, photo, { unreadable: lasting(error) });
  }
}
