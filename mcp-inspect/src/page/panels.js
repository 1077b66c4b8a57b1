// The panels at the foot of the page: the history, the messages on the wire, and the log.

import { MOST_LINES, inOrder, on, send, state } from "./backend.js";
import { textView } from "./data.js";
import { asText, button, byId, copyButton, disclosure, fill, make, tabs, withoutColours } from "./dom.js";
import { showRun } from "./item.js";
import { asCommand } from "./items.js";
import { indent, parseOr } from "./json.js";
import { facts, size } from "./result.js";

/**
 * @typedef {import("./json.js").Json} Json
 * @typedef {import("./backend.js").Entry} Entry
 */

/** @param {number} time */
function clock(time) {
  return make("time", "hint", new Date(time).toLocaleTimeString("en-GB"));
}

/** @param {Json} run */
function historyRow(run) {
  const { verb, target, arguments: values, isFromApp } = run.request;
  const summary = `${verb} ${target} ${verb === "read" ? "" : values.slice(0, 200)}`;
  function again() {
    showRun(run);
    return send("run", { ...run.request, isFromApp: false });
  }
  return make(
    "div",
    "line",
    clock(run.time),
    button(summary, () => showRun(run), "plain gist"),
    isFromApp && make("span", "badge", "from the app"),
    ...facts(run),
    run.state === "running" ? button("Cancel", () => send("cancel", { id: run.id }), "small") : button("Run again", again, "small"),
    Object.assign(copyButton("Copy", () => asCommand(run.request)), { className: "small", title: "Copy as a command" }),
  );
}

/** @param {Entry} entry */
function messageRow({ time, data }) {
  const message = parseOr(data.text);
  const kind = message?.method ?? (message?.error ? "error" : message?.result ? "result" : "");
  const id = message?.id === undefined ? "" : ` #${asText(message.id)}`;
  const summary = [
    clock(time),
    make("span", data.isSent ? "badge" : "badge done", data.isSent ? "sent" : "got"),
    make("strong", "", asText(kind) + id),
    make("span", "gist hint", asText(message?.params ?? message?.result ?? message?.error ?? data.text).slice(0, 300)),
    make("span", "hint", size(data.size)),
  ];
  return disclosure(summary, () => textView(message === undefined ? data.text : indent(data.text)));
}

/** @param {Entry} entry */
function logRow({ time, data }) {
  const isGrave = ["error", "critical", "alert", "emergency"].includes(data.level);
  const level = make("span", isGrave ? "badge error" : "badge", data.level);
  return make("div", "line", clock(time), level, data.logger && make("span", "hint", data.logger), textView(withoutColours(data.text)));
}

export function startPanels() {
  const history = make("div", "lines");
  const messages = make("div", "lines");
  const log = make("div", "lines");
  /** @type {Map<string | null, HTMLElement>} */
  const rows = new Map();
  on("run", (entries) => {
    for (const { key } of entries) {
      const run = state.runs.get(key ?? "");
      if (!run) continue;
      const row = historyRow(run);
      const next = inOrder(state.runs.values()).find((other) => other.order > run.order && rows.has(other.id));
      if (rows.has(key)) rows.get(key)?.replaceWith(row);
      else if (next) rows.get(next.id)?.after(row);
      else history.prepend(row);
      rows.set(key, row);
    }
    for (const [key, row] of rows) {
      if (state.runs.has(key ?? "")) continue;
      row.remove();
      rows.delete(key);
    }
  });
  /** @type {(lines: HTMLElement, render: (entry: Entry) => Node) => (entries: Entry[]) => void} */
  const newestFirst = (lines, render) => (entries) => {
    lines.prepend(...entries.map(render).reverse());
    while (lines.childElementCount > MOST_LINES) lines.lastChild?.remove();
  };
  on("message", newestFirst(messages, messageRow));
  on("log", newestFirst(log, logRow));

  const { row, panel } = tabs({ History: () => history, Messages: () => messages, Log: () => log });
  const grow = button("Expand", () => (grow.textContent = byId("panels").classList.toggle("tall") ? "Shrink" : "Expand"), "small");
  fill(byId("panels"), make("div", "bar", row, make("span", "spacer"), grow), panel);
}
