// Keeps the page in step with the daemon and with the address.

import { changesView } from "./changes.js";
import { news, overview, Refusal, read, signIn, token } from "./client.js";
import { byId, h, nothing, setClock, show } from "./dom.js";
import * as frame from "./frame.js";
import { historyView } from "./history.js";
import { chosen, filter, link } from "./route.js";
import { timelineView } from "./timeline.js";
import { whyHeading, whyView } from "./why.js";
import { ROWS_A_PAGE, workloadsView } from "./workloads.js";

/** @import {Child} from "./dom.js" */
/** @import {Environment, Overview} from "./types.js" */

const SHORTEST_PAUSE = 500;
const RETRY_PAUSE = 2000;
/** An explanation takes requests to the cluster, so it is renewed less often. */
const WHY_PAUSE = 3000;
/** @type {Map<string, (environment: string) => Promise<Child[]>>} */
const OTHER_VIEWS = new Map(
  Object.entries({ timeline: timelineView, changes: changesView, history: historyView }),
);

const search = /** @type {HTMLInputElement} */ (byId("search"));
const kind = /** @type {HTMLSelectElement} */ (byId("kind"));

/** Counts the refreshes, so that a slow answer never replaces a later one. */
let latest = 0;
let explained = { subject: "", at: 0 };

/** @param {number} milliseconds */
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** @param {unknown} error */
const faultOf = (error) =>
  error instanceof Refusal ? error.fault : { message: "The daemon cannot be reached." };

/** @param {"live" | "locked" | "offline"} word */
function showLive(word) {
  const state = { live: "fine", locked: "held", offline: "problem" }[word];
  show(byId("live"), h("span.dotted", { "data-state": state }, word));
}

/** Gives the version that is now shown, or nothing if the daemon did not answer. */
async function refresh() {
  const turn = ++latest;
  try {
    const all = await overview();
    await showOverview(all, () => turn === latest);
    return all.version;
  } catch (error) {
    if (turn === latest) showFailure(error);
    return undefined;
  }
}

/** @param {Overview} all @param {() => boolean} isWanted */
async function showOverview(all, isWanted) {
  setClock(all.now);
  const environment =
    all.environments.find((it) => it.name === chosen("env")) ?? all.environments[0];
  if (environment) showWhy(environment.name);
  const content = await (environment && load(environment, all.repository))?.catch((error) => {
    if (error instanceof Refusal) return error;
    throw error;
  });
  if (!isWanted()) return;

  showLive("live");
  byId("sign-in").hidden = true;
  byId("content").hidden = typeof content !== "function";
  const links = all.environments.map((it) => frame.environmentTab(it, it === environment));
  show(byId("environments"), ...links);
  show(
    byId("notices"),
    all.error && frame.notice(all.error),
    ...(environment ? frame.environmentNotices(environment) : [nothing("No environments yet.")]),
    content instanceof Refusal && frame.notice(content.fault, "waiting"),
  );
  if (typeof content === "function") content();
}

/** Gives a function that shows it all at once. @param {Environment} environment @param {string} repository */
async function load(environment, repository) {
  const { name, held } = environment;
  const other = OTHER_VIEWS.get(chosen("tab"));
  const [workloads, { queues }, view] = await Promise.all([
    read(name, "workloads", filter(other ? 0 : ROWS_A_PAGE)),
    read(name, "queues"),
    other?.(name),
  ]);
  return () => {
    document.title = `${name} · rayform`;
    show(byId("heading"), ...frame.heading(environment, repository));
    show(byId("summary"), frame.statesCard(workloads), ...frame.queueCards(queues));
    const tab = other ? chosen("tab") : "workloads";
    show(byId("tabs"), ...frame.tabs(["workloads", ...OTHER_VIEWS.keys()], tab, held));
    const kinds = ["", ...workloads.kinds];
    show(kind, ...kinds.map((value) => h("option", { value }, value || "All kinds")));
    kind.value = chosen("kind");
    show(byId("view"), ...(view ?? workloadsView(workloads)));
  };
}

/** @param {string} environment */
async function showWhy(environment) {
  const [panel, workload] = [byId("why"), chosen("why")];
  const subject = `${environment}/${workload}`;
  const isSame = subject === explained.subject;
  if (isSame && Date.now() - explained.at < WHY_PAUSE) return;
  // Nothing more is asked until this answer has come.
  const asked = { subject, at: Number.POSITIVE_INFINITY };
  explained = asked;
  panel.hidden = !workload;
  if (!workload) return;
  if (!isSame) show(panel, whyHeading(), nothing("Looking…"));
  const view = await read(environment, "why", { workload }).then(whyView, (error) => [
    whyHeading(),
    frame.notice(faultOf(error)),
  ]);
  asked.at = Date.now();
  if (explained === asked) show(panel, ...view);
}

/** What was last known stays in view, unless it is no longer allowed. @param {unknown} error */
function showFailure(error) {
  const isLocked = error instanceof Refusal && error.status === 401;
  showLive(error instanceof Refusal ? "locked" : "offline");
  byId("sign-in").hidden = !isLocked;
  if (error instanceof Refusal) byId("content").hidden = byId("why").hidden = true;
  show(byId("refused"), token() && "That is not the token.");
  show(byId("notices"), !isLocked && frame.notice(faultOf(error)));
}

/** A hidden tab asks for nothing. */
async function follow() {
  for (;;) {
    const version = document.hidden ? undefined : await refresh();
    if (!version) await sleep(RETRY_PAUSE);
    else await Promise.allSettled([news(version), sleep(SHORTEST_PAUSE)]);
  }
}

/** @param {string | null} theme */
function setTheme(theme) {
  if (!theme) return;
  document.documentElement.style.colorScheme = theme;
  localStorage.setItem("rayform-theme", theme);
}

function navigate() {
  if (search.value !== chosen("q")) search.value = chosen("q");
  refresh();
}

addEventListener("hashchange", navigate);
addEventListener("keydown", (event) => {
  if (event.key === "Escape" && chosen("why")) location.hash = link({ why: "" });
  if (event.key === "/" && !(event.target instanceof HTMLInputElement)) {
    event.preventDefault();
    search.focus();
  }
});
search.addEventListener("input", () => {
  history.replaceState(null, "", link({ q: search.value, page: "" }));
  refresh();
});
kind.addEventListener("change", () => {
  location.hash = link({ kind: kind.value, page: "" });
});
byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  signIn(/** @type {HTMLInputElement} */ (byId("token")).value);
  refresh();
});
byId("theme").addEventListener("click", () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  setTheme((localStorage.getItem("rayform-theme") ?? system) === "dark" ? "light" : "dark");
});

setTheme(localStorage.getItem("rayform-theme"));
search.value = chosen("q");
follow();
