"""Any value as JSON data, with its secrets masked."""

import dataclasses
import math
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from eco_host.redaction.shapes import MASK, names_a_secret, redact_text
from eco_host.values import MAX_DEPTH

LONG_TEXT = 32 * 2**10
Long = Callable[[str], str] | None

_redact_short = lru_cache(maxsize=1024)(redact_text)  # keys, tool names and reasons repeat


def redact_data(value: Any, parents: list[int], long: Long = None) -> Any:
    if type(value) is dict and not parents:
        return _redact_mapping(value, [id(value)], long)
    if isinstance(value, str):
        if not value.isascii():
            value = value.encode(errors="backslashreplace").decode()
        if len(value) < 200:
            return _redact_short(str.__str__(value))
        return long(value) if long and len(value) > LONG_TEXT else redact_text(value)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        if -(2**63) <= value < 2**64:
            return int(value)
        return str(value) if value.bit_length() < 14_000 else hex(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(value)
    if len(parents) > MAX_DEPTH + 2 or id(value) in parents:
        return "[NESTED]"
    parents = [*parents, id(value)]
    if isinstance(value, (dict, Mapping)):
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


@lru_cache(maxsize=1024)
def _read_key(key: object) -> tuple[str, bool]:
    """A key as it is recorded, and whether its value is a secret."""
    name = redact_data(key, [])
    return name if isinstance(name, str) else str(name), _is_secret_name(key)


def _redact_mapping(mapping: Mapping[Any, Any], parents: list[int], long: Long = None) -> dict[str, Any]:
    labelled = "value" in mapping and _is_secret_name(mapping.get("name") or mapping.get("key"))
    redacted: dict[str, Any] = {}
    for key, value in mapping.items():
        name, secret = _read_key(key) if type(key) is str and len(key) < 200 else _read_key.__wrapped__(key)
        if name in redacted:  # two keys were both masked
            name = f"{name}#{len(redacted)}"
        if (secret or (labelled and key == "value")) and value is not None and not isinstance(value, bool):
            redacted[name] = MASK
        elif type(value) is str and len(value) < 200 and value.isascii():  # the usual value, without a call
            redacted[name] = _redact_short(value)
        else:
            redacted[name] = redact_data(value, parents, long)
    return redacted


def _redact_list(items: list[Any], parents: list[int], long: Long = None) -> list[Any]:
    """An item is masked after a flag such as `--password`, and in a pair such as `["Cookie", x]`."""
    redacted = [redact_data(item, parents, long) for item in items]
    for i, name in enumerate(items[:-1]):
        is_label = isinstance(name, str) and (name[:1] == "-" or len(items) == 2)
        if is_label and re.fullmatch(r"[\w-]+", name) and _is_secret_name(name):
            redacted[i + 1] = MASK
    return redacted
