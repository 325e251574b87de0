import { byId, field, fill, fitTables, html, keepingFocus, onResize } from "../../web/assets/dom.js";
import { drawBlocks } from "./blocks.js";
import { drawDetail, drawFormats, moveByArrows } from "./number.js";
import { drawRanges, zooms } from "./ranges.js";
import { ask, catalogue, loadState, saveState, showProblem, state } from "./state.js";

/** @import { Quantized } from "./blocks.js" */
/** @import { Actions, Reading } from "./number.js" */
/** @import { State } from "./state.js" */

const examples = ["0.1", "-2.5", "464", "465", "65504", "6e-8", "1e30", "-0", "inf", "nan"];
const sides = /** @type {const} */ (["left", "right"]);

/** @type {Reading | undefined} the last that had no problem */
let shown;
// Answers can overtake one another. Each is dropped unless it is to the latest question.
let numberQuestions = 0, blockQuestions = 0;

/** @type {Actions} */
const pageActions = {
  // A code means nothing in another format, so its value takes over.
  chooseFormat: (format) => format !== state.format && changeNumber({ format, code: "", x: field("x").value }),
  chooseCode: (format, code) => changeNumber({ format, code }),
};

/** @returns {void} */
function drawNumber() {
  const reading = shown;
  if (!reading) return;
  keepingFocus(() => {
    drawDetail(reading, pageActions);
    drawFormats(reading, pageActions);
  });
  drawRanges(reading, pageActions);
}

/** @returns {Promise<void>} */
async function updateNumber() {
  const question = ++numberQuestions, { x, code, format, rounding, overflow } = state;
  if (!code && field("x").value !== x) field("x").value = x;
  field("saturate").checked = overflow === "saturate";
  field("zoom").value = zooms.includes(state.zoom) ? state.zoom : "auto";
  /** @type {{result?: Reading, problem?: string}} */
  const { result, problem } = await ask("number", { x, code, format, rounding, overflow });
  if (question !== numberQuestions) return;
  showProblem("number-problem", ["number", "ranges"], problem);
  // A URL may spell a choice in any way that the library accepts; the answer has the name in the list.
  field("rounding").value = result?.rounding ?? rounding;
  if (!result) return;
  if (code) field("x").value = result.input;
  shown = result;
  drawNumber();
}

/** @returns {Promise<void>} */
async function updateBlocks() {
  const question = ++blockQuestions;
  if (field("block").value !== state.block) field("block").value = state.block;
  /** @type {{result?: Quantized, problem?: string}[]} */
  const answers = await Promise.all(sides.map((side) => ask("block", { values: state.block, scheme: state[side] })));
  if (question !== blockQuestions) return;
  showProblem("block-problem", sides.map((side) => `${side}-result`), answers.find(({ problem }) => problem)?.problem);
  for (const [i, side] of sides.entries()) {
    const { result } = answers[i];
    field(side).value = result?.scheme ?? state[side];
    if (result) drawBlocks(byId(`${side}-result`), result);
  }
}

/**
 * @param {Partial<State>} change
 * @param {string} [typedIn]
 * @returns {void}
 */
function changeNumber(change, typedIn) {
  saveState(change, typedIn);
  void updateNumber();
}

/**
 * @param {Partial<State>} change
 * @param {string} [typedIn]
 * @returns {void}
 */
function changeBlocks(change, typedIn) {
  saveState(change, typedIn);
  void updateBlocks();
}

/**
 * Fills a select.
 * @param {string} id
 * @param {string[][]} options each a value and, if that differs, its text
 * @param {(value: string) => void} choose
 * @returns {void}
 */
function offer(id, options, choose) {
  fill(byId(id), ...options.map(([value, text = value]) => html("option", { value }, text)));
  byId(id).addEventListener("change", () => choose(field(id).value));
}

/** @returns {void} */
function followURL() {
  loadState();
  void updateNumber();
  void updateBlocks();
}

offer("format", catalogue.formats.map(({ name }) => [name]), pageActions.chooseFormat);
offer("rounding", catalogue.roundings.map((name) => [name]), (rounding) => changeNumber({ rounding }));
offer("zoom", [["auto", "what fits the number"], ...zooms.map((name) => [name, `the range of ${name}`])], (zoom) => changeNumber({ zoom }));
const schemeOptions = catalogue.schemes.flatMap(({ name, rules }) => [[name], ...rules.slice(1).map((rule) => [`${name}.${rule}`, `${name}, ${rule} scale`])]);
for (const side of sides) offer(side, schemeOptions, (scheme) => changeBlocks({ [side]: scheme }));

byId("examples").append(...examples.map((x) => html("button", { class: "mono", click: () => changeNumber({ x, code: "" }) }, x)));
byId("x").addEventListener("input", () => changeNumber({ x: field("x").value, code: "" }, "x"));
byId("x").addEventListener("keydown", (event) => event.key === "Enter" && event.preventDefault());
byId("block").addEventListener("input", () => changeBlocks({ block: field("block").value }, "block"));
byId("saturate").addEventListener("change", () => changeNumber({ overflow: field("saturate").checked ? "saturate" : "nonfinite" }));
for (const side of /** @type {const} */ (["below", "above"])) {
  byId(side).addEventListener("click", () => shown?.line && pageActions.chooseCode(shown.rows[shown.chosen].format, shown.line[side]));
}
moveByArrows(byId("bits"));
moveByArrows(byId("rows"));
onResize(() => {
  drawNumber();
  fitTables();
});
window.addEventListener("popstate", followURL);
followURL();
