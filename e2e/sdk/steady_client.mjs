// Calls every tool named *_ask until a file exists, with version 1 of the TypeScript SDK: steady_client.mjs URL FILE
// Prints a line for each call: the tool, and "ok" or what went wrong.
import { existsSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const [url, done] = process.argv.slice(2);
const client = new Client({ name: "steady", version: "1" }, { capabilities: { elicitation: {} } });
client.setRequestHandler(ElicitRequestSchema, () => ({ action: "accept", content: { name: "ok" } }));
await client.connect(new StreamableHTTPClientTransport(new URL(url)));

async function keepCalling({ name }) {
  for (let calls = 0; calls < 5000 && !existsSync(done); calls++) {
    const said = await client.callTool({ name, arguments: {} }).then((it) => it.content[0].text, String);
    console.log(name, said.replace("hello ", ""));
    await setTimeout(200);
  }
}

const { tools } = await client.listTools();
await Promise.all(tools.filter((tool) => tool.name.endsWith("_ask")).map(keepCalling));
await client.close();
