// Histograms of magnitudes, set against the range of a format. Positions are base-2 logarithms.

import { label, line, linear, powerLabel, startDrawing, ticks } from "../../web/assets/axes.js";
import { byId, fill, html, svg } from "../../web/assets/dom.js";
import { countText, figureText, measuredIn, report, shareText, sum } from "./data.js";

/** @import { Scale } from "../../web/assets/axes.js" */
/** @import { Span, Target } from "./data.js" */
/** @typedef {{zeros: number, nonFinite: number, low: number, counts: number[]}} Histogram */
/** @typedef {{kind: string, name: string, from: number, to: number}} Zone */

/**
 * @param {number} tensor
 * @returns {Histogram}
 */
function histogramOf(tensor) {
  const [zeros, nonFinite, low, ...counts] = report.magnitudes[tensor];
  return { zeros, nonFinite, low, counts };
}

/**
 * @param {number[]} tensors
 * @param {boolean} relative whether to move each tensor's top binade to [1, 2)
 * @returns {Histogram}
 */
function histogramOfAll(tensors, relative) {
  const offset = 2200, counts = new Float64Array(2 * offset); // room for all of float64, moved or not
  let zeros = 0, nonFinite = 0;
  for (const tensor of tensors) {
    const row = report.magnitudes[tensor], start = offset + (relative ? 1 - row.length : row[2] - 3);
    zeros += row[0];
    nonFinite += row[1];
    for (let i = 3; i < row.length; i++) counts[start + i] += row[i];
  }
  const first = counts.findIndex(Boolean), last = counts.findLastIndex(Boolean);
  return { zeros, nonFinite, low: first - offset, counts: first < 0 ? [] : [...counts.subarray(first, last + 1)] };
}

/**
 * Divides the axis by what a format does there. A scale moves the format's top binade to that of the values.
 * @param {Histogram} histogram
 * @param {Span | undefined} span
 * @returns {Zone[]}
 */
function zonesOf({ low, counts }, span) {
  if (!span) return [{ kind: "unknown", name: "", from: -Infinity, to: Infinity }];
  const shift = span.scaled ? low + counts.length - 1 - Math.floor(Math.log2(span.max)) : 0;
  const least = Math.round(Math.log2(span.minPositive)) + shift, normal = Math.round(Math.log2(span.minNormal)) + shift;
  const most = span.scaled ? low + counts.length : Math.log2(span.max);
  if (span.scaled && !span.oneScale) {
    const floor = span.reach ? least - span.reach : -Infinity;
    return [
      { kind: "outside", name: "too small", from: -Infinity, to: floor },
      { kind: "rescaled", name: "under smaller scales", from: floor, to: least },
      { kind: "normal", name: "under the largest scale", from: least, to: most },
    ].filter((zone) => zone.to > zone.from);
  }
  return [
    { kind: "outside", name: "too small", from: -Infinity, to: least },
    { kind: "subnormal", name: "subnormal", from: least, to: normal },
    { kind: "normal", name: normal > least ? "normal" : "in range", from: normal, to: most },
    { kind: "outside", name: "too large", from: most, to: span.scaled ? most : Infinity },
  ].filter((zone) => zone.to > zone.from);
}

/**
 * @param {Histogram} histogram
 * @param {Zone[]} zones
 * @param {Scale} x
 * @param {number} top
 * @param {number} bottom
 * @param {number} gap between bars
 * @returns {SVGElement[]} a path for the bars of each zone
 */
function bars({ low, counts }, zones, x, top, bottom, gap) {
  const tallest = Math.max(...counts);
  return zones.map((zone) => {
    const outlines = counts.map((n, i) => {
      if (n === 0 || low + i < zone.from || low + i >= zone.to) return "";
      // The rarest values are those that overflow, so a bar is never too small to see.
      const height = Math.max((n / tallest) * (bottom - top), (bottom - top) / 100, 1), width = Math.max(x(low + i + 1) - x(low + i) - gap, 1);
      return `M${x(low + i) + gap / 2} ${bottom}v${-height}h${width}v${height}z`;
    });
    return svg("path", { class: `bar ${zone.kind}`, d: outlines.join("") });
  });
}

/**
 * Returns the stretch of the axis to show: the values, and those ends of the range that are near them.
 * @param {Histogram} histogram
 * @param {Zone[]} zones
 * @returns {[number, number]}
 */
function extentOf({ low, counts }, zones) {
  const high = low + counts.length, near = zones.map((zone) => zone.to).filter((edge) => edge > low - 10 && edge < high + 10);
  return [Math.min(low, ...near) - 1, Math.max(high, ...near) + 1];
}

/**
 * @param {HTMLElement} container
 * @param {Histogram} histogram
 * @param {Span | undefined} span
 * @param {string} remark
 * @returns {void}
 */
