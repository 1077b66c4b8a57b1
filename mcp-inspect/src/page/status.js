// The head of the page: the connection, the revision and the theme.

import { on, send, state } from "./backend.js";
import { asText, byId, fill, make, withoutColours } from "./dom.js";

const revision = /** @type {HTMLSelectElement} */ (byId("revision"));

/** @param {string} text */
export function showTrouble(text) {
  fill(byId("trouble"), text && make("pre", "", withoutColours(text)));
}

function draw() {
  const { status, server } = state;
  const name = asText(server.info?.name ?? "mcpfn inspector");
  document.title = server.info ? `${name} · mcpfn inspector` : name;
  byId("server").textContent = name;
  byId("state").textContent = status.state;
  byId("state").className = `badge ${{ connected: "done", connecting: "running" }[String(status.state)] ?? "error"}`;
  byId("reconnect").classList.toggle("primary", status.state === "closed");
  showTrouble(status.why ?? "");

  const agreed = !status.wanted && status.server ? ` (${server.revision})` : "";
  const dates = (status.revisions ?? []).map((/** @type {string} */ date) => make("option", "", date));
  fill(revision, make("option", { value: "" }, `Latest${agreed}`), ...dates);
  revision.value = status.wanted ?? "";
}

/** @param {string} theme */
function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
  byId("theme").textContent = theme === "dark" ? "Light" : "Dark";
  document.dispatchEvent(new Event("theme"));
}

export function startStatus() {
  on("status", draw);
  const connect = () => send("connect", { revision: revision.value });
  byId("reconnect").onclick = connect;
  revision.onchange = connect;

  const system = matchMedia("(prefers-color-scheme: dark)");
  const applyTheme = () => setTheme(localStorage.getItem("theme") ?? (system.matches ? "dark" : "light"));
  system.onchange = applyTheme;
  byId("theme").onclick = () => {
    localStorage.setItem("theme", document.documentElement.dataset.theme === "dark" ? "light" : "dark");
    applyTheme();
  };
  applyTheme();
}
