"""One cell of the matrix, with the Python SDK: modern_client.py URL TAG QUESTIONS"""

import asyncio
import sys

from mcp import Client
from mcp.types import ElicitResult

url, tag, questions = sys.argv[1:]


async def answer(_context, _question):
    return ElicitResult(action="accept", content={"name": tag})


async def call(client, name):
    return (await client.call_tool(name, {})).content[0].text


async def cancel_on_progress(client):
    progressed = asyncio.Event()

    async def on_progress(*_):
        progressed.set()

    waiting = client.call_tool("wait", {"tag": tag}, progress_callback=on_progress)
    waiting = asyncio.create_task(waiting)
    await asyncio.wait_for(progressed.wait(), 120)
    waiting.cancel()


async def hear_a_change(client):
    """A change reaches its own replica's listeners, which some call will land on."""
    async with client.listen(tools_list_changed=True) as changes:
        heard = asyncio.ensure_future(anext(aiter(changes)))
        for _ in range(300):
            assert await call(client, "announce") == "announced"
            if heard.done():
                return heard.result()
        sys.exit("no change notification came")


async def main():
    async with Client(url, elicitation_callback=answer) as client:
        assert client.protocol_version == "2026-07-28"
        tools = (await client.list_tools()).tools
        assert sorted(tool.name for tool in tools) == ["announce", "ask", "wait"]
        for _ in range(int(questions)):
            assert await call(client, "ask") == f"hello {tag}"
        await cancel_on_progress(client)
        await hear_a_change(client)


asyncio.run(main())
