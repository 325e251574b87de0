// A row of numbers under a block scheme.

import { fill, fitTables, html, svg } from "../../web/assets/dom.js";

/** @import { Fact } from "./state.js" */
/** @typedef {{format: string, code: string, fields: string[], value: string}} Code */
/** @typedef {Code & {input: string, result: string, lost: boolean, from: number, to: number}} BlockElement */
/** @typedef {{scheme: string, facts: Fact[], blocks: {scale: Code, elements: BlockElement[]}[]}} Quantized */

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
export function drawBlocks(container, { facts, blocks }) {
  const tables = blocks.flatMap(({ scale, elements }, i) => [
    html("p", { class: "scale" },
      blocks.length > 1 ? `Scale of block ${i + 1}: ` : "Scale: ", html("b", {}, scale.value), `, which is ${scale.format} ${scale.code} `, colouredBits(scale)),
    html("div", { class: "scroller" }, html("table", {},
      html("thead", {}, html("tr", {},
        ...["Input", "Code", elements[0].format, "Result"].map((title) => html("th", { class: "number" }, title)),
        html("th", { class: "picture" }, html("span", { class: "unseen" }, "The result as a bar, and the input as a tick")))),
      html("tbody", {}, ...elements.map(elementRow)))),
  ]);
  fill(container, html("dl", {}, ...facts.map((fact) => html("div", {}, html("dt", {}, fact.label), html("dd", {}, fact.text)))), ...tables);
  fitTables();
}
