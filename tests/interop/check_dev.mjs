// Edits a new package under `mcpfn dev`, while the official TypeScript client stays connected.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, copyFileSync, existsSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const { MCPFN, CHECKOUT } = process.env;
const home = mkdtempSync(`${tmpdir()}/dev `);
process.on("exit", () => rmSync(home, { recursive: true, force: true, maxRetries: 5 }));
const folder = `${home}/edited`;
const main = `${folder}/src/main.rs`;
execFileSync(MCPFN, ["new", folder, "--path", CHECKOUT]);
copyFileSync(`${CHECKOUT}/Cargo.lock`, `${folder}/Cargo.lock`);
appendFileSync(`${folder}/Cargo.toml`, '\n[profile.dev]\ndebug = "line-tables-only"\n');

const source = (version, more = "") => `use mcpfn::prelude::*;
#[tool] fn version() -> String { format!("${version} {}", std::process::id()) }
#[tool] async fn ask(ctx: Ctx) -> Result<String> { ctx.confirm("go", "Go on?").await?; Ok("${version}".into()) }
#[tool] async fn touch(ctx: Ctx) { ctx.server().notifier().resource_updated("note://a"); }
#[tool] fn crash() { eprintln!("last words"); std::process::exit(3) }
#[tool] fn faulty() { panic!("a panic's text") }
#[resource("note://a")] fn note() -> &'static str { "a" }
fn main() -> ExitCode { server!().run() }
${more}`;

async function until(isDone, what) {
  for (let waited = 0; !isDone(); waited += 20) {
    assert.ok(waited < 60_000, `waited in vain for ${what}`);
    await sleep(20);
  }
}

async function check(overHttp, mode) {
  writeFileSync(main, source("one", "fn broken() { nothing }"));
  const args = ["dev", "--manifest-path", `${folder}/Cargo.toml`];
  let log = "";
  let child, transport;
  if (overHttp) {
    child = spawn(MCPFN, [...args, "--http", "0"], { env: { ...process.env, MCPFN_TOKEN: "t" } });
    process.on("exit", () => child.kill());
    child.stderr.on("data", (text) => (log += text));
    await until(() => /http:\S+\n/.test(log), "the URL");
    transport = new StreamableHTTPClientTransport(new URL(log.match(/http:\S+/)[0]), { requestInit: { headers: { authorization: "Bearer t" } } });
  } else {
    transport = new StdioClientTransport({ command: MCPFN, args, env: process.env, stderr: "pipe" });
    transport.stderr.on("data", (text) => (log += text));
  }
  let listed = [];
  let asked, answer;
  let updates = 0;
  const client = new Client(
    { name: "check", version: "1" },
    {
      versionNegotiation: { mode },
      capabilities: { elicitation: { form: {} } },
      listChanged: { tools: { debounceMs: 0, onChanged: (_, tools) => (listed = tools?.map((tool) => tool.name) ?? listed) } },
    },
  );
  client.setRequestHandler("elicitation/create", () => ((asked = true), new Promise((resolve) => (answer = resolve))));
  client.setNotificationHandler("notifications/resources/updated", () => updates++);
  const call = async (name) => {
    const result = await client.callTool({ name, arguments: {} }, { timeout: 600_000 });
    return (result.isError ? "error: " : "") + (result.content[0]?.text ?? "");
  };
  await client.connect(transport, { timeout: 5000 });
  assert.deepEqual((await client.listTools()).tools.map((tool) => tool.name), ["mcpfn_dev_status"]);
  assert.match(await call("mcpfn_dev_status"), /^error: .*cannot find value `nothing`/s);

  writeFileSync(main, source("one"));
  await until(() => listed.includes("version"), "the first list");
  const first = (await call("version")).split(" ")[1];
  if (mode === "legacy") await client.subscribeResource({ uri: "note://a" });
  else await client.listen({ resourceSubscriptions: ["note://a"] });
  const running = call("ask");
  await until(() => asked, "the question");

  // No time passes between a save and a call.
  writeFileSync(main, source("two", '#[tool] fn added() -> &\'static str { "new" }'));
  assert.equal(await call("added"), "new");
  await until(() => listed.includes("added"), "the new list");
  answer({ action: "accept", content: {} });
  assert.equal(await running, "one");
  await until(() => !existsSync(`/proc/${first}`), "the old build to end");
  await call("touch");
  await until(() => updates === 1, "the resource's update");

  renameSync(main, `${main}.kept`);
  writeFileSync(main, source("three", 'const TEXT: &str = include_str!("../missing.txt");'));
  assert.match(await call("version"), /^error: .*missing\.txt/s);
  assert.ok((await client.listTools()).tools.some((tool) => tool.name === "added"));
  writeFileSync(`${folder}/missing.txt`, "");
  assert.match(await call("version"), /^three/);
  renameSync(`${main}.kept`, main);
  rmSync(`${folder}/missing.txt`);
  assert.match(await call("version"), /^two/);

  assert.match(await call("faulty").catch(String), /error/i);
  assert.match(await call("crash"), /^error: .*status: 3.*last words/s);
  const last = (await call("version")).split(" ")[1];
  assert.match(log, /cannot find value.*a panic's text.*last words/s);
  if (overHttp) {
    const post = (headers) => fetch(log.match(/http:\S+/)[0], { method: "POST", headers: { "content-type": "application/json", ...headers }, body: '{"jsonrpc":"2.0","id":1,"method":"tools/list"}' });
    assert.deepEqual([(await post({})).status, (await post({ origin: "https://example.com" })).status], [401, 403]);
  }
  await client.close();
  if (overHttp) await once((child.kill(mode === "legacy" ? "SIGKILL" : "SIGTERM"), child), "exit");
  const isGone = () => !existsSync(`/proc/${last}`) || /\) Z /.test(readFileSync(`/proc/${last}/stat`, "utf8"));
  await until(isGone, "the last build to end");
  console.log(`dev over ${overHttp ? "HTTP" : "stdio"}, ${mode}: ok`);
}

for (const overHttp of [false, true]) for (const mode of ["legacy", "auto"]) await check(overHttp, mode);
