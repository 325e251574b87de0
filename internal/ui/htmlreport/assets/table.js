// The table of tensors. Only one page of it is ever in the document.

import { byId, field, fill, fitTables, html, keepingFocus, wrappable } from "../../web/assets/dom.js";
import { recalled, remember } from "./address.js";
import { comparing, countText, figureText, guardedSNRText, isFlagged, isInexact, report, sizeText } from "./data.js";
import { drawTensorMagnitudes, sparklines } from "./magnitudes.js";

/** @import { Figure, Target } from "./data.js" */

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {(tensor: number) => string} text
 * @property {(tensor: number) => Figure} [figure] to sort by; without it the text is sorted
 * @property {1 | -1} [direction] of the first click, which should bring the worst or largest to the top
 * @property {(tensor: number) => string | false} [kind] the class of a cell
 */

const pageLength = 25;

/**
 * @param {Target} target
 * @returns {Column[]}
 */
function columnsOf(target) {
  /** @type {(title: string, places: number[], kind?: string) => Column} */
  const words = (title, places, kind) => ({ title, text: (i) => report.words[places[i]], kind: () => kind ?? false });
  /** @type {(title: string, figures: Figure[], text: (figure: Figure) => string) => Column} */
  const numbers = (title, figures, text) => ({ title, text: (i) => text(figures[i]), figure: (i) => figures[i], direction: -1 });
  /** @type {(title: string, counts?: number[], alarming?: boolean) => Column} */
  const tally = (title, counts = [], alarming = false) => ({
    title,
    text: (i) => (target.snr[i] === null ? "–" : countText(counts[i])),
    figure: (i) => (target.snr[i] === null ? null : counts[i]),
    direction: -1,
    kind: (i) => (counts[i] ? alarming && isFlagged(target, i) && "bad" : "quiet"),
  });
  /** @type {Column} */
  const verdict = {
    title: "Result",
    text: (i) => (target.differs?.[i] ? "differs" : target.tolerated?.[i] ? "passes" : "equal"),
    figure: (i) => target.differs?.[i] ?? 0,
    direction: -1,
    kind: (i) => (target.differs?.[i] ? "bad" : "quiet"),
  };
  /** @type {(title: string, counts: Target["nan"]) => Column[]} */
  const specials = (title, counts) => (Object.values(counts).some(Boolean) ? [tally(title, report.names.map((_, i) => counts[i] ?? 0), true)] : []);
  return [
    { title: "Name", text: (i) => report.names[i] },
    ...(comparing ? [verdict] : []),
    ...specials("NaN", target.nan),
    ...specials("Inf", target.inf),
    { title: "SNR", text: (i) => guardedSNRText(target.snr[i], isInexact(target, i)), figure: (i) => target.snr[i] },
    numbers("Max error", target.maxError, figureText),
    ...(comparing
      ? [numbers("Max ULP", target.maxULP ?? [], figureText), tally("Mismatches", target.mismatches, true)]
      : [tally("Overflow", target.overflow, true), tally("Underflow", target.underflow)]),
    { ...words("Shape", report.shapes), figure: (i) => report.elements[i], direction: -1 },
    numbers("Size", target.bytes, (bytes) => sizeText(bytes ?? 0)),
    ...(comparing ? [words("Got", target.types), words("Want", report.types)] : [words("From", report.types), words("To", target.types)]),
    ...(target.notes.some((note) => report.words[note]) ? [words("Note", target.notes, "note")] : []),
  ];
}

/**
 * Puts the length of each number before it, so that layer 2 sorts before layer 10. A collator is too slow for a large model.
 * @param {string} text
 * @returns {string}
 */
function naturalKey(text) {
  return text.toLowerCase().replace(/\d+/g, (digits) => `0${String.fromCharCode(digits.length)}${digits}`);
}

/**
 * Sorts in place. Ties keep their order, and a tensor without the figure comes last in either direction.
 * @param {number[]} tensors
 * @param {Column} column
 * @param {number} direction
 * @returns {void}
 */
function sortTensors(tensors, { text, figure }, direction) {
  const keys = report.names.map((_, i) => (figure ? figure(i) : naturalKey(text(i))));
  tensors.sort((a, b) => {
    const x = keys[a], y = keys[b];
    if (x === y) return 0;
    return x === null ? 1 : y === null ? -1 : x < y ? -direction : direction;
  });
}

export class TensorTable {
  target = report.targets[0];
  columns = columnsOf(this.target);
  sortedBy = "";
  direction = 1;
  /** @type {number[]} every tensor */
  sorted = [];
  /** @type {number[]} those that pass the filter */
  matching = [];
  page = 0;
  /** @type {number | undefined} the tensor whose histogram is shown */
  opened;

  constructor() {
    byId("filter").addEventListener("input", () => this.filter());
    byId("previous").addEventListener("click", () => this.turn(-1));
    byId("next").addEventListener("click", () => this.turn(1));
  }

