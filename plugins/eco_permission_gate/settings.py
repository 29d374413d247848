"""The gate's settings, and the shape of a rule."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from eco_host import AnyCase, Kind, Level, Listed, OptionalPath, Section, SettingPath, Settings


def _pattern(value: Any) -> Any:
    if isinstance(value, str) and (not value.strip() or "\0" in value):
        raise ValueError("a pattern must not be blank, or hold a NUL character")
    return str(value).lower() if isinstance(value, bool) else value  # YAML reads the command `true` so


Pattern = Annotated[str, BeforeValidator(_pattern)]


class Matchers(Section):
    tools: Listed[Pattern] = ()
    params: dict[str, Listed[Pattern]] = Field(default_factory=dict)
    paths: Listed[Pattern] = ()
    hosts: Listed[Pattern] = ()

    @model_validator(mode="after")
    def _narrows(self) -> Self:
        """A matcher that was left empty must not quietly match everything."""
        given = {name: getattr(self, name) for name in self.model_fields_set} | self.params
        if not given or not all(given.values()):
            empty = next((name for name, value in given.items() if not value), "match")
            raise ValueError(f'{empty} is empty; to match every call, write tools: ["*"]')
        if joined := next((name for name in self.tools + self.hosts if "," in name), None):
            raise ValueError(f"{joined!r} is one name; for several, write a list: [{joined}]")
        return self


class CallExample(Section):
    tool: str
    args: dict[str, Any] = Field(default_factory=dict)


def _example(value: Any) -> Any:
    return {"tool": "", "args": {"text": value}} if isinstance(value, str) else value


class Examples(Section):
    """Each is a call, or plain text: a command, path or URL, whichever the rule matches on."""

    match: Listed[Annotated[CallExample, BeforeValidator(_example)]] = ()
    not_match: Listed[Annotated[CallExample, BeforeValidator(_example)]] = ()


class RuleSpec(Section):
    match: Matchers
    action: AnyCase[Kind]
    reason: str = ""
    name: str = ""
    examples: Examples = Examples()


class GateSettings(Settings):
    env_prefix = "ECO_GATE_"

    mode: AnyCase[Literal["auto", "ask", "deny"]] = Field(
        "ask", description="What happens to an L3 call that is not whitelisted: `auto`, `ask` or `deny`."
    )
    l4_mode: AnyCase[Literal["ask", "deny"]] = Field(
        "ask", description="What happens to an L4 call: `ask` or `deny`."
    )
    non_interactive: bool = Field(False, description="Deny instead of asking.")
    rules: Listed[RuleSpec] = Field((), description="Allow, ask and deny rules. The first match wins.")
    risk_overrides: dict[Pattern, AnyCase[Level]] = Field(
        default_factory=dict, description="Levels by tool name or glob."
    )
    l3_whitelist: Listed[Pattern] = Field(
        (), description="Shell commands to allow, each a prefix of whole words."
    )
    shell_tools: Listed[Pattern] = Field(
        (), description="More tools, by name or glob, whose `command` is shell text."
    )
    policy_file: OptionalPath = Field(None, description="A PERMISSION.md. Empty means none.")
    workspace: OptionalPath = Field(
        None, description="Where relative paths start. Default: the current folder."
    )
    safe_zones: Listed[SettingPath] = Field(
        (), description="Folders besides the workspace in which a write is L2."
    )
    auto_reload: bool = Field(
        False, description="Pick up edits to the config file and PERMISSION.md at the next call."
    )
    record_denied_to_memory: bool = Field(True, description="Add a `[SECURITY]` memory for each denial.")
