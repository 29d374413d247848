from types import SimpleNamespace

import pytest

from eco_host import hookimpl


@pytest.fixture
def plugin():
    """Makes a plugin from a name and its hook functions."""

    def make(name="test", **hooks):
        return SimpleNamespace(name=name, **{hook: hookimpl(function) for hook, function in hooks.items()})

    return make


@pytest.fixture
def raises():
    """Makes a function of no arguments that raises the given error."""

    def make(error):
        def function():
            raise error

        return function

    return make
