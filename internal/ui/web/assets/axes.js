// Scales, ticks and labels for charts.

import { svg } from "./dom.js";

/** @typedef {(value: number) => number} Scale */

/**
 * Maps low to start and high to end.
 * @param {number} low
 * @param {number} high
 * @param {number} start
 * @param {number} end
 * @returns {Scale}
 */
export function linear(low, high, start, end) {
  return (value) => start + ((value - low) / (high - low)) * (end - start);
}

/**
 * Returns the multiples of a round step between low and high, no more than about count of them.
 * @param {number} low
 * @param {number} high
 * @param {number} count
 * @param {number} [least] the smallest step that makes sense
 * @returns {number[]}
 */
export function ticks(low, high, count, least = 0) {
  const rough = Math.max((high - low) / Math.max(count, 1), least);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => Number(((first + i) * step).toPrecision(12)));
}

/**
 * @param {string} kind a class
 * @param {number} x1
 * @param {number} y1
 * @param {number} x2
 * @param {number} y2
 * @returns {SVGElement}
 */
export function line(kind, x1, y1, x2, y2) {
  return svg("line", { class: kind, x1, y1, x2, y2 });
}

/**
 * @param {number} x
 * @param {number} y of the baseline
 * @param {"start" | "middle" | "end"} anchor
 * @param {string} text
 * @param {string} [kind] a class
 * @returns {SVGElement}
 */
export function label(x, y, anchor, text, kind) {
  return svg("text", { x, y, "text-anchor": anchor, class: kind }, text);
}

/**
 * Returns the label of a tick at a power of two.
 * @param {number} x
 * @param {number} y
 * @param {number} exponent
 * @returns {SVGElement}
 */
export function powerLabel(x, y, exponent) {
  const text = label(x, y, "middle", exponent === 0 ? "1" : "2");
  if (exponent !== 0) text.append(svg("tspan", { dy: -4, "font-size": 9 }, String(exponent).replace("-", "−")));
  return text;
}

/**
 * Puts an empty drawing in a container, as wide as that is.
 * @param {HTMLElement} container
 * @param {number} height
 * @param {string} description for those who cannot see it
 * @returns {{drawing: SVGElement, width: number}}
 */
export function startDrawing(container, height, description) {
  const width = container.clientWidth;
  const drawing = svg("svg", { width, height, viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": description });
  container.replaceChildren(drawing);
  return { drawing, width };
}
