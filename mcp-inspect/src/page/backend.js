// Sends commands to the inspector's process, and keeps a copy of its journal.

import { parse } from "./json.js";

/**
 * @typedef {import("./json.js").Json} Json
 * @typedef {{number: number, topic: string, key: string | null, time: number, data: Json}} Entry
 */

const MOST_RUNS = 100;
const MOST_REREADS = 20;
export const MOST_LINES = 1000;

export const state = {
  /** @type {Json} */
  status: { state: "connecting" },
  /** @type {Json} The server as it was last seen. */
  server: {},
  /** @type {Json} */
  catalog: { items: [], failures: [] },
  /** @type {Map<string, Json>} */
  runs: new Map(),
  /** @type {Map<string, Json>} The reads that updates have caused. */
  rereads: new Map(),
  /** @type {Map<string, Json>} What each run has last reported. */
  progress: new Map(),
  /** @type {Json[]} Those that the developer last gave. */
  roots: [],
  /** @type {Map<string, Json>} */
  subscriptions: new Map(),
};

/** @type {Map<string, Set<(entries: Entry[]) => void>>} */
const listeners = new Map();

/**
 * @param {string} topic
 * @param {(entries: Entry[]) => void} listener Gets the topic's new entries.
 * @param {AbortSignal} [signal] Ends the listening.
 */
export function on(topic, listener, signal) {
  const all = listeners.get(topic) ?? new Set();
  listeners.set(topic, all.add(listener));
  signal?.addEventListener("abort", () => all.delete(listener));
}

/**
 * @param {string} command
 * @param {Json} details
 * @returns {Promise<any>}
 */
export async function send(command, details) {
  const body = JSON.stringify({ command, ...details });
  const response = await fetch(new URL("command", import.meta.url), { method: "POST", body });
  const text = await response.text();
  if (!response.ok) throw new Error(text);
  const reply = parse(text, true);
  if (reply?.failure) throw new Error(reply.failure);
  return reply;
}

/**
 * Makes a call or a read, and gives its record once it has ended.
 * @param {Json} request
 * @returns {Promise<Json>}
 */
export async function runToEnd(request) {
  const { id } = await send("run", request);
  const waiting = new AbortController();
  return new Promise((resolve) => {
    function check() {
      const run = state.runs.get(id) ?? state.rereads.get(id);
      if (!run || run.state === "running") return;
      waiting.abort();
      resolve(run);
    }
    on(request.isReread ? "reread" : "run", check, waiting.signal);
    check();
  });
}

/** @param {Entry} entry */
function record({ topic, key, data }) {
  const id = key ?? "";
  if (topic === "status") Object.assign(state, { status: data, server: data.server ?? state.server });
  if (topic === "catalog") state.catalog = data;
  if (topic === "subscription") state.subscriptions.set(id, data);
  if (topic === "roots") state.roots = data.roots ?? [];
  if (topic === "progress") state.progress.set(id, data);
  if (topic !== "run" && topic !== "reread") return;
  const runs = (topic === "run" ? state.runs : state.rereads).set(id, { ...data, id });
  for (const oldest of inOrder(runs.values()).slice(0, topic === "run" ? -MOST_RUNS : -MOST_REREADS)) {
    if (oldest.state === "running") continue;
    runs.delete(oldest.id);
    state.progress.delete(oldest.id);
  }
}

/**
 * In the order in which they started. The journal has them in the order in which they last changed.
 * @param {Iterable<Json>} runs
 */
export function inOrder(runs) {
  return [...runs].sort((left, right) => left.order - right.order);
}

/** @param {Entry[]} entries */
function announce(entries) {
  entries.forEach(record);
  for (const [topic, all] of listeners) {
    const news = entries.filter((entry) => entry.topic === topic);
    for (const listener of news.length > 0 ? [...all] : []) {
      // One view that trips over what a server sent must not stop the others.
      try {
        listener(news);
      } catch (error) {
        reportError(error);
      }
    }
  }
}

/** Follows the journal for as long as the inspector runs. */
export async function follow() {
  let after = 0;
  for (;;) {
    /** @type {Entry[] | undefined} */
    const entries = await send("news", { after }).catch(() => undefined);
    if (!entries) break;
    after = entries.at(-1)?.number ?? after;
    announce(entries);
    // A flood then comes in batches. A hidden tab gets no frames, and so frees its connection.
    await new Promise(requestAnimationFrame);
  }
  const why = "The inspector has stopped. Start it again, and open the URL that it prints.";
  announce([{ number: after, topic: "status", key: "", time: 0, data: { ...state.status, state: "stopped", why } }]);
}
