// Shows a run: its progress while it lasts, and then its result.

import { appView, pageOf } from "./app.js";
import { dataView, textView } from "./data.js";
import { asText, button, copyButton, inBatches, link, make, tabs } from "./dom.js";
import { keyOf } from "./items.js";
import { asList, isSame, parse, parseOr, pretty, typeOf } from "./json.js";

/** @typedef {import("./json.js").Json} Json */

/** @param {number} bytes */
export function size(bytes) {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

/**
 * A run's state, time and size.
 * @param {Json} run
 */
export function facts(run) {
  const time = run.milliseconds < 1000 ? `${run.milliseconds.toFixed(1)} ms` : `${(run.milliseconds / 1000).toFixed(1)} s`;
  const measures = [run.state !== "running" && time, run.size && size(run.size)].filter(Boolean);
  return [make("span", `badge ${run.state}`, run.state), make("span", "hint", measures.join(" · "))];
}

/**
 * @param {Json} run
 * @param {Json} item
 * @param {AbortSignal} signal Says that the view has been removed.
 */
export function runView(run, item, signal) {
  const task = run.task && make("p", "hint", "Task ", make("code", "", run.task));
  if (run.result === undefined) {
    return make("div", "", make("div", "bar", ...facts(run)), task, run.state === "running" && progressView(run.progress), run.error && errorView(run.error));
  }
  const result = parse(run.result) ?? {};
  const { row, panel } = tabs({ Result: () => resultView(result), Raw: () => textView(pretty(result)) });
  const copy = Object.assign(copyButton("Copy", () => run.result), { className: "small" });
  const app = pageOf(item) && appView(item, run.request.arguments, result, signal);
  return make("div", "", make("div", "bar", row, make("span", "spacer"), ...facts(run), copy), task, app, panel);
}

/** @param {Json} progress */
function progressView({ done, total, message } = {}) {
  const bar = make("progress", total > 0 ? { value: done, max: total } : "");
  return make("div", "", bar, make("p", "hint", [total > 0 && `${done} of ${total}`, message].filter(Boolean).join(" · ")));
}

/** @param {Json} error */
function errorView({ message, code, data }) {
  return make("div", "block failure", code !== null && make("p", "hint", `JSON-RPC error ${code}`), textView(message), data !== null && dataView(data));
}

/** @param {Json} result */
function resultView(result) {
  const data = result.structuredContent;
  // A server sends its data as text too, for clients that know no better.
  const isCopy = (/** @type {Json} */ block) => {
    const parsed = data !== undefined && parseOr(block?.text);
    return typeof parsed === "object" && (isSame(parsed, data) || isSame({ result: parsed }, data));
  };
  const parts = [
    ...asList(result.content).filter((block) => !isCopy(block)).map((block) => () => contentView(block)),
    ...asList(result.contents).map((contents) => () => resourceView(contents)),
    ...asList(result.messages).map((message) => () => messageView(message)),
  ];
  const view = make("div", result.isError ? "failure" : "", result.description && make("p", "hint", result.description));
  return make(
    "div",
    "",
    view,
    inBatches(view, parts, (draw) => draw(), 50),
    data !== undefined && make("div", "block", make("p", "hint", "Structured content"), dataView(data)),
    data === undefined && parts.length === 0 && make("p", "hint", "The result is empty."),
  );
}

/** @param {Json} message */
export function messageView(message) {
  return make("div", "message", make("span", "badge", message?.role), ...[message?.content].flat().map((block) => contentView(block)));
}

/** @param {Json} block */
function contentView(block) {
  switch (block?.type) {
    case "text":
      return make("div", "block", textOrData(block.text));
    case "image":
    case "audio":
      return make("div", "block", binaryView(block.data, block.mimeType));
    case "resource":
      return resourceView(block.resource);
    case "resource_link": {
      const read = make("a", { href: `#${keyOf({ kind: "resource", definition: block })}` }, block.title ?? block.name ?? block.uri);
      return make("div", "block", read, " ", link(asText(block.uri)), block.description && make("p", "hint", block.description));
    }
    default:
      return make("div", "block", dataView(block));
  }
}

/** @param {Json} contents */
function resourceView(contents) {
  const { uri, mimeType, text, blob } = contents ?? {};
  const caption = make("p", "hint", [uri, mimeType].filter(Boolean).map(asText).join(" · "));
  return make("div", "block", caption, blob === undefined ? textOrData(text) : binaryView(blob, mimeType));
}

/** @param {unknown} text */
function textOrData(text) {
  const data = parseOr(asText(text));
  return ["object", "array"].includes(typeOf(data)) ? dataView(data) : textView(asText(text));
}

/**
 * @param {unknown} base64
 * @param {unknown} mimeType
 */
function binaryView(base64, mimeType) {
  const type = asText(mimeType).match(/^(image|audio)\/[\w.+-]+/);
  const src = `data:${type?.[0] ?? "application/octet-stream"};base64,${asText(base64)}`;
  if (type?.[1] === "image") return make("img", { src, alt: `An image of the type ${type[0]}` });
  if (type?.[1] === "audio") return make("audio", { src, controls: true });
  return button(`Save (${size(Math.round(asText(base64).length * 0.75))})`, () => make("a", { href: src, download: "blob" }).click());
}
