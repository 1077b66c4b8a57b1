// Reads JSON, and keeps each number as it was written.

/** @typedef {Record<string, any>} Json */

/** @type {{rawJSON?: (text: string) => unknown, isRawJSON?: (value: unknown) => boolean}} */
const exact = /** @type {any} */ (JSON);

/**
 * @param {string} text
 * @param {boolean} isForSums Whether to keep only the integers that JavaScript would round.
 * @returns {any}
 */
export function parse(text, isForSums = false) {
  // A reviver is slow, and seldom needed.
  if (!/\d{16}|\d[eE]|\.\d*0(?!\d)|\.0{6}|-0|\d{8}\.|\.\d{8}/.test(text) || !exact.rawJSON) return JSON.parse(text);
  /** @type {(key: string, value: unknown, context?: {source?: string}) => unknown} */
  const revive = (_, value, { source = "" } = {}) => {
    const isKept = typeof value === "number" && String(value) !== source && (!isForSums || /^-?\d{16,}$/.test(source));
    return isKept ? exact.rawJSON?.(source) : value;
  };
  return JSON.parse(text, revive);
}

/** @param {any} value A number, as `parse` gives it. */
export function asNumber(value) {
  return Number(value?.rawJSON ?? value);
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
  if (isUnfinished(value)) return "unfinished";
  if (typeof value !== "number" && !exact.isRawJSON?.(value)) return typeof value;
  return Number.isInteger(asNumber(value)) ? "integer" : "number";
}

/** No schema has this key. */
const TYPED = "\0typed";

/**
 * Stands in a form's value for text that its field cannot take, so that the text is kept, and is marked as wrong.
 * @param {string} text
 * @param {unknown} type That of the field, which tells a union's kinds apart.
 */
export function unfinished(text, type) {
  return { [TYPED]: text, type };
}

/** @param {any} value */
export function isUnfinished(value) {
  return typeof value?.[TYPED] === "string";
}

/**
 * What was typed, if the value is unfinished, and else the value.
 * @param {any} value
 */
export function asTyped(value) {
  return isUnfinished(value) ? value[TYPED] : value;
}

/**
 * The JSON to send, in which unfinished text is a string.
 * @param {unknown} value
 */
export function toSend(value) {
  return JSON.stringify(value, (_, inner) => asTyped(inner));
}

/**
 * The same JSON on several lines. Nothing else about it changes.
 * @param {string} text
 */
export function indent(text) {
  let depth = 0;
  const line = () => `\n${"  ".repeat(Math.min(Math.max(depth, 0), 40))}`;
  return text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|\s+/g, (token) => {
    if (token === "{" || token === "[") return (depth++, token + line());
    if (token === "}" || token === "]") return (depth--, line() + token);
    return token === "," ? `,${line()}` : token === ":" ? ": " : token.trim();
  });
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
