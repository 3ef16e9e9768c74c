// Version 1 of the TypeScript client, given only a URL: sign_in_client.mjs URL USER [METADATA_URL]
// Prints its token, and what each tool named *whoami says.
import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const MEMBERS = 3;
const [url, user, clientMetadataUrl] = process.argv.slice(2);
const kept = {};
const redirectUrl = "http://127.0.0.1:1111/back";
const authProvider = {
  redirectUrl,
  clientMetadataUrl,
  clientMetadata: { client_name: "TypeScript client", redirect_uris: [redirectUrl] },
  clientInformation: () => kept.client,
  saveClientInformation: (client) => (kept.client = client),
  tokens: () => kept.tokens,
  saveTokens: (tokens) => (kept.tokens = tokens),
  codeVerifier: () => kept.verifier,
  saveCodeVerifier: (verifier) => (kept.verifier = verifier),
  async redirectToAuthorization(page) {
    const { stdout } = await promisify(execFile)(process.execPath, [`${import.meta.dirname}/browser.mjs`, page.href, user]);
    kept.answer = new URL(stdout).searchParams;
  },
};

const transport = () => new StreamableHTTPClientTransport(new URL(url), { authProvider });
const [client, first] = [new Client({ name: "sign-in", version: "1" }), transport()];
await assert.rejects(client.connect(first), UnauthorizedError);
await first.finishAuth(kept.answer.get("code"));
await client.connect(transport());
// A gateway's list does not wait for a member that is slow.
async function whoamis(deadline) {
  const tools = (await client.listTools()).tools.filter((tool) => tool.name.endsWith("whoami"));
  return tools.length === MEMBERS || Date.now() > deadline ? tools : setTimeout(500, deadline).then(whoamis);
}
const said = {};
for (const { name } of await whoamis(Date.now() + 120_000)) {
  said[name] = (await client.callTool({ name, arguments: {} })).content[0].text;
}
await client.close();
console.log(JSON.stringify({ token: kept.tokens.access_token, said }));
