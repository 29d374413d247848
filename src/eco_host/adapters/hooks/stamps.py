"""Noticing that files have changed."""

import os
from collections.abc import Iterable

Stamp = tuple[int, int, int] | None


def _stamp(path: str) -> Stamp:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_ctime_ns, found.st_size, found.st_ino


class Stamps:
    def __init__(self) -> None:
        self._stamps: dict[str, Stamp] = {}

    def watch(self, paths: Iterable[object]) -> bool:
        """Note how these files are now, and say whether any was not watched before."""
        new = {str(path) for path in paths if path} - self._stamps.keys()
        self._stamps |= {path: _stamp(path) for path in new}
        return bool(new)

    def changed(self) -> bool:
        return any(_stamp(path) != stamp for path, stamp in self._stamps.items())
