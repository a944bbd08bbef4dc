// The table of workloads, the most urgent first.

import { age, badge, h, nameLink, nothing, pager, table } from "./dom.js";
import { chosen, pathOf } from "./route.js";

/** @import {Row, Workloads} from "./types.js" */

export const ROWS_A_PAGE = 100;

/** @param {Workloads} answer */
export function workloadsView({ workloads, total }) {
  const hasNamespaces = new Set(workloads.map((row) => row.namespace)).size > 1;
  /** @param {Row} row */
  const line = (row) =>
    h(
      "tr",
      { "aria-current": chosen("why") === pathOf(row) && "true" },
      h("td", {}, hasNamespaces && h("span.muted", {}, `${row.namespace}/`), nameLink(row)),
      h("td.muted", {}, row.kind),
      h("td", {}, badge(row.health.phase)),
      h("td.muted", {}, row.queue),
      h("td.muted", {}, row.since && age(row.since)),
      h("td.detail", { "data-state": row.tone, title: row.detail }, row.detail),
    );
  const headers = ["Name", "Kind", "State", "Queue", "Age", "Detail"];
  return [
    total ? table("workloads", headers, workloads.map(line)) : nothing("No workload matches."),
    pager(total, ROWS_A_PAGE),
  ];
}
