// The main view: the chosen item with its form and its result, or else the server itself.

import { pageOf } from "./app.js";
import { on, send, state } from "./backend.js";
import { dataView, textView } from "./data.js";
import { asText, button, byId, copyButton, fill, make } from "./dom.js";
import { Editor, submittable } from "./editor.js";
import { asCommand, findItem, keyOf, nameOf, requestFor, schemaOf } from "./items.js";
import { asList, isSame, parse, pretty } from "./json.js";
import { runView } from "./result.js";

/** @typedef {import("./json.js").Json} Json */

const HINTS = { readOnlyHint: "read-only", destructiveHint: "destructive", idempotentHint: "idempotent", openWorldHint: "open world" };

/** Ends the listeners of what is on show. */
let onShow = new AbortController();
/** @type {Json | undefined} */
let shownItem;

/** @param {string} key */
function draftName(key) {
  return `draft ${asText(state.server.info?.name)} ${key}`;
}

/**
 * @param {string} key
 * @param {string} text
 */
function saveDraft(key, text) {
  try {
    localStorage.setItem(draftName(key), text);
  } catch {
    // It is too large to keep, and an older one would mislead.
    localStorage.removeItem(draftName(key));
  }
}

/** @param {Json} item */
function heading(item) {
  const { title, annotations, description, mimeType, execution } = item.definition;
  const hints = Object.entries(HINTS).filter(([hint]) => annotations?.[hint] === true);
  const badges = [
    item.kind,
    ...hints.map(([, label]) => label),
    ["optional", "required"].includes(execution?.taskSupport) && "task",
    pageOf(item) && "app",
    mimeType,
    item.tokens && `about ${item.tokens} tokens`,
  ].filter(Boolean);
  const subtitle = title ?? annotations?.title;
  return make(
    "div",
    "heading",
    make("div", "row", make("h1", "", nameOf(item)), ...badges.map((label) => make("span", label === "destructive" ? "badge error" : "badge", label))),
    subtitle && make("p", "", make("strong", "", subtitle)),
    description && make("p", "description", description),
    ...item.lints.map((/** @type {string} */ lint) => make("p", "warning", `Lint: ${lint}`)),
  );
}

/**
 * @param {Json} item
 * @param {() => Json} others The values of the other arguments.
 */
function completer(item, others) {
  const offers = state.server.capabilities?.completions || state.server.revision === "2024-11-05";
  if (!offers || !["prompt", "template"].includes(item.kind)) return undefined;
  const ref = item.kind === "prompt" ? { type: "ref/prompt", name: nameOf(item) } : { type: "ref/resource", uri: nameOf(item) };
  return async (/** @type {string} */ name, /** @type {string} */ value) => {
    const params = { ref, argument: { name, value }, context: { arguments: others() } };
    return asList((await send("complete", { params })).completion?.values);
  };
}

/**
 * What the server says of single arguments, in lines such as "- `limit`: expected a number".
 * @param {Json} run
 */