function drawHistogram(container, histogram, span, remark) {
  const { zeros, nonFinite, low, counts } = histogram, total = zeros + nonFinite + sum(counts);
  if (counts.length === 0) {
    const contents = `${countText(zeros, "zero")} and ${countText(nonFinite)} NaN or Inf, and no other values.`;
    fill(container, html("p", { class: "empty" }, total ? contents : "No values were counted."));
    return;
  }
  const zones = zonesOf(histogram, span), chart = html("div", { class: "chart" });
  const shares = zones.flatMap((zone) => {
    const n = sum(counts.filter((_, i) => low + i >= zone.from && low + i < zone.to));
    return n && zone.name ? { kind: zone.kind, name: zone.name, n } : [];
  });
  if (zeros) shares.push({ kind: "unknown", name: "zero", n: zeros });
  if (nonFinite) shares.push({ kind: "unknown", name: "NaN or Inf", n: nonFinite });
  fill(container, chart,
    html("ul", { class: "legend" }, ...shares.map(({ kind, name, n }) => html("li", { class: kind }, shareText(n, total), html("span", {}, ` ${name}`)))),
    html("p", { class: "hint" }, remark));

  const { drawing, width } = startDrawing(chart, 186, "A histogram of magnitudes, with a bar for each power of two.");
  const [from, to] = extentOf(histogram, zones), x = linear(from, to, 0, width), bottom = 162;
  for (const zone of zones) {
    const start = x(Math.max(zone.from, from)), end = x(Math.min(zone.to, to));
    if (end <= start) continue;
    drawing.append(svg("rect", { class: `zone ${zone.kind}`, x: start, y: 0, width: end - start, height: bottom }));
    if (end - start > 6 * zone.name.length) drawing.append(label((start + end) / 2, 15, "middle", zone.name));
  }
  drawing.append(...bars(histogram, zones, x, 24, bottom, width / (to - from) > 5 ? 1.5 : 0), line("axis", 0, bottom, width, bottom));
  for (const tick of ticks(from, to, width / 44, 1).filter((at) => x(at) > 14 && x(at) < width - 14)) {
    drawing.append(line("axis", x(tick), bottom, x(tick), bottom + 4), powerLabel(x(tick), bottom + 18, tick));
  }
}

/**
 * @param {Span | undefined} span
 * @returns {string} how to read the zones
 */
function rangeRemark(span) {
  if (!span) return "";
  const largest = span.max < 1e6 ? countText(span.max) : figureText(span.max);
  if (!span.scaled) return `${span.element} runs from ${figureText(span.minPositive)} to ${largest}.`;
  return span.oneScale
    ? `The zones are those of ${span.element} under the tensor's scale, to within a factor of 2.`
    : `One scale lets ${span.element} span a ratio of ${countText(Math.round(span.max / span.minPositive))}. A smaller value needs a block with no large ones.`;
}

/**
 * Draws the tensors of the type that holds most values, since one chart has room for one range.
 * @param {Target} target
 * @returns {void}
 */
export function drawMagnitudes(target) {
  const groups = [...Map.groupBy(measuredIn(target), (i) => target.types[i])];
  const weight = (/** @type {[number, number[]]} */ [type, tensors]) => (report.ranges[type] ? 1 + sum(tensors.map((i) => report.elements[i])) : 0);
  const [type, tensors] = groups.sort((a, b) => weight(b) - weight(a))[0] ?? [-1, []], span = report.ranges[type];
  const relative = span?.scaled ?? false;
  fill(byId("magnitudes-of"), tensors.length > 0
    && `${countText(tensors.length, "tensor")}${relative ? ", aligned at their largest values," : ""} against ${report.words[type]}`);
  drawHistogram(byId("magnitudes"), histogramOfAll(tensors, relative), span, rangeRemark(span));
}

/**
 * @param {HTMLElement} container
 * @param {Target} target
 * @param {number} tensor
 * @returns {void}
 */
export function drawTensorMagnitudes(container, target, tensor) {
  const span = report.ranges[target.types[tensor]];
  drawHistogram(container, histogramOf(tensor), span, rangeRemark(span));
}

/**
 * Returns a small histogram for each tensor, all on one axis so that they can be compared.
 * @param {Target} target
 * @param {number[]} tensors
 * @returns {(SVGElement | undefined)[]}
 */
export function sparklines(target, tensors) {
  const histograms = tensors.map(histogramOf), width = 128, height = 20;
  const { low, counts } = histogramOfAll(tensors, false), high = low + counts.length;
  const peaks = histograms.filter((h) => h.counts.length).map((h) => h.low + h.counts.indexOf(Math.max(...h.counts)));
  // A long tail or an outlier, such as a mask of -3e38, stands at the edge so as not to squash the rest.
  const middle = peaks.toSorted((a, b) => a - b)[peaks.length >> 1], reach = 24;
  const scale = linear(Math.max(low, Math.min(...peaks) - 12, middle - reach), Math.min(high, middle + reach), 0, width);
  const x = (/** @type {number} */ at) => Math.max(0, Math.min(scale(at), width - 1));
  return histograms.map((histogram, k) => {
    if (histogram.counts.length === 0) return undefined;
    const zones = zonesOf(histogram, report.ranges[target.types[tensors[k]]]);
    return svg("svg", { width, height, "aria-hidden": true }, ...bars(histogram, zones, x, 0, height, 0));
  });
}
