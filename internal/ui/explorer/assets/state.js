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
};
const stateKeys = /** @type {(keyof State)[]} */ (Object.keys(defaults));

export const state = { ...defaults };
let lastTyped = "";

/** @returns {void} */
export function loadState() {
  const query = new URLSearchParams(location.search);
  for (const key of stateKeys) state[key] = query.get(key) ?? defaults[key];
  lastTyped = "";
}

/**
 * Changes the state and the URL. Back undoes a click, or a whole run of typing in one box.
 * @param {Partial<State>} change
 * @param {string} [typedIn] the id of the box, if this is a keystroke
 * @returns {void}
 */
export function saveState(change, typedIn = "") {
  Object.assign(state, change);
  const differing = stateKeys.filter((key) => state[key] !== defaults[key] && !(key === "x" && state.code));
  const query = String(new URLSearchParams(differing.map((key) => [key, state[key]])));
  history[typedIn && typedIn === lastTyped ? "replaceState" : "pushState"](null, "", query ? `?${query}` : location.pathname);
  lastTyped = typedIn;
}

/**
 * @template T
 * @param {string} path
 * @param {Record<string, string>} query
 * @returns {Promise<{result?: T, problem?: string}>}
 */
export async function ask(path, query) {
  try {
    const response = await fetch(`${path}?${new URLSearchParams(query)}`);
    return response.ok ? await response.json() : { problem: await response.text() };
  } catch {
    return { problem: "No answer came. Is narrow explore still running, and is the text of a sensible length?" };
  }
}

/**
 * Shows a problem, or clears it, and greys out what it has left out of date.
 * @param {string} noticeId
 * @param {string[]} resultIds
 * @param {string | undefined} problem
 * @returns {void}
 */
export function showProblem(noticeId, resultIds, problem) {
  fill(byId(noticeId), problem);
  for (const id of resultIds) byId(id).classList.toggle("stale", Boolean(problem));
}
