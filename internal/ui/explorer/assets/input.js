// What the keyboard and the pointer are in the middle of.

import { field } from "../../web/assets/dom.js";

/** After so many milliseconds without a key, what was typed has been looked at, and Back should return to it. */
const typingPause = 1000;

/**
 * Reports each edit of a box, and whether it only goes on with the entry before it. An entry ends at a pause, at Enter,
 * when the user turns to something else, and when its text is replaced or starts to be deleted. One that was refused never ends,
 * so that Back does not stop at half a number.
 * @param {string} id
 * @param {(text: string, amends: boolean) => void} edited
 * @returns {void}
 */
export function onTyping(id, edited) {
  const box = field(id);
  /** @type {{at: number, deleted: boolean} | undefined} */
  let last;
  let replaces = false;
  const endEntry = () => { last = undefined; };
  for (const type of ["click", "change", "popstate"]) window.addEventListener(type, endEntry);
  box.addEventListener("blur", endEntry);
  box.addEventListener("beforeinput", ({ inputType }) => {
    replaces = box.selectionStart !== box.selectionEnd;
    if (inputType === "insertLineBreak") endEntry();
  });
  box.addEventListener("input", (event) => {
    const edit = { at: performance.now(), deleted: /** @type {InputEvent} */ (event).inputType?.startsWith("delete") };
    const amends = last !== undefined && (box.ariaInvalid === "true" || (edit.at - last.at < typingPause && !replaces && (last.deleted || !edit.deleted)));
    last = edit;
    box.ariaInvalid = null; // until the answer says otherwise
    edited(box.value, amends);
  });
}

/** @type {PromiseWithResolvers<void> | undefined} */
let press;

/**
 * Waits until no button is held down. A click is lost if its button is drawn anew between the press and the release.
 * @returns {Promise<void>}
 */
export async function released() {
  while (press) await press.promise;
}

/** @returns {void} */
export function watchPresses() {
  const begin = (/** @type {Event} */ { target }) => {
    if (target instanceof Element && target.closest("button:enabled, svg")) press ??= Promise.withResolvers();
  };
  const end = () => {
    if (press) setTimeout(press.resolve); // after the click that follows the release
    press = undefined;
  };
  window.addEventListener("pointerdown", begin);
  window.addEventListener("keydown", (event) => event.key === " " && begin(event));
  for (const type of ["pointerup", "pointercancel", "contextmenu", "keyup", "blur"]) window.addEventListener(type, end);
}
