// The HTTP API. Addresses are relative, so the page also works behind a path prefix.

import { Refusal } from "./refusal.js";

/** @import { Point, Rect } from "../lib/geometry.js" */
/** @import { Contents, Found, Report, Summary } from "./replies.js" */
/** @typedef {Record<string, string | number | boolean | Blob>} Fields */

/** One key and one bank for its whole life, so that no request can go to another than it was meant for. */
export class Api {
  /**
   * @param {string} key
   * @param {string} bank
   * @param {AbortSignal} signal Ends all its requests.
   * @param {(refusal: Refusal | null) => void} heard Told how each request went.
   */
  constructor(key, bank, signal, heard) {
    this.key = key;
    this.bank = bank;
    this.signal = signal;
    this.heard = heard;
    this.path = `banks/${encodeURIComponent(bank)}`;
  }

  /** @param {string} bank @param {AbortSignal} signal */
  at(bank, signal = this.signal) {
    return new Api(this.key, bank, signal, this.heard);
  }

  /**
   * @param {string} method @param {string} path
   * @param {{form?: Fields, json?: object, seconds?: number}} options
   * @returns {Promise<{data: Blob, headers: Headers}>}
   */
  async send(method, path, { form, json, seconds = method === "GET" ? 30 : 600 } = {}) {
    const headers = new Headers(this.key ? { Authorization: `Bearer ${this.key}` } : {});
    if (json) headers.set("Content-Type", "application/json");
    const body = form ? formOf(form) : json && JSON.stringify(json);
    const signal = AbortSignal.any([this.signal, AbortSignal.timeout(seconds * 1000)]);
    const answer = await fetch(path, { method, headers, body, signal })
      .then(async (reply) => ({ reply, data: await reply.blob() }))
      .catch(() => null);
    const problem = answer?.reply.ok ? null : await jsonOf(answer?.data).catch(() => ({}));
    this.signal.throwIfAborted();
    const refusal =
      problem && new Refusal(answer?.reply.status ?? 0, problem, Number(answer?.reply.headers.get("Retry-After")));
    this.heard(refusal);
    this.signal.throwIfAborted(); // A refused key ends everything.
    if (refusal || !answer) throw refusal;
    return { data: answer.data, headers: answer.reply.headers };
  }

  /** @param {Parameters<Api["send"]>} request */
  async json(...request) {
    const value = await jsonOf((await this.send(...request)).data).catch(() => Promise.reject(new Refusal(502)));
    this.signal.throwIfAborted();
    return value;
  }

  /**
   * The first page, with the `list` of all pages.
   * @param {string} path @param {string} list
   */
  async whole(path, list) {
    const first = await this.json("GET", `${path}?limit=1000`);
    for (let page = first; page.next_cursor !== null; ) {
      page = await this.json("GET", `${path}?limit=1000&cursor=${encodeURIComponent(page.next_cursor)}`);
      first[list].push(...page[list]);
    }
    return first;
  }

  /** @type {() => Promise<{name: string}>} */
  user = () => this.json("GET", "user");
  /** @type {() => Promise<{model: string, threshold: number}>} */
  model = () => this.json("GET", "readyz");
  /** @type {() => Promise<Summary[]>} */
  banks = async () => (await this.whole("banks", "banks")).banks;

  /** @returns {Promise<Contents>} */
  async contents() {
    const { revision, labels, examples } = await this.whole(this.path, "examples");
    return { revision, labels, examples, checked: (await this.whole(`${this.path}/checked`, "checked")).checked };
  }

  /** @type {() => Promise<Report>} */
  report = () => this.json("GET", `${this.path}/report`);
  createBank = () => this.send("PUT", this.path);
  deleteBank = () => this.send("DELETE", this.path);
  /** @param {string} [example] */
  exportBank = async (example) =>
    (await this.send("GET", `${this.path}/export${example ? `?example=${example}` : ""}`, { seconds: 3600 })).data;
  /** @param {Blob} file @param {"create" | "merge"} mode */
  importBank = (file, mode) => this.send("POST", `${this.path}/import`, { form: { file, mode }, seconds: 3600 });

  /** @param {number} id @param {{name?: string, threshold?: number | null}} json */
  changeLabel = (id, json) => this.send("PATCH", `${this.path}/labels/${id}`, { json });
  /** @param {number} id @param {number} into */
  mergeLabel = (id, into) => this.send("POST", `${this.path}/labels/${id}/merge`, { json: { into } });
  /** @param {number} id */
  deleteLabel = (id) => this.send("DELETE", `${this.path}/labels/${id}`);

  /**
   * @param {Blob} image @param {string} source
   * @param {{label: string | null, box: Rect, negative?: boolean}[]} boxes @param {Fields} more
   * @returns {Promise<{checked: {id: string}}>} `checked` comes with `complete`.
   */
  teach = (image, source, boxes, more = {}) =>
    this.json("POST", `${this.path}/prompts`, { form: { image, source, boxes: JSON.stringify(boxes), ...more } });
  /** @param {"prompts" | "checked"} kind @param {string} id */
  forget = (kind, id) => this.send("DELETE", `${this.path}/${kind}/${id}`);
  /** @param {"prompts" | "checked"} kind @param {string} id */
  picture = async (kind, id) => (await this.send("GET", `${this.path}/${kind}/${id}/image`)).data;

  /** @type {(image: Blob, options: Fields) => Promise<Found>} */
  detect = (image, options) => this.json("POST", "detect", { form: { bank: this.bank, image, ...options } });
  /** @type {(image: Blob, point: Point) => Promise<Rect>} */
  boxAt = async (image, [x, y]) => (await this.json("POST", "images/box", { form: { image, x, y } })).box;

  /**
   * The browser never decodes a user's file, so it cannot turn it another way than the server.
   * @param {Blob} image @param {number} side
   */
  async preview(image, side) {
    const { data, headers } = await this.send("POST", "images/preview", { form: { image, side } });
    return { data, width: Number(headers.get("X-Image-Width")), height: Number(headers.get("X-Image-Height")) };
  }

  /**
   * A detection as a command, without the key itself.
   * @param {string} fileName @param {Fields} options
   */
  curl(fileName, options) {
    const quoted = (/** @type {string} */ text) => `'${text.replaceAll("'", "'\\''")}'`;
    return [
      `curl ${quoted(new URL("detect", location.href).href)}`,
      ...(this.key ? ['-H "Authorization: Bearer $VINO_API_KEY"'] : []),
      `-F ${quoted(`image=@"${fileName.replace(/["\\]/g, "\\$&")}"`)}`,
      ...Object.entries({ bank: this.bank, ...options }).map(
        ([name, value]) => `--form-string ${quoted(`${name}=${value}`)}`,
      ),
    ].join(" \\\n  ");
  }
}

const jsonOf = async (/** @type {Blob | undefined} */ data) => JSON.parse((await data?.text()) ?? "");

/** @param {Fields} fields */
function formOf(fields) {
  const form = new FormData();
  for (const [name, value] of Object.entries(fields)) {
    if (value instanceof Blob) form.append(name, value, name);
    else form.append(name, String(value));
  }
  return form;
}
