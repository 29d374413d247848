"""A function as a tool: its name, description, schema and argument check."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import Annotated, Any, NotRequired, cast

import pydantic_core
from pydantic import ConfigDict, Field, PydanticUserError, TypeAdapter, ValidationError, with_config
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema
from typing_extensions import TypedDict

from eco_host.decisions import LEVELS, Level
from eco_host.errors import PluginError, describe
from eco_host.text import shorten
from eco_host.values import ArgumentError, snapshot

MAX_NAME = 1024


def is_tool_name(name: object) -> bool:
    return isinstance(name, str) and 0 < len(name) <= MAX_NAME and name.isprintable()


class _Schema(GenerateJsonSchema):
    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012


class Tool:
    """A registered function. Its signature is the schema of its arguments."""

    def __init__(
        self,
        function: Callable[..., Any],
        name: str | None = None,
        description: str | None = None,
        level: str | None = None,
        owner: str = "host",
    ) -> None:
        self.function, self.owner = function, owner
        self.name: str = name or getattr(function, "__name__", "")
        if not (callable(function) and is_tool_name(self.name)):
            raise PluginError(f"a tool is a function with a printable name or a `name=`, not {function!r}")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise PluginError(f"tool {self.name!r}: a generator would run after its call had ended")
        documented = function.func if isinstance(function, partial) else function
        self.description = description or inspect.getdoc(documented) or ""
        self.level = cast(Level | None, level and str(level).upper())
        if self.level not in (None, *LEVELS):
            raise PluginError(f"tool {self.name!r}: a level is L1, L2, L3 or L4, not {level!r}")
        try:
            self._adapter = _adapter(function)
        except Exception as error:
            raise PluginError(f"tool {self.name!r}: {describe(error).splitlines()[0]}") from error

    def schema(self) -> dict[str, Any]:
        """The tool for a model: `name`, `description`, and `parameters` as JSON Schema."""
        try:
            parameters = self._adapter.json_schema(schema_generator=_Schema)
        except PydanticUserError as error:
            raise PluginError(f"tool {self.name!r}: {error.message}") from error
        parameters.pop("title", None)
        return {"name": self.name, "description": self.description, "parameters": parameters}

    @cached_property
    def defaults(self) -> dict[str, Any]:
        """The JSON value of each default but None. The policy must see these too: the tool runs with them."""
        with suppress(PluginError, ArgumentError):
            properties = self.schema()["parameters"].get("properties", {})
            return snapshot({k: p["default"] for k, p in properties.items() if p.get("default") is not None})
        return {}

    def bind(self, args: dict[str, Any]) -> dict[str, Any]:
        """Turn JSON arguments into keyword arguments, or raise `ArgumentError`.

        The check is strict, because `"yes"` turned into `True` would not be what the policy judged.
        """
        for name, default in self.defaults.items():  # left to the function, as it need not fit its own type
            if type(args.get(name)) is type(default) and args[name] == default:
                del args[name]
        try:
            return self._adapter.validate_json(pydantic_core.to_json(args), strict=True)
        except ValidationError as error:
            # Not `name: cause`, which redaction would take for a secret when the name is `password`.
            causes = [
                f"{shorten('.'.join(map(str, e['loc'])), 100)} ({e['msg']})" for e in error.errors()[:5]
            ]
            raise ArgumentError(f"{self.name} got bad arguments: {'; '.join(causes)}") from None
        except Exception as error:  # from a validator of the tool's own
            raise ArgumentError(f"{self.name} got bad arguments: {describe(error)}") from error


def _adapter(function: Callable[..., Any]) -> TypeAdapter[dict[str, Any]]:
    fields: dict[str, Any] = {}
    config, extras = ConfigDict(extra="forbid"), {}
    for name, parameter in inspect.signature(function, eval_str=True).parameters.items():
        hint = Any if parameter.annotation is parameter.empty else parameter.annotation
        if parameter.kind is parameter.VAR_KEYWORD:
            config, extras = ConfigDict(), {"extra_items": hint}
        elif parameter.kind in (parameter.VAR_POSITIONAL, parameter.POSITIONAL_ONLY):
            raise PluginError(f"the parameter {name!r} cannot be passed by name")
        elif isinstance(parameter.default, FieldInfo):
            fields[name] = Annotated[hint, parameter.default]
        elif parameter.default is parameter.empty:
            fields[name] = hint
        else:
            fields[name] = NotRequired[Annotated[hint, Field(default=parameter.default)]]
    return TypeAdapter(with_config(config)(cast(Any, TypedDict)("Arguments", fields, **extras)))
