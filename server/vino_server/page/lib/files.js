// Files on their way in and out.

/** @typedef {{name: string, file: File}} Named `name` is the path inside the folder that was given. */

/** @type {(file: File) => Named} */
export const named = (file) => ({ name: file.webkitRelativePath.replace(/^[^/]*\//, "") || file.name, file });

/** @param {{multiple?: boolean, webkitdirectory?: boolean, accept?: string}} options @returns {Promise<Named[]>} */
export function choose(options) {
  const input = Object.assign(document.createElement("input"), { type: "file", ...options });
  return new Promise((resolve) => {
    input.onchange = input.oncancel = () => resolve([...(input.files ?? [])].map(named));
    input.click();
  });
}

/**
 * Everything in a drop, with folders opened.
 * @param {DataTransfer} transfer
 */
export async function dropped(transfer) {
  const items = [...transfer.items].map((item) => ({ entry: item.webkitGetAsEntry(), file: item.getAsFile() }));
  const found = items.map(({ entry, file }) => {
    if (!entry?.isDirectory) return file ? [named(file)] : [];
    return inFolder(/** @type {FileSystemDirectoryEntry} */ (entry), items.length > 1 ? `${entry.name}/` : "");
  });
  return (await Promise.all(found)).flat();
}

/** @param {FileSystemDirectoryEntry} folder @param {string} path @returns {Promise<Named[]>} */
async function inFolder(folder, path) {
  const [reader, found] = [folder.createReader(), /** @type {Named[]} */ ([])];
  for (;;) {
    /** @type {any[]} */
    const batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!batch.length) return found;
    for (const entry of batch) {
      const name = path + entry.name;
      if (entry.isDirectory) found.push(...(await inFolder(entry, `${name}/`)));
      else found.push({ name, file: await new Promise((resolve, reject) => entry.file(resolve, reject)) });
    }
  }
}

/** @param {string} name @param {Blob} data */
export function download(name, data) {
  const href = URL.createObjectURL(data);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * The picture at that size.
 * @param {Blob} data @param {number} width @param {number} height
 */
export async function resized(data, width, height) {
  const picture = await createImageBitmap(data);
  if (picture.width === width && picture.height === height) return data;
  const canvas = new OffscreenCanvas(width, height);
  canvas.getContext("2d")?.drawImage(picture, 0, 0, width, height);
  return canvas.convertToBlob({ type: "image/jpeg", quality: 0.97 });
}
