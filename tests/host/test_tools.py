import functools
import json
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from types import MappingProxyType
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from eco_host import PluginError


class Point(BaseModel):
    x: int


@pytest.fixture
def host(make_host):
    host = make_host([])
    host.tool(lambda value: value, name="echo")

    @host.tool(level="l1")
    def search(
        query: str, limit: Annotated[int, Field(gt=0, description="How many.")] = 10, exact: bool = False
    ):
        """Find things."""
        return query, limit, exact

    return host


def test_the_schema_comes_from_the_function(host):
    schema = json.loads(json.dumps(host.tool_schemas()))[1]
    parameters = schema["parameters"]
    assert (schema["name"], schema["description"]) == ("search", "Find things.")
    assert (parameters["required"], parameters["additionalProperties"]) == (["query"], False)
    limit = {"type": "integer", "default": 10, "exclusiveMinimum": 0, "description": "How many."}
    assert parameters["properties"]["limit"].items() >= limit.items()


def test_the_decorator_returns_the_function(host):
    def double(n: int):
        return 2 * n

    assert host.tool(double) is host.tool(name="twice", description="Times two.")(double) is double
    assert host.tools["twice"].description == "Times two."


def test_a_declared_level_reaches_the_decision(host):
    assert [host.check(name).level for name in ("search", "echo")] == ["L1", None]


def test_defaults_are_filled_in(host):
    assert host.call("search", {"query": "a"}).value == ("a", 10, False)


@pytest.mark.parametrize(
    ("args", "named"),
    [
        ({}, "query"),
        ({"query": 1}, "query"),
        ({"query": "a", "limit": "5"}, "limit"),
        ({"query": "a", "limit": 0}, "limit"),
        ({"query": "a", "exact": "yes"}, "exact"),
        ({"query": "a", "sort": True}, "sort"),
    ],
)
def test_arguments_are_checked_and_never_coerced(host, args, named):
    error = host.call("search", args).error
    assert error.code == "invalid_arguments" and named in error.message


def test_json_becomes_the_annotated_types(host):
    @host.tool
    def plot(point: Point, file: Path, scale: float, span: tuple[int, int], mode: Literal["a"] = Field("a")):
        return point, file, scale, span, mode

    result = host.call("plot", {"point": {"x": 1}, "file": "a.png", "scale": 2, "span": [1, 2]})
    assert result.value == (Point(x=1), Path("a.png"), 2.0, (1, 2), "a")


def test_extra_keywords_are_checked_against_their_annotation(host):
    @host.tool
    def total(**numbers: int):
        return sum(numbers.values())

    assert host.call("total", {"a": 1, "b": 2}).value == 3
    assert host.call("total", {"a": "1"}).error.code == "invalid_arguments"


def test_an_unknown_tool_suggests_the_near_one(host):
    assert host.call("serach").error.message == "unknown tool 'serach'; did you mean 'search'?"


@pytest.mark.parametrize(
    ("function", "options", "cause"),
    [
        (lambda: 1, {"name": "a", "level": "L5"}, "not 'L5'"),
        (lambda *items: 1, {"name": "a"}, "'items' cannot be passed by name"),
        (lambda: 1, {"name": "a\n"}, "printable name"),
        (functools.partial(max, 1), {}, "name="),
        ("a_name", {}, "name="),
    ],
)
def test_what_cannot_be_a_tool_is_refused_when_registered(host, function, options, cause):
    with pytest.raises(PluginError, match=cause):
        host.tool(function, **options)


def test_a_type_with_no_schema_names_its_tool(host):
    @host.tool
    def apply(function: Callable): ...

    with pytest.raises(PluginError, match="tool 'apply'"):
        host.tool_schemas()


def test_look_alikes_of_json_become_plain_json(host):
    colour = StrEnum("Colour", ["red"]).red
    value = host.call("echo", MappingProxyType({"value": (colour, 2**70, None)})).value
    assert value == ["red", 2**70, None] and type(value[0]) is str


def nested(depth):
    return functools.reduce(lambda inner, _: [inner], range(depth), "x")


def cycle():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize("make", [lambda: nested(63), lambda: "x" * (2**24 - 20), lambda: "é" * (2**23 - 20)])
def test_arguments_just_within_the_limits_arrive_whole(host, make):
    assert host.call("echo", {"value": make()}).value == make()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: nested(64), "over 64 levels"),
        (cycle, "over 64 levels"),
        (lambda: "x" * 2**24, "over 16 MiB"),
        (lambda: "é" * 2**23, "over 16 MiB"),
        (lambda: [["x" * 1000] * 1000] * 10**6, "over 16 MiB"),
        (lambda: 10**5000, "integer"),
        (lambda: float("nan"), "not a JSON number"),
        (lambda: "\ud800", "surrogate"),
        (lambda: b"x", "bytes"),
        (lambda: {1: 2}, "key of type int"),
    ],
)
def test_other_arguments_are_refused_with_the_cause(host, make, cause):
    args = {"value": make()}
    error, decision = host.call("echo", args).error, host.check("echo", args)
    assert (error.code, decision.kind) == ("invalid_arguments", "deny")
    assert cause in error.message and cause in decision.reason
