"""Checks the target that is its argument with FastMCP's client, which has no model."""

import asyncio
import sys

from calls import CALLS, plain
from fastmcp import Client
from fastmcp.client.transports import StdioTransport

from target import Target


async def main(target: Target) -> None:
    transport = target.url or StdioTransport(target.program, [], target.variables, keep_alive=False)
    async with Client(transport) as client:
        listed = sorted(tool.name for tool in await client.list_tools())
        assert listed == sorted(call.tool for call in CALLS), listed

        for call in CALLS:
            result = await client.call_tool(call.tool, call.arguments)
            content = "".join(block.model_dump_json() for block in result.content)
            assert plain(call.expected) in plain(content), (call, content)
            # The client only logs a result that it cannot fit to the output schema.
            assert (result.data is None) == (result.structured_content is None), (call, result)

        total = await client.call_tool("add", {"a": 1, "b": 2})
        assert total.data == 3, total.data


asyncio.run(main(Target.from_json(sys.argv[1])))
