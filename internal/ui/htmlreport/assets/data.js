// The report as write.go lays it out, and the wording of its figures.

import { pageData } from "../../web/assets/dom.js";

/**
 * @typedef {object} Report Its arrays from names on have an entry for each tensor.
 * @property {"convert" | "sweep" | "compare"} command
 * @property {string} input
 * @property {string} against
 * @property {[string, string][]} facts
 * @property {string[]} warnings
 * @property {string[]} specials sentences on NaNs and infinities
 * @property {string} leftOut the tensors that were not compared
 * @property {Target[]} targets
 * @property {string[]} words shapes, types and notes are places in this
 * @property {Record<number, Span | undefined>} ranges by type
 * @property {string[]} names
 * @property {number[]} shapes
 * @property {number[]} types
 * @property {number[]} elements
 * @property {number[]} bytes
 * @property {number[][]} magnitudes zeros, non-finite values, the lowest binade, and then the counts
 */

/** @typedef {number | null} Figure null where nothing was measured */

/**
 * @typedef {object} Target
 * @property {string} name
 * @property {number} totalBytes
 * @property {[Figure]} totalSNR
 * @property {number} [kl] in a sweep that ran the results
 * @property {number[]} types
 * @property {number[]} notes
 * @property {number[]} bytes
 * @property {Figure[]} snr
 * @property {Figure[]} maxError
 * @property {number[]} [overflow]
 * @property {number[]} [underflow]
 * @property {Record<number, number | undefined>} nan by tensor
 * @property {Record<number, number | undefined>} inf
 * @property {number[]} [differs]
 * @property {number[]} [tolerated]
 * @property {number[]} [mismatches]
 * @property {Figure[]} [maxULP]
 */

/** @typedef {{element: string, scaled: boolean, oneScale: boolean, reach: number, minPositive: number, minNormal: number, max: number}} Span */

export const report = /** @type {Report} */ (pageData());
export const comparing = report.command === "compare";

const grouped = new Intl.NumberFormat("en");
const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

/**
 * @param {number[]} [numbers]
 * @returns {number}
 */
export function sum(numbers = []) {
  return numbers.reduce((total, n) => total + n, 0);
}

/**
 * @param {Target} target
 * @returns {number[]} the tensors that have figures
 */
export function measuredIn(target) {
  return target.snr.map((_, i) => i).filter((i) => target.snr[i] !== null);
}

/**
 * @param {Target} target
 * @returns {number | undefined} the tensor with the lowest SNR, unless none lost anything
 */
export function worstIn(target) {
  const lowest = target.snr.reduce((/** @type {number} */ low, snr) => Math.min(low, snr ?? Infinity), Infinity);
  return lowest < Infinity ? target.snr.indexOf(lowest) : undefined;
}

/**
 * @param {Target} target
 * @param {number} tensor
 * @returns {boolean} whether it failed a comparison or, in a conversion, overflowed or holds a NaN or an infinity
 */
export function isFlagged(target, tensor) {
  return Boolean(comparing ? target.differs?.[tensor] : target.overflow?.[tensor] || tensor in target.nan);
}

/**
 * @param {Target} target
 * @param {number} tensor
 * @returns {boolean} whether there is something to it that an SNR over finite values may not show
 */
export function isInexact(target, tensor) {
  return isFlagged(target, tensor) || Boolean(target.tolerated?.[tensor]);
}

/**
 * @param {number} n
 * @param {string} [noun] in the singular
 * @returns {string}
 */
export function countText(n, noun) {
  return grouped.format(n) + (noun ? ` ${noun}${n === 1 ? "" : "s"}` : "");
}

/**
 * @param {number} bytes
 * @returns {string} in powers of 1024, as the command prints sizes
 */
export function sizeText(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  const unit = units.findIndex((_, power) => bytes < 1023.5 * 1024 ** power), n = bytes / 1024 ** unit;
  return `${n < 100 ? threeDigits.format(n) : Math.round(n)} ${units[unit]}`;
}

/**
 * @param {Figure} snr
 * @returns {string}
 */
export function snrText(snr) {
  if (snr === null) return "–";
  if (snr === Infinity) return "exact";
  return `${snr === -Infinity ? "−∞" : snr.toFixed(1).replace("-", "−")} dB`;
}

/**
 * @param {Figure} snr
 * @param {boolean} inexact
 * @returns {string} never "exact" for what is not, in its NaNs, its infinities or the signs of its zeros
 */
export function guardedSNRText(snr, inexact) {
  return snrText(inexact && snr === Infinity ? null : snr);
}

/**
 * @param {Figure} x
 * @returns {string} three digits of it, or all its whole digits below a million
 */
export function figureText(x) {
  if (x === null) return "–";
  if (x === Infinity) return "∞";
  if (x >= 1000 && x < 1e6) return countText(Math.round(x));
  return x === 0 || (x >= 1e-3 && x < 1e6) ? threeDigits.format(x) : x.toExponential(2);
}

/**
 * @param {number} part
 * @param {number} whole
 * @returns {string} a percentage that reads 0 or 100 only if it is
 */
export function shareText(part, whole) {
  const percent = part && (100 * part) / whole;
  if (percent > 0 && percent < 0.01) return "<0.01%";
  return percent >= 99.95 && percent < 100 ? ">99.9%" : `${threeDigits.format(percent)}%`;
}

/** Whether the targets have been run, and so have a KL. */
export const scored = report.targets[0].kl !== undefined;

/**
 * @param {number | undefined} kl
 * @returns {string}
 */
export const klText = (kl) => String(Number((kl ?? 0).toPrecision(3)));
