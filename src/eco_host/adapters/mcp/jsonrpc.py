"""JSON-RPC lines. A client's line is accepted only if every server would read it as we do."""

import json
import math
import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, NoReturn

from pydantic_core import from_json

from eco_host import EcoError, shorten
from eco_host.adapters.json_keys import RepeatedKey, unique_keys

MAX_LINE = 64 * 2**20
MAX_DEPTH = 128
#: How much of each end of a line `skim` looks at.
EDGE = 1024

CALL = "tools/call"
PARSE_ERROR, INVALID_REQUEST, INVALID_PARAMS, INTERNAL_ERROR = -32700, -32600, -32602, -32603

Json = dict[str, Any]
Id = str | int

_ENVELOPE = ("jsonrpc", "id", "method", "params", "result", "error")
_CALL_PARAMS = ("name", "arguments", "_meta", "requestState", "inputResponses")

_MEMBER = rb'\s*"[^"\\]*"\s*:\s*(?:"(?:[^"\\]|\\.)*"|[-+.\w]+)\s*'
_HEAD = re.compile(rb"\s*\{((?:%s,)*)" % _MEMBER)
_TAIL = re.compile(rb"((?:,%s)+)\}\s*\Z" % _MEMBER)


class Refused(EcoError):
    """A client's line is not one message with one meaning."""

    def __init__(self, cause: str, code: int = INVALID_REQUEST) -> None:
        super().__init__(cause)
        self.code = code


def read_client(line: bytes) -> Json:
    """The message in a line that has lost its LF, or `Refused`."""
    if len(line) > MAX_LINE:
        raise Refused(f"the message is over {MAX_LINE >> 20} MiB")
    if line.find(b"\r", 0, -1) >= 0:  # white space to JSON, but the end of a line to many readers
        raise Refused("a carriage return stands inside the line")
    try:
        message = _STRICT.decode(line.decode())
    except RepeatedKey as error:
        raise Refused(str(error)) from None
    except ValueError as error:
        raise Refused(f"the line is not JSON in UTF-8: {error}", PARSE_ERROR) from None
    except RecursionError:
        _too_deep()
    if not isinstance(message, dict):
        raise Refused("batches are not supported" if isinstance(message, list) else "expected a JSON object")
    _check_envelope(message)
    if message.get("method") == CALL:
        _check_call(message)
    return message


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{shorten(text, 40)} is not a finite number")
    return number


_STRICT = json.JSONDecoder(object_pairs_hook=unique_keys, parse_float=_finite, parse_constant=_finite)
_LENIENT = json.JSONDecoder(strict=False)


def _check_envelope(message: Json) -> None:
    _check_spelling(message, _ENVELOPE)
    if message.get("jsonrpc") != "2.0":
        raise Refused('"jsonrpc" must be "2.0"')
    if ("method" in message) + ("result" in message) + ("error" in message) != 1:
        raise Refused('a message has exactly one of "method", "result" and "error"')
    if "method" in message:
        method = message["method"]
        if not (isinstance(method, str) and method.isprintable()):
            raise Refused('"method" must be printable text')
        _check_spelling([method], (CALL,))
    # An error about a line that could not be read has a null id, and so have some clients' notifications.
    if message.get("id") is not None and not is_id(message["id"]):
        raise Refused('"id" must be text or an integer')


def _check_call(message: Json) -> None:
    if message.get("id") is None:
        raise Refused(f"{CALL} needs an id")
    params = message.get("params")
    if not (isinstance(params, dict) and isinstance(params.get("name"), str)):
        raise Refused(f"{CALL} needs the name of a tool", INVALID_PARAMS)
    _check_spelling(params, _CALL_PARAMS)
    for members in _objects(params):
        _check_twins(members)


def _objects(root: Json) -> Iterator[Json]:
    """Each object in a value, level by level. Past `MAX_DEPTH` it is `Refused`."""
    level: list[Any] = [root]
    for _ in range(MAX_DEPTH):
        yield from (value for value in level if type(value) is dict)
        level = [
            item
            for value in level
            for item in (value.values() if type(value) is dict else value)
            if type(item) is dict or type(item) is list
        ]
        if not level:
            return
    _too_deep()


def is_too_deep(message: Json) -> bool:
    try:
        deque(_objects(message), 0)
    except Refused:
        return True
    return False


def _fold(name: str) -> str:
    """What the loosest readers make of a name: Go's ignores letter case, and C's stop at a NUL."""
    return name.partition("\0")[0].strip().upper().casefold()


def _check_spelling(names: Iterable[str], known: tuple[str, ...]) -> None:
    for name in names:
        if name not in known:
            folded = _fold(name)
            if meant := next((word for word in known if word.lower() == folded), None):
                raise Refused(f"{_quoted(name)} could be read as {meant!r}")


def _check_twins(members: Json) -> None:
    joined = "".join(members)
    if joined.isascii() and joined.isidentifier() and joined.islower():
        return
    first: dict[str, str] = {}
    for key, value in members.items():
        twin = first.setdefault(_fold(key), key)
        # With the same text in both, as `http_proxy` and `HTTP_PROXY` have, either reading is the same.
        if twin is not key and not (isinstance(value, str) and value == members[twin]):
            raise Refused(f"the keys {_quoted(twin)} and {_quoted(key)} could be read as one")


def _too_deep() -> NoReturn:
    raise Refused(f"the message is nested over {MAX_DEPTH} levels deep") from None


def _quoted(text: str) -> str:
    return repr(shorten(text, 60))


def read_server(line: bytes) -> Json | None:
    """The message in a server's line, read as generously as any client would. None if there is none."""
    if len(line) > MAX_LINE:
        return None
    try:
        message = from_json(line)  # twice as fast and, unlike orjson, exact on huge integers
    except ValueError:
        try:
            message = _LENIENT.decode(line.decode("utf-8-sig", errors="replace"))
        except (ValueError, RecursionError):
            return None
    return message if isinstance(message, dict) else None


def skim(line: bytes) -> Json:
    """The plain members at both ends of a line that cannot be read, so that its request gets an answer."""
    head, tail = _HEAD.match(line[:EDGE]), _TAIL.search(line[-EDGE:])
    try:
        pairs = json.loads(
            b'{%s"":0%s}' % (head[1] if head else b"", tail[1] if head and tail else b""),
            object_pairs_hook=list,
        )
    except ValueError:
        return {}
    members = dict(pairs)
    return members if all(value == members["id"] for key, value in pairs if key == "id") else {}


def is_id(value: object) -> bool:
    """A lone surrogate would come back from the server as another character."""
    return type(value) is int or (type(value) is str and not re.search("[\ud800-\udfff]", value))


def id_key(value: object) -> str | None:
    """What an id is matched by. The official SDKs take 7, 7.0 and "7" for the same."""
    if type(value) is float and value.is_integer():
        value = int(value)
    return str(value) if type(value) in (int, str) else None


def member(value: object, *path: str) -> Any:
    """The value at `path`, or None where a step is missing or not an object."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def encode(**members: Any) -> bytes:
    """One message as a line, without its LF."""
    return encode_whole({"jsonrpc": "2.0"} | members)


def encode_whole(message: Json) -> bytes:
    return json.dumps(message, separators=(",", ":")).encode()


def encode_error(id: Id | None, code: int, message: str) -> bytes:
    return encode(id=id, error={"code": code, "message": message})
