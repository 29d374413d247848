"""A function as a tool: its name, description, schema and argument check."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, NotRequired, cast

import pydantic_core
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config
from pydantic.fields import FieldInfo
from typing_extensions import TypedDict

from eco_host.decisions import LEVELS, Level
from eco_host.errors import PluginError, describe
from eco_host.values import ArgumentError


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
        self.name: str = name or function.__name__
        self.description = description or inspect.getdoc(function) or ""
        self.level = cast(Level | None, level and level.upper())
        if self.level not in (None, *LEVELS):
            raise PluginError(f"tool {self.name!r}: a level is L1, L2, L3 or L4, not {level!r}")
        try:
            self._adapter = _adapter(function)
        except Exception as error:
            raise PluginError(f"tool {self.name!r}: {describe(error).splitlines()[0]}") from error

    def schema(self) -> dict[str, Any]:
        """The tool for a model: `name`, `description`, and `parameters` as JSON Schema."""
        parameters = self._adapter.json_schema()
        parameters.pop("title", None)
        return {"name": self.name, "description": self.description, "parameters": parameters}

    def bind(self, args: dict[str, Any]) -> dict[str, Any]:
        """Turn JSON arguments into keyword arguments, or raise `ArgumentError`.

        The check is strict, because `"yes"` turned into `True` would not be what the policy judged.
        """
        try:
            return self._adapter.validate_json(pydantic_core.to_json(args), strict=True)
        except ValidationError as error:
            causes = [f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:5]]
            raise ArgumentError(f"bad arguments for {self.name}: {'; '.join(causes)}") from None
        except Exception as error:  # from a validator of the tool's own
            raise ArgumentError(f"bad arguments for {self.name}: {describe(error)}") from error


def _adapter(function: Callable[..., Any]) -> TypeAdapter[dict[str, Any]]:
    fields: dict[str, Any] = {}
    config = ConfigDict(extra="forbid")
    for name, parameter in inspect.signature(function, eval_str=True).parameters.items():
        hint = Any if parameter.annotation is parameter.empty else parameter.annotation
        if parameter.kind is parameter.VAR_KEYWORD:
            config["extra"] = "allow"
        elif parameter.kind in (parameter.VAR_POSITIONAL, parameter.POSITIONAL_ONLY):
            raise PluginError(f"the parameter {name!r} cannot be passed by name")
        elif isinstance(parameter.default, FieldInfo):
            fields[name] = Annotated[hint, parameter.default]
        elif parameter.default is parameter.empty:
            fields[name] = hint
        else:
            fields[name] = NotRequired[Annotated[hint, Field(default=parameter.default)]]
    return TypeAdapter(with_config(config)(cast(Any, TypedDict)("Arguments", fields)))
