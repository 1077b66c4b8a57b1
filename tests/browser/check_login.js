// The official clients and ours log in to a gateway through oidc-provider, and two users link their
// accounts at a FastMCP server.

import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import { SECRET, freePort, officialClient, press, saveJson, start, startCompanyProvider, startProvider, textOf } from "./logging_in.js";
import { launch, screenshot } from "./support.js";

const { EXAMPLES, MCPFN, NODE_MODULES, PYTHON, INTEROP } = process.env;
const TOKEN_SECONDS = 4;
const AUTHORIZE = /http\S+\/oauth\/authorize\S+(?=\s)/;
const browser = await launch();
const [port, trackerPort] = [await freePort(), await freePort()];
const url = `http://127.0.0.1:${port}/mcp`;
const company = await startCompanyProvider(url);
const trackersIssuer = await startProvider({
  ttl: { AccessToken: TOKEN_SECONDS },
  issueRefreshToken: () => true,
  features: {
    registration: { enabled: true },
    resourceIndicators: {
      enabled: true,
      useGrantedResource: () => true,
      getResourceServerInfo: (_, audience) => ({ audience, scope: "tracker", accessTokenFormat: "jwt" }),
    },
  },
});
const tracker = start(PYTHON, [`${INTEROP}/fastmcp_behind_issuer.py`, trackersIssuer.url, trackerPort], { FASTMCP_CHECK_FOR_UPDATES: "off" });
const mcpServers = { docs: { command: `${EXAMPLES}/docs` }, tracker: { url: `http://127.0.0.1:${trackerPort}/mcp`, oauth: true } };

async function startGateway() {
  const flags = ["--http", port, "--login", company.url, "--client-id", "app", "--allow", "group:eng"];
  const gateway = start(MCPFN, ["proxy", saveJson("servers.json", { mcpServers }), ...flags], { MCPFN_CLIENT_SECRET: SECRET });
  await gateway.printed(/is listening/);
  return gateway;
}

async function checkClients() {
  const connect = await officialClient(url, (page) => press(browser, page, "Allow", "ada"));
  connect.kept.tokens.access_token = "expired";
  assert.match(await textOf(await connect(), "docs_search_docs", { query: "release" }), /release/i);
  assert.ok(company.grants.includes("refresh_token"));

  const ours = start(MCPFN, ["call", url, "docs_search_docs", "query=release"]);
  const python = start(PYTHON, [`${INTEROP}/log_in.py`, url, await freePort()]);
  for (const client of [ours, python]) {
    await press(browser, await client.printed(AUTHORIZE), "Allow", "bo");
    await client.printed(/docs:\/\/guides\/release/);
    assert.equal((await client.ended)[0], 0);
  }
}

async function register(redirect, client_name) {
  const body = JSON.stringify({ client_name, redirect_uris: [redirect] });
  return (await (await fetch(`${url}/oauth/register`, { method: "POST", body })).json()).client_id;
}

async function checkConformance() {
  const back = await freePort();
  const id = await register(`http://127.0.0.1:${back}/callback`, "Conformance");
  const suite = start(`${NODE_MODULES}/.bin/conformance`, ["authorization", "--url", new URL(url).origin, "--client-id", id, "--port", back, "--resource", url]);
  await press(browser, await suite.printed(AUTHORIZE), "Allow", "ada");
  assert.equal((await suite.ended)[0], 0);
  await suite.printed(/3 passed, 0 failed/);
}

async function checkPages() {
  const client_id = await register(`https://agent.example.com/${"long/".repeat(30)}`, `<img src=x> ${"W".repeat(90)}`);
  const consent = `${url}/oauth/authorize?${new URLSearchParams({ client_id, response_type: "code", code_challenge: "x".repeat(43), code_challenge_method: "S256" })}`;
  for (const [name, heading, ...steps] of [
    ["consent", "Let this app use mcpfn?", consent],
    ["refused", "You are not allowed in", consent, "Allow", "eve"],
    ["error", "This did not work", `${url}/oauth/callback?state=x`],
  ]) {
    const page = await press(browser, ...steps);
    await page.getByRole("heading", { name: heading }).waitFor();
    for (const width of [1100, 340]) {
      await page.setViewportSize({ width, height: 720 });
      assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth && getComputedStyle(document.body).margin === "0px"));
      await screenshot(page, `login-${name}-${width}`, { fullPage: true });
    }
  }
}

async function checkLinking(gateway) {
  await tracker.printed(/running on/);
  const users = {};
  for (const user of ["ada", "bo"]) {
    // Only Ada's client can open a URL for her.
    users[user] = await officialClient(url, (page) => press(browser, page, "Allow", user), user === "ada" ? { elicitation: { url: {} } } : {});
    const client = await users[user]();
    const link = async (page) => (await press(browser, page, "Continue", user, user)).getByRole("heading", { name: "Linked" }).waitFor();
    assert.deepEqual((await client.listTools()).tools.map((tool) => tool.name).filter((name) => name.startsWith("tracker")), ["tracker_link_account"]);
    if (user === "ada") client.setRequestHandler("elicitation/create", ({ params }) => link(params.url).then(() => ({ action: "accept" })));
    const said = await textOf(client, "tracker_link_account");
    if (user === "bo") await link(said.split("\n").at(-1));
  }
  async function eachIsThemselves() {
    for (const [user, connect] of Object.entries(users)) assert.equal(await textOf(await connect(), "tracker_whoami"), user);
  }
  await eachIsThemselves();
  gateway.child.kill("SIGKILL");
  await gateway.ended;
  await startGateway();
  await eachIsThemselves();
  const before = trackersIssuer.grants.length;
  await setTimeout((TOKEN_SECONDS + 1) * 1000);
  await eachIsThemselves();
  assert.ok(trackersIssuer.grants.slice(before).filter((grant) => grant === "refresh_token").length >= 2);
}

const gateway = await startGateway();
for (const check of [checkClients, checkConformance, checkPages, checkLinking]) {
  await check(gateway);
  console.log(`login: ${check.name} passed`);
}
await browser.close();
process.exit(0);
