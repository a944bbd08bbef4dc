// All that is chosen on the page lives in the address, so any view can be linked to.

/** @import {Id} from "./types.js" */
/** @typedef {"env" | "tab" | "q" | "state" | "kind" | "attention" | "page" | "why"} Key */

const current = () => new URLSearchParams(location.hash.slice(1));

/** @param {Key} key */
export const chosen = (key) => current().get(key) ?? "";

/** The present address with some choices changed. @param {Partial<Record<Key, string>>} changes */
export function link(changes) {
  const choices = current();
  for (const [key, value] of Object.entries(changes)) {
    if (value) choices.set(key, value);
    else choices.delete(key);
  }
  return `#${choices}`;
}

/** @param {Id} id */
export const pathOf = (id) => `${id.kind}/${id.namespace}/${id.name}`;

export const page = () => Math.max(0, Number.parseInt(chosen("page"), 10) || 0);

/** The chosen filters and page, as the API takes them. @param {number} size */
export function filter(size) {
  const keys = /** @type {Key[]} */ (["q", "state", "kind", "attention"]);
  const given = keys.filter(chosen).map((key) => [key, chosen(key)]);
  return { ...Object.fromEntries(given), offset: `${page() * size}`, limit: `${size}` };
}
