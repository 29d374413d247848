"""A 2026-07-28 server on the SDK, whose tool has a question of its own."""

import asyncio

from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server


async def list_tools(ctx, params):
    return types.ListToolsResult(tools=[types.Tool(name="greet", input_schema={"type": "object"})])


async def call_tool(ctx, params):
    if params.request_state is None:
        form = types.ElicitRequestFormParams(
            message="Your name?",
            requested_schema={"type": "object", "properties": {"name": {"type": "string"}}},
        )
        return types.InputRequiredResult(
            input_requests={"name": types.ElicitRequest(params=form)}, request_state="Hello"
        )
    text = f"{params.request_state}, {params.input_responses['name'].content['name']}"
    return types.CallToolResult(content=[types.TextContent(text=text)])


async def main():
    server = Server("asks", on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as (read, write):
        await server.run(read, write, server.create_initialization_options())


asyncio.run(main())
