// One cell of the matrix, with version 1 of the TypeScript SDK: legacy_client.mjs URL TAG QUESTIONS
import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema, ToolListChangedNotificationSchema } from "@modelcontextprotocol/sdk/types.js";

const [url, tag, questions] = process.argv.slice(2);
const client = new Client({ name: "matrix", version: "1" }, { capabilities: { elicitation: {} } });
let heard = false;
client.setRequestHandler(ElicitRequestSchema, () => ({ action: "accept", content: { name: tag } }));
client.setNotificationHandler(ToolListChangedNotificationSchema, () => (heard = true));
await client.connect(new StreamableHTTPClientTransport(new URL(url)));
const call = async (name) => (await client.callTool({ name, arguments: {} })).content[0].text;

const { tools } = await client.listTools();
assert.deepEqual(tools.map((tool) => tool.name).sort(), ["announce", "ask", "wait"]);

for (let round = 0; round < Number(questions); round++) assert.equal(await call("ask"), `hello ${tag}`);

// The call ends only by being cancelled, which its first progress does.
const cancel = new AbortController();
const options = { signal: cancel.signal, onprogress: () => cancel.abort("progress came") };
await assert.rejects(client.callTool({ name: "wait", arguments: { tag } }, undefined, options), /progress came/);

// A change reaches the listeners of its own replica, which one of these calls will land on.
for (let round = 0; !heard; round++) {
  assert.ok(round < 300, "no change notification came");
  assert.equal(await call("announce"), "announced");
}
// A round trip to each replica, so that closing cannot cut off the cancellation.
for (let round = 0; round < 3; round++) await client.ping();
await client.close();
