"""The hosts that a call names."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from eco_permission_gate.globs import HOLE

#: Stands for a host that is computed, or that clients would read in different ways.
UNKNOWN = HOLE

_URL = re.compile(r"(?:://|\b(?:https?|wss?|ftp):(?!//))[/\\]*+([^\s/?#\"'<>`]*+)", re.IGNORECASE)
_SCP = re.compile(r"[\w.-]++@([\w.-]++):|([\w-]++\.[\w.-]++):(?!//)")
_HOST = re.compile(r"(\[[0-9a-f:.]++\]|[a-z0-9_.*-]++)(?::[0-9]*+)?")
_HOST_KEY = re.compile(r"(?:url|uri|host|hostname|domain|endpoint|server)s?\Z", re.IGNORECASE)
_TEXT_KEYS = {"content", "contents", "file_text", "old_str", "new_str", "old_string", "new_string", "patch"}


def normalise(authority: str) -> str:
    """The host of `user@Host.:80`, in lower-case ASCII."""
    if "\\" in authority or UNKNOWN in authority or len(authority) > 2048:
        return UNKNOWN
    host = unquote(authority.rpartition("@")[2]).lower()
    with suppress(UnicodeError):
        host = host if host.isascii() else host.encode("idna").decode()
    return match[1].rstrip(".") if (match := _HOST.fullmatch(host)) else UNKNOWN


def in_text(text: str) -> Iterator[str]:
    """The host of each URL in prose or in a word."""
    for match in _URL.finditer(text):
        if match[1] and not text.endswith("file", 0, match.start()):
            yield normalise(match[1].rstrip(".,;:!)"))


def of_address(address: str) -> str:
    """The host of text that is one address as a whole, with or without its scheme."""
    rest = re.sub(r"^\s*+(?:[A-Za-z][\w+.-]*+://|(?i:https?):)?[/\\]*+", "", address)
    return normalise(re.split(r"[/?#]", rest, maxsplit=1)[0].strip())


def in_command(words: list[str], remotes: list[str]) -> list[str]:
    """`remotes` are the operands that are known to be addresses."""
    hosts = [of_address(remote) for remote in remotes]
    for word in words[1:]:
        hosts += in_text(word)
        if word.startswith(UNKNOWN):
            hosts.append(UNKNOWN)
        elif words[0] in ("git", "scp", "rsync") and (match := _SCP.match(word)):
            hosts.append(normalise(match[1] or match[2]))
    return hosts


def in_arguments(value: Any, key: str = "") -> Iterator[str]:
    """Hosts in a tool's arguments, but not in the text of a file."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from in_arguments(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from in_arguments(item, key)
    elif isinstance(value, str) and value and key not in _TEXT_KEYS:
        yield from [of_address(value)] if _HOST_KEY.search(key) else in_text(value)
