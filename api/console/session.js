// Who is signed in. It lasts as long as the tab, and no cookie is involved.

/** @import { Vocabulary } from "./types.js" */

const ITEM = "bellwire";

export const session = {
  key: "",
  name: "",
  /** @type {string | null} Null for the admin key. */
  service: null,
  /** @type {Vocabulary} */
  vocabulary: { statuses: [], channels: [], categories: {}, reasons: {}, skips: {}, gaps: {} },
};

/** @returns {{key: string, name: string} | null} */
export function remembered() {
  return JSON.parse(sessionStorage.getItem(ITEM) ?? "null");
}

export function remember() {
  sessionStorage.setItem(ITEM, JSON.stringify({ key: session.key, name: session.name }));
}

export function signOut() {
  sessionStorage.removeItem(ITEM);
  location.reload();
}
