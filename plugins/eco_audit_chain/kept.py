"""Checkpoints and public keys in files that people keep and pass on."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from eco_audit_chain.records import AuditError
from eco_audit_chain.signing import HEX32, Statement
from eco_audit_chain.verifier import Kept
from eco_host import read_text

_WORD = re.compile(r"\S")


def checkpoints(path: Path) -> Iterator[Kept]:
    """Every checkpoint in a file: JSON objects one after another, in any layout."""
    text, decoder, at, line = read_text(path), json.JSONDecoder(), 0, 1
    if not text.strip():
        raise AuditError(f"{path}: the file holds no checkpoint")
    while found := _WORD.search(text, at):
        line += text.count("\n", at, found.start())
        try:
            data, at = decoder.raw_decode(text, found.start())
        except (ValueError, RecursionError):
            raise AuditError(f"{path}:{line}: expected what `eco-host audit checkpoint` prints") from None
        if not (statement := Statement.check("checkpoint", data)):
            raise AuditError(f"{path}:{line}: this is not a checkpoint, or it was changed after signing")
        yield Kept(f"{path}:{line}", statement)
        line += text.count("\n", found.start(), at)


def public_key(given: str | os.PathLike[str]) -> str:
    """A key in hex, given as such or in a file."""
    key = os.fspath(given).strip().lower()
    if not HEX32.fullmatch(key) and os.path.exists(given):
        key = read_text(Path(given)).strip().lower()
    if not HEX32.fullmatch(key):
        raise AuditError(
            f"{given}: expected the 64 hex digits that `eco-host audit key` prints, or a file of them"
        )
    return key
