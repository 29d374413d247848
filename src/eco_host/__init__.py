"""A plugin host for the tool calls of AI agents."""

from eco_host.approval import ApprovalRequest, Approver, terminal_approver
from eco_host.calls import Approval, Call, CallError, ErrorCode, Origin, Result
from eco_host.config import Settings
from eco_host.context import Context
from eco_host.decisions import Decision, Kind, Level, Part
from eco_host.documents import Document, read_text
from eco_host.errors import ConfigError, EcoError, PluginError, describe
from eco_host.files import make_private_dir, replacing
from eco_host.hookspecs import hookimpl
from eco_host.host import Host
from eco_host.pipeline import Ticket
from eco_host.redaction import redact
from eco_host.schema import AnyCase, Listed, OptionalPath, Section, SettingPath
from eco_host.text import printable, shorten, suggest
from eco_host.tools import Tool

__all__ = [
    "AnyCase",
    "Approval",
    "ApprovalRequest",
    "Approver",
    "Call",
    "CallError",
    "ConfigError",
    "Context",
    "Decision",
    "Document",
    "EcoError",
    "ErrorCode",
    "Host",
    "Kind",
    "Level",
    "Listed",
    "OptionalPath",
    "Origin",
    "Part",
    "PluginError",
    "Result",
    "Section",
    "SettingPath",
    "Settings",
    "Ticket",
    "Tool",
    "describe",
    "hookimpl",
    "make_private_dir",
    "printable",
    "read_text",
    "redact",
    "replacing",
    "shorten",
    "suggest",
    "terminal_approver",
]
