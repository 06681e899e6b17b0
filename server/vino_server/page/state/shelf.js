// What outlives a reload, in IndexedDB: a database for each user, and in it a shelf for each bank.

/** @import { Kept, Photo } from "./types.js" */

const STORES = ["kept", "photos", "files"];

/** @template T @param {IDBRequest<T>} request @returns {Promise<T>} */
const result = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

/** @param {string} user */
export function openDatabase(user) {
  const request = indexedDB.open(`vino ${location.pathname} ${user}`);
  request.onupgradeneeded = () => STORES.forEach((name) => request.result.createObjectStore(name));
  return result(request);
}

export class Shelf {
  /**
   * @param {IDBDatabase} database @param {string} bank
   * @param {AbortSignal} signal Ends its writing.
   * @param {() => void} failed Told of a write that was not kept.
   */
  constructor(database, bank, signal, failed) {
    this.database = database;
    this.bank = bank;
    this.signal = signal;
    this.failed = failed;
    this.range = IDBKeyRange.bound([bank], [bank, []]);
  }

  /** @param {string} store */
  reader = (store) => this.database.transaction(store).objectStore(store);
  /** @type {() => Promise<Kept | undefined>} */
  kept = () => result(this.reader("kept").get([this.bank]));
  /** @type {() => Promise<Photo[]>} */
  photos = () => result(this.reader("photos").getAll(this.range));
  /** @type {(photo: Photo) => Promise<Blob>} */
  file = (photo) => result(this.reader("files").get([this.bank, photo.id]));

  /**
   * @param {(store: (name: string) => IDBObjectStore) => void} change
   * @returns {Promise<boolean>} Whether it was kept.
   */
  async write(change) {
    if (this.signal.aborted) return false;
    const transaction = this.database.transaction(STORES, "readwrite");
    change((name) => transaction.objectStore(name));
    transaction.commit();
    const kept = await new Promise((resolve) => {
      transaction.oncomplete = transaction.onabort = (event) => resolve(event.type === "complete");
    });
    if (!kept) this.failed();
    return kept;
  }

  /** @param {Kept} kept */
  putKept = (kept) => this.write((store) => store("kept").put(kept, [this.bank]));
  /** @param {Photo} photo @param {Blob} [file] */
  putPhoto = (photo, file) =>
    this.write((store) => {
      store("photos").put(photo, [this.bank, photo.id]);
      if (file) store("files").put(file, [this.bank, photo.id]);
    });
  /** @param {Photo[]} photos */
  remove = (photos) =>
    this.write((store) =>
      photos.forEach(({ id }) => ["photos", "files"].forEach((name) => store(name).delete([this.bank, id]))),
    );
  clear = () => this.write((store) => STORES.forEach((name) => store(name).delete(this.range)));
}
