"""Calls the fixture's `inspect` with the official Python client, and exports the client's own spans."""

import asyncio
import json
import sys

from mcp import Client
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor


async def main():
    async with Client(sys.argv[1]) as client:
        result = await client.call_tool("inspect", {})
    print(json.dumps(result.structured_content["value"]))


provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)
asyncio.run(main())
