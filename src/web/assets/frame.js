// What surrounds every view: the environments, the revision, the states and the queues.

import { age, commit, count, h, prose } from "./dom.js";
import { chosen, link } from "./route.js";

/** @import {Environment, Fault, Use, Workloads} from "./types.js" */

const STATES = `running succeeded starting upgrading queued preempted suspended terminating
  stopped unknown failed absent applied`.split(/\s+/);

/** @param {Environment} environment @param {boolean} isCurrent */
export function environmentTab({ name, errors, states, held }, isCurrent) {
  const tone = errors.length || states.failed ? "problem" : held ? "held" : "fine";
  const href = `#${new URLSearchParams({ env: name })}`;
  return h("a.dotted", { href, "aria-current": isCurrent && "page", "data-state": tone }, name);
}

/** @param {Fault} fault */
export function notice({ message, hint }, tone = "problem") {
  const advice = hint && h("p.muted", {}, ...prose(hint));
  return h("div.notice", { "data-state": tone }, h("p", {}, ...prose(message)), advice);
}

/** @param {Environment} environment */
export function environmentNotices({ errors, paused, pinned }) {
  const hint = "`rayform resume` undoes that.";
  return [
    ...errors.map((error) => notice(error)),
    paused && notice({ message: "This environment is paused.", hint }, "held"),
    pinned && notice({ message: `It is pinned to \`${pinned.slice(0, 8)}\`.`, hint }, "held"),
  ];
}

/** @param {Environment} environment @param {string} repository */
export function heading({ name, revision, cluster, synced }, repository) {
  const source = h(
    "p.revision",
    { title: repository },
    commit(revision?.commit),
    revision?.dirty && h("span.muted", {}, "with uncommitted changes"),
    revision?.subject && h("span.subject", {}, revision.subject),
    revision?.author && h("span.muted", {}, revision.author),
  );
  const when = synced && h("span", {}, "synced ", age(synced, " ago"), " · ");
  return [h("h1", {}, name), source, h("p.muted.cluster", {}, when, cluster)];
}

/** Each state is also a filter. @param {Workloads} workloads */
export function statesCard({ states, attention }) {
  const present = STATES.map((state) => ({ state, number: states[state] ?? 0 })).filter(
    ({ number }) => number,
  );
  const total = present.reduce((sum, { number }) => sum + number, 0);
  const segments = present.map(({ state, number }) =>
    h("span", { "data-state": state, "--share": `${number}`, title: `${number} ${state}` }),
  );
  const chips = present.map(({ state, number }) => {
    const isOn = chosen("state") === state;
    const href = link({ state: isOn ? "" : state, attention: "", page: "" });
    const attributes = { href, "data-state": state, "aria-current": isOn && "true" };
    return h("a.chip.dotted", attributes, h("b", {}, count(number)), state);
  });
  const isOn = chosen("attention") !== "";
  const href = link({ attention: isOn ? "" : "true", state: "", page: "" });
  const urgent = h(
    "a.badge",
    { href, "data-state": "warning", "aria-current": isOn && "true" },
    `${count(attention)} ${attention === 1 ? "needs" : "need"} attention`,
  );
  const title = h("h2", {}, `${count(total)} workload${total === 1 ? "" : "s"}`);
  return h(
    "article.card.states",
    {},
    h("header", {}, title, (attention > 0 || isOn) && urgent),
    h("div.stack", {}, ...segments),
    h("div.chips", {}, ...chips),
  );
}

/** One for each ClusterQueue. @param {Use[]} uses */
export function queueCards(uses) {
  return [...Map.groupBy(uses, (use) => use.clusterQueue)].map(([name, slots]) => {
    const hasFlavors = new Set(slots.map((use) => use.flavor)).size > 1;
    const bars = slots.flatMap(({ flavor, resource, fraction, amount }) => [
      h("span", {}, resource, hasFlavors && h("span.muted", {}, ` ${flavor}`)),
      h("span.meter", {
        "data-state": fraction < 0.9 ? "running" : "warning",
        "--share": `${Math.min(fraction, 1)}`,
        title: `${Math.round(fraction * 100)}%`,
      }),
      h("span.amount", {}, amount),
    ]);
    const { pending = 0, stopped = false } = slots[0] ?? {};
    const note = stopped
      ? h("span.badge", { "data-state": "problem" }, "stopped")
      : h("span.muted", {}, `${count(pending)} waiting`);
    const title = h("h2", {}, h("span.muted", {}, "Queue "), name);
    return h("article.card.queue", {}, h("header", {}, title, note), h("div.bars", {}, ...bars));
  });
}

/** @param {string[]} names @param {string} current @param {number} held */
export function tabs(names, current, held) {
  return names.map((tab) =>
    h(
      "a",
      { href: link({ tab, page: "" }), "aria-current": tab === current && "page" },
      tab,
      tab === "changes" && held > 0 && h("span.badge", { "data-state": "held" }, count(held)),
    ),
  );
}
