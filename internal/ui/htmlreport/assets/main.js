import { byId, field, fill, html, keepingFocus, onResize } from "../../web/assets/dom.js";
import { recalled, remember } from "./address.js";
import { report } from "./data.js";
import { drawMagnitudes } from "./magnitudes.js";
import { drawSizes, drawSNR, drawTradeoff } from "./plots.js";
import { drawHeading, drawTargets, drawTotals } from "./summary.js";
import { TensorTable } from "./table.js";

/** @import { Target } from "./data.js" */

const table = new TensorTable();
const sweeping = report.command === "sweep";

/**
 * Only the reader's own choice is marked among the targets, since a mark would pass for advice.
 * @returns {Target | undefined}
 */
function chosenTarget() {
  return report.targets.find(({ name }) => name === recalled("target"));
}

/** @returns {void} */
function drawCharts() {
  const { target } = table, reveal = (/** @type {number} */ tensor) => table.reveal(tensor);
  if (sweeping) drawTradeoff(chosenTarget(), chooseTarget);
  drawSNR(target, reveal);
  drawSizes(target, reveal);
  drawMagnitudes(target);
}

/**
 * @param {Target} target
 * @returns {void}
 */
function chooseTarget(target) {
  remember({ target: target.name, page: false }, true);
  followAddress();
}

/** @returns {void} */
function followAddress() {
  // A sweep usually starts with targets that lose next to nothing, and so have little to show.
  const target = chosenTarget() ?? report.targets.find(({ totalSNR }) => (totalSNR[0] ?? Infinity) < 60) ?? report.targets[0];
  if (sweeping) keepingFocus(() => drawTargets(chosenTarget(), chooseTarget));
  field("target").value = target.name;
  drawTotals(target);
  table.show(target);
  drawCharts();
}

byId("sweep").hidden = byId("closer").hidden = !sweeping;
if (sweeping) {
  fill(byId("size-title"), "Size against error, by tensor");
  fill(byId("target"), ...report.targets.map(({ name }) => html("option", { value: name }, name)));
  byId("target").addEventListener("change", () => chooseTarget(report.targets.find(({ name }) => name === field("target").value) ?? table.target));
}
drawHeading();
followAddress();
window.addEventListener("popstate", followAddress);
onResize(() => {
  table.draw(); // first, since it fits the table of targets too, whose height the chart beside it takes
  drawCharts();
});
