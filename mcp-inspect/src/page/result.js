// Shows a run: its progress while it lasts, and then its result.

import { appView, pageOf } from "./app.js";
import { on, state } from "./backend.js";
import { dataView, textView } from "./data.js";
import { asText, button, byId, copyButton, fill, inBatches, link, make, saveButton, tabs } from "./dom.js";
import { keyOf } from "./items.js";
import { asList, indent, isSame, parse, parseOr, pretty, typeOf } from "./json.js";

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
    const reported = make("div");
    function draw() {
      const { events, ...progress } = state.progress.get(run.id) ?? {};
      fill(reported, events ? eventsView(events) : run.state === "running" && progressView(progress));
    }
    on("progress", (entries) => entries.some(({ key }) => key === run.id) && draw(), signal);
    draw();
    return make("div", "", make("div", "bar", ...facts(run)), task, run.error && errorView(run.error), reported);
  }
  const result = parse(run.result) ?? {};
  const name = fileName(run.request.target);
  const label = () => (byId("item").classList.contains("wide") ? "Narrow" : "Widen");
  const widen = button(label(), () => {
    byId("item").classList.toggle("wide");
    widen.textContent = label();
    widen.scrollIntoView({ block: "start" });
  }, "small widen");
  const { row, panel } = tabs({ Result: () => resultView(result, name), Raw: () => textView(indent(run.result), `${name}.json`) });
  const copy = Object.assign(copyButton("Copy", () => run.result), { className: "small" });
  const app = pageOf(item) && appView(item, parse(run.request.arguments), result, signal);
  return make("div", "", make("div", "bar", row, make("span", "spacer"), ...facts(run), widen, copy), task, app, panel);
}

/** @param {Json} progress */
function progressView({ done, total, message } = {}) {
  const bar = make("progress", total > 0 ? { value: done, max: total } : "");
  return make("div", "", bar, make("p", "hint", [total > 0 ? `${done} of ${total}` : done?.toString(), message].filter(Boolean).join(" · ")));
}

/** @param {Json[]} events */
function eventsView(events) {
  const rows = events.map(({ timestamp, data }) => make("div", "block", make("p", "hint", timestamp), textView(pretty(data))));
  return make("div", "", ...(rows.length > 0 ? rows : [make("p", "hint", "No event has come yet.")]));
}

/** @type {Record<string, string>} The endings that a MIME type does not spell. */
const ENDINGS = { plain: "txt", markdown: "md", javascript: "js", "octet-stream": "bin" };

/**
 * The end of a name or a URI. If that has no ending of its own, it gets one for `mimeType`.
 * @param {unknown} source
 * @param {unknown} [mimeType]
 */
function fileName(source, mimeType) {
  const name = asText(source).split(/[?#]/)[0].split(/[/:]/).findLast(Boolean) ?? "result";
  const kind = asText(mimeType).match(/\/([\w-]+)(?:[+;]|$)/)?.[1];
  return kind && !/\.\w+$/.test(name) ? `${name}.${Object.hasOwn(ENDINGS, kind) ? ENDINGS[kind] : kind}` : name;
}

/** @param {Json} error */
function errorView({ message, code, data }) {
  return make("div", "block failure", code !== null && make("p", "hint", `JSON-RPC error ${code}`), textView(message), data !== null && dataView(data));
}

/**
 * @param {Json} result
 * @param {string} name For a file that a part of it is saved in.
 */
function resultView(result, name) {
  const data = result.structuredContent;
  // A server sends its data as text too, for clients that know no better.
  const isCopy = (/** @type {Json} */ block) => {
    const parsed = data !== undefined && parseOr(block?.text);
    return typeof parsed === "object" && (isSame(parsed, data) || isSame({ result: parsed }, data));
  };
  const parts = [
    ...asList(result.content).filter((block) => !isCopy(block)).map((block) => () => contentView(block, name)),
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
function contentView(block, name = "message") {
  switch (block?.type) {
    case "text":
      return make("div", "block", textOrData(block.text, fileName(name, "text/plain")));
    case "image":
    case "audio":
      return make("div", "block", binaryView(block.data, block.mimeType, fileName(name, block.mimeType)));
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
  const name = fileName(uri, mimeType ?? (blob === undefined && "text/plain"));
  return make("div", "block", caption, blob === undefined ? textOrData(text, name) : binaryView(blob, mimeType, name));
}

/**
 * @param {unknown} text
 * @param {string} name
 */
function textOrData(text, name) {
  const data = parseOr(asText(text));
  return ["object", "array"].includes(typeOf(data)) ? dataView(data) : textView(asText(text), name);
}

/**
 * @param {unknown} base64
 * @param {unknown} mimeType
 * @param {string} name
 */
function binaryView(base64, mimeType, name) {
  const type = asText(mimeType).match(/^(image|audio)\/[\w.+-]+/);
  const src = `data:${type?.[0] ?? "application/octet-stream"};base64,${asText(base64)}`;
  if (type?.[1] === "image") return make("img", { src, alt: `An image of the type ${type[0]}` });
  if (type?.[1] === "audio") return make("audio", { src, controls: true });
  const bytes = () => Uint8Array.from(atob(asText(base64)), (letter) => letter.charCodeAt(0));
  return saveButton(`Save (${size(Math.round(asText(base64).length * 0.75))})`, bytes, name);
}
