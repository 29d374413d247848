"""The gate's tool for models."""

from typing import Any

from eco_host import Context
from eco_permission_gate.service import Gate


def add_tools(ctx: Context, service: Gate) -> None:
    def eco_policy_reload() -> dict[str, Any]:
        """Read the permission policy's files again. If one is broken, the last good policy stays."""
        return service.reload()

    ctx.add_tool(eco_policy_reload, level="L2")
