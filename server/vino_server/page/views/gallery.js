// All the photos, with their counts.

import { downloadBoxes, downloadCounts } from "../actions/downloads.js";
import { openPhoto } from "../actions/navigation.js";
import { askToRemove, chooseFolder, choosePhotos, removePhotos, retry, trySample } from "../actions/photos.js";
import { SAMPLE_BANK } from "../actions/session.js";
import { h } from "../lib/dom.js";
import { memory } from "../lib/memory.js";
import { byName, counted, percent } from "../lib/words.js";
import { boxesOf, countsOf } from "../state/boxes.js";
import { colourOf } from "../state/colours.js";
import { doubtOf, isCounted, isFitted, isSettled, sorted, standingOf, wantsSearch } from "../state/standing.js";
import { keep } from "../state/state.js";
import { badge, button, choice, iconButton, image, menu, name, progress, swatch } from "./parts.js";

/** @import { View } from "../lib/dom.js" */
/** @import { Box, Desk, Kept, Photo } from "../state/types.js" */

/** @type {[Kept["order"], string][]} */
const ORDERS = [
  ["name", "By name"],
  ["doubt", "Most doubtful first"],
  ["count", "Highest count first"],
];
const LABELS_A_CARD = 3;
const knownCards = memory();

/** @param {Desk} desk */
export function gallery(desk) {
  if (!desk.photos.length) return welcome(desk);
  return h(
    "main.gallery",
    {},
    h(
      "div.bar",
      {},
      h("h2", {}, counted(desk.photos.length, "photo")),
      choice("Order", ORDERS, desk.kept.order, (order) => keep(desk, { order: /** @type {Kept["order"]} */ (order) })),
      h("span.spacer"),
      menu(
        "add-menu",
        "Add photos",
        [
          ["Photos…", choosePhotos],
          ["A folder…", chooseFolder],
        ],
        "Add photos",
      ),
      menu(
        "download-menu",
        "Download",
        [
          ["Counts (CSV)", () => downloadCounts(desk)],
          ["Boxes (COCO)", () => downloadBoxes(desk)],
        ],
        "Download",
      ),
      menu("gallery-menu", "Gallery actions", [["Remove all photos…", () => askToRemove(desk, desk.photos)]]),
    ),
    searchLine(desk),
    h(
      "div.scroller",
      {},
      desk.name === SAMPLE_BANK &&
        h(
          "p.note",
          {},
          "This is the sample. It starts with washers and nuts: to teach it the screws, open a tray, choose New label and draw one. ",
          "Photos that you add go to your own bank.",
        ),
      troubles(desk),
      h(
        "ul.cards",
        {},
        sorted(desk)
          .filter((photo) => !photo.unreadable)
          .map((photo) =>
            knownCards(photo, [boxesOf(desk, photo), standingOf(desk, photo), photo.thumbnail], () =>
              card(desk, photo),
            ),
          ),
      ),
    ),
  );
}

/** @param {Desk} desk */
const welcome = (desk) =>
  h(
    "main.empty.welcome",
    {},
    h(
      "h2",
      {},
      desk.bank?.labels.length
        ? "Add photos to count what this bank knows"
        : "Show it a few examples, and it finds the rest",
    ),
    h(
      "p.quiet",
      {},
      "Drop a folder or some photos here. Draw a box round one object, correct a few photos, and download counts for all of them.",
    ),
    h(
      "div.row",
      {},
      button("Choose photos", choosePhotos, {}, ".primary"),
      button("Choose a folder", chooseFolder),
      button("Try the sample", trySample),
    ),
  );

