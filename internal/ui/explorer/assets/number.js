// One number: close up in the chosen format, and in the table of every format.

import { label, line, linear, startDrawing } from "../../web/assets/axes.js";
import { byId, field, fill, html, sizedFor, svg, wrappable } from "../../web/assets/dom.js";

/** @import { Fact } from "./state.js" */
/** @typedef {{field: string, set: boolean}} Bit */
/** @typedef {{format: string, code: string, bits: Bit[], value: string, error: string, lost: boolean}} Row */
/** @typedef {{position: number, code: string, value: string, stored: boolean}} Mark */
/** @typedef {{marks: Mark[], input: number, below: string, above: string}} NumberLine */
/** @typedef {{input: string, isCode: boolean, rounding: string, position: number | null, rows: Row[], chosen: number, facts: Fact[], line: NumberLine | null}} Reading */

/**
 * @typedef {object} Actions
 * @property {(format: string) => void} chooseFormat
 * @property {(format: string, code: string) => void} chooseCode
 * @property {(format: string, place: number) => void} flip
 */

/**
 * Shows a flip at once, however long the answer takes.
 * @param {HTMLElement} button
 * @returns {void}
 */
function toggleBit(button) {
  const set = button.ariaPressed !== "true";
  button.ariaPressed = String(set);
  fill(button, set ? "1" : "0");
}

/**
 * Returns a group of buttons for each bit field. Bits are numbered from the lowest.
 * @param {Row} row
 * @param {string} idPrefix
 * @param {Actions} actions
 * @returns {[string, HTMLElement][]}
 */
function bitFields({ format, bits }, idPrefix, actions) {
  const numbered = bits.map((bit, i) => ({ ...bit, place: bits.length - 1 - i }));
  return [...Map.groupBy(numbered, (bit) => bit.field)].map(([name, group]) => {
    const buttons = group.map(({ set, place }) => html("button", {
      class: "bit",
      id: `${idPrefix}-${place}`,
      tabindex: -1,
      "aria-pressed": String(set),
      "aria-label": `${format} bit ${place}, ${name}`,
      click: () => {
        toggleBit(byId(`${idPrefix}-${place}`));
        actions.flip(format, place);
      },
    }, set ? "1" : "0"));
    return [name, html("div", { class: `field ${name}${group.length > 10 ? " crowded" : ""}` }, ...buttons)];
  });
}

/**
 * @param {Reading} reading
 * @param {Actions} actions
 * @returns {void}
 */
export function drawFormats({ rows, chosen }, actions) {
  fill(byId("rows"), ...rows.map((row, i) => {
    const name = html("button", { id: `pick-${row.format}`, tabindex: i === chosen ? 0 : -1, click: () => actions.chooseFormat(row.format) }, row.format);
    const fields = bitFields(row, row.format, actions).map(([, group]) => group);
    return html("tr", { class: i === chosen && "chosen", "aria-selected": String(i === chosen) },
      html("th", { scope: "row" }, name),
      html("td", {}, html("div", { class: row.bits.length > 8 ? "fields medium" : "fields", title: row.code }, ...fields)),
      html("td", { class: "number value" }, row.value),
      html("td", { class: row.lost ? "number error bad" : "number error" }, row.error));
  }));
}

/**
 * @param {string} text
 * @returns {(string | HTMLElement)[]} with the n of 2^n raised
 */
function withPowers(text) {
  return text.split(/2\^(-?\d+)/).flatMap((part, i) => (i % 2 ? html("span", { class: "whole" }, "2", html("sup", {}, part)) : wrappable(part)));
}

/**
 * @param {Reading} reading
 * @param {Actions} actions
 * @returns {void}
 */
export function drawDetail(reading, actions) {
  const row = reading.rows[reading.chosen];
  fill(byId("code"), row.code);
  fill(sizedFor(byId("value"), row.value), row.value);
  byId("value").classList.toggle("bad", row.lost);
  byId("bits").classList.toggle("medium", row.bits.length > 8);
  fill(byId("bits"), ...bitFields(row, "bit", actions).map(([name, group]) => html("div", {}, group, html("span", { class: name }, name))));
  byId(`bit-${row.bits.length - 1}`).tabIndex = 0;
  fill(byId("facts"), ...reading.facts.map((fact) => html("div", {}, html("dt", {}, fact.label), html("dd", {}, ...withPowers(fact.text)))));
  for (const side of /** @type {const} */ (["below", "above"])) field(side).disabled = !reading.line?.[side];
  drawLine(reading, (code) => actions.chooseCode(row.format, code));
}

