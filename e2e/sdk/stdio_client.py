"""Calls a stdio server until a file exists: stdio_client.py ENTRY FILE"""

import asyncio
import json
import sys
from pathlib import Path

from mcp import Client, StdioServerParameters

entry, done = json.loads(sys.argv[1]), Path(sys.argv[2])


async def call(client, tool, **arguments):
    return (await client.call_tool(tool, arguments)).structured_content["value"]


async def main():
    async with Client(StdioServerParameters(**entry)) as client:
        assert client.protocol_version == "2026-07-28"
        # The server wants this argument in a header too, which stdio does not have.
        assert await call(client, "locate", zone="north") == {"zone": "north"}
        releases = {}
        for _ in range(2000):
            is_last = done.exists()
            releases[await call(client, "variable", name="RELEASE")] = True
            if is_last:
                break
            await asyncio.sleep(0.2)
    print(*releases)


asyncio.run(main())
