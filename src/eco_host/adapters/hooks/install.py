"""Putting the hook into an agent's settings, and taking it out again."""

import os
import shlex
from importlib.metadata import files
from pathlib import Path
from typing import Any

from eco_host import ConfigError, EcoError, make_private_dir, read_text, replacing
from eco_host.adapters.hooks.agents import AGENTS, Agent, Json
from eco_host.adapters.hooks.jsonc import JsonText

PROGRAM = "eco-hook"
EVENTS = {event for agent in AGENTS.values() for event in (agent.before, *agent.after)}


def user_settings(agent: Agent) -> Path:
    variable, inside = agent.moved
    if moved := os.environ.get(variable):
        return Path(moved, inside).expanduser()
    return Path.home() / agent.settings


def install(agent: Agent, path: Path, options: list[str]) -> bool:
    """Add the hook, in place of any earlier one of ours. False when the file already says just that."""
    settings = _read(path)
    wanted = _handlers(agent, shlex.join([_program(), agent.name, *options]))
    found = [(event, group) for event, _, _, group in _ours(agent, settings)]
    if len(found) == len(wanted) and all(wanted.get(event) == group for event, group in found):
        return False
    _remove(agent, settings)
    if "hooks" not in settings.data:
        settings.add((), {}, "hooks")
    for event, group in wanted.items():
        if event not in settings.data["hooks"]:
            settings.add(("hooks",), [], event)
        settings.add(("hooks", event), group)
    _write(path, settings.text)
    return True


def uninstall(agent: Agent, path: Path) -> bool:
    """Take the hook out. False when it was not there."""
    settings = _read(path)
    if found := bool(_ours(agent, settings)):
        _remove(agent, settings)
        _write(path, settings.text)
    return found


def hooks_are_off(path: Path) -> bool:
    """Whether these settings make their agent skip every hook."""
    match _read(path).data:
        case {"disableAllHooks": True} | {"hooksConfig": {"enabled": False}}:
            return True
    return False


def _program() -> str:
    """In full, since the agent's PATH need not be ours."""
    for file in files("eco-host") or ():
        if file.name == PROGRAM and os.access(path := os.path.abspath(str(file.locate())), os.X_OK):
            return path
    raise EcoError(f"the program {PROGRAM} is missing; install eco-host again")


def _handlers(agent: Agent, command: str) -> dict[str, Json]:
    # A hook that is killed, or whose Python has been removed, must stop the call too.
    commands = {agent.before: f"{command} || exit 2"} | dict.fromkeys(agent.after, command)
    return {
        event: {"matcher": "*", "hooks": [{"type": "command", "command": text, "timeout": agent.minute}]}
        for event, text in commands.items()
    }


def _is_ours(agent: Agent, handler: Any) -> bool:
    try:
        program, *words = shlex.split(handler["command"] or "")
    except (AttributeError, KeyError, TypeError, ValueError):
        return False
    return os.path.basename(program) == PROGRAM and agent.name in words


def _ours(agent: Agent, settings: JsonText) -> list[tuple[str, int, int, Json]]:
    """Each of our handlers: its event, its group's index, its index in that group, and the group."""
    return [
        (event, i, j, group)
        for event in (agent.before, *agent.after)
        for i, group in enumerate(settings.data.get("hooks", {}).get(event, []))
        if isinstance(group, dict) and isinstance(group.get("hooks"), list)
        for j, handler in enumerate(group["hooks"])
        if _is_ours(agent, handler)
    ]


def _remove(agent: Agent, settings: JsonText) -> None:
    """Remove each handler, with whatever holds nothing else."""
    for event, i, j, _ in reversed(_ours(agent, settings)):
        hooks = settings.data["hooks"]
        if len(hooks[event][i]["hooks"]) > 1:
            settings.remove(("hooks", event, i, "hooks", j))
        elif len(hooks[event]) > 1:
            settings.remove(("hooks", event, i))
        else:
            settings.remove(("hooks", event) if len(hooks) > 1 else ("hooks",))


def _read(path: Path) -> JsonText:
    text = ""
    if path.exists():
        read_text(path)  # for its checks. It drops a BOM and changes line ends, which are to be kept.
        text = path.read_bytes().decode()
    settings = JsonText(text, str(path))
    if not isinstance(settings.data, dict):
        raise ConfigError(f"{path}: expected a JSON object of settings")
    if not isinstance(hooks := settings.data.get("hooks", {}), dict):
        raise ConfigError(f"{path}: hooks: expected an object of events")
    for event in EVENTS.intersection(hooks):
        if not isinstance(hooks[event], list):
            raise ConfigError(f"{path}: hooks.{event}: expected a list")
    return settings


def _write(path: Path, text: str) -> None:
    """In one step, behind any link, and with the old file's permissions."""
    target = path.resolve()
    make_private_dir(target.parent)
    with replacing(target) as file:
        file.write(text)
