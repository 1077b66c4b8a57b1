// Runs the Vercel AI SDK. Its arguments are a target and the model's URL.

import { createMCPClient } from "@ai-sdk/mcp";
import { Experimental_StdioMCPTransport } from "@ai-sdk/mcp/mcp-stdio";
import { createOpenAI } from "@ai-sdk/openai";
import { generateText, stepCountIs } from "ai";

/** @type {{program: string, variables: Record<string, string>, url: string | null}} */
const target = JSON.parse(process.argv[2]);
const openai = createOpenAI({ baseURL: process.argv[3], apiKey: "none" });

const client = await createMCPClient({
  transport: target.url
    ? { type: "http", url: target.url }
    : new Experimental_StdioMCPTransport({ command: target.program, env: target.variables }),
});
try {
  await generateText({
    model: openai.responses("scripted"),
    tools: await client.tools(),
    stopWhen: stepCountIs(2),
    prompt: "Call every tool.",
  });
} finally {
  await client.close();
}
