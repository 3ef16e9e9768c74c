// The matrix's tools on version 1 of the TypeScript SDK, which speaks only the legacy era.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { z } from "zod";

const text = (text) => ({ content: [{ type: "text", text }] });
const progress = (call) =>
  call.sendNotification({
    method: "notifications/progress",
    params: { progressToken: call._meta.progressToken, progress: 1 },
  });

function build() {
  const server = new McpServer({ name: "legacy", version: "1" });
  server.registerTool("ask", {}, async () => {
    // Names no call, so on HTTP it is sent on the session's GET stream.
    const answer = await server.server.elicitInput({
      message: "Name?",
      requestedSchema: { type: "object", properties: { name: { type: "string" } } },
    });
    return text(`hello ${answer.content.name}`);
  });
  server.registerTool("wait", { inputSchema: { tag: z.string() } }, async ({ tag }, call) => {
    await Promise.all([once(call.signal, "abort"), progress(call)]);
    console.error(`cancelled ${tag}`);
    return text("cancelled");
  });
  server.registerTool("announce", {}, async () => {
    server.sendToolListChanged();
    return text("announced");
  });
  return server;
}

if (process.argv[2] === "http") {
  const sessions = new Map();
  createServer(async (request, response) => {
    let transport = sessions.get(request.headers["mcp-session-id"]);
    if (!transport) {
      transport = new StreamableHTTPServerTransport({
        sessionIdGenerator: randomUUID,
        onsessioninitialized: (id) => sessions.set(id, transport),
      });
      await build().connect(transport);
    }
    await transport.handleRequest(request, response);
  }).listen(8000, "127.0.0.1");
  process.on("SIGTERM", () => process.exit());
} else {
  await build().connect(new StdioServerTransport());
}