function complaints(run) {
  const text = run.error?.message ?? asText(parse(run.result)?.content?.[0]?.text);
  return [...text.slice(0, 10_000).matchAll(/^- `([^`]+)`: (.*)$/gm)].map(([, path, message]) => ({ path, message }));
}

/**
 * A button that follows a resource, which is then read again whenever it changes.
 * @param {() => string} getUri
 * @param {() => unknown} read
 * @param {AbortSignal} signal
 */
function subscriber(getUri, read, signal) {
  const current = () => state.subscriptions.get(getUri()) ?? {};
  const toggle = button("", () => send(current().isActive ? "unsubscribe" : "subscribe", { uri: getUri() }));
  const note = make("span", "hint");
  function draw() {
    const { isActive, updates, why } = current();
    toggle.textContent = isActive ? "Unsubscribe" : "Subscribe";
    note.textContent = isActive ? `Updates: ${updates}` : (why ?? "");
  }
  on("subscription", draw, signal);
  on("subscription", (entries) => entries.some(({ key, data }) => key === getUri() && data.updates > 0) && read(), signal);
  byId("item").addEventListener("input", draw, { signal });
  draw();
  return [toggle, note];
}

/**
 * @param {Json} item
 * @param {AbortSignal} signal
 * @param {Json} [earlier] A run from the history, to show in place of the latest.
 */
function itemView(item, signal, earlier) {
  const key = keyOf(item);
  const form = { root: schemaOf(item), complete: completer(item, () => editor.value) };
  const definition = { Definition: () => textView(pretty(item.definition)) };
  /** @type {Editor} */
  const editor = new Editor(form, localStorage.getItem(draftName(key)) ?? "{}", (text) => saveDraft(key, text), definition);
  const request = () => requestFor(item, editor.value);
  const run = () => send("run", request()).catch(({ message }) => editor.show([{ path: "", message }]));
  const anyway = Object.assign(button("Send anyway", () => (editor.syntaxError() ? submit() : run())), { hidden: true });
  const cancel = Object.assign(button("Cancel", () => send("cancel", { id: shown?.id })), { hidden: true });
  const copy = copyButton("Copy as a command", () => asCommand(request()));
  const allowCopy = () => (copy.disabled = editor.syntaxError() !== "");
  editor.element.addEventListener("input", allowCopy);
  allowCopy();
  function submit() {
    const isValid = editor.check();
    anyway.hidden = isValid || editor.syntaxError() !== "";
    return isValid ? run() : editor.focusOnProblem();
  }
  const canSubscribe = request().verb === "read" && state.server.capabilities?.resources?.subscribe;
  const actions = make(
    "div",
    "row actions",
    make("button", { className: "primary", title: "Ctrl+Enter" }, { tool: "Call", prompt: "Get", event: "Watch" }[String(item.kind)] ?? "Read"),
    anyway,
    cancel,
    copy,
    ...(canSubscribe ? subscriber(() => request().target, run, signal) : []),
  );

  const output = make("section", { className: "output", ariaLabel: "Result" }, make("p", "hint", "The result will appear here."));
  const latest = () => [...state.runs.values()].filter(({ request }) => request.item === key && !request.isFromApp).at(-1);
  const older = new Set(earlier ? state.runs.keys() : []);
  /** @type {Json | undefined} */
  let shown;
  let resultOnShow = new AbortController();
  function drawResult() {
    const next = older.has(latest()?.id ?? earlier?.id) ? state.runs.get(earlier?.id) : latest();
    if (!next || next === shown) return;
    shown = next;
    resultOnShow.abort();
    resultOnShow = new AbortController();
    cancel.hidden = next.state !== "running";
    fill(output, runView(next, item, AbortSignal.any([signal, resultOnShow.signal])), next.events && eventsView(next.events));
    if (next.state === "error" && isSame(next.request.arguments, editor.value) && complaints(next).length > 0) editor.show(complaints(next));
  }
  on("run", drawResult, signal);
  drawResult();
  return [heading(item), make("div", "columns", submittable(submit, editor.element, actions), output)];
}

/** @param {Json[]} events */
function eventsView(events) {
  const rows = events.map(({ timestamp, data }) => make("div", "block", make("p", "hint", timestamp), textView(pretty(data))));
  return make("div", "", ...(rows.length > 0 ? rows : [make("p", "hint", "No event has come yet.")]));
}

function overview() {
  const { info, revision, instructions, capabilities } = state.server;
  if (!revision) return [];
  const tokens = asList(state.catalog.items).reduce((sum, item) => sum + (item.tokens ?? 0), 0);
  const badges = [info?.version, `revision ${revision}`, `tools: about ${tokens} tokens`].filter(Boolean);
  return [
    make(
      "div",
      "heading",
      make("div", "row", make("h1", "", info?.title ?? info?.name), ...badges.map((label) => make("span", "badge", label))),
      info?.description && make("p", "description", info.description),
      make("p", "hint", "Choose an item to try it. The key / searches, the arrow keys move, Enter opens, and Ctrl+Enter runs."),
    ),
    instructions && make("div", "block", make("h2", "", "Instructions"), textView(instructions)),
    make("div", "block", make("h2", "", "Capabilities"), dataView(capabilities)),
  ];
}

/** @param {Json} [earlier] */
function draw(earlier) {
  onShow.abort();
  onShow = new AbortController();
  const key = location.hash.slice(1);
  shownItem = findItem(key);
  const isGone = key && state.catalog.items.length > 0 && make("p", "warning", "The server does not list that item now.");
  fill(byId("item"), ...(shownItem ? itemView(shownItem, onShow.signal, earlier) : [isGone, ...overview()]));
}

/**
 * Puts a run's arguments in its item's form, and its result beside them.
 * @param {Json} run
 */
export function showRun(run) {
  saveDraft(run.request.item, pretty(run.request.arguments));
  history.pushState(null, "", `#${run.request.item}`);
  window.dispatchEvent(new CustomEvent("hashchange", { detail: run }));
}

export function startItem() {
  window.addEventListener("hashchange", (event) => {
    draw(event instanceof CustomEvent ? event.detail : undefined);
    /** @type {HTMLElement | null} */ (byId("item").querySelector(":is(.panel :is(input, select, textarea), .primary)"))?.focus();
  });
  // What is being typed is left alone, unless its item has changed.
  on("catalog", () => (!shownItem || !isSame(shownItem, findItem(location.hash.slice(1)))) && draw());
}
