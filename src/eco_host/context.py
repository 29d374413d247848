"""What a plugin sees of its host: services, tools, settings and files."""

import logging
import os
import threading
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from eco_host.calls import Call
from eco_host.config import Config, S
from eco_host.errors import PluginError, describe
from eco_host.log import get_logger
from eco_host.redaction import mask_echoes
from eco_host.tools import Tool

if TYPE_CHECKING:
    from structlog.stdlib import BoundLogger

Undo = Callable[[], None]


@dataclass
class Registry:
    """All that the plugins of one host share."""

    home: Path
    config: Config
    services: dict[str, tuple[Any, str]] = field(default_factory=dict)
    tools: dict[str, Tool] = field(default_factory=dict)
    owned: tuple[Path, ...] = ()
    lock: threading.RLock = field(default_factory=threading.RLock)


class Context:
    """One plugin's handle on the host. Each registration returns its undo, which unloading also runs."""

    def __init__(self, name: str, registry: Registry) -> None:
        self.name = name
        #: The state folder, `ECO_HOME`. It may not exist yet: see `make_private_dir`.
        self.home = registry.home
        #: The current folder when the host was made.
        self.cwd = registry.config.cwd
        #: The config file that is read, or would be if it existed. None for a mapping in code.
        self.config_file = registry.config.file
        self._registry = registry
        self._undos: dict[Undo, None] = {}  # an ordered set

    def get(self, name: str) -> Any:
        """The service called `name`, or None. Ask at the moment of use: plugins come and go."""
        entry = self._registry.services.get(name)
        return entry and entry[0]

    def provide(self, name: str, service: object) -> Undo:
        """Offer a service to the other plugins and the host app."""
        services, entry = self._registry.services, (service, self.name)
        if (holder := services.setdefault(name, entry)) is not entry:
            raise PluginError(f"{self.name}: the service {name!r} is already provided by {holder[1]}")
        return self.on_close(lambda: services.pop(name))

    def add_tool(
        self,
        function: Callable[..., Any],
        *,
        name: str | None = None,
        description: str | None = None,
        level: str | None = None,
    ) -> Undo:
        """Offer a function as a tool. `level` declares its risk, L1 to L4."""
        tools, tool = self._registry.tools, Tool(function, name, description, level, self.name)
        if (holder := tools.setdefault(tool.name, tool)) is not tool:
            raise PluginError(f"{self.name}: the tool {tool.name!r} is already provided by {holder.owner}")
        return self.on_close(lambda: tools.pop(tool.name))

    def own(self, path: str | os.PathLike[str]) -> Undo:
        """Claim a file or folder, existing or not, so that the gate lets no tool call change it."""
        registry, claim = self._registry, Path(os.path.abspath(self.cwd / path))

        def release() -> None:
            with registry.lock:
                registry.owned = tuple(other for other in registry.owned if other is not claim)

        with registry.lock:
            registry.owned += (claim,)
        return self.on_close(release)

    @property
    def owned(self) -> tuple[Path, ...]:
        """Every claimed path, `ECO_HOME` and the config file among them."""
        return self._registry.owned

    def settings(self, schema: type[S], *, reread: bool = False) -> S:
        """This plugin's settings, or `ConfigError`. With `reread`, the config file is read again first."""
        if reread:
            self._registry.config.read()
        return self._registry.config.settings(self.name, schema)

    @cached_property
    def log(self) -> "BoundLogger":
        """A structlog logger that redacts, and writes to the standard logger `eco_host`."""
        return get_logger(self.name)

    def log_failure(self, event: str, error: BaseException, call: Call | None = None) -> None:
        """Log an exception in one line, and its traceback at the debug level, without `call`'s secrets."""
        given = call.args if call else {}
        self.log.error(event, error=mask_echoes(describe(error), given))
        if self.log.isEnabledFor(logging.DEBUG):
            self.log.debug(event, exception=mask_echoes("".join(traceback.format_exception(error)), given))

    def on_close(self, action: Callable[[], object]) -> Undo:
        """Run `action` once: when the plugin is unloaded, or when the returned undo is called."""

        def undo() -> None:
            with self._registry.lock:
                if undo not in self._undos:
                    return
                del self._undos[undo]
            action()

        with self._registry.lock:
            self._undos[undo] = None
        return undo

    def close(self) -> None:
        """Undo every registration, last first. A failure is logged and stops no other."""
        while self._undos:  # an undo may register another
            for undo in reversed(self._undos.copy()):
                try:
                    undo()
                except Exception as error:
                    self.log_failure("clean-up failed", error)
