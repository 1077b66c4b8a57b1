// The main view: the chosen item with its form and its result, or else the server itself.

import { pageOf } from "./app.js";
import { inOrder, on, runToEnd, send, state } from "./backend.js";
import { dataView, textView } from "./data.js";
import { asText, button, byId, copyButton, fill, make } from "./dom.js";
import { draftOf, saveDraft } from "./drafts.js";
import { Editor, submittable } from "./editor.js";
import { asCommand, findItem, keyOf, nameOf, requestFor, schemaOf } from "./items.js";
import { asList, indent, isSame, parse, pretty } from "./json.js";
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
 * @param {() => Json} request
 * @param {AbortSignal} signal
 */
function subscriber(request, signal) {
  const getUri = () => request().target;
  // The updates that come during a read are covered by one more.
  let owed = 0;
  async function read() {
    if (owed++ > 0) return;
    while (owed > 0 && !signal.aborted) {
      owed = 1;
      await runToEnd({ ...request(), isReread: true }).finally(() => owed--);
    }
  }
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
  const editor = new Editor(form, draftOf(draftName(key)) ?? "{}", (text) => saveDraft(draftName(key), text), definition);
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
    ...(canSubscribe ? subscriber(request, signal) : []),
  );

  const output = make("section", { className: "output", ariaLabel: "Result" });
  const origin = make("div");
  const all = () => [...state.runs.values(), ...state.rereads.values()];
  const latest = () => inOrder(all()).findLast(({ request }) => request.item === key && !request.isFromApp);
  const newestThen = earlier && latest();
  /** @type {Json | undefined} */
  let shown;
  let resultOnShow = new AbortController();
  /** Says so if the result is not that of the form as it is now. */
  function drawOrigin() {
    const sent = shown?.request;
    const differs = sent && (sent.target !== request().target || (sent.verb !== "read" && sent.arguments !== request().arguments));
    function use() {
      saveDraft(draftName(key), indent(sent.arguments));
      draw(shown);
    }
    fill(
      origin,
      shown && shown.connection !== state.status.connection && make("p", "warning", "This is from an earlier connection."),
      differs && make("div", "row sent", make("span", "hint", "This result is for"), make("code", "", sent.arguments.slice(0, 300)), button("Put in the form", use, "small")),
    );
  }
  function drawResult() {
    const isLookedUp = earlier && latest()?.id === newestThen?.id;
    let next = isLookedUp ? state.runs.get(earlier.id) : latest();
    if (!isLookedUp && next?.error && next.connection !== state.status.connection) next = undefined;
    if (next === shown && output.hasChildNodes()) return drawOrigin();
    shown = next;
    resultOnShow.abort();
    resultOnShow = new AbortController();
    cancel.hidden = next?.state !== "running";
    fill(output, origin, next ? runView(next, item, AbortSignal.any([signal, resultOnShow.signal])) : make("p", "hint", "The result will appear here."));
    drawOrigin();
    if (next?.state === "error" && next.request.arguments === request().arguments && complaints(next).length > 0) editor.show(complaints(next));
  }
  for (const topic of ["run", "reread", "status"]) on(topic, drawResult, signal);
  editor.element.addEventListener("input", drawOrigin);
  drawResult();
  const entry = Object.assign(submittable(submit, editor.element, actions), { tabIndex: -1 });
  return [heading(item), make("div", "columns", entry, output)];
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
 * Shows a run's result beside its item's form, which stays as it was typed.
 * @param {Json} run
 */
export function showRun(run) {
  history.pushState(null, "", `#${run.request.item}`);
  window.dispatchEvent(new CustomEvent("hashchange", { detail: run }));
}

export function startItem() {
  window.addEventListener("hashchange", (event) => {
    draw(event instanceof CustomEvent ? event.detail : undefined);
    // Never a button, which the next key would press.
    /** @type {HTMLElement | null} */ (byId("item").querySelector(".panel :is(input, select, textarea)") ?? byId("item").querySelector("form"))?.focus();
  });
  // What is being typed is left alone, unless its item has changed.
  on("catalog", () => (!shownItem || !isSame(shownItem, findItem(location.hash.slice(1)))) && draw());
}
