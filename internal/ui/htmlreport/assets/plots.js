// The three plots of SNR, or of KL. Each draws at most a dot for every few pixels, however many tensors there are.

import { label, line, linear, startDrawing, ticks } from "../../web/assets/axes.js";
import { byId, fill, html, svg } from "../../web/assets/dom.js";
import { comparing, countText, guardedSNRText, isFlagged, isInexact, klText, measuredIn, report, scored, sizeText, snrText, worstIn } from "./data.js";

/** @import { Scale } from "../../web/assets/axes.js" */
/** @import { Figure, Target } from "./data.js" */
/** @typedef {{x: number, y: number, item: number}} Dot */
/** @typedef {{drawing: SVGElement, left: number, right: number, top: number, bottom: number, y: (snr: Figure) => number}} Plot */

/**
 * Starts a plot with SNR up its side. Infinite figures get lanes of their own, and so do those far above the median,
 * which would flatten the rest.
 * @param {HTMLElement} container
 * @param {number} height
 * @param {string} description
 * @param {Figure[]} figures
 * @param {number} [labelLines] under the plot
 * @returns {Plot | undefined} nothing if there is no figure to draw
 */
function startPlot(container, height, description, figures, labelLines = 1) {
  if (figures.every((snr) => snr === null)) {
    fill(container, html("p", { class: "empty" }, "Nothing was measured."));
    return undefined;
  }
  const { drawing, width } = startDrawing(container, height, description);
  const left = 52, right = width - 10, top = 10, bottom = height - 11 - 13 * labelLines;
  const finite = Float64Array.from(figures.filter(Number.isFinite)).sort();
  const ceiling = 10 * Math.ceil((finite[(finite.length - 1) >> 1] ?? 0) / 10) + 50;
  const low = finite[0] ?? 0, high = finite.findLast((snr) => snr <= ceiling) ?? 0, margin = Math.max((high - low) / 10, 1);
  const lanes = [figures.includes(Infinity) && "exact", finite.some((snr) => snr > ceiling) && `>${ceiling} dB`].filter((name) => name !== false);
  const lost = figures.includes(-Infinity), laneY = (/** @type {number} */ i) => (finite.length ? top + 22 * i : (top + bottom) / 2);
  const scale = linear(low - margin, high + margin, bottom - (lost ? 28 : 0), laneY(lanes.length));
  const y = (/** @type {Figure} */ snr) => {
    if (snr === null || snr === -Infinity) return bottom - 8;
    return snr > ceiling ? laneY(snr === Infinity ? 0 : lanes.length - 1) : scale(snr);
  };

  const level = (/** @type {number} */ at, /** @type {string} */ text) => drawing.append(line("grid", left, at, right, at), label(left - 6, at + 4, "end", text));
  lanes.forEach((name, i) => level(laneY(i), name));
  for (const snr of finite.length ? ticks(low - margin, high + margin, height / 30) : []) level(scale(snr), snrText(snr).replace(".0", ""));
  if (lost) level(y(-Infinity), snrText(-Infinity));
  drawing.append(line("axis", left, bottom, right, bottom));
  return { drawing, left, right, top, bottom, y };
}

/**
 * Starts a plot with KL up its side, by powers of ten. As with SNR, the best is at the top. Next to no loss gets a lane of its own.
 * @param {HTMLElement} container
 * @param {number} height
 * @param {number[]} figures
 * @returns {Plot}
 */
function startKLPlot(container, height, figures) {
  const { drawing, width } = startDrawing(container, height, "The KL divergence of each target against its size.");
  const left = 72, right = width - 10, top = 10, bottom = height - 24;
  const negligible = 1e-6; // float32 alone gives a little less, which would take half the plot
  const decades = figures.filter((kl) => kl >= negligible).map(Math.log10), hasLane = decades.length < figures.length;
  const least = decades.length ? Math.floor(Math.min(...decades)) : -1, most = Math.max(least + 1, ...decades.map(Math.ceil));
  const scale = linear(least, most, top + (hasLane ? 22 : 0), bottom);
  const level = (/** @type {number} */ at, /** @type {string} */ text) => drawing.append(line("grid", left, at, right, at), label(left - 6, at + 4, "end", text));
  if (hasLane) level(top, "KL ≈ 0");
  for (const decade of ticks(least, most, height / 30, 1)) level(scale(decade), `KL ${decade < -3 ? `1e${decade}` : klText(10 ** decade)}`);
  drawing.append(line("axis", left, bottom, right, bottom));
  return { drawing, left, right, top, bottom, y: (kl) => (Number(kl) >= negligible ? scale(Math.log10(Number(kl))) : top) };
}

