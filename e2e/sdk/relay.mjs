// Passes connections on: relay.mjs FROM=TO...    Each is HOST:PORT, or the path of a socket.
import { connect, createServer } from "node:net";
import { pipeline } from "node:stream";

function place(text) {
  const [host, port] = text.split(":");
  return port ? { host, port } : { path: text };
}

for (const [from, to] of process.argv.slice(2).map((pair) => pair.split("=").map(place))) {
  createServer((client) => pipeline(client, connect(to), client, () => {})).listen(from);
}
