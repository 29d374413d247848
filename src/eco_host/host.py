"""The host: plugins, tools and the calls between them."""

import os
import threading
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Self, TypeVar, Unpack, overload

from eco_host.approval import Approver
from eco_host.calls import Origin, Result
from eco_host.config import Config, ConfigSource, default_home
from eco_host.context import Context, Registry
from eco_host.decisions import Decision
from eco_host.errors import PluginError
from eco_host.invoke import drive, invoke_awaiting, invoke_blocking
from eco_host.pipeline import Pipeline, Ticket
from eco_host.plugins import BUNDLED, Plugins, installed, name_of, resolve
from eco_host.tools import Tool

F = TypeVar("F", bound=Callable[..., Any])
Args = Mapping[str, Any] | None


class Host:
    """Runs tool calls through plugins. It is safe to share between threads and tasks.

    `plugins` are entry-point names and plugin objects; None means every installed one.
    `config` maps plugin names to their settings, or is the path of a YAML file that does.
    `approver` answers asks. `home` stands in for `ECO_HOME`, and `cwd` for the current folder.
    """

    def __init__(
        self,
        plugins: Iterable[object] | None = None,
        config: ConfigSource = None,
        approver: Approver | None = None,
        *,
        home: str | os.PathLike[str] | None = None,
        cwd: str | os.PathLike[str] | None = None,
    ) -> None:
        self.approver = approver
        self._installed = installed()
        wanted: dict[str, object] = {}
        if isinstance(plugins, Mapping) or not isinstance(plugins, Iterable | None):
            raise PluginError("`plugins` is a list of names and objects; settings go in `config=`")
        known = sorted({*BUNDLED, *self._installed})
        listed = known if plugins is None else [plugins] if isinstance(plugins, str) else plugins
        for plugin in listed:
            if (name := name_of(plugin, wanted, self._installed.values())) in wanted:
                raise PluginError(f"the plugin {name!r} is loaded twice")
            wanted[name] = plugin
        folder = Path(home).expanduser().absolute() if home else default_home()
        self._config = Config(config, folder, Path(cwd or "").expanduser().absolute(), {*known, *wanted})
        self._registry = Registry(folder, self._config)
        self._plugins = Plugins(self._registry)
        self._loading = threading.RLock()
        self.ctx = Context("host", self._registry)
        self._pipeline = Pipeline(self._plugins, self._registry.tools, self.ctx)
        for path in filter(None, [folder, self._config.file]):
            self.ctx.own(path)
        try:
            for name, plugin in wanted.items():
                if self._config.enabled(name):
                    self._plugins.load(name, resolve(plugin, self._installed))
        except BaseException:
            self.close()
            raise

    def load(self, plugin: object, settings: Mapping[str, Any] | None = None) -> str:
        """Load one more plugin, by entry-point name or as an object, and return its name.

        `settings` take the place of its section in a config mapping, and beat the environment and a file.
        """
        with self._loading:
            if self._pipeline.closed:
                raise PluginError("the host is closed")
            name = name_of(plugin, self.plugins, self._installed.values())
            with self._config.adding(name, settings):
                self._plugins.load(name, resolve(plugin, self._installed))
            return name

    def unload(self, plugin: object) -> None:
        """Unload a plugin, by name or as the object, and undo all that it registered."""
        with self._loading:
            self._plugins.unload(self._plugins.name(plugin))

    @property
    def plugins(self) -> list[str]:
        """The names of the loaded plugins, in load order."""
        return list(self._plugins.contexts)

    @property
    def services(self) -> dict[str, str]:
        """Each service's name, and the plugin that provides it."""
        return {name: owner for name, (_, owner) in self._registry.services.copy().items()}

    @property
    def tools(self) -> dict[str, Tool]:
        return self._registry.tools.copy()

    def tool_schemas(self) -> list[dict[str, Any]]:
        """Every tool for a model: `name`, `description`, and `parameters` as JSON Schema."""
        return [tool.schema() for tool in self.tools.values()]

    @overload
    def tool(self, function: F, /, **options: str | None) -> F: ...
    @overload
    def tool(self, /, **options: str | None) -> Callable[[F], F]: ...
    def tool(self, function: F | None = None, /, **options: str | None) -> F | Callable[[F], F]:
        """Register a function as a tool. The options are `name`, `description` and `level`."""

        def register(function: F) -> F:
            self.ctx.add_tool(function, **options)
            return function

        return register if function is None else register(function)

    def check(self, tool: str, args: Args = None, **origin: Unpack[Origin]) -> Decision:
        """What the policy says about a call to any tool name. Nothing runs or is recorded."""
        return self._pipeline.check(tool, args, origin)

    def call(self, tool: str, args: Args = None, **origin: Unpack[Origin]) -> Result:
        """Run a tool through the plugins. Every failure is in the result."""
        return drive(
            self._pipeline.run(self._pipeline.admit(tool, args, origin), self.approver, invoke_blocking)
        )

    async def acall(self, tool: str, args: Args = None, **origin: Unpack[Origin]) -> Result:
        """`call` for async code. A sync tool or approver runs in a worker thread."""
        return await self._pipeline.run(
            self._pipeline.admit(tool, args, origin), self.approver, invoke_awaiting
        )

    def begin(
        self,
        tool: str,
        args: Args = None,
        *,
        approver: Approver | None = None,
        **origin: Unpack[Origin],
    ) -> Ticket:
        """The first half of a call whose tool runs elsewhere.

        Unless the ticket already has a `result`, run the tool with `ticket.call.args`, then report
        with `finish`, `fail` or `cancel`.
        """
        ticket = self._pipeline.admit(tool, args, origin)
        return drive(self._pipeline.clear(ticket, approver or self.approver, invoke_blocking))

    async def abegin(
        self,
        tool: str,
        args: Args = None,
        *,
        approver: Approver | None = None,
        **origin: Unpack[Origin],
    ) -> Ticket:
        """`begin` for async code."""
        ticket = self._pipeline.admit(tool, args, origin)
        return await self._pipeline.clear(ticket, approver or self.approver, invoke_awaiting)

    def resume(
        self,
        tool: str,
        args: Args,
        decision: Decision,
        approved: bool | None = None,
        **origin: Unpack[Origin],
    ) -> Ticket:
        """A ticket for a call that was decided earlier, perhaps in another process.

        Nothing is judged or dispatched. `approved` is a person's answer, if `decision` was to ask.
        """
        return self._pipeline.resume(self._pipeline.admit(tool, args, origin), decision, approved)

    def close(self) -> None:
        """End open calls as cancelled, and unload the plugins, last first. Later calls are refused."""
        self._pipeline.close()  # outside the lock: it waits for observers, which may load or unload
        with self._loading:
            self.ctx.close()
            for name in reversed(self.plugins):
                self._plugins.unload(name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        self.close()
