/** @type {(count: number, one: string, several?: string) => string} */
export const counted = (count, one, several = `${one}s`) =>
  `${count.toLocaleString("en")} ${count === 1 ? one : several}`;
/** @type {(share: number) => string} */
export const percent = (share) => `${Math.round(share * 100)}%`;
export const listed = (/** @type {string[]} */ names) => new Intl.ListFormat("en-GB").format(names);
/** Puts tray-2 before tray-10. */
export const byName = new Intl.Collator(undefined, { numeric: true }).compare;
/** A label's name as the server will store it. */
export const tidied = (/** @type {string} */ name) => name.trim().normalize("NFC");

/**
 * A short stand-in for a long value, to tell whether it has changed.
 * @param {unknown} value
 */
export function fingerprint(value) {
  const text = JSON.stringify(value);
  let [a, b] = [0x811c9dc5, 0x9e3779b9];
  for (let index = 0; index < text.length; index++) {
    a = Math.imul(a ^ text.charCodeAt(index), 0x01000193);
    b = Math.imul(b ^ text.charCodeAt(index), 0x5bd1e995) ^ (b >>> 15);
  }
  return `${(a >>> 0).toString(36)}-${(b >>> 0).toString(36)}`;
}
