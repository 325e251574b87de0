// The chart of range and precision. Positions along it are base-2 logarithms.

import { label, line, linear, powerLabel, startDrawing, ticks } from "../../web/assets/axes.js";
import { byId, svg } from "../../web/assets/dom.js";
import { catalogue, state } from "./state.js";

/** @import { Scale } from "../../web/assets/axes.js" */
/** @import { Actions, Reading } from "./number.js" */
/** @import { FormatFacts } from "./state.js" */

/** The chart can be fitted to the range of each of these formats. */
export const zooms = ["f16", "f32", "f64"];

const pixelsPerBit = 1.5;

/**
 * @param {number | null} position of the number
 * @returns {[number, number]}
 */
function shownRange(position) {
  const choices = catalogue.formats.filter(({ name }) => zooms.includes(name));
  const { low, high } = choices.find(({ name }) => name === state.zoom)
    ?? choices.find((format) => position === null || (position >= format.low - 2 && position <= format.high + 2))
    ?? choices[choices.length - 1];
  const margin = (high - low) / 14;
  return [low - margin, high + margin];
}

/**
 * Returns a format's bar, which steps up by one bit in each binade of subnormals.
 * @param {FormatFacts} format
 * @param {Scale} x
 * @param {number} middle
 * @returns {SVGElement[]}
 */
function bar({ low, normal, high, precision }, x, middle) {
  const steps = Array.from({ length: precision }, (_, i) => {
    const start = x(low + i), end = x(i + 1 < precision ? low + i + 1 : high), height = (i + 1) * pixelsPerBit;
    return `M${start} ${middle - height / 2}H${end}v${height}H${start}z`;
  });
  return [
    svg("path", { class: "subnormal", d: steps.slice(0, normal - low).join("") }),
    svg("path", { class: "span", d: steps.slice(normal - low).join("") }),
  ];
}

/**
 * Returns a mask under which a bar that runs off the chart fades away.
 * @param {number} left
 * @param {number} right
 * @param {number} height
 * @returns {SVGElement}
 */
function fadingEnds(left, right, height) {
  const stops = [0, 0.05, 0.95, 1].map((offset) => svg("stop", { offset, "stop-color": offset % 1 ? "white" : "black" }));
  return svg("mask", { id: "ends" },
    svg("linearGradient", { id: "fade" }, ...stops), svg("rect", { x: left, width: right - left, height, fill: "url(#fade)" }));
}

/**
 * @param {Reading} reading
 * @param {Actions} actions
 * @returns {void}
 */
export function drawRanges({ position, rows, chosen, input }, actions) {
  // Where there is no room for two more columns, each format's smallest and largest values go on a line under its bar.
  const roomy = byId("ranges").clientWidth > 620, under = roomy ? 0 : 15;
  const { formats } = catalogue, heights = formats.map(({ precision }) => Math.max(21, precision * pixelsPerBit + 8) + under);
  const top = roomy ? 20 : 36, bottom = heights.reduce((a, b) => a + b, top);
  const description = formats.map(({ name, min, max, precision }) => `${name}: ${min} to ${max}, ${precision} significant bits`).join("; ");
  const { drawing, width } = startDrawing(byId("ranges"), bottom + 24, description);
  const left = 96, right = width - (roomy ? 206 : 30);
  const [low, high] = shownRange(position), scale = linear(low, high, left, right);
  const x = (/** @type {number} */ at) => Math.max(left, Math.min(scale(at), right));

  const bars = svg("g", { mask: "url(#ends)" });
  /** @type {SVGElement[]} */
  const spans = [];
  let y = top;
  formats.forEach((format, i) => {
    const middle = y + (heights[i] - under) / 2;
    drawing.append(svg("rect", { class: i === chosen ? "row chosen" : "row", x: 0, y, width, height: heights[i], rx: 3, click: () => actions.chooseFormat(format.name) }));
    bars.append(svg("g", { class: rows[i].lost && "missed" }, ...bar(format, x, middle)));
    drawing.append(label(6, middle + 4, "start", format.name, "name"), label(right + 26, middle + 4, "end", String(format.precision)));
    if (roomy) drawing.append(label(width - 96, middle + 4, "end", format.min), label(width - 6, middle + 4, "end", format.max));
    else spans.push(line("grid", 0, y, width, y), label(6, y + heights[i] - 6, "start", `${format.min} to ${format.max}`, "halo"));
    y += heights[i];
  });
  for (const tick of ticks(low, high, (right - left) / (high - low > 100 ? 50 : 36), 1)) drawing.append(line("grid", x(tick), top, x(tick), bottom), powerLabel(x(tick), bottom + 17, tick));
  drawing.append(fadingEnds(left, right, bottom), bars, label(right + 26, 12, "end", "Bits"));
  if (roomy) drawing.append(label(width - 96, 12, "end", "Smallest"), label(width - 6, 12, "end", "Largest"));
  else drawing.append(label(6, 12, "start", "Format, smallest to largest"));
  if (position !== null && position > low && position < high) {
    const text = 7 * input.length > right - 10 ? "the number" : input;
    const centre = Math.max(3.5 * text.length, Math.min(x(position), right - 3.5 * text.length));
    drawing.append(line("marker", x(position), top - 3, x(position), bottom), label(centre, top - 8, "middle", text, "strong"));
  }
  drawing.append(...spans); // over the lines that cross them
}
