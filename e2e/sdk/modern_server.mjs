// The matrix's tools on version 2 of the TypeScript SDK, set to refuse the legacy era.
import { once } from "node:events";
import { createServer } from "node:http";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { McpServer, acceptedContent, createMcpHandler, inputRequired } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const text = (text) => ({ content: [{ type: "text", text }] });
const Name = z.object({ name: z.string() });
let handler;

function build() {
  const server = new McpServer({ name: "modern", version: "1" });
  server.registerTool("ask", {}, async ({ mcpReq }) => {
    const answer = acceptedContent(mcpReq.inputResponses, "name", Name);
    const question = inputRequired.elicit({ message: "Name?", requestedSchema: Name });
    return answer ? text(`hello ${answer.name}`) : inputRequired({ inputRequests: { name: question } });
  });
  server.registerTool("wait", { inputSchema: z.object({ tag: z.string() }) }, async ({ tag }, { mcpReq }) => {
    const params = { progressToken: mcpReq._meta.progressToken, progress: 1 };
    await Promise.all([once(mcpReq.signal, "abort"), mcpReq.notify({ method: "notifications/progress", params })]);
    console.error(`cancelled ${tag}`);
    return text("cancelled");
  });
  server.registerTool("announce", {}, async () => {
    if (handler) handler.notify.toolsChanged();
    else server.sendToolListChanged();
    return text("announced");
  });
  return server;
}

if (process.argv[2] === "http") {
  handler = createMcpHandler(build, { legacy: "reject" });
  createServer(toNodeHandler(handler)).listen(8000, "127.0.0.1");
  process.on("SIGTERM", () => process.exit());
} else {
  serveStdio(build, { legacy: "reject" });
}