/**
 * @param {Reading} reading
 * @param {(code: string) => void} choose
 * @returns {void}
 */
function drawLine({ line: view, input }, choose) {
  const description = view ? `A number line of ${view.marks.map((mark) => mark.value).join(", ")}` : "NaN has no place on the number line";
  const { drawing, width } = startDrawing(byId("line"), 104, description), level = 50;
  if (!view) {
    drawing.append(label(width / 2, level, "middle", description));
    return;
  }
  const positions = [view.input, ...view.marks.map((mark) => mark.position)];
  const x = linear(Math.min(...positions), Math.max(...positions), 22, width - 22), at = x(view.input);
  const inside = (/** @type {number} */ centre, /** @type {string} */ text) => Math.max(3.6 * text.length, Math.min(centre, width - 3.6 * text.length));
  const typed = 7.2 * input.length > width ? "the number" : input; // its start alone could be any size
  drawing.append(
    line("axis", 0, level, width, level),
    line("gap", at, level, view.marks.some((mark) => mark.stored) ? x(0) : at, level),
    svg("path", { class: "pointer", d: `M${at} ${level - 9}l-5 -10h10z` }),
    label(inside(at, typed), level - 26, "middle", typed, "strong"));

  // Labels go on two lines, from the stored value outwards, as long as there is room.
  /** @type {{centre: number, half: number}[][]} */
  const lanes = [[], []];
  for (const mark of view.marks.toSorted((a, b) => Math.abs(a.position) - Math.abs(b.position))) {
    const cx = x(mark.position), centre = inside(cx, mark.value), half = 3.6 * mark.value.length + 3;
    const lane = lanes.findIndex((others) => others.every((other) => Math.abs(other.centre - centre) > other.half + half));
    if (lane >= 0) {
      lanes[lane].push({ centre, half });
      drawing.append(label(centre, level + 24 + 16 * lane, "middle", mark.value, mark.stored ? "strong" : undefined));
    }
    drawing.append(
      svg("circle", { class: mark.stored ? "stop stored" : "stop", cx, cy: level, r: mark.stored ? 6 : 4 }),
      svg("circle", { class: "target", cx, cy: level, r: 13, click: () => choose(mark.code) }, svg("title", {}, `${mark.value} (${mark.code})`)));
  }
}

/**
 * Makes the buttons in a container one stop for Tab, with the arrow keys, Home and End to move among them.
 * @param {HTMLElement} container
 * @returns {void}
 */
export function moveByArrows(container) {
  const buttonsOf = (/** @type {Element | null | undefined} */ row) => [...(row?.querySelectorAll("button") ?? [])];
  container.addEventListener("focusin", ({ target }) => {
    for (const button of buttonsOf(container)) button.tabIndex = button === target ? 0 : -1;
  });
  container.addEventListener("keydown", (event) => {
    const current = /** @type {HTMLButtonElement} */ (event.target), row = current.closest("tr");
    const buttons = buttonsOf(row ?? container), i = buttons.indexOf(current);
    const distance = (/** @type {Element} */ button) => Math.abs(button.getBoundingClientRect().x - current.getBoundingClientRect().x);
    const nearestIn = (/** @type {Element | null | undefined} */ other) => buttonsOf(other).sort((a, b) => distance(a) - distance(b))[0];
    /** @type {Record<string, HTMLElement | undefined>} */
    const moves = {
      ArrowLeft: buttons[i - 1],
      ArrowRight: buttons[i + 1],
      ArrowUp: nearestIn(row?.previousElementSibling),
      ArrowDown: nearestIn(row?.nextElementSibling),
      Home: buttons[0],
      End: buttons.at(-1),
    };
    if (!(event.key in moves) || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    moves[event.key]?.focus();
  });
}
