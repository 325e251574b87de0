// Paths count from the root of the repository, where "npm run check" starts eslint.

import js from "@eslint/js";

const browser = [
  "document", "Element", "fetch", "history", "location", "performance", "requestAnimationFrame", "ResizeObserver",
  "setTimeout", "URLSearchParams", "window",
];

export default [
  { ignores: ["**/node_modules/"] },
  js.configs.recommended,
  {
    languageOptions: { globals: Object.fromEntries(browser.map((name) => [name, "readonly"])) },
    linterOptions: { reportUnusedDisableDirectives: "error" },
    rules: {
      eqeqeq: "error",
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": "error",
      // Text from a file must never be parsed as markup.
      "no-restricted-properties": ["error", ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property }))],
    },
  },
];
