// The heading, the totals, and a sweep's table of targets.

import { byId, fill, fitTables, html, sizedFor, wrappable } from "../../web/assets/dom.js";
import { comparing, countText, guardedSNRText, isInexact, klText, measuredIn, report, scored, shareText, sizeText, snrText, sum, worstIn } from "./data.js";
import { denseIn, denseSentences, sizeIn } from "./dense.js";

/** @import { Target } from "./data.js" */

/** @returns {void} */
export function drawHeading() {
  const { command, input, against, facts, specials, warnings, targets } = report;
  const short = (/** @type {string} */ path) => path.split(/[/\\](?=.)/).at(-1) ?? path;
  const [first, second] = short(input) === short(against) ? [input, against] : [short(input), short(against)];
  const [link, other] = {
    convert: ["to", targets[0].name],
    sweep: ["in", targets.length > 1 ? countText(targets.length, "target") : targets[0].name],
    compare: ["against", second],
  }[command];
  fill(byId("command"), command);
  fill(byId("title"), html("span", { class: "name" }, ...wrappable(first)), html("span", { class: "link" }, ` ${link} `),
    html("span", { class: "name" }, ...wrappable(other)));

  const paths = [[comparing ? "got" : "input", input === first ? "" : input], ["want", against === second ? "" : against]];
  fill(byId("facts"), ...[...paths, ...facts].map(([name, value]) => value && html("div", {}, html("dt", {}, name), html("dd", {}, ...wrappable(value)))));
  byId("specials").hidden = specials.length === 0;
  fill(byId("specials"), ...specials.map((sentence) => html("p", { class: "notice" }, sentence)));
  byId("warnings").hidden = warnings.length === 0;
  for (const warning of warnings) byId("warnings").append(html("p", { class: "notice" }, ...wrappable(warning)));
}

/**
 * @param {string} name
 * @param {string} figure
 * @param {string} remark
 * @param {boolean} [bad]
 * @returns {HTMLElement}
 */
function tile(name, figure, remark, bad = false) {
  return html("div", { class: "card" }, html("dt", {}, name),
    sizedFor(html("dd", { class: bad ? "figure bad" : "figure" }, figure), figure), html("dd", { class: "hint" }, ...wrappable(remark)));
}

/**
 * @param {Target} target
 * @returns {void}
 */
export function drawTotals(target) {
  const measured = measuredIn(target), worst = worstIn(target), all = report.names.length;
  const values = sum(measured.map((i) => report.elements[i]));
  const suffix = report.command === "sweep" ? ` in ${target.name}` : "";
  const some = measured.length < all ? `${countText(measured.length)} of ` : "";
  const inexact = report.names.some((_, i) => isInexact(target, i));
  const overall = tile(`SNR${suffix}`, guardedSNRText(target.totalSNR[0], inexact), `over ${some}${countText(all, "tensor")}`);
  const lowest = worst === undefined
    ? tile("Lowest SNR", "–", measured.length ? "no error between finite values" : "nothing was measured")
    : tile("Lowest SNR", snrText(target.snr[worst]), report.names[worst]);

  if (comparing) {
    const differing = sum(target.differs), mismatches = sum(target.mismatches);
    const scope = countText(all, "tensor") + (report.leftOut && `; left out: ${report.leftOut}`);
    fill(byId("totals"),
      differing
        ? tile("Verdict", "Different", `in ${countText(differing)} of ${scope}`, true)
        : tile("Verdict", inexact ? "Within tolerance" : "Equal", `in ${scope}`),
      tile("Mismatches", countText(mismatches), `${shareText(mismatches, values)} of ${countText(values, "value")}`),
      overall, lowest);
    return;
  }
  const before = sum(report.bytes), overflow = sum(target.overflow), underflow = sum(target.underflow);
  fill(byId("totals"),
    tile(`Size${suffix}`, sizeText(target.totalBytes), before ? `${shareText(target.totalBytes, before)} of ${sizeText(before)}` : ""),
    overall, lowest,
    overflow
      ? tile("Overflowed", countText(overflow, "value"), `and ${shareText(underflow, values)} became zero`, true)
      : tile("Became zero", shareText(underflow, values), `${countText(underflow)} of ${countText(values, "value")}`));
}

/**
 * @param {Target | undefined} chosen by the reader
 * @param {(target: Target) => void} choose
 * @returns {void}
 */
export function drawTargets(chosen, choose) {
  // Targets are hard to compare if one clips values, or keeps more tensors dense, so each of those gets a column.
  const overflows = report.targets.some((target) => sum(target.overflow) > 0);
  const keepsDense = report.targets.some((target) => denseIn(target).length > 0);
  const rows = report.targets.map((target, k) => {
    const worst = worstIn(target), measured = measuredIn(target);
    const bytes = sum(measured.map((i) => target.bytes[i])), values = sum(measured.map((i) => report.elements[i]));
    const cells = [
      sizeText(target.totalBytes), ...(keepsDense ? [sizeIn(target, denseIn(target))] : []), values ? ((8 * bytes) / values).toFixed(2) : "–",
      ...(scored ? [klText(target.kl)] : []), snrText(target.totalSNR[0]), worst === undefined ? "–" : snrText(target.snr[worst]),
      ...(overflows ? [countText(sum(target.overflow))] : []),
    ];
    return html("tr", { class: target === chosen && "chosen", click: () => choose(target) },
      html("th", { scope: "row" }, html("button", { id: `target-${k}`, "aria-pressed": String(target === chosen) }, target.name)),
      ...cells.map((text) => html("td", { class: "number" }, text)));
  });
  const titles = ["Target", "Size", ...(keepsDense ? ["Dense"] : []), "Bits", ...(scored ? ["KL"] : []), "SNR", "Lowest", ...(overflows ? ["Overflow"] : [])]
    .map((title, i) => html("th", { class: i > 0 && "number" }, title));
  fill(byId("targets"), html("thead", {}, html("tr", {}, ...titles)), html("tbody", {}, ...rows));
  const key = keepsDense && "Size is the whole model, and Dense the part that is not converted. Bits are for a converted value, with its scales.";
  fill(byId("dense"), key && html("p", {}, key), ...denseSentences().map((sentence) => html("p", {}, sentence)));
  fitTables();
}
