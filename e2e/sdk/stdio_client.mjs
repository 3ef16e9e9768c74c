// Calls a stdio server until a file exists, with version 1 of the TypeScript SDK: stdio_client.mjs ENTRY FILE
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ToolListChangedNotificationSchema } from "@modelcontextprotocol/sdk/types.js";

const [entry, done] = process.argv.slice(2);
const client = new Client({ name: "desktop", version: "1" });
let heard = false;
client.setNotificationHandler(ToolListChangedNotificationSchema, () => (heard = true));
await client.connect(new StdioClientTransport(JSON.parse(entry)));
const call = async (name, args) => (await client.callTool({ name, arguments: args })).structuredContent.value;

const releases = new Set();
for (let round = 0, isLast = false; !isLast && round < 2000; round++) {
  isLast = existsSync(done);
  releases.add(await call("variable", { name: "RELEASE" }));
  await setTimeout(200);
}
// The new session has a stream for notifications too.
for (let round = 0; !heard; round++) {
  assert.ok(round < 300, "no change notification came");
  await call("announce", {});
  await setTimeout(200);
}
await client.close();
console.log(...releases);
