// What the kinds of item have in common: a key, a schema, and a request.

import { state } from "./backend.js";
import { asText } from "./dom.js";
import { asList, asTyped, toSend } from "./json.js";

/** @typedef {import("./json.js").Json} Json */

const EXPRESSION = /\{([+#./;?&]?)([^}]*)\}/g;

/**
 * An item's name, URI or URI template.
 * @param {Json} item
 */
export function nameOf({ kind, definition }) {
  return asText({ resource: definition?.uri, template: definition?.uriTemplate }[String(kind)] ?? definition?.name);
}

/**
 * What stands for an item in the page's URL.
 * @param {Json} item
 */
export function keyOf(item) {
  return `${item.kind}/${encodeURIComponent(nameOf(item))}`;
}

/**
 * @param {string} key
 * @returns {Json | undefined}
 */
export function findItem(key) {
  const listed = state.catalog.items.find((/** @type {Json} */ item) => keyOf(item) === key);
  if (listed || !key.startsWith("resource/")) return listed;
  // A link may lead to a resource that is not listed.
  return { kind: "resource", lints: [], definition: { uri: new URLSearchParams(`uri=${key.slice("resource/".length)}`).get("uri") } };
}

/** @param {string} names */
function variables(names) {
  return names.split(",").map((name) => name.replace(/\*$|:\d+$/, ""));
}

/**
 * @param {Json} item
 * @returns {Json}
 */
export function schemaOf(item) {
  if (["tool", "event"].includes(item.kind)) return item.definition.inputSchema ?? {};
  const expressions = item.kind === "template" ? [...nameOf(item).matchAll(EXPRESSION)] : [];
  const all = [
    ...asList(item.definition.arguments).filter(Boolean),
    ...expressions.flatMap(([, operator, names]) => variables(names).map((name) => ({ name, required: ["", "+"].includes(operator) }))),
  ];
  return {
    type: "object",
    properties: Object.fromEntries(all.map(({ name, description }) => [name, { type: "string", description }])),
    required: all.filter(({ required }) => required).map(({ name }) => name),
  };
}

/** @param {string} text */
function encodeKeepingEscapes(text) {
  return encodeURI(text).replace(/%25([0-9a-f]{2})/gi, "%$1");
}

/**
 * Fills in a URI template (RFC 6570) with strings.
 * @param {string} template
 * @param {Json} values
 */
function expand(template, values) {
  return template.replace(EXPRESSION, (_, /** @type {string} */ operator, names) => {
    const encode = ["+", "#"].includes(operator) ? encodeKeepingEscapes : encodeURIComponent;
    const given = variables(names).filter((name) => Object.hasOwn(values, name));
    const parts = given.map((name) => ([";", "?", "&"].includes(operator) ? `${name}=` : "") + encode(asText(asTyped(values[name]))));
    const separator = { "": ",", "+": ",", "#": ",", "?": "&" }[operator] ?? operator;
    return parts.length > 0 ? operator.replace("+", "") + parts.join(separator) : "";
  });
}

/**
 * @param {Json} item
 * @param {Json} values
 */
export function requestFor(item, values) {
  const verb = { tool: "call", prompt: "prompt", event: "watch" }[String(item.kind)] ?? "read";
  const target = item.kind === "template" ? expand(nameOf(item), values) : nameOf(item);
  return { verb, target, arguments: toSend(values), item: keyOf(item) };
}

/**
 * The command that makes the same request, for a POSIX shell.
 * @param {Json} request
 */
export function asCommand({ verb, target, arguments: json }) {
  const quote = (/** @type {string} */ word) => (/^[\w./:@=-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
  const [before, after] = state.status.command;
  const folders = state.roots.map(({ uri }) => URL.parse(uri)).filter((url) => url?.protocol === "file:");
  const decode = (/** @type {string} */ path) => new URLSearchParams(`path=${path.replace(/[+&]/g, encodeURIComponent)}`).get("path") ?? "";
  const flags = [state.status.wanted && `--revision ${state.status.wanted}`, ...folders.map((url) => `--roots ${quote(decode(url?.pathname ?? ""))}`)];
  const rest = [target.startsWith("-") && "--", quote(target), verb !== "read" && json !== "{}" && quote(json)];
  return [before, verb, after, ...(verb === "watch" ? [] : flags), ...rest].filter(Boolean).join(" ");
}
