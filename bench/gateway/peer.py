"""Runs another project's gateway, set up for speed: peer.py KIND PORT PREFIX=URL..."""

import asyncio
import json
import os
import secrets
import sys
import threading
import time
from contextlib import AsyncExitStack
from pathlib import Path
from urllib.request import Request, urlopen


async def fastmcp(port: int, members: dict[str, str]) -> None:
    os.environ.update(FASTMCP_LOG_LEVEL="ERROR")
    from fastmcp import Client, FastMCP
    from fastmcp.server import create_proxy

    gateway = FastMCP("gateway")
    async with AsyncExitStack() as connections:
        for prefix, url in members.items():
            # A client that is connected already is used for every request.
            client = await connections.enter_async_context(Client(url))
            gateway.mount(create_proxy(client), namespace=prefix)
        await gateway.run_http_async(
            port=port,
            show_banner=False,
            log_level="warning",
            json_response=True,
            stateless_http=True,
            uvicorn_config={"access_log": False},
        )


def litellm(port: int, members: dict[str, str]) -> None:
    servers = {
        prefix: {"url": url, "transport": "http", "allow_all_keys": True}
        for prefix, url in members.items()
    }
    Path("config.yaml").write_text(json.dumps({"mcp_servers": servers}))
    os.environ.update(LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_LOG="ERROR")
    # Like the others it checks no token, on a network that has only loopback.
    os.environ.update(LITELLM_DANGEROUSLY_PERMIT_WEAK_OR_UNSET_MASTER_KEY="true")
    program = str(Path(sys.executable).with_name("litellm"))
    flags = ["--config=config.yaml", "--host=127.0.0.1", f"--port={port}"]
    os.execv(program, [program, *flags, "--telemetry=False"])


def register(port: int, members: dict[str, str]) -> None:
    for prefix, url in members.items():
        body = json.dumps({"name": prefix, "url": url, "transport": "STREAMABLEHTTP"})
        headers = {"Content-Type": "application/json"}
        request = Request(f"http://127.0.0.1:{port}/gateways", body.encode(), headers)
        for _ in range(600):
            try:
                urlopen(request).close()
                break
            except OSError as error:
                print(error, getattr(error, "read", str)(), file=sys.stderr)
                time.sleep(0.2)


def contextforge(port: int, members: dict[str, str]) -> None:
    import uvicorn

    off = """AUTH_REQUIRED CSRF_ENABLED RATE_LIMITING_ENABLED SSRF_PROTECTION_ENABLED
        COMPRESSION_ENABLED STRUCTURED_LOGGING_ENABLED DB_METRICS_RECORDING_ENABLED"""
    secret = """JWT_SECRET_KEY AUTH_ENCRYPTION_SECRET PLATFORM_ADMIN_PASSWORD
        DEFAULT_USER_PASSWORD BASIC_AUTH_PASSWORD"""
    os.environ.update(dict.fromkeys(off.split(), "false"), LOG_LEVEL="ERROR")
    os.environ.update({name: secrets.token_urlsafe(48) for name in secret.split()})
    os.environ.update(ALLOW_UNAUTHENTICATED_ADMIN="true", DISABLE_ACCESS_LOG="true")
    threading.Thread(target=register, args=(port, members), daemon=True).start()
    uvicorn.run("mcpgateway.main:app", port=port, log_level="error", access_log=False)


def main() -> None:
    kind, port, *pairs = sys.argv[1:]
    members = dict(pair.split("=", 1) for pair in pairs)
    if kind == "fastmcp":
        asyncio.run(fastmcp(int(port), members))
    else:
        {"litellm": litellm, "contextforge": contextforge}[kind](int(port), members)


main()
