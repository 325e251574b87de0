// Changes to the number, and the server's readings of it.

import { byId, field, keepingFocus, sizedFor } from "../../web/assets/dom.js";
import { released } from "./input.js";
import { drawDetail, drawFormats } from "./number.js";
import { drawRanges, zooms } from "./ranges.js";
import { ask, saveState, showProblem, state } from "./state.js";

/** @import { Actions, Reading } from "./number.js" */
/** @import { State } from "./state.js" */

/** @type {Reading | undefined} the last that had no problem */
let lastReading;
/** Whether what is in the box has been refused since. */
let isRefused = false;
// Answers can overtake one another. Each is dropped unless it is to the latest question.
let numberQuestions = 0, awaitingNumber = false;

/**
 * A click such as "next above" starts from where the one before it led, which the server may not have said yet.
 * It then waits here, and returns false until it can be done.
 * @type {(() => boolean)[]}
 */
let waitingClicks = [];

/**
 * @param {...() => boolean} clicks
 * @returns {void}
 */
function doInOrder(...clicks) {
  waitingClicks.push(...clicks);
  while (waitingClicks[0]?.()) waitingClicks.shift();
}

/**
 * @param {(reading: Reading) => void} click
 * @returns {void}
 */
function whenRead(click) {
  doInOrder(() => {
    if (awaitingNumber) return false;
    if (lastReading) click(lastReading);
    return true;
  });
}

/** @type {Actions} */
const numberActions = {
  chooseCode: (format, code) => setNumber({ format, code }),
  // A code means nothing in another format, so its value takes over. One that was refused has no value, and may be meant for this format.
  chooseFormat: (format) => whenRead(({ isCode, input, rows, chosen }) => {
    if (isRefused && !state.code) changeNumber({ format });
    else if (format !== rows[chosen].format) changeNumber({ format, code: "", x: isCode ? input : state.x });
  }),
  // After one flip the code is known, so a run of flips need not wait for the answers.
  flip: (format, place) => doInOrder(() => {
    const isKnown = format === state.format && /^0x[\da-f]+$/.test(state.code);
    const code = awaitingNumber ? isKnown && state.code : lastReading?.rows.find((row) => row.format === format)?.code;
    if (code) changeNumber({ format, code: `0x${(BigInt(code) ^ (1n << BigInt(place))).toString(16).padStart(code.length - 2, "0")}` });
    return Boolean(code);
  }),
};

/**
 * Chooses a format from the list. A code that was typed stays, and is read in that format.
 * @param {string} format
 * @returns {void}
 */
export function selectFormat(format) {
  if (lastReading && (state.code || waitingClicks.length)) numberActions.chooseFormat(format);
  else changeNumber({ format });
}

/**
 * @param {"below" | "above"} side
 * @returns {void}
 */
export function stepTo(side) {
  whenRead(({ line, rows, chosen }) => {
    if (line?.[side]) changeNumber({ format: rows[chosen].format, code: line[side] });
  });
}

/**
 * @param {Partial<State>} change
 * @param {boolean} [amends]
 * @returns {void}
 */
export function changeNumber(change, amends) {
  saveState(change, amends);
  void updateNumber();
}

/**
 * Starts from a new number, which makes the clicks that still wait pointless.
 * @param {Partial<State>} change
 * @param {boolean} [amends]
 * @returns {void}
 */
export function setNumber(change, amends) {
  waitingClicks = [];
  changeNumber(change, amends);
}

/**
 * Shows the number of a state that has just been loaded.
 * @returns {void}
 */
export function followNumber() {
  waitingClicks = [];
  void updateNumber();
}

/** @returns {void} */
export function drawNumber() {
  const reading = lastReading;
  if (!reading) return;
  keepingFocus(() => {
    drawDetail(reading, numberActions);
    drawFormats(reading, numberActions);
  });
  drawRanges(reading, numberActions);
}

/**
 * @param {string} text
 * @returns {void}
 */
function showInBox(text) {
  if (field("x").value !== text) field("x").value = text; // or the caret would jump
  sizedFor(byId("x"), text);
}

/** @returns {Promise<void>} */
async function updateNumber() {
  const question = ++numberQuestions, { x, code, format, rounding, overflow } = state;
  awaitingNumber = true;
  if (!code) showInBox(x);
  field("saturate").checked = overflow === "saturate";
  field("zoom").value = zooms.includes(state.zoom) ? state.zoom : "auto";
  /** @type {{result?: Reading, problem?: string}} */
  const { result, problem } = await ask("number", { x, code, format, rounding, overflow });
  await released();
  if (question !== numberQuestions) return;
  awaitingNumber = false;
  lastReading = result ?? lastReading;
  isRefused = !result;
  doInOrder();
  if (awaitingNumber) return;

  showProblem("x", "number-problem", ["number", "ranges"], problem);
  // A URL may spell a choice in any way that the library accepts; the answer has the name in the list.
  field("rounding").value = result?.rounding ?? rounding;
  field("format").value = result?.rows[result.chosen].format ?? format;
  if (!result) return;
  if (code) showInBox(result.input);
  drawNumber();
}
