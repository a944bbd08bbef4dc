// Past syncs and runs.

import { read } from "./client.js";
import { age, badge, commit, duration, h, nameLink, nothing, now, pager, table } from "./dom.js";
import { filter } from "./route.js";

/** @import {Run, Sync} from "./types.js" */

const RUNS_A_PAGE = 50;
export const RUN_HEADERS = ["Submitted", "Outcome", "Waited", "Ran", "Commit"];

/** @param {Run} run */
export function runCells(run) {
  /** @param {string} from @param {string} [until] */
  const between = (from, until) => duration((until ? Date.parse(until) : now()) - Date.parse(from));
  return [
    h("td.muted", {}, age(run.submitted, " ago")),
    h(
      "td",
      { title: run.outcome?.message },
      badge(run.outcome?.phase ?? (run.started ? "started" : "queued")),
    ),
    h("td.muted", {}, between(run.submitted, run.started ?? run.ended)),
    h("td.muted", {}, run.started && between(run.started, run.ended)),
    h("td", {}, commit(run.commit)),
  ];
}

/** @param {Sync} sync */
function syncEntry(sync) {
  const title = h("p", {}, commit(sync.commit), " ", sync.subject);
  const byline = [sync.summary, sync.author].filter(Boolean).join(" · ");
  const about = h("p.muted", { title: sync.actions.join("\n") }, age(sync.at, " ago · "), byline);
  return h("li", { "data-state": "waiting" }, title, about);
}

/** @param {string} environment */
export async function historyView(environment) {
  const { syncs, runs, total } = await read(environment, "history", filter(RUNS_A_PAGE));
  if (!syncs.length && !total) return [nothing("Nothing has been synced.")];
  const rows = runs.map((run) => h("tr", {}, h("td", {}, nameLink(run.job)), ...runCells(run)));
  const list = total ? table("runs", ["Job", ...RUN_HEADERS], rows) : nothing("No run matches.");
  return [
    h(
      "div.history",
      {},
      h("section", {}, list, pager(total, RUNS_A_PAGE)),
      h("section.syncs", {}, h("h4", {}, "Syncs"), h("ol.chain", {}, ...syncs.map(syncEntry))),
    ),
  ];
}
