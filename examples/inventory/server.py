"""An inventory server in front of a stock API, on stdio or on Streamable HTTP.

It holds the API's credential and does no authentication of its own: the adapter
has decided who may call which tool, and says who is calling in `_meta`.
"""

import os
import sys
from pathlib import Path

import httpx2
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("inventory", version="1.0.0", log_level="WARNING")
stock_api = httpx2.AsyncClient(base_url=os.environ["STOCK_API"], timeout=None)


async def stock(ctx: Context, sku: str, update: dict[str, object] | None) -> int:
    meta: dict[str, object] = dict(ctx.request_context.meta or {})
    caller = meta.get("dev.mcp-operator/caller")
    headers = {
        "Authorization": f"Bearer {Path('/run/secrets/stock-api/token').read_text()}",
        "X-On-Behalf-Of": caller["subject"] if isinstance(caller, dict) else "nobody",
    }
    response = await stock_api.request(
        "POST" if update else "GET",
        "/stock",
        params={"sku": sku},
        json=update,
        headers=headers,
    )
    if response.status_code == 404:
        raise ToolError(f"There is no item {sku}")
    return int(response.raise_for_status().json()["quantity"])


@server.tool()
async def inventory_lookup(sku: str, ctx: Context) -> int:
    """Says how many of an item are in stock."""
    await ctx.report_progress(0, 1, "Asking the stock API")
    return await stock(ctx, sku, None)


@server.tool()
async def inventory_update(
    sku: str, change: int, idempotency_key: str, ctx: Context, note: str = ""
) -> int:
    """Changes an item's stock. A retry with the same key is applied only once."""
    update = {"change": change, "key": idempotency_key, "note": note}
    return await stock(ctx, sku, update)


@server.resource("spec://items/{name}")
def specification(name: str) -> str:
    """An item's specification."""
    return f"Specification of {name}"


server.run("streamable-http" if sys.argv[1:] == ["http"] else "stdio")
