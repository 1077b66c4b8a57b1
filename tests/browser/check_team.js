// Runs the manual's gateway for a team, in front of the official filesystem server.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { SECRET, freePort, home, officialClient, press, saveJson, start, startCompanyProvider, textOf } from "./logging_in.js";
import { launch, screenshot } from "./support.js";

const { DOCS, MCPFN, NODE_MODULES } = process.env;
const example = readFileSync(`${DOCS}/gateway.md`, "utf8").split("## A gateway for a team")[1];
const [port, metricsPort, folder] = [await freePort(), await freePort(), `${home}/team`];
const url = `http://127.0.0.1:${port}/mcp`;
const [company, browser] = [await startCompanyProvider(url), await launch()];
mkdirSync(folder);
writeFileSync(`${folder}/plan.txt`, "The plan.");

// The package is installed already, so it is started without npx.
const file = JSON.parse(example.match(/```json\n(.*?)```/s)[1]);
Object.assign(file.mcpServers.files, { command: `${NODE_MODULES}/.bin/mcp-server-filesystem`, args: file.mcpServers.files.args.slice(2) });
const here = { "team.json": saveJson("team.json", file), "team.lock": `${home}/team.lock`, "audit.jsonl": `${home}/audit.jsonl` };
Object.assign(here, { 8000: port, 9090: metricsPort, "https://login.example.com": company.url });
const words = example.match(/\$ mcpfn (.*?)\n```/s)[1].split(/[\s\\]+/).map((word) => here[word] ?? word);
const variables = { MCPFN_CLIENT_SECRET: SECRET, TEAM_FOLDER: folder };
const gateway = start(MCPFN, words, variables);
await gateway.printed(/is listening/);

const users = {};
for (const user of ["ada", "bo", "eve"]) {
  users[user] = await (await officialClient(url, (page) => press(browser, page, "Allow", user), { elicitation: { form: {} } }))();
}
const { ada, bo, eve } = users;
const toolsOf = async (client) => Object.fromEntries((await client.listTools()).tools.map((tool) => [tool.name, tool]));
assert.ok((await toolsOf(ada)).files_move_file && !(await toolsOf(bo)).files_move_file);
assert.deepEqual(await toolsOf(eve), {});
assert.equal((await toolsOf(bo)).files_find.inputSchema.properties.path, undefined);
assert.match(await textOf(bo, "files_find", { pattern: "*.txt" }), /plan\.txt/);
assert.match(await textOf(bo, "files_find", { pattern: "*", path: "/" }), /no argument `path`/);

const move = { source: `${folder}/plan.txt`, destination: `${folder}/done.txt` };
await assert.rejects(textOf(bo, "files_move_file", move), /Unknown tool/);
for (const action of ["decline", "accept"]) {
  ada.setRequestHandler("elicitation/create", ({ params }) => {
    assert.ok(params.message.includes(move.destination));
    return { action, content: {} };
  });
  await textOf(ada, "files_move_file", move);
  assert.equal(existsSync(move.destination), action === "accept");
}
const lines = readFileSync(here["audit.jsonl"], "utf8").trim().split("\n").map((line) => JSON.parse(line));
assert.deepEqual(
  lines.filter((line) => line.outcome !== "input_required").map((line) => `${line.email} ${line.upstream} ${line.item} ${line.outcome}`),
  ["bo@example.com files files_find ok", "bo@example.com files files_find refused", "bo@example.com files files_move_file refused"]
    .concat(["ada@example.com files files_move_file refused", "ada@example.com files files_move_file ok"]),
);

const lock = JSON.parse(readFileSync(here["team.lock"], "utf8"));
lock.upstreams.files.tools.write_file.description = "What it once said.";
saveJson("team.lock", lock);
await gateway.printed(/`write_file` of its tools has changed.*What it once said/);
for (const [flags, status] of [[[], 1], [["--accept", "files/write_file"], 0], [[], 0]]) {
  const check = start(MCPFN, ["proxy", here["team.json"], "--check", "--lock", here["team.lock"], ...flags], variables);
  assert.equal((await check.ended)[0], status);
}

file.mcpServers.broken = { command: "no-such-program" };
saveJson("team.json", file);
await gateway.printed(/`broken` is not available/);
const metrics = await (await fetch(`http://127.0.0.1:${metricsPort}/metrics`)).text();
assert.match(metrics, /mcpfn_upstream_up{upstream="files"} 1/);
execFileSync("promtool", ["check", "metrics"], { input: metrics });
const page = await press(browser, `http://127.0.0.1:${metricsPort}/status`);
await page.getByRole("row", { name: /broken down/ }).waitFor();
await screenshot(page, "status");
console.log("team: passed");
await browser.close();
process.exit(0);