/**
 * Draws the dots, names the one nearest the pointer, and passes on a click.
 * @param {HTMLElement} container
 * @param {SVGElement} drawing
 * @param {Dot[]} dots
 * @param {{radius: number, flagged: (item: number) => boolean, describe: (item: number) => [string, string], pick: (item: number) => void}} how
 * @returns {void}
 */
function drawDots(container, drawing, dots, { radius, flagged, describe, pick }) {
  // A dot is a line of no length with round ends. Short paths paint far faster than one that crosses itself all over.
  const paths = (/** @type {string} */ kind, /** @type {Dot[]} */ some) => Array.from({ length: Math.ceil(some.length / 200) }, (_, i) =>
    svg("path", { class: kind, "stroke-width": 2 * radius, d: some.slice(200 * i, 200 * (i + 1)).map(({ x, y }) => `M${x.toFixed(1)} ${y.toFixed(1)}h0`).join("") }));
  const ring = svg("circle", { class: "ring", r: radius + 3, visibility: "hidden" }), tip = html("div", { class: "tip", hidden: true });
  drawing.append(...paths("dot", dots.filter((dot) => !flagged(dot.item))), ...paths("dot bad", dots.filter((dot) => flagged(dot.item))), ring);
  container.append(tip);

  const nearest = (/** @type {MouseEvent} */ event) => {
    const box = drawing.getBoundingClientRect();
    const distance = (/** @type {Dot} */ dot) => Math.hypot(dot.x + box.left - event.clientX, dot.y + box.top - event.clientY);
    const best = dots.reduce((a, b) => (distance(b) < distance(a) ? b : a));
    return distance(best) < 24 ? best : undefined;
  };
  const point = (/** @type {Dot | undefined} */ dot) => {
    tip.hidden = !dot;
    ring.setAttribute("visibility", dot ? "visible" : "hidden");
    drawing.classList.toggle("pointing", Boolean(dot));
    if (!dot) return;
    const [name, figures] = describe(dot.item);
    fill(tip, html("b", {}, name), figures);
    ring.setAttribute("transform", `translate(${dot.x} ${dot.y})`);
    tip.style.left = `${dot.x < container.clientWidth / 2 ? dot.x + 12 : dot.x - 12 - tip.offsetWidth}px`;
    tip.style.top = `${dot.y - tip.offsetHeight / 2}px`;
  };
  drawing.addEventListener("pointermove", (event) => point(nearest(event)));
  drawing.addEventListener("pointerleave", () => point(undefined));
  drawing.addEventListener("click", (event) => {
    const dot = nearest(event);
    if (dot) pick(dot.item);
  });
}

/**
 * Draws a dot for each measured tensor. Where several fall on one spot, the one most worth a look stands for them.
 * @param {HTMLElement} container
 * @param {Plot} plot
 * @param {Target} target
 * @param {Scale} x from a tensor's number
 * @param {(tensor: number) => void} open
 * @returns {void}
 */
function drawTensorDots(container, plot, target, x, open) {
  const measured = measuredIn(target), flagged = (/** @type {number} */ i) => isFlagged(target, i);
  const fault = (/** @type {number} */ i) => (comparing ? "differs" : target.overflow?.[i] ? "overflowed" : "holds NaN or Inf");
  /** @type {Map<number, Dot>} */
  const spots = new Map();
  for (const item of measured) {
    const dot = { x: x(item), y: plot.y(target.snr[item]), item };
    const spot = Math.round(dot.x / 3) * 1000 + Math.round(dot.y / 3), rival = spots.get(spot);
    if (!rival || (Number(flagged(item)) - Number(flagged(rival.item)) || dot.y - rival.y) > 0) spots.set(spot, dot);
  }
  const worst = worstIn(target);
  if (worst !== undefined) plot.drawing.append(svg("circle", { class: "worst", cx: x(worst), cy: plot.y(target.snr[worst]), r: 8 }));
  drawDots(container, plot.drawing, [...spots.values()], {
    radius: measured.length <= 120 ? 4 : measured.length <= 2000 ? 2.5 : 2.25,
    flagged,
    describe: (i) => [
      report.names[i],
      [guardedSNRText(target.snr[i], isInexact(target, i)), sizeText(target.bytes[i]), ...(flagged(i) ? [fault(i)] : [])].join(" · "),
    ],
    pick: open,
  });
}

