import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { files: ["src/**", "mcp-inspect/**"], languageOptions: { globals: globals.browser } },
  { files: ["src/app/*"], languageOptions: { sourceType: "script" } },
  { files: ["mcp-pack/**"], languageOptions: { globals: globals.node, sourceType: "commonjs" } },
  // A check runs in Node, and hands some of its functions to the browser.
  { files: ["tests/**"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
