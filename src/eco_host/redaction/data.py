"""Any value as JSON data, with its secrets masked."""

import dataclasses
import math
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from eco_host.redaction.names import names_a_secret
from eco_host.redaction.shapes import OPTIONS
from eco_host.redaction.text import MASK, redact_text, secrets_in
from eco_host.values import MAX_DEPTH

LONG_TEXT = 32 * 2**10
Long = Callable[[str], str] | None

#: A key whose value is a secret when one of these keys beside it names one.
_FIELD = ("field", "selector", "element", "label")
_NAMED_BY = {
    "value": ("name", "key", *_FIELD),
    "Value": ("Name", "Key"),
    "ParameterValue": ("ParameterKey",),
    "text": _FIELD,
}
_FOLDER = re.compile(r"[/~.$]|[A-Za-z]:[\\/]|\Z")
_PLAIN_KEYS: set[str] = set()  # those seen so far that are recorded as they are, and say nothing of a value

_redact_short = lru_cache(maxsize=1024)(redact_text)  # tool names and reasons repeat


def redact_data(value: Any, parents: tuple[int, ...] = (), long: Long = None) -> Any:
    kind = type(value)
    if kind is not dict and kind is not list:
        if isinstance(value, str):
            if not value.isascii():
                value = value.encode(errors="backslashreplace").decode()
            if len(value) < 200:
                return _redact_short(value if kind is str else str.__str__(value))
            return long(value) if long and len(value) > LONG_TEXT else redact_text(str.__str__(value))
        if value is None or kind is bool:
            return value
        if isinstance(value, float):
            return float(value) if math.isfinite(value) else str(value)
        if isinstance(value, int):
            if -(2**63) <= value < 2**64:
                return int(value)
            return str(value) if value.bit_length() < 14_000 else hex(value)
    if len(parents) > MAX_DEPTH + 2 or id(value) in parents:
        return "[NESTED]"
    parents += (id(value),)
    if kind is list:
        return _redact_list(value, parents, long)
    if kind is dict or isinstance(value, Mapping):
        return _redact_mapping(value, parents, long)
    if isinstance(value, (list, tuple, set, frozenset)):
        return _redact_list(list(value), parents, long)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return _redact_mapping(
            {f.name: getattr(value, f.name) for f in dataclasses.fields(value)}, parents, long
        )
    try:
        return redact_data(str(value), parents, long)
    except Exception:
        return f"<{type(value).__name__}>"


def _is_secret_name(name: object) -> bool:
    return isinstance(name, str) and len(name) <= 100 and names_a_secret(name)


def _redact_mapping(mapping: Mapping[Any, Any], parents: tuple[int, ...], long: Long) -> dict[str, Any]:
    redacted: dict[str, Any] = {}
    for key, value in mapping.items():
        if type(key) is not str or key not in _PLAIN_KEYS or key in redacted:
            key, secret = _read_key(key, value, mapping)
            if key in redacted:  # two keys were both masked
                key = f"{key}#{len(redacted)}"
            if secret and value is not None and not isinstance(value, bool):
                redacted[key] = MASK
                continue
        if type(value) is str and len(value) < 200 and value.isascii():  # the usual value, without a call
            redacted[key] = _redact_short(value)
        elif (type(value) is int or type(value) is float) and -1e18 < value < 1e18:
            redacted[key] = value
        else:
            redacted[key] = redact_data(value, parents, long)
    return redacted


def _read_key(key: Any, value: object, mapping: Mapping[Any, Any]) -> tuple[str, bool]:
    """A key as it is recorded, and whether its value is a secret."""
    name = str(redact_data(key))
    if name in _NAMED_BY:
        return name, any(_is_secret_name(mapping[label]) for label in _NAMED_BY[name] if label in mapping)
    if name.lower() == "pwd":
        return name, isinstance(value, str) and not _FOLDER.match(value)
    secret = _is_secret_name(key)
    if not secret and name == key and len(name) < 200:
        if len(_PLAIN_KEYS) >= 4096:
            _PLAIN_KEYS.clear()
        _PLAIN_KEYS.add(name)
    return name, secret


def _redact_list(items: list[Any], parents: tuple[int, ...], long: Long) -> list[Any]:
    """An item is masked in a pair such as `["Cookie", x]`, and where it is a command's secret argument."""
    redacted, has_flags, is_secret = [], False, False
    for item in items:
        redacted.append(MASK if is_secret else redact_data(item, parents, long))
        is_flag = isinstance(item, str) and item[:1] == "-"
        has_flags |= is_flag
        is_label = is_flag or (len(items) == 2 and len(redacted) == 1)
        is_secret = is_label and _is_secret_name(item) and bool(re.fullmatch(r"[\w-]+", item))
    if has_flags:
        _mask_arguments(items, redacted)
    return redacted


def _mask_arguments(items: list[Any], redacted: list[Any]) -> None:
    """Read the list as one command. No character of a word may end it, or that command."""
    words = [
        re.sub(r"[\s;&|\"'`\\\ud800-\udfff]", "_", item[:100]) if isinstance(item, str) else "_"
        for item in items[:100]
    ]
    command = " ".join(words)
    for shape, (start, _) in secrets_in(command):
        if shape in OPTIONS:
            i, kept = command.count(" ", 0, start), start - command.rfind(" ", 0, start) - 1
            redacted[i] = redacted[i][:kept] + MASK if kept else MASK
