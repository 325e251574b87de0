import { byId, fill, keepingFocus, onResize } from "../../web/assets/dom.js";
import { report } from "./data.js";
import { drawMagnitudes } from "./magnitudes.js";
import { drawSizes, drawSNR, drawTradeoff } from "./plots.js";
import { drawHeading, drawTargets, drawTotals } from "./summary.js";
import { TensorTable } from "./table.js";

/** @import { Target } from "./data.js" */

const table = new TensorTable();
const sweeping = report.command === "sweep";

/** @returns {void} */
function drawCharts() {
  const { target } = table, reveal = (/** @type {number} */ tensor) => table.reveal(tensor);
  if (sweeping) drawTradeoff(target, chooseTarget);
  drawSNR(target, reveal);
  drawSizes(target, reveal);
  drawMagnitudes(target);
}

/**
 * @param {Target} target
 * @returns {void}
 */
function chooseTarget(target) {
  if (sweeping) keepingFocus(() => drawTargets(target, chooseTarget));
  drawTotals(target);
  table.show(target);
  drawCharts();
}

byId("sweep").hidden = !sweeping;
if (sweeping) fill(byId("size-title"), "Size against error, by tensor");
drawHeading();
// A sweep usually starts with targets that lose next to nothing, and so have little to show.
chooseTarget(report.targets.find((target) => (target.totalSNR[0] ?? Infinity) < 60) ?? report.targets[0]);
onResize(() => {
  table.draw(); // first, since it fits the table of targets too, whose height the chart beside it takes
  drawCharts();
});
