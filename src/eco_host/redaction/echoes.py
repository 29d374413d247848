"""A secret that was known by its name in a call, and comes back bare in an error or a result."""

import json
import re
from collections.abc import Iterator
from itertools import repeat
from typing import Any

from eco_host.redaction.data import redact_data
from eco_host.redaction.text import MASK

MIN_ECHO = 4  # a shorter secret would match ordinary text
MAX_ECHO_WORK = 10**8  # secrets times characters; past it, the whole text is masked

# pydantic quotes its input cut short, which is no exact echo.
_PYDANTIC_INPUT = re.compile(r"(?<=input_value=).{0,100}?(?=, input_type=)")


def mask_echoes(value: Any, given: dict[str, Any]) -> Any:
    """Mask in JSON data only what repeats a secret of `given`."""
    return without(value, echoes_of(given))


def echoes_of(given: dict[str, Any]) -> list[str]:
    """The secrets in a call's arguments, longest first, as typed and as Python or JSON quote them."""
    if (redacted := redact_data(given)) == given:
        return []
    secrets = {
        spelling
        for hidden in _hidden(given, redacted)
        for text in (hidden, hidden.rpartition(" ")[2])  # `Bearer x` comes back as `x`
        if len(text) >= MIN_ECHO
        for spelling in (text, repr(text)[1:-1], json.dumps(text)[1:-1])
    }
    return sorted(secrets, key=len, reverse=True)


def without(value: Any, echoes: list[str]) -> Any:
    return _without(value, echoes, [MAX_ECHO_WORK]) if echoes else value


def _hidden(value: Any, redacted: Any) -> Iterator[str]:
    """Each piece of `value` that is a mask in `redacted`."""
    if isinstance(value, dict):
        value, redacted = list(value.values()), redacted if isinstance(redacted, str) else redacted.values()
    if isinstance(value, list):
        for pair in zip(value, repeat(redacted) if isinstance(redacted, str) else redacted, strict=False):
            yield from _hidden(*pair)
    elif redacted == MASK and not isinstance(value, bool | None):
        yield str(value)
    elif isinstance(value, str) and MASK in redacted:
        first, *others = redacted.split(MASK)
        start = len(first)
        for kept in others:
            if (end := value.find(kept, start + 1) if kept else len(value)) < 0:
                return
            yield value[start:end].strip("\"'")
            start = end + len(kept)


def _without(value: Any, secrets: list[str], room: list[int]) -> Any:
    if isinstance(value, dict):
        return {_without(key, secrets, room): _without(item, secrets, room) for key, item in value.items()}
    if isinstance(value, list):
        return [_without(item, secrets, room) for item in value]
    if not isinstance(value, str):
        return value
    room[0] -= (len(secrets) - 1) * (len(value) + 50)
    if room[0] < 0:
        return MASK
    for secret in secrets:
        value = value.replace(secret, MASK)
    return _PYDANTIC_INPUT.sub(MASK, value)
