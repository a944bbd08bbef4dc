// Changes that are held or waiting, each with its diff.

import { read } from "./client.js";
import { h, nameLink, nothing, pager, prose } from "./dom.js";
import { filter, pathOf } from "./route.js";

/** @import {Change, Pending} from "./types.js" */

const CHANGES_A_PAGE = 20;
const LONGEST_DIFF = 400;
/** @type {Record<string, string>} */
const LINES = { "+": "ins", "-": "del", "@": "span.hunk" };

/** @param {string} text */
export function diff(text) {
  const lines = text.trimEnd().split("\n");
  const shown = lines.slice(0, LONGEST_DIFF).map((it) => h(LINES[it.charAt(0)] ?? "span", {}, it));
  const more = lines.length - shown.length;
  const rest = more > 0 && h("span.hunk", {}, `and ${more} more lines`);
  return text && h("pre.diff", {}, ...shown, rest);
}

/** @param {Change} change */
function describe({ action, reason, consequence, gate, why }) {
  const state = gate === "held" ? gate : "waiting";
  const text = [reason, consequence, why].filter(Boolean).join("; ");
  return h("p", {}, h("span.badge", { "data-state": state }, action), " ", ...prose(text));
}

/** @param {string} environment */
export async function changesView(environment) {
  const { workloads, total } = await read(environment, "changes", filter(CHANGES_A_PAGE));
  /** @param {Pending} row */
  const entry = (row) => {
    const command = `rayform sync -e ${environment} --approve ${pathOf(row)}`;
    const isNew = row.changes.every((change) => change.action === "create");
    return h(
      "article.change",
      {},
      h("h3", {}, nameLink(row), h("span.muted", {}, ` ${row.kind}`)),
      ...row.changes.map(describe),
      !isNew && diff(row.diff),
      row.approvable && h("p.muted", {}, "To go ahead: ", h("code", {}, command)),
    );
  };
  return [
    ...workloads.map(entry),
    !total && nothing("No change is held or waiting."),
    pager(total, CHANGES_A_PAGE),
  ];
}
