// Requests to the daemon, and the token that goes with them.

/** @import {Answers, Fault, Overview} from "./types.js" */

const TOKEN = "rayform-token";

export class Refusal extends Error {
  /** @param {number} status @param {Fault} fault */
  constructor(status, fault) {
    super(fault.message);
    this.status = status;
    this.fault = fault;
  }
}

/** @returns {string | null} */
export const token = () => sessionStorage.getItem(TOKEN);

/** Kept for this tab only. @param {string} value */
export function signIn(value) {
  // A header carries bytes, one for each character.
  sessionStorage.setItem(TOKEN, String.fromCharCode(...new TextEncoder().encode(value.trim())));
}

/** @param {string} path @param {Record<string, string>} query @returns {Promise<unknown>} */
async function get(path, query = {}) {
  const response = await fetch(`api/${path}?${new URLSearchParams(query)}`, {
    headers: token() ? { Authorization: `Bearer ${token()}` } : {},
    signal: AbortSignal.timeout(60_000),
  });
  const answer = await response.json();
  if (!response.ok) throw new Refusal(response.status, answer.error);
  return answer;
}

export const overview = () => /** @type {Promise<Overview>} */ (get("environments"));

/** Resolves when there is news, or after a few seconds. @param {string} after */
export const news = (after) => get("updates", { after });

/**
 * @template {keyof Answers} Part
 * @param {string} environment @param {Part} part @param {Record<string, string>} [query]
 */
export function read(environment, part, query) {
  const path = `environments/${encodeURIComponent(environment)}/${part}`;
  return /** @type {Promise<Answers[Part]>} */ (get(path, query));
}
