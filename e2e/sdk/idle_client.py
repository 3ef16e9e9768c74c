"""As idle_client.mjs, with the Python SDK: idle_client.py URL

2026-07-28 has no ping, so it lists the tools in place of that.
"""

import asyncio
import sys

from mcp import Client
from mcp.types import ElicitResult


async def answer(_context, _question):
    return ElicitResult(action="accept", content={"name": "again"})


async def keep_listing(client):
    for _ in range(5000):
        await client.list_tools()
        await asyncio.sleep(0.5)


async def main():
    async with (
        Client(sys.argv[1], elicitation_callback=answer) as client,
        asyncio.TaskGroup() as tasks,
    ):
        assert client.protocol_version == "2026-07-28"
        listing = tasks.create_task(keep_listing(client))
        while line := await asyncio.to_thread(sys.stdin.readline):
            if line == "list\n":
                print(
                    *(tool.name for tool in (await client.list_tools()).tools),
                    flush=True,
                )
            else:
                print((await client.call_tool("ask", {})).content[0].text, flush=True)
        listing.cancel()


asyncio.run(main())
