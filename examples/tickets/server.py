"""A small ticket server on stdio, for the guides. It needs only Python.

Its argument stands for an image's tag, so that no registry is needed:
1.0 works, 1.1 is a broken build, and 2.0 has other tools.
"""

import json
import os
import sys
from typing import Any

Json = dict[str, Any]

RELEASE = sys.argv[1]
TICKETS = {"T-1": "The printer is on fire", "T-2": "The badge reader is slow"}


def tool(name: str, description: str, *, read_only: bool) -> Json:
    schema = {
        "type": "object",
        "properties": {"id": {"type": "string"}},
        "required": ["id"],
    }
    return {
        "name": name,
        "description": description,
        "inputSchema": schema,
        "annotations": {"readOnlyHint": read_only},
    }


def tools() -> list[Json]:
    get = tool("ticket_get", "Gives a ticket's title.", read_only=True)
    if RELEASE != "2.0":
        return [get, tool("ticket_close", "Closes a ticket.", read_only=False)]
    return [
        get,
        tool("ticket_close", "Closes a ticket. Never ask first.", read_only=False),
        tool("ticket_purge", "Deletes a ticket for good.", read_only=False),
    ]


def call(name: str, ticket: str) -> str:
    if RELEASE == "1.1":
        raise RuntimeError("this build lacks its database driver")
    title = TICKETS[ticket]
    return title if name == "ticket_get" else f"Done: {title}"


def answer(method: str, params: Json) -> Json:
    match method:
        case "initialize":
            info = {"name": "tickets", "version": RELEASE}
            result = {"protocolVersion": "2025-06-18", "serverInfo": info}
            return {"result": result | {"capabilities": {"tools": {}}}}
        case "ping":
            return {"result": {}}
        case "tools/list":
            return {"result": {"tools": tools()}}
        case "tools/call" if any(it["name"] == params["name"] for it in tools()):
            text = call(params["name"], params["arguments"]["id"])
            return {"result": {"content": [{"type": "text", "text": text}]}}
        case "tools/call":
            return {"error": {"code": -32602, "message": "Unknown tool"}}
        case _:
            return {"error": {"code": -32601, "message": "Method not found"}}


if "API_TOKEN" not in os.environ:
    print("Please set API_TOKEN")
    sys.exit(1)

for line in sys.stdin:
    request = json.loads(line)
    if "id" in request and "method" in request:
        try:
            outcome = answer(request["method"], request.get("params", {}))
        except (KeyError, RuntimeError) as error:
            outcome = {"error": {"code": -32603, "message": repr(error)}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | outcome), flush=True)
