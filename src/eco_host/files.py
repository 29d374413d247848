"""Files and folders for state: private, and never seen half written."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO


def make_private_dir(path: Path) -> Path:
    """Create a folder, and each missing parent, for the user alone. Existing ones stay as they are."""
    if not path.is_dir():
        make_private_dir(path.parent)
        path.mkdir(0o700, exist_ok=True)
    return path


@contextmanager
def replacing(path: Path, *, sync: bool = True) -> Iterator[TextIO]:
    """A UTF-8 file that takes the place and mode of `path` when the block ends. A new one is private."""
    descriptor, draft = tempfile.mkstemp(".tmp", ".eco-", path.parent)
    try:
        with open(descriptor, "w", encoding="utf-8", newline="") as file:
            yield file
            file.flush()
            if sync:
                os.fsync(descriptor)
        with suppress(FileNotFoundError):
            shutil.copymode(path, draft)
        os.replace(draft, path)
    except BaseException:
        Path(draft).unlink(missing_ok=True)
        raise
