// The server writes its errors for programmers. This puts them in the words of someone at the page.

/** @type {[RegExp, string][]} */
const BY_DETAIL = [
  [/is not an image/, "It is not a JPEG, PNG, WebP, AVIF, TIFF, BMP, GIF or HEIC image."],
  [/file is empty/, "The file is empty."],
  [/damaged or cut off/, "The file is damaged or cut off."],
  [/several pages/, "It has several pages. Save each page as its own file."],
  [/no object was found/, "No object was found there. Draw a box instead."],
  [/later VINO/, "It was made by a later VINO than this server."],
  [/VINO export|in the export|^bank\.json/, "That file is not a whole bank exported from VINO."],
];
/** @type {Record<number, string>} */
const BY_STATUS = {
  0: "The server does not answer.",
  401: "The server does not accept that key.",
  403: "The server does not accept this page's address. Whoever runs it can add it to VINO_ALLOWED_HOSTS.",
  404: "That is no longer in the bank.",
  409: "That name is already in use.",
  413: "That is more than the server accepts.",
  422: "The server cannot use that.",
  507: "The server's disk is full.",
};
const AWAY = [0, 502, 504];
const BUSY = [408, 429, 503];

export class Refusal extends Error {
  /**
   * @param {number} status 0 when there was no answer.
   * @param {{detail?: unknown, progress?: {done: number, total: number}}} problem
   * @param {number} wait Seconds before another try.
   */
  constructor(status, { detail = "", progress } = {}, wait = 0) {
    super(explain(AWAY.includes(status) ? 0 : status, String(detail)));
    this.status = status;
    this.progress = progress && progress.done / (progress.total || 1);
    this.wait = wait || 2;
    this.away = AWAY.includes(status);
    /** The same request may well succeed later. */
    this.passing = this.away || BUSY.includes(status);
  }
}

/** @param {number} status @param {string} detail */
function explain(status, detail) {
  if (BUSY.includes(status)) return "The server is busy.";
  const limit = detail.match(/the limit of ([\d,]+ [\w ]+\w)/);
  if (limit) return `That is over this server's limit of ${limit[1]}.`;
  const known = BY_DETAIL.find(([pattern]) => pattern.test(detail));
  return known?.[1] ?? BY_STATUS[status] ?? "The server failed. Its log has the cause.";
}

/**
 * What to tell the user of any error. One that is not the server's goes to the console too.
 * @param {unknown} error
 */
export function reason(error) {
  if (error instanceof Refusal) return error.message;
  reportError(error);
  return "Something went wrong in this page. Reloading it keeps your work.";
}

/**
 * The message of an error that trying again will not mend. Any other is thrown on.
 * @param {unknown} error
 */
export function lasting(error) {
  if (error instanceof Refusal && !error.passing) return error.message;
  throw error;
}

/**
 * For `catch`, where a thing's being gone is no failure.
 * @param {unknown} error
 */
export function unlessGone(error) {
  if (error instanceof Refusal && error.status === 404) return null;
  throw error;
}
