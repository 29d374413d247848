"""Where settings come from: code, then the environment, then a file, then the defaults."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from pydantic import PrivateAttr

from eco_host.documents import Document, Place, read_text
from eco_host.errors import ConfigError
from eco_host.schema import Section
from eco_host.text import fold, suggest

ConfigSource = Mapping[str, Any] | str | os.PathLike[str] | None


class Settings(Section):
    """A plugin's settings. With `env_prefix = "ECO_X_"`, the field `max_age` reads `ECO_X_MAX_AGE`."""

    env_prefix: ClassVar[str] = ""
    _where: Callable[[Place], str] = PrivateAttr(default_factory=lambda: _always("config"))

    def where(self, *place: str | int) -> str:
        """Where a setting, or an entry in it, is written: `file:line`, a variable's name or `config`."""
        return self._where(place)


S = TypeVar("S", bound=Settings)


class _Switch(Section):
    enabled: bool = True


@dataclass(frozen=True)
class _Layer:
    values: Mapping[str, Any]
    where: Callable[[Place], str]
    folder: Path


def default_home() -> Path:
    return Path(os.path.expanduser(os.environ.get("ECO_HOME") or "~/.eco/host")).absolute()


def locate(given: str | os.PathLike[str] | None, home: Path) -> tuple[Path, bool]:
    """The config file, and whether the user named it."""
    if given == "":  # most likely an unset shell variable, which must not choose another policy
        raise ConfigError("the config file's name is empty")
    named = given or os.environ.get("ECO_CONFIG")
    return Path(os.path.expanduser(named or home / "eco.yaml")), bool(named)


class Config:
    """One host's configuration: a mapping from code, or a YAML file."""

    def __init__(self, source: ConfigSource, home: Path, cwd: Path, plugins: Collection[str]) -> None:
        self.cwd = cwd
        self._environ = dict(os.environ)
        self._known = set(plugins)
        self._in_code: dict[str, Any] = dict(source) if isinstance(source, Mapping) else {}
        self._document = Document({}, "config")
        self.file: Path | None = None
        self._required = False
        if not isinstance(source, Mapping):
            file, self._required = locate(source, home)
            self.file = cwd / file
        self._check(Document(self._in_code, "config"))
        self.read()

    def read(self) -> None:
        """Read the file, if there is one. When it cannot be parsed, the last reading stays."""
        if self.file and self._document.data and self.file.is_fifo():  # `<(...)` can be read only once
            return
        if self.file and (self._required or os.path.lexists(self.file)):
            text = read_text(self.file)
            if self._document.data and not text:  # what a reader sees while an editor saves
                raise ConfigError(f"{self.file}: the file is empty; write {{}} to drop every setting")
            document = Document.parse(text, str(self.file))
            self._check(document)
            self._document, self._required = document, True

    @contextmanager
    def adding(self, plugin: str, settings: Mapping[str, Any] | None) -> Iterator[None]:
        """Take the settings of a plugin that the block loads. If it fails, nothing has changed."""
        before = self._known, self._in_code
        try:
            self._known = self._known | {plugin}
            if settings is not None:
                self._check(Document({plugin: settings}, "config"))
                self._in_code = self._in_code | {plugin: settings}
            yield
        except BaseException:
            self._known, self._in_code = before
            raise

    def _check(self, document: Document) -> None:
        if not isinstance(document.data, Mapping | None):
            raise ConfigError(f"{document.where()}: expected plugin names, each with its settings")
        for name, section in (document.data or {}).items():
            if name not in self._known:
                near = suggest(str(name), self._known)
                raise ConfigError(f"{document.where([name])}: unknown plugin {name!r}{near}")
            if not isinstance(section, Mapping | None):
                raise ConfigError(f"{document.where([name])}: {name}: expected a mapping of settings")

    def _layers(self, plugin: str, prefix: str = "") -> list[_Layer]:
        """The sources of one plugin's settings, weakest first."""
        document = self._document
        layers = [
            _Layer(
                (document.data or {}).get(plugin) or {},
                lambda place: document.where((plugin, *place)),
                self.file.parent if self.file else self.cwd,
            )
        ]
        for variable, text in self._environ.items():
            if prefix and variable.upper().startswith(prefix) and text:
                if fold(variable[len(prefix) :]) == "enabled":
                    raise ConfigError(f"{variable}: a plugin is switched on and off in the config only")
                value = Document.parse(text, variable).data if text[0] in "[{" else text
                layers.append(_Layer({variable[len(prefix) :]: value}, _always(variable), self.cwd))
        return [*layers, _Layer(self._in_code.get(plugin) or {}, _always("config"), self.cwd)]

    def enabled(self, plugin: str) -> bool:
        """False when the plugin's section says `enabled: false`."""
        for layer in reversed(self._layers(plugin)):
            if switch := {
                key: value
                for key, value in layer.values.items()
                if fold(key) == "enabled" and value is not None
            }:
                return _Switch.read(switch, layer.where).enabled
        return True

    def settings(self, plugin: str, schema: type[S]) -> S:
        """Merge the sources key by key, and validate the result."""
        values: dict[str, Any] = {}
        origin: dict[str, _Layer] = {}
        for layer in self._layers(plugin, schema.env_prefix):
            keys = {fold(key) for key in layer.values}
            values = {key: value for key, value in values.items() if fold(key) not in keys}
            for key, value in layer.values.items():
                # A key with no value has its default, but must still be a known one.
                if fold(key) != "enabled" and (value is not None or fold(key) not in schema.spellings()):
                    values[key], origin[fold(key)] = value, layer

        def where(place: Place) -> str:
            layer = origin.get(fold(place[0])) if place else None
            return layer.where(place) if layer else f"the settings of {plugin}"

        folders = {name: origin[key].folder for key, name in schema.spellings().items() if key in origin}
        settings = schema.read(values, where, folders)
        settings._where = where
        return settings


def _always(source: str) -> Callable[[Place], str]:
    return lambda place: source
