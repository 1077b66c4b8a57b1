// Checks the example servers with the official TypeScript client.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { Client, SSEClientTransport, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client as OlderClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as OlderStdioTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const command = `${process.env.EXAMPLES}/employees`;
const server = spawn(command, ["--http", "0"]);
process.on("exit", () => server.kill());
let log = "";
while (!log.endsWith("\n")) log += await once(server.stderr, "data");
const url = new URL(log.trim().split(" ").at(-1));

for (const [name, transport, mode, revision] of [
  ["http", new StreamableHTTPClientTransport(url), "auto", "2026-07-28"],
  ["http", new StreamableHTTPClientTransport(url), "legacy", "2025-11-25"],
  ["sse", new SSEClientTransport(new URL("/sse", url)), "legacy", "2025-11-25"],
  ["stdio", new StdioClientTransport({ command }), "auto", "2026-07-28"],
]) {
  const client = new Client({ name: "check", version: "1" }, { versionNegotiation: { mode } });
  await client.connect(transport);
  assert.equal(client.getNegotiatedProtocolVersion(), revision);
  assert.equal((await client.listTools()).tools.length, 15);
  assert.equal((await client.listResources()).resources.length, 15);
  assert.equal((await client.listPrompts()).prompts.length, 7);
  // The client holds this to a recursive output schema.
  const tree = await client.callTool({ name: "getOrganizationHierarchy", arguments: {} });
  assert.equal(tree.structuredContent.reports.length, 6);
  const { contents } = await client.readResource({ uri: "employees://countries" });
  assert.ok(JSON.parse(contents[0].text).includes("India"));
  const prompt = await client.getPrompt({ name: "employee-summary", arguments: { employeeId: "1" } });
  assert.equal(JSON.parse(prompt.messages[1].content.text).code, "EMP-0001");
  await client.close();
  console.log(`TypeScript client over ${name} at ${revision}: ok`);
}

// Version 1 handles a reply ahead of progress that it read along with it, and then raises an error.
const older = new OlderClient({ name: "check", version: "1" });
const errors = [];
let reports = 0;
older.onerror = (error) => errors.push(error.message);
await older.connect(new OlderStdioTransport({ command: `${process.env.EXAMPLES}/awkward` }));
// It throws here for a pattern in an output schema that it cannot compile.
await older.listTools();
for (let call = 0; call < 50; call++) {
  await older.callTool({ name: "progress", arguments: {} }, undefined, { onprogress: () => reports++ });
}
// The server cannot know when the client has read, so a busy machine may lose the race now and then.
assert.ok(reports >= 45 && reports + errors.length === 50, `${reports} reports; ${errors[0]}`);
await older.close();
console.log(`TypeScript client 1 got ${reports} of 50 progress reports: ok`);
process.exit();