  /**
   * Shows a target's tensors in the order, under the filter and at the place that the URL has.
   * @param {Target} target
   * @returns {void}
   */
  show(target) {
    this.target = target;
    this.columns = columnsOf(target);
    // The second column is the result, the NaNs or infinities, or else the SNR.
    const first = this.columns.find(({ title }) => title === recalled("sort")) ?? this.columns[1];
    this.sortedBy = first.title;
    this.direction = (first.direction ?? 1) * (recalled("reversed") ? -1 : 1);
    field("filter").value = recalled("filter");
    const opened = recalled("tensor") ? report.names.indexOf(recalled("tensor")) : -1;
    this.opened = opened < 0 ? undefined : opened;
    this.sorted = [...report.names.keys()];
    const tieBreaks = this.columns.filter(({ title }) => ["NaN", "Inf", "SNR"].includes(title) && title !== this.sortedBy);
    for (const column of tieBreaks.reverse()) sortTensors(this.sorted, column, column.direction ?? 1);
    this.sort(Number.parseInt(recalled("page")) - 1 || 0);
  }

  /**
   * @param {number} [page] to turn to
   * @returns {void}
   */
  sort(page) {
    const column = this.columns.find(({ title }) => title === this.sortedBy);
    if (column) sortTensors(this.sorted, column, this.direction);
    this.filter(page);
  }

  /**
   * @param {number} [page] to turn to
   * @returns {void}
   */
  filter(page = 0) {
    const parts = field("filter").value.toLowerCase().split(/[\s*]+/).filter(Boolean);
    this.matching = parts.length === 0 ? this.sorted : this.sorted.filter((i) => parts.every((part) => report.names[i].toLowerCase().includes(part)));
    this.page = Math.max(0, Math.min(page, Math.ceil(this.matching.length / pageLength) - 1));
    this.draw();
  }

  /**
   * @param {number} pages
   * @returns {void}
   */
  turn(pages) {
    this.page += pages;
    this.draw();
    if (field(pages > 0 ? "next" : "previous").disabled) byId(pages > 0 ? "previous" : "next").focus();
  }

  /**
   * Turns to a tensor and opens it.
   * @param {number} tensor
   * @returns {void}
   */
  reveal(tensor) {
    if (!this.matching.includes(tensor)) {
      field("filter").value = "";
      this.filter();
    }
    this.opened = tensor;
    this.page = Math.floor(this.matching.indexOf(tensor) / pageLength);
    this.draw();
    byId(`tensor-${tensor}`).focus({ preventScroll: true });
    byId(`tensor-${tensor}`).scrollIntoView({ block: "center" });
  }

  /**
   * @param {Column} column
   * @returns {HTMLElement}
   */
  heading({ title, figure, direction = 1 }) {
    const current = title === this.sortedBy;
    const click = () => {
      this.direction = current ? -this.direction : direction;
      this.sortedBy = title;
      this.sort();
    };
    return html("th", { scope: "col", class: Boolean(figure) && "number", "aria-sort": current && (this.direction > 0 ? "ascending" : "descending") },
      html("button", { id: `sort-${title.toLowerCase().replace(" ", "-")}`, click }, title));
  }

  /**
   * @param {number} tensor
   * @param {SVGElement | undefined} sparkline
   * @returns {HTMLElement}
   */
  row(tensor, sparkline) {
    const open = tensor === this.opened;
    const click = () => {
      this.opened = open ? undefined : tensor;
      this.draw();
    };
    const cells = this.columns.slice(1).map(({ text, figure, kind }) =>
      html("td", { class: [figure && "number", figure?.(tensor) === null && "absent", kind?.(tensor)].filter(Boolean).join(" ") }, text(tensor)));
    return html("tr", { class: open ? "row chosen" : "row", click },
      html("th", { scope: "row" }, html("button", { class: "name", id: `tensor-${tensor}`, "aria-expanded": String(open) }, ...wrappable(report.names[tensor]))),
      ...cells, html("td", {}, sparkline));
  }

  /** @returns {void} */
  draw() {
    const start = this.page * pageLength, total = this.matching.length, tensors = this.matching.slice(start, start + pageLength);
    const pictures = sparklines(this.target, tensors), detail = html("div");
    const rows = tensors.flatMap((tensor, k) => [
      this.row(tensor, pictures[k]),
      tensor === this.opened && html("tr", { class: "detail" }, html("td", { colspan: this.columns.length + 1 }, detail)),
    ]);
    keepingFocus(() => fill(byId("tensors"),
      html("thead", {}, html("tr", {}, ...this.columns.map((column) => this.heading(column)), html("th", { scope: "col" }, "Magnitudes"))),
      html("tbody", {}, ...rows)));
    fitTables();
    if (this.opened !== undefined && detail.isConnected) {
      detail.style.width = `${Math.min(byId("table-frame").clientWidth, 720)}px`;
      drawTensorMagnitudes(detail, this.target, this.opened);
    }

    const paged = total > pageLength;
    fill(byId("shown"), paged ? `${countText(start + 1)}–${countText(start + tensors.length)} of ${countText(total)}` : countText(total, "tensor"));
    byId("pager").hidden = !paged;
    field("previous").disabled = start === 0;
    field("next").disabled = start + pageLength >= total;

    const column = this.columns.find(({ title }) => title === this.sortedBy);
    remember({
      sort: column !== this.columns[1] && this.sortedBy,
      reversed: this.direction !== (column?.direction ?? 1) && "1",
      filter: field("filter").value,
      page: this.page > 0 && String(this.page + 1),
      tensor: this.opened !== undefined && report.names[this.opened],
    });
  }
}
