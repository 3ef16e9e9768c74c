"""The matrix's tools on the Python SDK, which speaks both eras.

Its defaults seal requestState under a key that only this process has.
"""

import asyncio
import sys
from typing import Annotated

from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve
from pydantic import BaseModel

server = MCPServer("dual")


class Name(BaseModel):
    name: str


def question() -> Elicit[Name]:
    return Elicit("Name?", Name)


@server.tool()
def ask(answer: Annotated[Name, Resolve(question)]) -> str:
    return f"hello {answer.name}"


@server.tool()
async def wait(tag: str, ctx: Context) -> str:
    try:
        await ctx.report_progress(1)
        await asyncio.Event().wait()
    except asyncio.CancelledError:
        print(f"cancelled {tag}", file=sys.stderr, flush=True)
        raise
    return "unreachable"


@server.tool()
async def announce(ctx: Context) -> str:
    if ctx.protocol_version == "2026-07-28":
        await ctx.notify_tools_changed()
    else:
        await ctx.session.send_tool_list_changed()
    return "announced"


server.run("streamable-http" if sys.argv[1] == "http" else "stdio")
