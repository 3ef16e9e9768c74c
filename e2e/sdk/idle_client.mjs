// Stays connected with version 1 of the TypeScript SDK, and pings: idle_client.mjs URL
// For each line on stdin, "list" or "call", it prints what came of that.
import { createInterface } from "node:readline";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const client = new Client({ name: "idle", version: "1" }, { capabilities: { elicitation: {} } });
client.setRequestHandler(ElicitRequestSchema, () => ({ action: "accept", content: { name: "again" } }));
await client.connect(new StreamableHTTPClientTransport(new URL(process.argv[2])));
// One that fails ends the program.
const pings = setInterval(() => client.ping(), 500);

for await (const line of createInterface({ input: process.stdin })) {
  if (line === "list") {
    console.log((await client.listTools()).tools.map((tool) => tool.name).join(" "));
  } else {
    console.log((await client.callTool({ name: "ask", arguments: {} })).content[0].text);
  }
}
clearInterval(pings);
await client.close();
