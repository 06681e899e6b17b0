// The gallery's counts as CSV, and its boxes as COCO. Both say how far each photo can be trusted.

import { download } from "../lib/files.js";
import { area, cornerAndSides, rounded } from "../lib/geometry.js";
import { maskArea } from "../lib/masks.js";
import { counted } from "../lib/words.js";
import { boxesOf, countsOf, labelNamed, labelNames } from "../state/boxes.js";
import { doubtOf, isCounted, isSettled, sorted, standingOf, wantsSearch } from "../state/standing.js";
import { notify } from "../state/state.js";

/** @import { Desk, Photo } from "../state/types.js" */

/** @param {Desk} desk @param {Photo} photo */
const namedBoxes = (desk, photo) => boxesOf(desk, photo).filter((box) => box.label);

/** @param {Desk} desk @param {string} ending @param {Blob} data */
function save(desk, ending, data) {
  download(`${desk.name}-${ending}`, data);
  const behind = desk.photos.filter((photo) => wantsSearch(desk, photo)).length;
  if (behind)
    notify({ text: `The search has ${counted(behind, "photo")} to go. Download again when it has finished.` });
}

/**
 * A spreadsheet would run text that begins like a formula.
 * @param {string | number | boolean} value
 */
function cell(value) {
  const text = typeof value === "string" && /^\s*[=+\-@]/.test(value) ? `'${value}` : String(value);
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** @param {Desk} desk */
export function downloadCounts(desk) {
  const names = labelNames(desk);
  const rows = sorted(desk, "name").map((photo) => {
    const boxes = namedBoxes(desk, photo);
    const counts = countsOf(boxes);
    const truncated = !isSettled(desk, photo) && Boolean(photo.search?.truncated);
    const figures = [...names.map((name) => counts.get(name) ?? 0), boxes.length, truncated];
    const error = photo.unreadable || photo.unsaved || (photo.failed?.reason ?? "");
    return [
      photo.name,
      ...figures.map((figure) => (isCounted(desk, photo) ? figure : "")),
      standingOf(desk, photo),
      doubtOf(desk, photo) ?? "",
      error,
    ];
  });
  const lines = [["file", ...names, "total", "truncated", "status", "doubt", "error"], ...rows].map(
    (row) => `${row.map(cell)}\r\n`,
  );
  save(desk, "counts.csv", new Blob(["\ufeff", ...lines], { type: "text/csv" })); // Excel needs the mark.
}

/**
 * A photo with no count is left out, since an empty list of boxes would say that it has no objects.
 * @param {Desk} desk
 */
export function downloadBoxes(desk) {
  const photos = sorted(desk, "name").filter((photo) => photo.width && isCounted(desk, photo));
  let spare = Math.max(-1, ...(desk.bank?.labels.map((label) => label.id) ?? []));
  const ids = new Map(labelNames(desk).map((name) => [name, labelNamed(desk, name)?.id ?? ++spare]));
  const annotations = photos.flatMap((photo, index) =>
    namedBoxes(desk, photo).map(({ rect, label, score, drawn, mask }) => ({
      image_id: index + 1,
      category_id: ids.get(label),
      bbox: rounded(cornerAndSides(rect)),
      area: mask ? maskArea(mask) : Math.round(area(rect) * 100) / 100,
      segmentation: mask,
      iscrowd: 0,
      score: score ?? undefined,
      model_labelled: !drawn,
    })),
  );
  const coco = {
    info: { description: "Model-labelled by VINO, except for the boxes whose model_labelled is false" },
    licenses: [],
    categories: [...ids].map(([name, id]) => ({ id, name })),
    images: photos.map((photo, index) => {
      const { name, width, height, region } = photo;
      return {
        id: index + 1,
        file_name: name,
        width,
        height,
        status: standingOf(desk, photo),
        region: region ?? undefined,
      };
    }),
    annotations: annotations.map((annotation, index) => ({ id: index + 1, ...annotation })),
  };
  save(desk, "boxes.json", new Blob([JSON.stringify(coco)], { type: "application/json" }));
}
