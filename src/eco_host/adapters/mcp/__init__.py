"""MCP over stdio: `server` offers a host's tools, and `proxy` guards those of another server."""
