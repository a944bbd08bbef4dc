// When each workload waited and ran, the latest first.

import { read } from "./client.js";
import { duration, h, nameLink, nothing, now, pager } from "./dom.js";
import { filter } from "./route.js";

/** @import {Span} from "./types.js" */

const LANES_A_PAGE = 50;
const MINUTE = 60_000;
/** Minutes between the axis's marks. */
const STEPS = [0.25, 1, 2, 5, 15, 30, 60, 180, 360, 720, 1440, 4320, 10_080, 43_200, 525_600];
const MOST_MARKS = 8;

/** @param {string} environment */
export async function timelineView(environment) {
  const { workloads, total } = await read(environment, "timeline", filter(LANES_A_PAGE));
  if (!total) return [nothing("Nothing has been submitted.")];

  // The axis reaches back to each job's latest run. A cluster that is months old would flatten it.
  const end = now();
  const jobs = workloads.filter((lane) => lane.kind === "RayJob");
  const starts = (jobs.length ? jobs : workloads).flatMap((lane) => lane.spans.slice(-2));
  const reach = Math.max(MINUTE, ...starts.map((span) => end - Date.parse(span.from)));
  const step = (STEPS.find((it) => it * MINUTE * MOST_MARKS >= reach) ?? 525_600) * MINUTE;
  const marks = Math.ceil(reach / step);
  /** @param {number} time */
  const place = (time) => `${Math.max(0, 1 - (end - time) / (marks * step)).toFixed(3)}`;

  /** @param {Span} span */
  const bar = ({ state, from, until }) => {
    const [start, stop] = [Date.parse(from), until ? Date.parse(until) : end];
    const title = `${state}: ${duration(stop - start)}, from ${new Date(from).toLocaleString()}`;
    const attributes = { "data-state": state, "--from": place(start), "--to": place(stop), title };
    return end - stop < marks * step && h("span.span", attributes);
  };
  const lanes = workloads.flatMap((lane) => [
    nameLink(lane),
    h("div.track", {}, ...lane.spans.map(bar)),
  ]);
  const axis = Array.from({ length: marks }, (_, index) =>
    h("span", {}, `${duration((marks - index) * step)} ago`),
  );
  const legend = ["queued", "starting", "running", "succeeded", "failed"].map((state) =>
    h("span.dotted", { "data-state": state }, state),
  );
  return [
    h("div.lanes", { "--marks": `${marks}` }, h("span", {}), h("div.axis", {}, ...axis), ...lanes),
    h("div.legend", {}, ...legend),
    pager(total, LANES_A_PAGE),
  ];
}
