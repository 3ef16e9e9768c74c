"""Lists a server's tools, or calls one, with the official Python client."""

import argparse
import asyncio
import json
import sys

from mcp import Client


async def once(options):
    async with Client(options.url) as client:
        if client.protocol_version != "2026-07-28":
            sys.exit(f"the client fell back to {client.protocol_version}")
        if options.tool is None:
            print("\n".join(tool.name for tool in (await client.list_tools()).tools))
            return
        result = await client.call_tool(options.tool, options.arguments)
    text = "\n".join(part.text for part in result.content if part.type == "text")
    if result.is_error:
        sys.exit(text)
    print(text)


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("tool", nargs="?")
    parser.add_argument("arguments", nargs="?", type=json.loads, default={})
    parser.add_argument("--times", type=int, default=1, help="each on a new connection")
    options = parser.parse_args()
    for _ in range(options.times):
        await once(options)


asyncio.run(main())
