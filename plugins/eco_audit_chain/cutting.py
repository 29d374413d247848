"""Fit any JSON value into a number of bytes, leaving a digest wherever something is cut."""

from typing import Any

from orjson import dumps

from eco_audit_chain.records import sm3
from eco_host import redact

MAX_ENTRY = 32 * 2**10
MAX_TEXT = 4 * 2**10
MAX_NAME = 256  # also the least room that a value is given, which must hold a mark
_MARGIN = 12 * 2**10  # longer than a private key


class Cut(str):
    """Text that is already cut. Cutting it further keeps its mark."""

    mark: str


def masked_ends(text: str, given: dict[str, Any] | None = None) -> str:
    """A very long text, cut, with only its ends masked: masking all of it could take seconds.

    Each end is masked together with a margin that is then dropped, as a secret may straddle its edge.
    """
    head = redact(text[: MAX_TEXT + _MARGIN], given=given)[:-_MARGIN]
    tail = redact(text[-MAX_TEXT // 4 - _MARGIN :], given=given)[_MARGIN:]
    mark = _mark(len(text), "characters", text.encode())
    cut = Cut(f"{head[: MAX_TEXT * 3 // 4]}…{mark}…{tail[-MAX_TEXT // 4 :]}")
    cut.mark = mark
    return cut


def fit(value: Any, room: int = MAX_ENTRY) -> Any:
    """`value` within `room` bytes of JSON, with no text in it over `MAX_TEXT`."""
    encoded = dumps(value)
    if len(encoded) <= room and len(encoded) <= MAX_TEXT:
        return value
    if isinstance(value, str):
        return _cut_text(value, min(room, MAX_TEXT))

    mark = _mark(len(value), "items", encoded) if len(encoded) > room else ""
    room -= len(dumps({"…": mark})) if mark else 1
    names, items, sizes, needed = [], [], [], 0
    for name, item in value.items() if isinstance(value, dict) else ((None, item) for item in value):
        name = name and fit(name, MAX_NAME)
        frame, size = 1 if name is None else len(dumps(name)) + 2, len(dumps(item))
        needed += min(size, MAX_NAME)
        if needed + frame > room:
            break
        room -= frame
        names.append(name)
        items.append(item)
        sizes.append(size)

    # Smallest first: what one does not use of its equal share goes to the larger ones.
    for done, i in enumerate(sorted(range(len(items)), key=sizes.__getitem__)):
        if sizes[i] > (share := room // (len(items) - done)) or sizes[i] > MAX_TEXT:
            items[i] = fit(items[i], share)
            sizes[i] = len(dumps(items[i]))
        room -= sizes[i]
    if len(items) < len(value):
        names.append("…")
        items.append(mark)
    return dict(zip(names, items, strict=True)) if isinstance(value, dict) else items


def _mark(count: int, unit: str, whole: bytes) -> str:
    return f"[cut from {count} {unit}, sm3 {sm3(whole).decode()}]"


def _cut_text(text: str, room: int) -> str:
    """Keep both ends, so that padding at the start of a command does not hide the rest."""
    mark = text.mark if isinstance(text, Cut) else _mark(len(text), "characters", text.encode())
    keep = min(room, len(text))
    while True:
        cut = f"{text[: keep - keep // 4]}…{mark}…{text[len(text) - keep // 4 :]}"
        if (size := len(dumps(cut))) <= room:
            return cut
        keep = keep * room // size
