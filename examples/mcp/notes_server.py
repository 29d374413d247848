"""An ordinary MCP server. It knows nothing of eco-host."""

from mcp.server import MCPServer

server = MCPServer("notes", log_level="WARNING")
notes = {"shopping": "tea, rice", "tax 2026": "filed in March"}


@server.tool()
def read_note(title: str) -> str:
    """Read a note."""
    return notes[title]


@server.tool()
def delete_note(title: str) -> str:
    """Delete a note for good."""
    del notes[title]
    return f"deleted {title}"


server.run()
