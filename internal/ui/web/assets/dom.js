// Building elements. Strings only ever become text nodes and attribute values, never markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined | (() => void)>} Attributes */

/**
 * A function listens for the event that its key names. False and undefined are left out.
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 * @returns {E}
 */
function furnish(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value !== undefined) element.setAttribute(name, String(value));
  }
  fill(element, ...children);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes} attributes
 * @param {...Child} children
 * @returns {HTMLElementTagNameMap[K]}
 */
export function html(tag, attributes = {}, ...children) {
  return furnish(document.createElement(tag), attributes, children);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {...Child} children
 * @returns {SVGElement}
 */
export function svg(tag, attributes = {}, ...children) {
  return furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * Replaces the children of an element.
 * @param {Element} element
 * @param {...Child} children
 * @returns {void}
 */
export function fill(element, ...children) {
  element.replaceChildren(...children.flatMap((child) => child || []));
}

/**
 * @param {string} id
 * @returns {HTMLElement}
 */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/**
 * @param {string} id of an input, a select or a textarea
 * @returns {HTMLInputElement}
 */
export function field(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/**
 * Redraws part of the page, and gives the focus back to the element that has the id of the one that had it.
 * @param {() => void} redraw
 * @returns {void}
 */
export function keepingFocus(redraw) {
  const id = document.activeElement?.id;
  redraw();
  if (id) document.getElementById(id)?.focus({ preventScroll: true });
}

/**
 * Calls redraw whenever the page's width changes. Charts are drawn to the pixel, so that their text keeps its size.
 * @param {() => void} redraw
 * @returns {void}
 */
export function onResize(redraw) {
  let width = document.body.clientWidth;
  new ResizeObserver(() => {
    if (width === document.body.clientWidth) return;
    width = document.body.clientWidth;
    requestAnimationFrame(redraw);
  }).observe(document.body);
}

/**
 * Rearranges each table that is too wide for its frame, whose edge would cut numbers off. It is first folded, with a row's name
 * on a line above its figures. If that is not enough it is stacked: a row then wraps, with a title on each cell.
 * @returns {void}
 */
export function fitTables() {
  const tooWide = (/** @type {HTMLTableElement} */ table) => table.scrollWidth > (table.parentElement?.clientWidth ?? Infinity);
  const tables = /** @type {HTMLTableElement[]} */ ([...document.querySelectorAll(".scroller > table")]);
  for (const table of tables) table.classList.remove("folded", "stacked");
  for (const table of tables.filter(({ classList }) => classList.contains("foldable")).filter(tooWide)) {
    table.style.setProperty("--figures", String(table.rows[0].cells.length - 1));
    table.classList.add("folded");
  }
  for (const table of tables.filter(tooWide)) {
    const [titles, ...rows] = table.rows;
    for (const cell of rows.flatMap((row) => [...row.cells])) {
      if (cell.tagName === "TD" && cell.colSpan === 1 && cell.textContent) cell.dataset.title = titles.cells[cell.cellIndex].textContent;
    }
    table.classList.remove("folded");
    table.classList.add("stacked");
  }
}

/**
 * Tells the styles how long the longest word of a large figure is, so that they can make it smaller and need not break it.
 * @param {HTMLElement} element
 * @param {string} text
 * @returns {HTMLElement} the element
 */
export function sizedFor(element, text) {
  element.style.setProperty("--length", String(text.split(" ").reduce((most, word) => Math.max(most, word.length), 1)));
  return element;
}

/**
 * Returns text that wraps between words, or after a dot or a slash in a name, and keeps a short number or a flag whole.
 * Left to itself a browser would break 1e-10 and --min-snr at a hyphen, and layers.12 between the digits.
 * @param {string} text
 * @returns {(string | HTMLElement)[]}
 */
export function wrappable(text) {
  const name = (/** @type {string} */ part) => part.split(/(?<=\/|\.(?=\D)|\D\.)/).flatMap((piece, i) => (i ? [html("wbr"), piece] : piece));
  return text.split(/(-?(?<![\d.])\d[\d.]{0,18}e-\d{1,4}|(?<!\S)--[a-z][\w=-]{1,24})/).flatMap((part, i) => (i % 2 ? html("span", { class: "whole" }, part) : name(part)));
}

/** @returns {unknown} what the Go side put in the page */
export function pageData() {
  return JSON.parse(byId("data").textContent);
}
