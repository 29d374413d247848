"""Building blocks for what users write: forgiving of spelling, strict about meaning."""

import os
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails, PydanticCustomError

from eco_host.documents import Place
from eco_host.errors import ConfigError
from eco_host.text import fold, shorten, suggest

T = TypeVar("T")


class Section(BaseModel):
    """A mapping that users write. Keys may be camelCase or snake_case; an unknown one is an error."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    @classmethod
    @cache
    def spellings(cls) -> dict[str, str]:
        """Field names by their folded spelling."""
        return {fold(name): name for name in cls.model_fields}

    @model_validator(mode="before")
    @classmethod
    def _respell(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        fields: dict[str, Any] = {}
        for key, value in data.items():
            name = cls.spellings().get(fold(key))
            if name is None or name in fields:
                near = suggest(str(key), map(to_camel, cls.model_fields))
                cause = f"the key {key!r} is repeated" if name else f"unknown key {key!r}{near}"
                raise PydanticCustomError("key", "{cause}", {"cause": cause, "key": str(key)})
            fields[name] = value
        return fields

    @field_validator("*", mode="before")
    @classmethod
    def _enter(cls, value: Any, info: ValidationInfo) -> Any:
        """A path at any depth in a top-level field starts at that field's folder."""
        if info.context and info.context["top"] is cls:
            info.context["folder"] = info.context["folders"].get(info.field_name, "")
        return value

    @classmethod
    def read(
        cls, data: Any, where: Callable[[Place], str], folders: Mapping[str, Path] | None = None
    ) -> Self:
        """Validate `data`, or raise `ConfigError` with the place that `where` gives.

        `folders` says, by field name, where a relative path starts.
        """
        try:
            return cls.model_validate(data, context=folders and {"top": cls, "folders": folders})
        except ValidationError as error:
            raise ConfigError(_explain(error.errors()[0], data, where)) from None


def _as_written(place: Place, data: Any) -> str:
    """A place in the user's own spelling, such as `rules[0].examples.notMatch`."""
    name = ""
    for step in place:
        if isinstance(step, int):
            name, data = (
                f"{name}[{step}]",
                data[step] if isinstance(data, list) and step < len(data) else data,
            )
        else:
            fields = data if isinstance(data, Mapping) else {}
            key = next((key for key in (step, *fields) if key in fields and fold(key) == fold(step)), step)
            name, data = f"{name}.{key}", fields.get(key)
    return name.lstrip(".")


def _explain(error: ErrorDetails, data: Any, where: Callable[[Place], str]) -> str:
    place, cause = error["loc"], error["msg"].removeprefix("Value error, ")
    name = _as_written(place, data)
    if error["type"] == "key":
        place = (*place, error["ctx"]["key"])
    elif error["type"] not in ("missing", "value_error"):
        cause = "Input should be a mapping" if error["type"] == "model_type" else cause
        # Neither a text setting nor what a list or mapping holds is quoted: it may be a secret.
        if not isinstance(given := error["input"], str | int | float | None):
            cause += f", not a {'mapping' if isinstance(given, Mapping) else type(given).__name__}"
        elif not (isinstance(given, str) and error["type"].startswith("string")):
            cause += f", not {shorten(repr(given), 60)}"
    return ": ".join(filter(None, [where(place), name, cause]))


def _path(value: Any, info: ValidationInfo) -> Any:
    if value == "":
        return None
    if not isinstance(value, str | os.PathLike):
        return value
    folder = (info.context or {}).get("folder", "")
    return Path(folder, os.path.expanduser(value)).absolute()


def _any_case(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    word = value.strip().lower()
    return word.upper() if word[1:].isdigit() else word


#: An absolute path: `~` expands, and a relative one starts at the file that it is written in.
SettingPath = Annotated[Path, BeforeValidator(_path)]
#: The same, where empty means none.
OptionalPath = Annotated[Path | None, BeforeValidator(_path)]
#: A word from a `Literal`, such as `ask` or `L3`, in any letter case.
AnyCase = Annotated[T, BeforeValidator(_any_case)]
#: A list, or its only entry.
Listed = Annotated[tuple[T, ...], BeforeValidator(lambda v: v if isinstance(v, list | tuple | set) else [v])]
