// The `events` example, on the official TypeScript SDK. It takes `--http ADDRESS`.

import { createServer } from "node:http";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { McpServer, createMcpHandler } from "@modelcontextprotocol/server";
import { EventsExtension } from "@modelcontextprotocol/server/ext/events";
import { z } from "zod";

const comment = z.object({ project: z.string(), text: z.string() });
const events = new EventsExtension();
const added = events.registerEvent("comment_added", {
  emitOnly: true,
  inputSchema: z.object({ project: z.string() }),
  payloadSchema: comment,
  match: (_, event, { project }) => event.data.project === project,
});
const handler = createMcpHandler(() => {
  const server = new McpServer({ name: "events", version: "1" }, { extensions: [events] });
  server.registerTool("comment", { inputSchema: comment }, async (data) => {
    await added.emit({ data });
    return { content: [] };
  });
  return server;
});
const listener = createServer(toNodeHandler(handler));
listener.listen({ port: Number(process.argv.at(-1).split(":").at(-1)), host: "127.0.0.1", backlog: 4096 }, () => {
  console.error(`listening on http://127.0.0.1:${listener.address().port}/mcp`);
});
