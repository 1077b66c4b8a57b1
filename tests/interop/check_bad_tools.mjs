// The official clients, old and new, must accept a gateway's lists whatever its upstream sends.
// With no arguments, this file is that upstream.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client as OldClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as OldTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const object = { type: "object" };
const withField = (a) => ({ type: "object", properties: { a } });
const badSchemas = [
  {},
  null,
  "object",
  [],
  { anyOf: [withField({ type: "string" }), object] },
  { type: "array" },
  { type: ["object", "null"] },
  { type: "object", properties: [] },
  { type: "object", properties: null, required: null },
  { type: "object", required: true },
  { type: "object", required: [1] },
  { $schema: "https://example.com/own-dialect", type: "object" },
  withField(true),
  withField("string"),
  withField({ type: "int" }),
  withField({ type: "string", required: true }),
  withField({ type: "string", pattern: "(?P<x>[" }),
  withField({ type: "number", minimum: "1", exclusiveMinimum: true }),
  withField({ $ref: "#/$defs/Missing" }),
  withField({ enum: [] }),
  withField({ nullable: true }),
];
const badFields = [
  { description: null },
  { description: 5 },
  { title: [] },
  { annotations: { readOnlyHint: "yes" } },
  { annotations: [] },
  { icons: [{}] },
  { icons: "a.png" },
  { _meta: 5 },
  { execution: { taskSupport: "maybe" } },
];
const results = {
  initialize: {
    protocolVersion: "2025-11-25",
    capabilities: { tools: {}, resources: {}, prompts: {} },
    serverInfo: { name: "untidy", version: "1" },
  },
  "tools/list": {
    tools: [
      { name: "good", inputSchema: object },
      { name: "no_schema" },
      { inputSchema: object },
      { name: 5, inputSchema: object },
      null,
      ...badSchemas.map((inputSchema, n) => ({ name: `in${n}`, inputSchema })),
      ...badSchemas.map((outputSchema, n) => ({ name: `out${n}`, inputSchema: object, outputSchema })),
      ...badFields.map((fields, n) => ({ name: `field${n}`, inputSchema: object, ...fields })),
    ],
  },
  "resources/list": {
    resources: [
      { uri: "a://good", name: "good" },
      { uri: "a://nameless" },
      { uri: "a://odd", name: "odd", mimeType: null, size: "big", annotations: { priority: 7 } },
      { name: "nowhere" },
    ],
  },
  "resources/templates/list": { resourceTemplates: [{ uriTemplate: "a://{x}" }, { name: "x" }] },
  "prompts/list": {
    prompts: [
      { name: "good" },
      { name: "odd", arguments: [{ name: "a", required: "yes" }, {}], description: null },
      { name: "odder", arguments: {} },
    ],
  },
  "tools/call": { content: [{ type: "text", text: "done" }] },
};

const [mcpfn, home] = process.argv.slice(2);
if (mcpfn) {
  const file = `${home}/untidy.json`;
  const up = { command: process.execPath, args: [fileURLToPath(import.meta.url)] };
  writeFileSync(file, JSON.stringify({ mcpServers: { up } }));
  for (const [Kind, Transport] of [
    [OldClient, OldTransport],
    [Client, StdioClientTransport],
  ]) {
    const direct = new Kind({ name: "strict", version: "1" });
    await direct.connect(new Transport(up));
    await assert.rejects(direct.listTools());
    await direct.close();

    const client = new Kind({ name: "strict", version: "1" });
    await client.connect(new Transport({ command: mcpfn, args: ["proxy", file], stderr: "ignore" }));
    const names = (await client.listTools()).tools.map((tool) => tool.name);
    assert.ok(names.includes("up_good") && names.includes("up_no_schema"), String(names));
    assert.ok(names.length > 2 * badSchemas.length, String(names));
    for (const name of names.filter((name) => !name.startsWith("up_out"))) {
      assert.equal((await client.callTool({ name, arguments: {} })).content[0].text, "done");
    }
    assert.equal((await client.listResources()).resources.length, 3);
    assert.equal((await client.listResourceTemplates()).resourceTemplates.length, 1);
    assert.equal((await client.listPrompts()).prompts.length, 3);
    await client.close();
  }
} else {
  for await (const line of createInterface(process.stdin)) {
    const { id, method } = JSON.parse(line);
    const result = results[method];
    const reply = result ? { result } : { error: { code: -32601, message: "Method not found" } };
    if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...reply }));
  }
}
