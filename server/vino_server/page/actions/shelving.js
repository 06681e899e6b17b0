// A photo's way onto a desk.

import { byName } from "../lib/words.js";
import { UNTOUCHED } from "../state/boxes.js";
import { set } from "../state/state.js";

/** @import { Desk, Photo } from "../state/types.js" */

/** @param {Photo[]} photos */
export const inOrder = (photos) => photos.sort((a, b) => byName(a.name, b.name));

/** @param {string} id @param {string} name @returns {Photo} */
export const newPhoto = (id, name) => ({
  id,
  name,
  width: 0,
  height: 0,
  thumbnail: null,
  unreadable: "",
  search: null,
  failed: null,
  draft: UNTOUCHED,
  sent: [],
  checking: false,
  unsaved: "",
  checkedId: "",
  drawn: [],
  region: null,
});

/**
 * It is shown only once its file is kept. One that is there already stays as it is.
 * @param {Desk} desk @param {Photo} photo @param {Blob} file
 */
export async function shelve(desk, photo, file) {
  const known = () => desk.photos.find(({ id }) => id === photo.id);
  if (!known() && (await desk.shelf.putPhoto(photo, file)) && !known())
    set(desk, { photos: inOrder([...desk.photos, photo]) });
  desk.api.signal.throwIfAborted();
  return known();
}
