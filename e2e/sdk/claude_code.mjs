// The Claude Code CLI, given only a URL: claude_code.mjs CLI URL USER TOOL
// A stand-in for the model has it call the tool, and repeats the result, which is printed.
import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { promisify } from "node:util";

const [cli, url, user, tool] = process.argv.slice(2);
const name = `mcp__tools__${tool}`;

const model = createServer(async (request, response) => {
  const asked = await json(request).catch(() => ({}));
  const result = asked.messages?.flatMap((it) => it.content).find((it) => it.type === "tool_result");
  const calls = !result && asked.tools?.some((it) => it.name === name);
  const block = calls ? { type: "tool_use", id: "toolu_1", name, input: {} } : { type: "text", text: "" };
  const delta = calls ? { type: "input_json_delta", partial_json: "{}" } : { type: "text_delta", text: result?.content[0].text ?? JSON.stringify(result) ?? "no tool" };
  const usage = { input_tokens: 1, output_tokens: 1 };
  const events = [
    { type: "message_start", message: { id: `msg_${calls}`, type: "message", role: "assistant", model: asked.model, content: [], usage } },
    { type: "content_block_start", index: 0, content_block: block },
    { type: "content_block_delta", index: 0, delta },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: calls ? "tool_use" : "end_turn" }, usage },
    { type: "message_stop" },
  ];
  response.writeHead(200, { "content-type": "text/event-stream" });
  response.end(events.map((it) => `event: ${it.type}\ndata: ${JSON.stringify(it)}\n\n`).join(""));
});
await once(model.listen(0, "127.0.0.1"), "listening");

const env = {
  ...process.env,
  ANTHROPIC_BASE_URL: `http://127.0.0.1:${model.address().port}`,
  ANTHROPIC_API_KEY: "unused",
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
  ENABLE_TOOL_SEARCH: "false",
  MCP_TIMEOUT: "120000",
};
async function run(program, ...words) {
  const running = promisify(execFile)(program, words, { env, cwd: env.HOME });
  running.child.stdin.end();
  return (await running).stdout;
}

await run(cli, "mcp", "add", "--transport", "http", "tools", url);
// It signs in only on a terminal.
const login = spawn("script", ["-qec", `stty cols 4000; ${cli} mcp login tools --no-browser`, "/dev/null"], { env, cwd: env.HOME });
const [ended, lines] = [once(login, "exit"), []];
for await (const line of createInterface(login.stdout)) {
  const page = line.match(/https?:[!-~]*\/authorize\?[!-~]*/)?.[0];
  if (page && !lines.some((it) => it.includes(page))) await run(process.execPath, `${import.meta.dirname}/browser.mjs`, page, user);
  lines.push(line);
}
assert.equal((await ended)[0], 0, lines.join("\n"));
console.log(await run(cli, "--print", "Who am I?", "--allowedTools", name));
model.close();
