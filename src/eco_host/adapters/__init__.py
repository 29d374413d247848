"""The same pipeline in front of other agents. An adapter only translates."""

from collections.abc import Iterator
from contextlib import contextmanager

from eco_host import EcoError


class MissingExtra(EcoError, ImportError):
    """An adapter's optional dependencies are not installed."""


@contextmanager
def requiring(extra: str) -> Iterator[None]:
    """Turn a failed import in the block into an error that gives the install command."""
    try:
        yield
    except ImportError as error:
        raise MissingExtra(f'{error}; in a clone of eco-host, run: pip install ".[{extra}]"') from error
