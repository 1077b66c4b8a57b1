// Reads JSON without rounding its large integers.

/** @typedef {Record<string, any>} Json */

/** @type {{rawJSON?: (text: string) => unknown, isRawJSON?: (value: unknown) => boolean}} */
const exact = /** @type {any} */ (JSON);

/**
 * @param {string} text
 * @returns {any}
 */
export function parse(text) {
  // A reviver is slow, and seldom needed.
  if (!/[^.\d]\d{16}/.test(` ${text}`) || !exact.rawJSON) return JSON.parse(text);
  /** @type {(key: string, value: unknown, context?: {source?: string}) => unknown} */
  const revive = (_, value, { source = "" } = {}) =>
    /^-?\d+$/.test(source) && !Number.isSafeInteger(value) ? exact.rawJSON?.(source) : value;
  return JSON.parse(text, revive);
}

/**
 * @param {string} text
 * @param {unknown} [otherwise] What to give if the text is not JSON.
 * @returns {any}
 */
export function parseOr(text, otherwise) {
  try {
    return parse(text);
  } catch {
    return otherwise;
  }
}

/**
 * The value's type, as JSON Schema names it.
 * @param {unknown} value
 */
export function typeOf(value) {
  if (value === null) return "null";
  if (Array.isArray(value)) return "array";
  return Number.isInteger(value) || exact.isRawJSON?.(value) ? "integer" : typeof value;
}

/**
 * @param {unknown} value
 * @returns {any[]} The value if it is a list, or else an empty one.
 */
export function asList(value) {
  return Array.isArray(value) ? value : [];
}

/**
 * @param {unknown} left
 * @param {unknown} right
 */
export function isSame(left, right) {
  return JSON.stringify(left) === JSON.stringify(right);
}

/** @param {unknown} value */
export function pretty(value) {
  return JSON.stringify(value, null, 2) ?? "";
}
