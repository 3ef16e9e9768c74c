// The TypeScript client, told nothing of the authorization server: oauth_client.mjs URL ID SECRET
import assert from "node:assert/strict";
import { ClientCredentialsProvider } from "@modelcontextprotocol/sdk/client/auth-extensions.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [url, clientId, clientSecret] = process.argv.slice(2);
const authProvider = new ClientCredentialsProvider({ clientId, clientSecret });
const client = new Client({ name: "oauth", version: "1" });
await client.connect(new StreamableHTTPClientTransport(new URL(url), { authProvider }));
assert.equal((await client.callTool({ name: "announce", arguments: {} })).content[0].text, "announced");

// This call never ends by itself, so its progress can only arrive through an unbuffered stream.
const cancel = new AbortController();
const options = { signal: cancel.signal, onprogress: () => cancel.abort("progress came") };
await assert.rejects(client.callTool({ name: "wait", arguments: { tag: "t" } }, undefined, options), /progress came/);
await client.close();
