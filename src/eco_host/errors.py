"""Errors whose message is written for the user."""


class EcoError(Exception):
    """A failure that is shown as its message, with no traceback."""


class ConfigError(EcoError):
    """A setting or a user's file is wrong. The message names the file, place and cause."""


class PluginError(EcoError):
    """A plugin cannot be found or loaded, or registers something invalid."""


def describe(error: BaseException) -> str:
    """One line for an exception: ours speak for themselves, others show their type."""
    if isinstance(error, EcoError):
        return str(error)
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}"
    try:
        return f"{type(error).__name__}: {error}".removesuffix(": ")
    except Exception:  # its own `__str__` is broken
        return type(error).__name__