/** @param {Desk} desk */
function searchLine(desk) {
  const photos = desk.photos.filter((photo) => !photo.unreadable);
  const unread = photos.filter((photo) => !photo.thumbnail).length;
  const due = photos.filter((photo) => wantsSearch(desk, photo)).length;
  /** @param {string} text @param {number} [share] */
  const line = (text, share) =>
    h("div.search-line", {}, h("span", {}, text), share !== undefined && progress(share, text));
  if (unread) return line(`Reading photos: ${photos.length - unread} of ${photos.length}`, 1 - unread / photos.length);
  if (!desk.bank?.labels.length) return line("Open a photo, and draw a box round one object.");
  if (!isFitted(desk) && !desk.fit.problem)
    return line(`Learning: ${percent(desk.fit.progress)}. Then the counts are renewed.`, desk.fit.progress);
  if (due) return line(`Searching: ${photos.length - due} of ${photos.length}`, 1 - due / photos.length);
  const known = photos.filter((photo) => isCounted(desk, photo));
  const total = known.reduce((sum, photo) => sum + boxesOf(desk, photo).length, 0);
  return line(`${counted(total, "object")} in ${counted(known.length, "photo")}.`);
}

/** @param {Desk} desk */
function troubles(desk) {
  const unreadable = desk.photos.filter((photo) => photo.unreadable);
  const failed = desk.photos.filter((photo) => ["failed", "unsaved"].includes(standingOf(desk, photo)));
  /** @param {string} title @param {Photo[]} photos @param {View} [more] */
  const trouble = (title, photos, more) =>
    photos.length > 0 &&
    h(
      "section.note.bad",
      { key: String(photos === failed) },
      h(
        "div.row",
        {},
        h("b.spacer", {}, title),
        button("Try again", () => retry(desk, photos)),
        more,
      ),
      h(
        "ul",
        {},
        photos.map((photo) =>
          h("li", {}, h("bdi", {}, photo.name), `: ${photo.unreadable || photo.unsaved || photo.failed?.reason}`),
        ),
      ),
    );
  return [
    trouble(
      `${counted(unreadable.length, "file")} cannot be read`,
      unreadable,
      button("Remove", () => removePhotos(desk, unreadable)),
    ),
    trouble(`${counted(failed.length, "photo")} failed`, failed),
  ];
}

/** @param {Desk} desk @param {Photo} photo */
function card(desk, photo) {
  const [boxes, known, doubt] = [boxesOf(desk, photo), isCounted(desk, photo), doubtOf(desk, photo)];
  const counts = [...countsOf(boxes)].sort((a, b) => byName(a[0], b[0]));
  const atLeast = !isSettled(desk, photo) && photo.search?.truncated ? "+" : "";
  return h(
    "li.card",
    {
      key: photo.id,
      "data-standing": standingOf(desk, photo),
      after: (element, isNew) => isNew && photo.id === desk.kept.open && element.scrollIntoView({ block: "nearest" }),
    },
    h(
      "button.face",
      { onclick: () => openPhoto(desk, photo) },
      h(
        "span.thumbnail",
        {},
        photo.thumbnail && [
          image(photo.thumbnail),
          h("svg", { viewBox: `0 0 ${photo.width} ${photo.height}` }, outlinesOf(desk, boxes)),
        ],
      ),
      h("span.row", {}, name(photo.name), h("b.total", {}, known ? `${boxes.length}${atLeast}` : "–")),
      h(
        "span.row.counts",
        {},
        known &&
          counts
            .slice(0, LABELS_A_CARD)
            .map(([label, count]) => h("span.row", {}, swatch(desk, label), name(label || "no name"), ` ${count}`)),
        known && counts.length > LABELS_A_CARD && "…",
      ),
      h(
        "span.row",
        {},
        badge(desk, photo),
        h("span.spacer"),
        doubt !== null && h("span.doubt", { title: "The number of mistakes to expect" }, `doubt ${doubt.toFixed(1)}`),
      ),
    ),
    iconButton("cross", `Remove ${photo.name}`, () => askToRemove(desk, [photo])),
  );
}

/**
 * One path a label.
 * @param {Desk} desk @param {Box[]} boxes
 */
function outlinesOf(desk, boxes) {
  const outline = (/** @type {Box} */ { rect: [x1, y1, x2, y2] }) => `M${x1} ${y1}H${x2}V${y2}H${x1}z`;
  return [...Map.groupBy(boxes, (box) => box.label)].map(([label, own]) =>
    h("path", { stroke: colourOf(desk, label), d: own.map(outline).join("") }),
  );
}
