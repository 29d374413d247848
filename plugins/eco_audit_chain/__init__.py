"""The audit chain: a record of every tool call that survives crashes and shows tampering."""

from eco_audit_chain.plugin import cli_commands, plugin_setup, tools_dispatch, tools_result
from eco_audit_chain.records import AuditError
from eco_audit_chain.service import Audit
from eco_audit_chain.settings import AuditSettings

name = "eco-audit-chain"

__all__ = [
    "Audit",
    "AuditError",
    "AuditSettings",
    "cli_commands",
    "name",
    "plugin_setup",
    "tools_dispatch",
    "tools_result",
]
