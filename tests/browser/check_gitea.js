// Two users log in through Gitea, one with mcp-remote, and each calls Gitea's own API as themselves.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { freePort, home, officialClient, press, start, textOf } from "./logging_in.js";
import { launch } from "./support.js";

const PASSWORD = "a-password-for-the-check";
const [giteaPort, port] = [await freePort(), await freePort()];
const [site, url] = [`http://127.0.0.1:${giteaPort}`, `http://127.0.0.1:${port}/mcp`];
writeFileSync(`${home}/app.ini`, `I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
WORK_PATH = ${home}/gitea
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = ${giteaPort}
ROOT_URL = ${site}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
`);
const gitea = (...words) => start("gitea", ["--config", `${home}/app.ini`, ...words], { USER: "check" });
assert.equal((await gitea("migrate").ended)[0], 0);
for (const user of ["ada", "bo"]) {
  await gitea("admin", "user", "create", "--username", user, "--password", PASSWORD, "--email", `${user}@example.com`, "--must-change-password=false").printed(/successfully created/);
}
await gitea("web").printed(/Starting new Web server/);

async function post(path, body) {
  const headers = { authorization: `Basic ${btoa(`ada:${PASSWORD}`)}`, "content-type": "application/json" };
  const response = await fetch(`${site}/api/v1${path}`, { method: "POST", headers, body: JSON.stringify(body) });
  assert.ok(response.ok, path);
  return response.json();
}
const application = await post("/user/applications/oauth2", { name: "mcpfn", confidential_client: true, redirect_uris: [`${url}/oauth/callback`] });
await post("/orgs", { username: "acme" });

const flags = ["--base-url", `${site}/api/v1`, "--path", "/user", "--send-provider-token", "--http", port];
const login = ["--login", site, "--client-id", application.client_id, "--allow", "group:acme", "user:bo@example.com"];
await start(process.env.MCPFN, ["openapi", `${site}/swagger.v1.json`, ...flags, ...login], { MCPFN_CLIENT_SECRET: application.client_secret }).printed(/is listening/);

const browser = await launch();
async function logIn(user, address) {
  const page = await press(browser, address, "Allow");
  await page.locator("#user_name").fill(user);
  await page.locator("#password").fill(PASSWORD);
  await page.getByRole("button", { name: "Sign In" }).click();
  await page.locator("#authorize-app").click();
}

const connect = await officialClient(url, (address) => logIn("ada", address));
connect.kept.tokens.access_token = "expired";
const ada = await connect();

const remote = new StdioClientTransport({
  command: "node_modules/.bin/mcp-remote",
  args: [url, String(await freePort()), "--host", "127.0.0.1"],
  env: { PATH: process.env.PATH, HOME: home, BROWSER: "true" },
  stderr: "pipe",
});
let loggingIn;
remote.stderr.on("data", (text) => {
  const [address] = String(text).match(/http\S+\/oauth\/authorize\?\S+/) ?? [];
  if (address) loggingIn ??= logIn("bo", address);
});
const bo = new Client({ name: "check", version: "1" });
await bo.connect(remote);

for (const [user, client] of Object.entries({ ada, bo })) assert.equal(JSON.parse(await textOf(client, "userGetCurrent")).login, user);
console.log("gitea: each user called its API as themselves");
await Promise.all([bo.close(), browser.close()]);
process.exit(0);
