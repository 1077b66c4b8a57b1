// The official TypeScript client gets our events in each mode, and our client gets that SDK's.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { text } from "node:stream/consumers";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { EventsClientExtension, generateWebhookSecret } from "@modelcontextprotocol/client/ext/events";
import { Webhook } from "standardwebhooks";

const { EXAMPLES, MCPFN, PATH } = process.env;
const HOME = mkdtempSync(`${tmpdir()}/events-`);
process.on("exit", () => rmSync(HOME, { recursive: true, force: true, maxRetries: 5 }));

/** Starts a program, and waits for its stderr to match. */
async function start(program, args, pattern, variables = {}) {
  const child = spawn(program, args, { env: { PATH, HOME, ...variables } });
  process.on("exit", () => child.kill());
  let log = "";
  while (!pattern.test(log)) log += await once(child.stderr, "data");
  return { child, found: log.match(pattern)[0] };
}

const URL_IN_LOG = /http:\S+(?=\n)/;
const ours = await start(`${EXAMPLES}/events`, ["--http", "0"], URL_IN_LOG, { MCPFN_TOKEN: "t", MCPFN_WEBHOOK_ORIGINS: "loopback" });
const secret = generateWebhookSecret();
let verified = 0;
const receiver = createServer(async (request, response) => {
  const body = await text(request);
  new Webhook(secret).verify(body, request.headers);
  verified++;
  const answer = await handle(new Request(hookUrl, { method: "POST", headers: request.headers, body }));
  response.writeHead(answer.status).end(await answer.text());
}).listen(0, "127.0.0.1");
await once(receiver, "listening");
const hookUrl = `http://127.0.0.1:${receiver.address().port}/hook`;
const events = new EventsClientExtension({ webhook: { url: hookUrl, secretProvider: () => secret } });
const handle = events.createWebhookHandler();
const client = new Client({ name: "check", version: "1" }, { versionNegotiation: { mode: "auto" }, extensions: [events] });
await client.connect(new StreamableHTTPClientTransport(new URL(ours.found), { requestInit: { headers: { authorization: "Bearer t" } } }));
for (const delivery of ["poll", "push", "webhook"]) {
  const subscription = await events.subscribe({ name: "comment_added", arguments: { project: delivery }, delivery });
  for (const project of ["other", delivery]) await client.callTool({ name: "comment", arguments: { project, text: "Grüße" } });
  const { value } = await subscription[Symbol.asyncIterator]().next();
  assert.deepEqual([subscription.deliveryMode, value.data], [delivery, { project: delivery, text: "Grüße" }]);
  await subscription.cancel();
  console.log(`TypeScript client got our event by ${delivery}: ok`);
}
assert.equal(verified, 2);

const theirs = await start(process.execPath, [`${import.meta.dirname}/events_server.mjs`, "--http", "0"], URL_IN_LOG);
const file = `${HOME}/servers.json`;
writeFileSync(file, JSON.stringify({ mcpServers: { ts: { url: theirs.found } } }));
const gateway = await start(MCPFN, ["proxy", file, "--http", "0"], URL_IN_LOG);
// The first streams, and the gateway polls.
for (const [url, name] of [[theirs.found, "comment_added"], [gateway.found, "ts_comment_added"]]) {
  const { child } = await start(MCPFN, ["watch", url, name, "project=site", "--count", "1"], /Watching/);
  execFileSync(MCPFN, ["call", theirs.found, "comment", "project=site", `text=${name}`]);
  assert.deepEqual(JSON.parse(await text(child.stdout)).data, { project: "site", text: name });
  console.log(`our client got the TypeScript server's ${name}: ok`);
}
process.exit(0);
