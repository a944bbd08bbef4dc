// Builds elements. Text only ever becomes text nodes, so nothing needs escaping.

import { link, page, pathOf } from "./route.js";

/** @import {Id} from "./types.js" */
/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | false | undefined>} Attributes */

/**
 * `tag` may name classes, as in "span.badge". An attribute that starts with "--" is a CSS variable.
 * @param {string} tag @param {Attributes} attributes @param {...Child} children
 */
export function h(tag, attributes, ...children) {
  const [name = "div", ...classes] = tag.split(".");
  const element = document.createElement(name);
  if (classes.length) element.className = classes.join(" ");
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value !== "string") continue;
    if (key.startsWith("--")) element.style.setProperty(key, value);
    else element.setAttribute(key, value);
  }
  element.append(...children.flatMap((child) => (child ? [child] : [])));
  return element;
}

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** Touches only what differs, so focus and selection survive. @param {Element} target @param {...Child} children */
export function show(target, ...children) {
  patch(target, h("div", {}, ...children));
}

/** @param {Node} present @param {Node} wanted */
function patch(present, wanted) {
  const [olds, news] = [[...present.childNodes], [...wanted.childNodes]];
  for (const surplus of olds.slice(news.length)) surplus.remove();
  news.forEach((node, index) => {
    const old = olds[index];
    if (!old) present.appendChild(node);
    else if (old.cloneNode().isEqualNode(node.cloneNode())) patch(old, node);
    else old.replaceWith(node);
  });
}

let clockOffset = 0;

/** Ages are told by the daemon's clock. @param {string} time */
export function setClock(time) {
  clockOffset = Date.parse(time) - Date.now();
}

export const now = () => Date.now() + clockOffset;

/** "45s", "3m20s", "41m", "12d", as in `status`. @param {number} milliseconds */
export function duration(milliseconds) {
  const seconds = Math.max(0, Math.floor(milliseconds / 1000));
  /** @param {number} length @param {string} unit @param {number} shorter @param {string} next */
  const words = (length, unit, shorter, next) => {
    const [whole, rest] = [Math.floor(seconds / length), Math.floor((seconds % length) / shorter)];
    return whole < 10 && rest > 0 ? `${whole}${unit}${rest}${next}` : `${whole}${unit}`;
  };
  if (seconds >= 86_400) return words(86_400, "d", 3600, "h");
  if (seconds >= 3600) return words(3600, "h", 60, "m");
  return seconds >= 60 ? words(60, "m", 1, "s") : `${seconds}s`;
}

/** @param {string} time */
export function age(time, suffix = "") {
  const title = new Date(time).toLocaleString();
  return h("time", { datetime: time, title }, duration(now() - Date.parse(time)) + suffix);
}

/** @param {number} number */
export const count = (number) => number.toLocaleString("en");

/** @param {string} state */
export const badge = (state) => h("span.badge", { "data-state": state }, state);

/** @param {string | null | undefined} id */
export const commit = (id) => id && h("code", { title: id }, id.slice(0, 8));

/** @param {Id} id */
export function nameLink(id) {
  return h("a.name", { href: link({ why: pathOf(id) }), title: pathOf(id) }, id.name);
}

/** Text with its `commands` set as code. @param {string} text */
export const prose = (text) =>
  text.split("`").map((part, index) => (index % 2 ? h("code", {}, part) : part));

/** @param {string} text */
export const nothing = (text) => h("p.nothing", {}, text);

/** @param {string} name @param {string[]} headers @param {Node[]} rows */
export function table(name, headers, rows) {
  const head = h("thead", {}, h("tr", {}, ...headers.map((header) => h("th", {}, header))));
  return h(`table.${name}`, {}, head, h("tbody", {}, ...rows));
}

/** @param {number} total @param {number} size */
export function pager(total, size) {
  const first = page() * size;
  /** @param {string} label @param {number} step @param {boolean} exists */
  const turn = (label, step, exists) =>
    h("a.button", { href: exists && link({ page: `${page() + step}` }) }, label);
  const range = `${count(Math.min(first + 1, total))}–${count(Math.min(first + size, total))}`;
  return (
    (total > size || first > 0) &&
    h(
      "nav.pager",
      { "aria-label": "Pages" },
      `${range} of ${count(total)}`,
      turn("Previous", -1, first > 0),
      turn("Next", 1, first + size < total),
    )
  );
}
