"""Between the host's words and MCP's: who calls, and what became of a call."""

import json
import shlex

from pydantic_core import PydanticSerializationError, to_json

from eco_host import Approval, Result, shorten
from eco_host.adapters.mcp.jsonrpc import Json, member


def who(client_name: object) -> str:
    """A client names itself, so the prefix keeps it from passing for anything but a client."""
    return f"mcp:{shorten(client_name, 100)}" if isinstance(client_name, str) else "mcp"


def tool_result(tool: str, result: Result) -> Json:
    """A result as MCP gives it: text for the model and, for an object, structured content too."""
    if result.error:
        return _text(error_text(tool, result), isError=True)
    if isinstance(result.value, str):
        return _text(result.value)
    try:
        text = to_json(result.value, fallback=str, bytes_mode="base64", inf_nan_mode="strings").decode()
    except PydanticSerializationError as error:
        return _text(f"the tool ran, but its value cannot be sent as JSON: {error}", isError=True)
    return _text(text, structuredContent=json.loads(text)) if text.startswith("{") else _text(text)


def _text(text: str, **more: object) -> Json:
    # A lone surrogate, as in a file name that is not UTF-8, would end the SDK's writer.
    return {"content": [{"type": "text", "text": text.encode(errors="backslashreplace").decode()}], **more}


def error_text(tool: str, result: Result) -> str:
    assert result.error
    code, text = result.error.code, result.error.message
    text = text if text.startswith(code) else f"{code}: {text}"
    if result.approval is Approval.UNAVAILABLE:
        text += (
            "\nThis MCP client cannot show the question. The user can allow the call with a rule, "
            f"or once with: eco-host grant add {shlex.quote(tool)}"
        )
    return text


def failure(reply: Json) -> str | None:
    """All that a server's reply says about a failed call, or None if the call did not fail."""
    if (error := reply.get("error")) is not None:
        return json.dumps(error, ensure_ascii=False)
    result = reply.get("result")
    if not member(result, "isError"):
        return None
    match result:
        case {"content": [{"type": "text", "text": str(text)}], **rest} if "structuredContent" not in rest:
            return text
    return json.dumps(result, ensure_ascii=False)