/**
 * Fits a name to at most two lines. Each keeps its end, which is what tells one layer or tensor from another.
 * @param {string} name
 * @param {number} room in characters
 * @returns {string[]}
 */
function nameLines(name, room) {
  const parts = name.split("."), half = Math.ceil(parts.length / 2);
  const lines = name.length <= room ? [name] : [parts.slice(0, half).join("."), parts.slice(half).join(".")];
  // The end of a number would name another layer, so a number that the cut goes through is left out.
  const end = (/** @type {string} */ text) => text.slice(-room).replace(/^(\d+|[^])[.\p{Surrogate}]?/u, "");
  return lines.map((text) => (text.length > room ? `…${end(text)}` : text));
}

/**
 * @param {Target} target
 * @param {(tensor: number) => void} open
 * @returns {void}
 */
export function drawSNR(target, open) {
  const container = byId("snr"), measured = measuredIn(target), overall = target.totalSNR.filter(Number.isFinite);
  const description = `The SNR of ${countText(measured.length, "tensor")}. The table has the same figures.`;
  // Exact tensors can lift the overall figure above every other, so the axis must make room for it.
  const plot = startPlot(container, 200, description, measured.length ? target.snr.concat(overall) : [], 2);
  if (!plot) return;
  const { drawing, left, right, bottom, y } = plot;
  const rank = new Int32Array(report.names.length);
  measured.forEach((tensor, place) => { rank[tensor] = place; });
  const scale = linear(-0.5, measured.length - 0.5, left, right), x = (/** @type {number} */ tensor) => scale(rank[tensor]);

  const pitch = (right - left) / measured.length;
  if (pitch >= 4) drawing.append(...measured.map((i) => line("stem", x(i), bottom, x(i), y(target.snr[i]))));
  // Every tensor is named only if the names still differ once they are cut to fit.
  const roomIn = (/** @type {number} */ pixels) => Math.floor(pixels / 6.5);
  const namesAll = pitch >= 64 && new Set(measured.map((i) => nameLines(report.names[i], roomIn(pitch)).join())).size === measured.length;
  const every = namesAll ? 1 : Math.ceil(130 / pitch), room = roomIn(every * pitch);
  for (let place = Math.floor((every - 1) / 2); place < measured.length; place += every) {
    const lines = nameLines(report.names[measured[place]], room), at = scale(place);
    if (lines.some((text) => at + 3 * text.length > right + 10)) continue;
    drawing.append(line("axis", at, bottom, at, bottom + 4), ...lines.map((text, k) => label(at, bottom + 17 + 13 * k, "middle", text)));
  }

  drawTensorDots(container, plot, target, x, open);
  drawing.append(...overall.map((snr) => line("marker", left, y(snr), right, y(snr))));
}

/**
 * @param {Target} target
 * @param {(tensor: number) => void} open
 * @returns {void}
 */
export function drawSizes(target, open) {
  const container = byId("size");
  const plot = startPlot(container, 230, "The SNR of each tensor against its size. The table has the same figures.", target.snr);
  if (!plot) return;
  const binade = (/** @type {number} */ tensor) => Math.log2(Math.max(target.bytes[tensor], 1));
  const binades = measuredIn(target).map(binade);
  const low = Math.floor(binades.reduce((a, b) => Math.min(a, b))), high = Math.floor(binades.reduce((a, b) => Math.max(a, b))) + 1;
  const x = linear(low, high, plot.left + 12, plot.right - 12);
  for (const tick of ticks(low, high, (plot.right - plot.left) / 52, 1)) {
    plot.drawing.append(line("grid", x(tick), plot.top, x(tick), plot.bottom), label(x(tick), plot.bottom + 17, "middle", sizeText(2 ** tick)));
  }
  drawTensorDots(container, plot, target, (tensor) => x(binade(tensor)), open);
}

/**
 * Finds each dot's name a place to its left or right that is clear of the other names and dots.
 * @param {Plot} plot
 * @param {Dot[]} dots
 * @param {(item: number) => number} widthOf a name, in pixels
 * @returns {{side: number, y: number}[]} side is 1 for the right, and -1 for the left
 */
