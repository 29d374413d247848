"""Mask secrets in whatever is about to be recorded or logged."""

from typing import Any, overload

from eco_host.redaction.data import Long, redact_data
from eco_host.redaction.echoes import mask_echoes
from eco_host.redaction.text import MASK

__all__ = ["MASK", "mask_echoes", "redact"]


@overload
def redact(value: str, *, given: dict[str, Any] | None = None, long: Long = None) -> str: ...
@overload
def redact(value: object, *, given: dict[str, Any] | None = None, long: Long = None) -> Any: ...
def redact(value: object, *, given: dict[str, Any] | None = None, long: Long = None) -> Any:
    """Return `value` as JSON data, with secrets masked by key name and by shape.

    What JSON cannot hold (NaN, an integer over 64 bits, any other object) becomes text, and a lone
    surrogate becomes its escape. `given` are the arguments of the call that `value` came from: a secret
    among them is masked wherever `value` repeats it. `long` takes over for each text of more than 32 KiB,
    for a caller that keeps only part of it and masks that itself.
    """
    redacted = redact_data(value, (), long)
    return mask_echoes(redacted, given) if given else redacted
