import { byId, field, fill, fitTables, html, onResize } from "../../web/assets/dom.js";
import { changeBlocks, sides, turnPage, updateBlocks } from "./blocks.js";
import { onTyping, watchPresses } from "./input.js";
import { moveByArrows } from "./number.js";
import { changeNumber, drawNumber, followNumber, selectFormat, setNumber, stepTo } from "./reading.js";
import { zooms } from "./ranges.js";
import { catalogue, keepInHistory, loadState } from "./state.js";

const examples = ["0.1", "-2.5", "464", "465", "65504", "6e-8", "1e30", "-0", "inf", "nan"];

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
  followNumber();
  void updateBlocks();
}

offer("format", catalogue.formats.map(({ name }) => [name]), selectFormat);
offer("rounding", catalogue.roundings.map((name) => [name]), (rounding) => changeNumber({ rounding }));
offer("zoom", [["auto", "what fits the number"], ...zooms.map((name) => [name, `the range of ${name}`])], (zoom) => changeNumber({ zoom }));
const schemeOptions = catalogue.schemes.flatMap(({ name, rules }) => [[name], ...rules.slice(1).map((rule) => [`${name}.${rule}`, `${name}, ${rule} scale`])]);
for (const side of sides) offer(side, schemeOptions, (scheme) => changeBlocks({ [side]: scheme }));

byId("examples").append(
  ...examples.map((x) => html("button", { class: "mono", click: () => setNumber({ x, code: "" }) }, x)), "or a code of the format below, such as 0x7e");
onTyping("x", (x, amends) => setNumber({ x, code: "" }, amends));
byId("x").addEventListener("beforeinput", (event) => event.inputType === "insertLineBreak" && event.preventDefault());
onTyping("block", (block, amends) => changeBlocks({ block, page: "1" }, amends));
byId("saturate").addEventListener("change", () => changeNumber({ overflow: field("saturate").checked ? "saturate" : "nonfinite" }));
for (const side of /** @type {const} */ (["below", "above"])) byId(side).addEventListener("click", () => stepTo(side));
byId("previous").addEventListener("click", () => turnPage(-1));
byId("next").addEventListener("click", () => turnPage(1));
watchPresses();
moveByArrows(byId("bits"));
moveByArrows(byId("rows"));
onResize(() => {
  drawNumber();
  fitTables();
});
// Only an entry that a link within the page has just made is without a state. It takes over the present one, long list and all.
window.addEventListener("popstate", ({ state }) => (state ? followURL() : keepInHistory("replaceState")));
followURL();
