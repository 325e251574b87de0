// A row of numbers under two block schemes.

import { byId, field, fill, fitTables, html, svg } from "../../web/assets/dom.js";
import { ask, longestListInURL, saveState, showProblem, state } from "./state.js";

/** @import { Fact, State } from "./state.js" */
/** @typedef {{format: string, code: string, fields: string[], value: string}} Code */
/** @typedef {Code & {input: string, result: string, lost: boolean, from: number, to: number}} BlockElement */
/** @typedef {{scheme: string, facts: Fact[], blocks: {number: number, scale: Code, elements: BlockElement[]}[]}} Quantized */
/** @typedef {{verdict: string, sides: Quantized[], page: number, pages: number, shown: string}} Comparison */

export const sides = /** @type {const} */ (["left", "right"]);

let blockQuestions = 0, lastPage = 1;

/**
 * @param {Code} code
 * @returns {HTMLElement}
 */
function colouredBits({ fields, code }) {
  return html("span", { class: "mono", title: code }, ...["sign", "exponent", "fraction"].map((name, i) => html("span", { class: name }, fields[i])));
}

/**
 * @param {BlockElement} element
 * @returns {HTMLElement}
 */
function elementRow(element) {
  const at = (/** @type {number} */ share) => `${50 + 42 * Math.max(-1.19, Math.min(share, 1.19))}%`;
  const picture = svg("svg", { "aria-hidden": true },
    svg("line", { class: "zero", x1: at(0), x2: at(0), y1: -5, y2: 19 }),
    svg("line", { class: "result", x1: at(0), x2: at(element.to), y1: 7, y2: 7 }),
    svg("line", { class: "input", x1: at(element.from), x2: at(element.from), y1: 0, y2: 14 }));
  return html("tr", {},
    html("td", { class: "number" }, element.input),
    html("td", { class: "number" }, colouredBits(element)),
    html("td", { class: "number" }, element.value),
    html("td", { class: element.lost ? "number bad" : "number" }, element.result),
    html("td", { class: "picture" }, picture));
}

/**
 * @param {HTMLElement} container
 * @param {Quantized} quantized
 * @returns {void}
 */
function drawBlocks(container, { scheme, facts, blocks }) {
  const tables = blocks.flatMap(({ number, scale, elements }) => [
    html("p", { class: "scale" },
      `${scheme}, scale of block ${number}: `, html("b", { class: "whole" }, scale.value), `, which is ${scale.format} ${scale.code} `, colouredBits(scale)),
    html("div", { class: "scroller" }, html("table", {},
      html("thead", {}, html("tr", {},
        ...["Input", "Code", elements[0].format, "Result"].map((title) => html("th", { class: "number" }, title)),
        html("th", { class: "picture" }, html("span", { class: "unseen" }, "The result as a bar, and the input as a tick")))),
      html("tbody", {}, ...elements.map(elementRow)))),
  ]);
  fill(container, html("dl", {}, ...facts.map((fact) => html("div", {}, html("dt", {}, fact.label), html("dd", {}, fact.text)))), ...tables);
}

/** @returns {Promise<void>} */
export async function updateBlocks() {
  const question = ++blockQuestions, { block, left, right, page } = state;
  if (field("block").value !== block) field("block").value = block;
  byId("unlinked").hidden = block.length <= longestListInURL;
  /** @type {{result?: Comparison, problem?: string}} */
  const { result, problem } = await ask("blocks", { block, left, right, page });
  if (question !== blockQuestions) return; // a later question has overtaken it
  showProblem("block", "block-problem", ["verdict", "pager", ...sides.map((side) => `${side}-result`)], problem);
  for (const [i, side] of sides.entries()) field(side).value = result?.sides[i].scheme ?? state[side];
  if (!result) return;
  fill(byId("verdict"), result.verdict);
  for (const [i, side] of sides.entries()) drawBlocks(byId(`${side}-result`), result.sides[i]);
  fitTables();
  state.page = String(result.page);
  lastPage = result.pages;
  fill(byId("shown"), result.shown);
  byId("pager").hidden = lastPage === 1;
  field("previous").disabled = result.page === 1;
  field("next").disabled = result.page === lastPage;
}

/**
 * @param {Partial<State>} change
 * @param {boolean} [amends]
 * @returns {void}
 */
export function changeBlocks(change, amends) {
  saveState(change, amends);
  void updateBlocks();
}

/**
 * @param {number} pages
 * @returns {void}
 */
export function turnPage(pages) {
  changeBlocks({ page: String(Math.max(1, Math.min(Number(state.page) + pages, lastPage))) });
}
