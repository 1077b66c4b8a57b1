// Shows text and data of any size, a part at a time.

import { disclosure, inBatches, make, saveButton } from "./dom.js";
import { typeOf } from "./json.js";

const CHARACTERS_AT_ONCE = 20_000;
const LONGEST_INLINE = 300;
const MOST_COLUMNS = 30;
/** So many rows of a tree are open at first. */
const OPEN_ROWS = 60;

/**
 * @param {string} text
 * @param {string} fileName The name under which a long one can be saved.
 */
export function textView(text, fileName = "text.txt") {
  const starts = Array.from({ length: Math.ceil(text.length / CHARACTERS_AT_ONCE) }, (_, index) => index * CHARACTERS_AT_ONCE);
  const shown = make("pre");
  const part = (/** @type {number} */ start) => document.createTextNode(text.slice(start, start + CHARACTERS_AT_ONCE));
  const more = inBatches(shown, starts, part, 1, () => `Show more of its ${text.length.toLocaleString()} characters`);
  return make("div", "", shown, more, starts.length > 1 && " ", starts.length > 1 && saveButton("Save", () => text, fileName));
}

/**
 * A table for a list of records, and a tree for anything else.
 * @param {unknown} value
 */
export function dataView(value) {
  return make("div", "tree", isNested(value) ? children(value, { rows: OPEN_ROWS }) : leaf(value));
}

/** @param {any} value */
function isNested(value) {
  return typeOf(value) === "array" ? value.length > 0 : typeOf(value) === "object" && Object.keys(value).length > 0;
}

/** @param {any} value */
function outline(value) {
  return Array.isArray(value) ? `[${value.length.toLocaleString()}]` : `{${Object.keys(value).length}}`;
}

/**
 * @param {unknown} value
 * @param {boolean} isBare Whether a string goes without its quotes.
 */
function leaf(value, isBare = false) {
  if (typeof value === "string" && value.length > LONGEST_INLINE) {
    return disclosure([make("span", "string", `${value.slice(0, 80)}…`)], () => textView(value));
  }
  return make("span", isBare && typeof value === "string" ? "" : typeOf(value), isBare && typeof value === "string" ? value : JSON.stringify(value));
}

/**
 * @param {any} value
 * @param {{rows: number}} room What is left to open.
 * @returns {HTMLElement}
 */
function children(value, room) {
  if (Array.isArray(value) && value.length > 1 && value.every((item) => typeOf(item) === "object")) {
    const columns = [...new Set(value.flatMap((record) => Object.keys(record)))];
    if (columns.length > 0 && columns.length <= MOST_COLUMNS) return table(value, columns);
  }
  const keys = Object.keys(value);
  room.rows -= keys.length;
  const rows = make("div");
  return make("div", "", rows, inBatches(rows, keys, (key) => branch(key, value[key], room)));
}

/** @type {(key: string, value: unknown, room: {rows: number}) => HTMLElement} */
function branch(key, value, room) {
  const name = make("span", "key", `${key}: `);
  if (!isNested(value)) return make("div", "leaf", name, leaf(value));
  const isOpen = room.rows-- > 0;
  return disclosure([name, make("span", "hint", outline(value))], () => children(value, room), isOpen);
}

/**
 * @param {import("./json.js").Json[]} records
 * @param {string[]} columns
 */
function table(records, columns) {
  /** @param {unknown} value */
  const cell = (value) => (isNested(value) ? disclosure([outline(value)], () => children(value, { rows: 0 })) : leaf(value, true));
  /** @param {import("./json.js").Json} record */
  const row = (record) => make("tr", "", ...columns.map((column) => make("td", "", Object.hasOwn(record, column) && cell(record[column]))));
  const body = make("tbody");
  const head = make("thead", "", make("tr", "", ...columns.map((column) => make("th", "", column))));
  return make("div", "", make("div", { className: "scrolls", tabIndex: 0 }, make("table", "", head, body)), inBatches(body, records, row, 50));
}
