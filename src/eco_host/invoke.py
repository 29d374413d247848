"""Running a sync or async function for a sync or async caller."""

import inspect
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from eco_host.errors import EcoError

T = TypeVar("T")
#: Runs a tool or an approver, sync or async, in the way that suits the caller.
Invoke = Callable[[Callable[..., Any], tuple[Any, ...], dict[str, Any]], Awaitable[Any]]


class NeedsAcall(EcoError):
    """A sync call met an async function inside a running event loop."""


def drive(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that never suspends; `asyncio.run` would cost thirty times as much."""
    try:
        coroutine.send(None)
    except StopIteration as done:
        return done.value  # type: ignore[no-any-return]
    raise AssertionError("the pipeline suspended in a sync call")


async def invoke_blocking(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    value = function(*args, **kwargs)
    if not hasattr(type(value), "__await__"):
        return value
    import asyncio

    async def wait() -> Any:
        return await value

    if asyncio._get_running_loop() is None:
        try:
            return asyncio.run(wait())
        except asyncio.CancelledError as error:  # no one else has this loop, so the caller did not cancel
            raise RuntimeError("the function cancelled itself") from error
    if inspect.iscoroutine(value):
        value.close()
    raise NeedsAcall("an async function cannot be called from inside an event loop; use `await host.acall()`")


async def invoke_awaiting(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    import asyncio

    if inspect.iscoroutinefunction(function):
        return await function(*args, **kwargs)
    value = await asyncio.to_thread(_guarded, function, args, kwargs)  # a slow one holds up no other task
    return await value if inspect.isawaitable(value) else value


def _guarded(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    try:
        return function(*args, **kwargs)
    except StopIteration as error:  # a future cannot carry this one, and would never finish
        raise RuntimeError("the function raised StopIteration") from error
