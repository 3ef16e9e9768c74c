"""As steady_client.mjs, with the Python SDK: steady_client.py URL FILE"""

import asyncio
import os
import sys

from mcp import Client, MCPError
from mcp.types import ElicitResult

url, done = sys.argv[1:]


async def answer(_context, _question):
    return ElicitResult(action="accept", content={"name": "ok"})


async def keep_calling(client, name):
    for _ in range(5000):
        if os.path.exists(done):
            return
        try:
            said = (await client.call_tool(name, {})).content[0].text
        except MCPError as error:
            said = str(error)
        print(name, said.replace("hello ", ""), flush=True)
        await asyncio.sleep(0.2)


async def main():
    async with Client(url, elicitation_callback=answer) as client:
        assert client.protocol_version == "2026-07-28"
        names = [tool.name for tool in (await client.list_tools()).tools]
        asking = [name for name in names if name.endswith("_ask")]
        await asyncio.gather(*(keep_calling(client, name) for name in asking))


asyncio.run(main())
