// Hosts a tool's app in a sandboxed frame, and answers what the app asks of its host.

import { runToEnd, send } from "./backend.js";
import { asText, disclosure, link, make } from "./dom.js";
import { findItem, keyOf } from "./items.js";
import { asList, parse } from "./json.js";

/** @typedef {import("./json.js").Json} Json */

const PERMISSIONS = { camera: "camera", microphone: "microphone", geolocation: "geolocation", clipboardWrite: "clipboard-write" };
const TALLEST = 2000;
const MOST_NOTES = 20;

/**
 * The URI of a tool's page, if it has one.
 * @param {Json} item
 * @returns {string | undefined}
 */
export function pageOf({ kind, definition }) {
  return kind === "tool" ? (definition._meta?.ui?.resourceUri ?? definition._meta?.["ui/resourceUri"]) : undefined;
}

/**
 * @param {Json} item
 * @param {Json} input
 * @param {Json} result
 * @param {AbortSignal} signal
 */
export function appView(item, input, result, signal) {
  const element = make("div", "block");
  const uri = pageOf(item);
  const listed = findItem(keyOf({ kind: "resource", definition: { uri } }))?.definition._meta?.ui ?? null;
  send("app", { uri, listed }).then(
    ({ url, policy, declared }) => {
      if (signal.aborted) return;
      const frame = make("iframe", { title: "App", referrerPolicy: "no-referrer" });
      frame.sandbox.add("allow-scripts", "allow-forms");
      const granted = Object.entries(PERMISSIONS).filter(([name]) => declared?.permissions?.[name]);
      frame.allow = granted.map(([, feature]) => `${feature} *`).join("; ");
      frame.src = url;
      const notes = make("div");
      host({ frame, notes, item, input, result }, signal);
      element.append(frame, notes, disclosure([make("span", "hint", "The app's policy")], () => make("pre", "", policy.replaceAll("; ", "\n"))));
    },
    (error) => element.append(make("p", "problem", `The app could not be read: ${error.message}`)),
  );
  return element;
}

/**
 * @param {{frame: HTMLIFrameElement, notes: HTMLElement, item: Json, input: Json, result: Json}} app
 * @param {AbortSignal} signal
 */
function host({ frame, notes, item, input, result }, signal) {
  const theme = () => document.documentElement.dataset.theme;
  const post = (/** @type {Json} */ message) => frame.contentWindow?.postMessage(JSON.parse(JSON.stringify({ jsonrpc: "2.0", ...message })), "*");

  /** @param {...import("./dom.js").Child} parts */
  function note(...parts) {
    notes.append(make("p", "hint", ...parts));
    if (notes.childElementCount > MOST_NOTES) notes.firstChild?.remove();
    return {};
  }

  /**
   * @param {string} method
   * @param {Json} params
   */
  async function answer(method, params) {
    switch (method) {
      case "ui/initialize":
        return {
          protocolVersion: "2026-01-26",
          hostInfo: { name: "mcpfn-inspector", version: "1" },
          hostCapabilities: { serverTools: {}, serverResources: {}, openLinks: {}, logging: {} },
          hostContext: { theme: theme(), displayMode: "inline", locale: navigator.language, toolInfo: { tool: item.definition } },
        };
      case "ui/notifications/initialized":
        post({ method: "ui/notifications/tool-input", params: { arguments: input } });
        return post({ method: "ui/notifications/tool-result", params: result });
      case "ui/notifications/size-changed":
        return void (frame.style.height = `${Math.min(params.height, TALLEST)}px`);
      case "tools/call":
        return forward("call", params.name, params.arguments ?? {});
      case "resources/read":
        return forward("read", params.uri, {});
      case "ui/open-link":
        return note("The app asks to open ", link(asText(params.url)));
      case "ui/message":
      case "ui/update-model-context":
      case "notifications/message":
        return note(`${method} ${asText(params).slice(0, 1000)}`);
      case "ui/request-display-mode":
        return { mode: "inline" };
      case "ping":
        return {};
      default:
        throw Object.assign(new Error(`The inspector has no method ${method}.`), { code: -32601 });
    }
  }

  /** @param {MessageEvent} event */
  function receive({ source, data }) {
    if (source !== frame.contentWindow || typeof data?.method !== "string") return;
    const reply = (/** @type {Json} */ outcome) => data.id !== undefined && post({ id: data.id, ...outcome });
    answer(data.method, data.params ?? {}).then(
      (result) => reply({ result }),
      ({ code, message }) => reply({ error: { code: code ?? -32603, message } }),
    );
  }

  window.addEventListener("message", receive, { signal });
  document.addEventListener("theme", () => post({ method: "ui/notifications/host-context-changed", params: { theme: theme() } }), { signal });
}

/**
 * The app's requests are runs too, so that the history shows them.
 * @param {string} verb
 * @param {string} target
 * @param {Json} values
 */
async function forward(verb, target, values) {
  const key = keyOf({ kind: verb === "call" ? "tool" : "resource", definition: { name: target, uri: target } });
  const visibility = findItem(key)?.definition._meta?.ui?.visibility;
  if (visibility && !asList(visibility).includes("app")) throw new Error(`The tool ${target} is not for apps.`);
  const run = await runToEnd({ verb, target, arguments: JSON.stringify(values ?? {}), item: key, isFromApp: true });
  if (run.result === undefined) throw run.error ?? new Error("The request was cancelled.");
  return parse(run.result);
}
