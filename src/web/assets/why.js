// One workload's chain, from its commit to its pods.

import { diff } from "./changes.js";
import { badge, h, prose, table } from "./dom.js";
import { notice } from "./frame.js";
import { RUN_HEADERS, runCells } from "./history.js";
import { chosen, link } from "./route.js";

/** @import {Why} from "./types.js" */

/** It needs no answer, so it can be shown at once. @param {string} [phase] */
export function whyHeading(phase) {
  const [kind, namespace, name] = chosen("why").split("/");
  const place = h("p.muted", {}, namespace ? `${kind} in ${namespace}` : kind);
  const close = h("a.button", { href: link({ why: "" }), "aria-label": "Close" }, "×");
  return h("header", {}, h("div", {}, h("h2", {}, name, phase && badge(phase)), place), close);
}

/** @param {Why} why */
export function whyView(why) {
  const next = why.next && h("p.next", {}, h("b", {}, "Next: "), ...prose(why.next));
  const links = why.chain.map(({ stage, tone, text }) =>
    h("li", { "data-state": tone }, h("span.stage", {}, stage), h("p", {}, ...prose(text))),
  );
  const runs = why.runs.map((run) => h("tr", {}, ...runCells(run)));
  const conclusion = h("p.conclusion", {}, ...prose(why.conclusion));
  return [
    whyHeading(why.phase),
    h("div.notice", { "data-state": why.tone }, conclusion, next),
    h("h4", {}, "From commit to pods"),
    h("ol.chain", {}, ...links),
    ...why.unread.map((hint) => notice({ message: "This may be incomplete.", hint }, "warning")),
    why.diff && h("h4", {}, "Pending change"),
    diff(why.diff),
    runs.length > 0 && h("h4", {}, "Runs"),
    runs.length > 0 && table("runs", RUN_HEADERS, runs),
  ];
}
