"""Arguments as JSON values: checked, bounded and copied."""

import math
from collections.abc import Mapping, Sized
from typing import Any

from eco_host.errors import EcoError

MAX_BYTES = 16 * 2**20
MAX_DEPTH = 64
MAX_INT_BITS = 14_000  # Python refuses to print an integer of over 4,300 digits

_TOO_LARGE = f"arguments are over {MAX_BYTES >> 20} MiB"


class ArgumentError(EcoError):
    """A call's arguments are not JSON, are too large, or do not fit the tool."""


def snapshot(args: object) -> dict[str, Any]:
    """Copy a call's arguments into plain JSON values, or raise `ArgumentError`."""
    if type(args) is not dict and not isinstance(args, Mapping):
        raise ArgumentError(f"arguments must be a JSON object, not {type(args).__name__}")
    try:
        return _take_mapping(args, 1, [MAX_BYTES])
    except UnicodeEncodeError:
        raise ArgumentError("arguments hold a lone surrogate, which is not Unicode text") from None


def _take(value: Any, depth: int, room: list[int]) -> Any:
    """Charge `value` to the bytes left in `room` before descending, so that the work is bounded too."""
    if type(value) is dict:
        value = _take_mapping(value, depth, room)
    elif isinstance(value, str):
        value = str.__str__(value)
        room[0] -= len(value) if value.isascii() else len(value.encode())
    elif value is None or isinstance(value, bool):
        room[0] -= 3
    elif isinstance(value, int):
        value = int(value)
        if value.bit_length() > MAX_INT_BITS:
            raise ArgumentError(f"arguments hold an integer of over {MAX_INT_BITS:,} bits")
        room[0] -= value.bit_length() * 3 // 10
    elif isinstance(value, float):
        value = float(value)
        if not math.isfinite(value):
            raise ArgumentError(f"arguments hold {value}, which is not a JSON number")
        room[0] -= 2
    elif isinstance(value, (list, tuple)):
        _enter(value, depth, room)
        value = [_take(item, depth + 1, room) for item in value]
    elif isinstance(value, Mapping):
        value = _take_mapping(value, depth, room)
    else:
        raise ArgumentError(f"arguments hold a {type(value).__name__}, which is not a JSON value")
    if room[0] < 0:
        raise ArgumentError(_TOO_LARGE)
    return value


def _enter(container: Sized, depth: int, room: list[int]) -> None:
    room[0] -= 2 * len(container)
    if depth > MAX_DEPTH:
        raise ArgumentError(f"arguments are nested over {MAX_DEPTH} levels deep")
    if room[0] < 0:
        raise ArgumentError(_TOO_LARGE)


def _take_mapping(mapping: Mapping[Any, Any], depth: int, room: list[int]) -> dict[str, Any]:
    _enter(mapping, depth, room)
    copied = {}
    for key, item in mapping.items():
        if type(key) is type(item) is str and key.isascii() and item.isascii():  # the usual pair
            room[0] -= len(key) + len(item)
            copied[key] = item
        elif isinstance(key, str):
            copied[_take(key, depth, room)] = _take(item, depth + 1, room)
        else:
            raise ArgumentError(f"arguments hold a key of type {type(key).__name__}; JSON keys are text")
    if room[0] < 0:
        raise ArgumentError(_TOO_LARGE)
    return copied


def clone(value: Any) -> Any:
    """Copy the containers of a snapshot; its text and numbers cannot change and are shared."""
    copied = value.copy()
    for key, item in value.items() if type(value) is dict else enumerate(value):
        if type(item) is dict or type(item) is list:
            copied[key] = clone(item)
    return copied
