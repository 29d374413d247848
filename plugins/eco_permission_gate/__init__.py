"""The permission gate: risk levels L1-L4, wildcard rules and hot reload."""

from eco_permission_gate.grants import Grant
from eco_permission_gate.lint import Finding
from eco_permission_gate.plugin import (
    cli_commands,
    plugin_setup,
    tools_dispatch,
    tools_pre_execute,
    tools_result,
)
from eco_permission_gate.service import Gate
from eco_permission_gate.settings import GateSettings

name = "eco-permission-gate"

__all__ = [
    "Finding",
    "Gate",
    "GateSettings",
    "Grant",
    "cli_commands",
    "name",
    "plugin_setup",
    "tools_dispatch",
    "tools_pre_execute",
    "tools_result",
]
