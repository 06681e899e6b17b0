// Moving between the gallery and the photos. The browser's Back leads from a photo to the gallery.

import { resized } from "../lib/files.js";
import { sorted } from "../state/standing.js";
import { keep, set } from "../state/state.js";
import { attempt } from "./dialogs.js";
import { commitName } from "./editing.js";
import { newPhoto, shelve } from "./shelving.js";

/** @import { Rect } from "../lib/geometry.js" */
/** @import { Checked } from "../server/replies.js" */
/** @import { Desk, Photo } from "../state/types.js" */

/**
 * With no photo, the gallery.
 * @param {Desk} desk @param {Photo} [photo] @param {Rect | null} spotlight
 */
export function openPhoto(desk, photo, spotlight = null) {
  commitName(desk);
  desk.editor?.picture?.close();
  keep(desk, { editing: Boolean(photo), open: photo?.id ?? desk.kept.open });
  if (!photo) history.replaceState(null, "");
  else if (!history.state) history.pushState("photo", "");
  const fresh = {
    picture: null,
    problem: "",
    selected: "",
    hovered: "",
    cursor: "",
    around: {},
    typed: null,
    view: null,
    gesture: null,
    slow: false,
  };
  set(desk, { editor: photo ? { ...fresh, photo, spotlight, crops: false, clicks: [] } : null });
}

/**
 * In the gallery's order.
 * @param {Desk} desk @param {number} by
 */
export function neighbour(desk, by) {
  const photos = sorted(desk).filter((photo) => !photo.unreadable);
  return photos[photos.findIndex((photo) => photo === desk.editor?.photo) + by];
}

/** @param {Desk} desk @param {number} by */
export function step(desk, by) {
  const photo = neighbour(desk, by);
  if (photo) openPhoto(desk, photo);
}

/**
 * One that was checked elsewhere joins the gallery, from the bank's copy.
 * @param {Desk} desk @param {Checked} check @param {Rect} [spotlight]
 */
export const openChecked = (desk, check, spotlight) =>
  attempt("The checked photo was not opened.", async () => {
    const linked = () => desk.photos.find((photo) => photo.checkedId === check.id);
    if (!linked()) {
      const { id, source, width, height, region } = check;
      const file = await resized(await desk.api.picture("checked", id), width, height);
      const partly = String(region) !== String([0, 0, width, height]);
      const photo = {
        ...newPhoto(`checked ${id}`, source ?? `${id}.jpg`),
        checkedId: id,
        region: partly ? region : null,
      };
      await shelve(desk, photo, file);
    }
    openPhoto(desk, linked(), spotlight);
  });
