// The searchable list of items.

import { on, state } from "./backend.js";
import { asText, byId, fill, inBatches, make } from "./dom.js";
import { keyOf, nameOf } from "./items.js";

/** @typedef {import("./json.js").Json} Json */

const GROUPS = { tool: "Tools", resource: "Resources", template: "Templates", prompt: "Prompts", event: "Events" };
const search = /** @type {HTMLInputElement} */ (byId("search"));
const list = byId("list");

/** @param {Json} item */
function row(item) {
  const lints = item.lints.length > 0 && make("span", { className: "warning", title: "It has lints" }, "!");
  const name = make("span", "", nameOf(item));
  return make("a", { href: `#${keyOf(item)}`, title: nameOf(item), tabIndex: -1 }, name, lints);
}

function draw() {
  const focused = list.querySelector(":focus")?.getAttribute("href");
  const words = search.value.toLowerCase().split(/\s+/);
  const found = state.catalog.items.filter((/** @type {Json} */ item) => {
    const { name, title, description } = item.definition ?? {};
    const text = [nameOf(item), name, title, description].map(asText).join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  });
  const typed = search.value.trim().toLowerCase();
  /** @param {Json} item */
  function distance(item) {
    const name = nameOf(item).toLowerCase();
    return [name === typed, name.startsWith(typed), words.every((word) => name.includes(word)), true].indexOf(true);
  }
  if (typed) found.sort((/** @type {Json} */ left, /** @type {Json} */ right) => distance(left) - distance(right));
  const groups = [...Map.groupBy(found, (/** @type {Json} */ item) => item.kind)].map(([kind, items]) => {
    const title = GROUPS[/** @type {keyof typeof GROUPS} */ (kind)];
    const rows = make("div");
    return make("section", "", make("h2", "", title, make("span", "hint", items.length)), rows, inBatches(rows, items, row, 200));
  });
  const failures = state.catalog.failures.map((/** @type {string} */ why) => make("p", "problem", why));
  fill(list, ...failures, ...groups, found.length === 0 && search.value && make("p", "hint", "Nothing matches."));
  markChosen();
  links().find((link) => link.hash === focused)?.focus();
}

function links() {
  return [...list.querySelectorAll("a")];
}

/** The list is one stop for the Tab key, and the arrow keys move within it. */
function markChosen() {
  const all = links();
  const chosen = all.find((link) => link.hash === location.hash);
  for (const link of all) {
    link.ariaCurrent = link === chosen ? "page" : null;
    link.tabIndex = link === (chosen ?? all[0]) ? 0 : -1;
  }
}

/** @param {KeyboardEvent} event */
function moveWithKeys(event) {
  const more = /** @type {Element} */ (event.target).closest("section")?.querySelector("button");
  if (event.key === "ArrowDown" && more && !more.hidden && !(/** @type {Element} */ (event.target).nextElementSibling)) more.click();
  const all = links();
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "Enter" && event.target === search) all[0]?.click();
  else if (step) (all[all.findIndex((link) => link === event.target) + step] ?? (step < 0 ? search : undefined))?.focus();
  else return;
  event.preventDefault();
}

export function startList() {
  on("catalog", draw);
  search.oninput = draw;
  search.onkeydown = moveWithKeys;
  list.onkeydown = moveWithKeys;
  window.addEventListener("hashchange", markChosen);
  document.addEventListener("keydown", (event) => {
    const isTyping = /** @type {Element} */ (event.target).matches("input, textarea, select");
    if (!(event.key === "/" && !isTyping) && !(event.key === "k" && (event.ctrlKey || event.metaKey))) return;
    event.preventDefault();
    search.focus();
    search.select();
  });
}
