// What the reader has chosen is kept after the # of the URL, so that a reload, Back and a link restore it.

/**
 * @param {string} key
 * @returns {string} empty if there is no such choice
 */
export function recalled(key) {
  return new URLSearchParams(location.hash.slice(1)).get(key) ?? "";
}

/**
 * @param {Record<string, string | false>} choices an empty or false one is the default, and is left out
 * @param {boolean} [isStep] whether Back should undo it
 * @returns {void}
 */
export function remember(choices, isStep = false) {
  const all = new URLSearchParams(location.hash.slice(1)), before = String(all);
  for (const [key, value] of Object.entries(choices)) {
    if (value) all.set(key, value);
    else all.delete(key);
  }
  if (String(all) !== before) history[isStep ? "pushState" : "replaceState"](null, "", `#${all}`);
}