function placeNames({ left, right, bottom }, dots, widthOf) {
  const choices = dots.map((dot) => [0, 12, -12, 24, -24].flatMap((dy) => [1, -1].map((side) => {
    const width = widthOf(dot.item), edge = dot.x + 11 * side, y = dot.y + dy;
    const distance = (/** @type {Dot} */ from) => Math.hypot(from.x - edge, from.y - y);
    const misleads = dots.some((other) => distance(other) < distance(dot) - 2);
    return { side, x: side > 0 ? edge : edge - width, y, width, rank: misleads ? 2 : dy ? 1 : 0 };
  })));
  const taken = dots.map((dot) => ({ x: dot.x - 5, y: dot.y, width: 10 }));
  const isFree = (/** @type {typeof taken[0]} */ a) => a.x > left && a.x + a.width < right + 10 && a.y > 5 && a.y < bottom - 4
    && taken.every((b) => Math.abs(a.y - b.y) >= 11 || a.x > b.x + b.width || b.x > a.x + a.width);

  // Names that can be level with their dots go first, so that no other takes their place. Last come those nearer to another dot.
  /** @type {typeof choices[0]} */
  const places = [];
  for (const rank of [0, 1, 2]) {
    choices.forEach((own, i) => {
      const place = places[i] ? undefined : own.find((choice) => choice.rank === rank && isFree(choice));
      if (!place) return;
      places[i] = place;
      taken.push(place);
    });
  }
  return choices.map((own, i) => places[i] ?? own[0]);
}

/**
 * Plots the targets of a sweep, and joins those that no smaller one beats.
 * @param {Target | undefined} chosen by the reader
 * @param {(target: Target) => void} choose
 * @returns {void}
 */
export function drawTradeoff(chosen, choose) {
  const container = byId("tradeoff"), { targets } = report;
  const isBesideTable = container.getBoundingClientRect().left > byId("targets").getBoundingClientRect().right;
  const height = Math.max(260, isBesideTable ? byId("targets").offsetHeight + byId("dense").offsetHeight - 24 : 0);
  const figures = targets.map((target) => target.kl ?? target.totalSNR[0]);
  const plot = scored ? startKLPlot(container, height, figures.map(Number)) : startPlot(container, height, "The SNR of each target against its size.", figures);
  if (!plot) return;
  const sizes = targets.map((target) => target.totalBytes), low = Math.min(...sizes) * 0.8, high = Math.max(...sizes, 2) * 1.15;
  const x = linear(low, high, plot.left, plot.right - 12);
  const unit = 1024 ** Math.floor(Math.log2(high / 2) / 10);
  for (const tick of ticks(low / unit, high / unit, (plot.right - plot.left) / 64).map((n) => n * unit)) {
    plot.drawing.append(line("grid", x(tick), plot.top, x(tick), plot.bottom), label(x(tick), plot.bottom + 17, "middle", sizeText(tick)));
  }
  const dots = targets
    .flatMap((target, item) => (figures[item] === null ? [] : { x: x(target.totalBytes), y: plot.y(figures[item]), item }))
    .sort((a, b) => a.x - b.x || a.y - b.y);
  const frontier = dots.filter((dot, i) => dots.slice(0, i).every((smaller) => dot.y < smaller.y));
  plot.drawing.append(svg("polyline", { class: "frontier", points: frontier.map((dot) => `${dot.x},${dot.y}`).join(" ") }));

  const places = placeNames(plot, dots, (item) => 6.5 * targets[item].name.length);
  for (const [i, dot] of dots.entries()) {
    const target = targets[dot.item], place = places[i], { side } = place;
    if (place.y !== dot.y) plot.drawing.append(line("leader", dot.x, dot.y, dot.x + 10 * side, place.y));
    plot.drawing.append(label(dot.x + 11 * side, place.y + 4, side > 0 ? "start" : "end", target.name, target === chosen ? "strong halo" : "halo"));
    if (target === chosen) plot.drawing.append(svg("circle", { class: "ring", cx: dot.x, cy: dot.y, r: 7.5 }));
  }
  drawDots(container, plot.drawing, dots, {
    radius: 4.5,
    flagged: () => false,
    describe: (k) => [targets[k].name, `${scored ? `KL ${klText(targets[k].kl)}` : snrText(targets[k].totalSNR[0])} · ${sizeText(targets[k].totalBytes)}`],
    pick: (k) => choose(targets[k]),
  });
}
