// What the targets of a sweep leave unconverted, which is why their sizes do not follow their bits.

import { countText, report, sizeText, sum } from "./data.js";

/** @import { Target } from "./data.js" */

const series = new Intl.ListFormat("en-GB");
const mostReasons = 4;

/**
 * @param {Target} target
 * @returns {number[]} the tensors that are in its result, unconverted
 */
export function denseIn(target) {
  return [...report.names.keys()].filter((i) => target.snr[i] === null && target.bytes[i] > 0);
}

/**
 * @param {Target} target
 * @param {number[]} tensors
 * @returns {string}
 */
export function sizeIn(target, tensors) {
  return sizeText(sum(tensors.map((i) => target.bytes[i])));
}

/**
 * @param {Target} target
 * @param {number[]} tensors
 * @returns {string} the end of a sentence: their size, and the reasons that account for most of it
 */
function whyDense(target, tensors) {
  const groups = [...Map.groupBy(tensors, (i) => report.words[target.notes[i]])]
    .map(([reason, some]) => ({ reason, count: some.length, bytes: sum(some.map((i) => target.bytes[i])) }))
    .sort((a, b) => b.bytes - a.bytes);
  const reasons = groups.slice(0, mostReasons).map(({ reason, count }) => (groups.length > 1 ? `${reason} (${countText(count)})` : reason));
  if (groups.length > mostReasons) reasons.push(countText(groups.length - mostReasons, "other reason"));
  return `(${sizeIn(target, tensors)}) dense: ${reasons.join("; ")}`;
}

/** @returns {string[]} a sentence on what every target keeps, and one for each group of targets that keep the same beyond that */
export function denseSentences() {
  const { targets } = report, isCommon = (/** @type {number} */ i) => targets.every((target) => target.snr[i] === null);
  const common = denseIn(targets[0]).filter(isCommon);
  const endings = Map.groupBy(targets, (target) => {
    const own = denseIn(target).filter((i) => !isCommon(i));
    return own.length ? `${countText(own.length, common.length ? "more tensor" : "tensor")} ${whyDense(target, own)}` : "";
  });
  endings.delete("");
  const sentences = [...endings].map(([ending, some]) => `${series.format(some.map(({ name }) => name))} ${some.length > 1 ? "keep" : "keeps"} ${ending}.`);
  if (common.length) sentences.unshift(`Every target keeps ${countText(common.length, "tensor")} ${whyDense(targets[0], common)}.`);
  return sentences;
}
