"""The Python client, given only a URL: sign_in_client.py URL USER [METADATA_URL]

Prints its token, and what each tool named *whoami says. $BROWSER signs in.
"""

import asyncio
import json
import os
import subprocess
import sys
from urllib.parse import parse_qsl, urlsplit

import httpx2
from mcp import Client
from mcp.client.auth import OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import AuthorizationCodeResult, OAuthClientMetadata

MEMBERS = 3
url, user, *metadata_url = sys.argv[1:]


class Memory:
    tokens = client = answer = None

    async def get_tokens(self):
        return self.tokens

    async def set_tokens(self, tokens):
        self.tokens = tokens

    async def get_client_info(self):
        return self.client

    async def set_client_info(self, client):
        self.client = client

    async def open(self, page):
        command = [*os.environ["BROWSER"].split(), page, user]
        self.answer = await asyncio.to_thread(
            subprocess.check_output, command, text=True
        )

    async def callback(self):
        return AuthorizationCodeResult(
            **dict(parse_qsl(urlsplit(self.answer.strip()).query))
        )


async def whoamis(client):
    """A gateway's list does not wait for a member that is slow."""
    while True:
        tools = (await client.list_tools()).tools
        names = [tool.name for tool in tools if tool.name.endswith("whoami")]
        if len(names) == MEMBERS:
            return names
        await asyncio.sleep(0.5)


async def main():
    memory = Memory()
    metadata = OAuthClientMetadata(
        client_name="Python client", redirect_uris=["http://127.0.0.1:1111/back"]
    )
    auth = OAuthClientProvider(
        url, metadata, memory, memory.open, memory.callback, *metadata_url
    )
    async with (
        httpx2.AsyncClient(auth=auth, timeout=120) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        names = await asyncio.wait_for(whoamis(client), 120)
        said = {
            name: (await client.call_tool(name, {})).content[0].text for name in names
        }
        era = client.protocol_version
    print(json.dumps({"token": memory.tokens.access_token, "said": said, "era": era}))


asyncio.run(main())
