// Asks the URL in $WHOAMI who its credential belongs to: whoami_server.mjs [PORT]
// With a port it serves HTTP, and refuses what that URL refuses. Else it serves stdio, with the credential in $TOKEN.
import { createServer } from "node:http";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";

async function whoami(authorization = "") {
  const response = await fetch(process.env.WHOAMI, { headers: { authorization } });
  const person = response.ok ? await response.json() : {};
  return person.login ?? person.sub;
}

function serve(transport, name) {
  const server = new McpServer({ name: "whoami", version: "1" });
  const description = "Says whose account this server acts with.";
  server.registerTool("whoami", { description }, async () => ({ content: [{ type: "text", text: `${await name()}` }] }));
  return server.connect(transport);
}

if (process.argv[2]) {
  createServer(async (request, response) => {
    const name = await whoami(request.headers.authorization);
    if (!name || request.method !== "POST") return response.writeHead(name ? 405 : 401).end();
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
    await serve(transport, () => name);
    await transport.handleRequest(request, response);
  }).listen(Number(process.argv[2]));
} else {
  await serve(new StdioServerTransport(), () => whoami(`Bearer ${process.env.TOKEN}`));
}
