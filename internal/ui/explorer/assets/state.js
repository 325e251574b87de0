// The page's state, which is the query of its URL, and the questions that it puts to the server.

import { byId, fill, pageData } from "../../web/assets/dom.js";

/** @typedef {{name: string, min: string, max: string, low: number, high: number, normal: number, precision: number}} FormatFacts */
/** @typedef {{formats: FormatFacts[], roundings: string[], schemes: {name: string, rules: string[]}[]}} Catalogue */
/** @typedef {{label: string, text: string}} Fact */
/** @typedef {typeof defaults} State */

export const catalogue = /** @type {Catalogue} */ (pageData());

const defaults = {
  x: "3.14159",
  code: "", // of the format; it takes the place of x
  format: "e4m3fn",
  rounding: "nearest-even",
  overflow: "nonfinite",
  zoom: "auto",
  block: "0.31 -1.24 0.07 2.9 -0.55 0.86 -3.7 1.6 0.18 -0.92 7.4 0.44 -2.1 1.05 -0.26 4.8",
  left: "mxfp4",
  right: "nvfp4",
  page: "1", // of the list of numbers
};
const stateKeys = /** @type {(keyof State)[]} */ (Object.keys(defaults));

export const state = { ...defaults };

/** A longer list would make a URL that browsers and chat programs refuse, so it is kept in the tab's history alone. */
export const longestListInURL = 8000;

/** @returns {void} */
export function loadState() {
  const query = new URLSearchParams(location.search);
  for (const key of stateKeys) state[key] = query.get(key) ?? history.state?.[key] ?? defaults[key];
  keepInHistory("replaceState");
}

/**
 * Puts the state in an entry of the tab's history.
 * @param {"pushState" | "replaceState"} method
 * @param {string} [url]
 * @returns {void}
 */
export function keepInHistory(method, url) {
  try {
    history[method](state, "", url);
  } catch {
    // A browser refuses a huge state, or the many entries that a key held down makes. Back then misses a step, and no more is lost.
  }
}

/**
 * Changes the state and the URL.
 * @param {Partial<State>} change
 * @param {boolean} [amends] whether Back undoes this together with the change before it
 * @returns {void}
 */
export function saveState(change, amends = false) {
  Object.assign(state, change);
  const unlisted = (/** @type {keyof State} */ key) => (key === "x" && state.code) || (key === "block" && state.block.length > longestListInURL);
  const query = String(new URLSearchParams(stateKeys.filter((key) => state[key] !== defaults[key] && !unlisted(key)).map((key) => [key, state[key]])));
  keepInHistory(amends ? "replaceState" : "pushState", query ? `?${query}` : location.pathname);
}

/**
 * @template T
 * @param {string} path
 * @param {Record<string, string>} query
 * @returns {Promise<{result?: T, problem?: string}>}
 */
export async function ask(path, query) {
  try {
    const response = await fetch(path, { method: "POST", body: new URLSearchParams(query) });
    return response.ok ? await response.json() : { problem: await response.text() };
  } catch {
    return { problem: "No answer came. Is narrow explore still running?" };
  }
}

/**
 * Shows a problem, or clears it, and greys out what it has left out of date.
 * @param {string} boxId
 * @param {string} noticeId
 * @param {string[]} resultIds
 * @param {string | undefined} problem
 * @returns {void}
 */
export function showProblem(boxId, noticeId, resultIds, problem) {
  byId(boxId).ariaInvalid = String(Boolean(problem));
  fill(byId(noticeId), problem);
  for (const id of resultIds) byId(id).classList.toggle("stale", Boolean(problem));
}
