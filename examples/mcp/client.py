"""An MCP client uses a guarded server, then asks eco-host's own server what was recorded.

It needs the extra `mcp`. All files go to a scratch folder.
"""

import asyncio
import json
import sys
import tempfile
from pathlib import Path

from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult

HERE = Path(__file__).resolve().parent


def eco_host(home, *args):
    env = {"ECO_HOME": home, "ECO_CONFIG": str(HERE / "eco.yaml")}
    return StdioServerParameters(command=sys.executable, args=["-m", "eco_host", "mcp", *args], env=env)


async def say_yes(context, question):
    print(f"{question.message}\nyes")
    return ElicitResult(action="accept")


async def main(home):
    proxy = eco_host(home, "proxy", "--name", "notes", "--", sys.executable, str(HERE / "notes_server.py"))
    async with Client(proxy, elicitation_callback=say_yes) as notes:
        for tool, title in [
            ("read_note", "shopping"),
            ("delete_note", "shopping"),
            ("delete_note", "tax 2026"),
        ]:
            result = await notes.call_tool(tool, {"title": title})
            print(f"{tool}({title!r}) -> {result.content[0].text}\n")

    async with Client(eco_host(home, "serve")) as host:
        found = await host.call_tool("eco_audit_query", {"operation": "tool_call"})
        for record in reversed(json.loads(found.content[0].text)):
            print(record["decision"], record["level"], record["what"])
        found = await host.call_tool("eco_memory_search", {"query": "tax records"})
        print(json.loads(found.content[0].text)[0]["node"]["content"])


with tempfile.TemporaryDirectory() as scratch:
    asyncio.run(main(scratch))
