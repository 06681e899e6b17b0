// Actions change the state, views render it, and the background lanes bring the server in line with it.

import { attempt } from "./actions/dialogs.js";
import { openPhoto } from "./actions/navigation.js";
import { addPhotos } from "./actions/photos.js";
import { bankLane, lane } from "./background/lanes.js";
import { nextPicture, nextThumbnail } from "./background/pictures.js";
import { nextGallerySearch, nextOpenSearch } from "./background/searching.js";
import { nextLesson } from "./background/teaching.js";
import { nextPoll, nextReport } from "./background/watching.js";
import { patch } from "./lib/dom.js";
import { dropped, named } from "./lib/files.js";
import { keyDown, keyUp } from "./stage/keys.js";
import { changed, onChange, state } from "./state/state.js";
import { page } from "./views/page.js";

onChange(() => patch(document.body, page()));
lane(nextPoll);
[nextLesson, nextPicture, nextOpenSearch, nextThumbnail, nextGallerySearch, nextReport].forEach(bankLane);

addEventListener("keydown", keyDown);
addEventListener("keyup", keyUp);
addEventListener("blur", keyUp);
addEventListener("popstate", () => state.desk && openPhoto(state.desk));
addEventListener("paste", (event) => addPhotos([...(event.clipboardData?.files ?? [])].map(named)));
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  const transfer = event.dataTransfer;
  event.preventDefault();
  if (transfer) attempt("The folder was not read.", async () => addPhotos(await dropped(transfer)));
});

changed();
