"""A policy: the settings and PERMISSION.md, checked and compiled. It never changes once it is made."""

import hashlib
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from eco_host import ConfigError, Level
from eco_permission_gate import hosts
from eco_permission_gate.globs import Glob
from eco_permission_gate.indexes import CommandIndex, GlobIndex
from eco_permission_gate.known_tools import SHELL, Known, look_up
from eco_permission_gate.paths import CHANGING, Folders, Target
from eco_permission_gate.permission_md import Entry, Permissions, parse_permissions
from eco_permission_gate.rules import Rule, Rules
from eco_permission_gate.settings import GateSettings
from eco_permission_gate.shell.patterns import CommandPattern
from eco_permission_gate.shell.steps import Step


class Commands:
    """The entries of the whitelist, or of `require_approval`."""

    def __init__(self, entries: list[Entry], folders: Folders) -> None:
        self.entries = entries
        self._patterns = [CommandPattern(entry.text, folders, prefix=True) for entry in entries]
        self._index = CommandIndex()
        for number, pattern in enumerate(self._patterns):
            self._index.add([pattern], number)

    def candidates(self, step: Step) -> list[tuple[CommandPattern, Entry]]:
        if not self.entries:
            return []
        return [(self._patterns[i], self.entries[i]) for i in sorted(self._index.for_step(step))]


class Forbidden:
    """PERMISSION.md's `deny` paths, for the kinds of access that each forbids."""

    def __init__(self, md: Permissions, folders: Folders) -> None:
        self._paths = [(folders.reaching(e.text), CHANGING, e) for e in md.unwritable] + [
            (folders.reaching(e.text), ("read", "use", "any"), e) for e in md.unreadable
        ]
        self._index = GlobIndex()
        for number, (globs, _, _) in enumerate(self._paths):
            self._index.add(globs, number)

    def candidates(self, target: Target) -> list[tuple[list[Glob], Entry]]:
        if not self._paths:
            return []
        found: set[int] = set()
        self._index.for_target(target, found)
        paths = (self._paths[number] for number in sorted(found))
        return [(globs, entry) for globs, modes, entry in paths if target.mode in modes]


class _Overrides:
    """The levels from one source. A name beats a glob, and among equals the higher holds."""

    def __init__(self, entries: list[tuple[Entry, Level]]) -> None:
        ordered = sorted(entries, key=lambda pair: pair[1])
        self._names = {entry.text: level for entry, level in ordered if "*" not in entry.text}
        self._globs = [(Glob(entry.text), level) for entry, level in reversed(ordered) if "*" in entry.text]

    def get(self, tool: str) -> Level | None:
        return self._names.get(tool) or next(
            (level for glob, level in self._globs if glob.matches(tool)), None
        )


class Policy:
    def __init__(self, settings: GateSettings, permissions_text: str, cwd: Path) -> None:
        self.settings, self.permissions_text = settings, permissions_text
        self.permissions = md = parse_permissions(permissions_text, str(settings.policy_file))
        zones = [str(zone) if "*" in str(zone) else f"{zone}/" for zone in settings.safe_zones]
        self.folders = folders = Folders(
            settings.workspace or cwd, settings.workspace is not None, zones + [e.text for e in md.safe_paths]
        )

        self._shell_tools = [Glob(name) for name in settings.shell_tools]
        specs = [(rule, settings.where("rules", i)) for i, rule in enumerate(settings.rules)] + md.rules
        self.rules = Rules(Rule(spec, i, where, folders) for i, (spec, where) in enumerate(specs))
        for rule in self.rules.all:
            for key in rule.params.keys() - SHELL.command:
                if get_close_matches(key.lower(), ["command"], 1, 0.8) and self.covers_a_shell(rule):
                    raise ConfigError(f"{rule.where}: a shell tool has no {key!r}; did you mean 'command'?")
            for host, glob in zip(rule.spec.match.hosts, rule.hosts, strict=True):
                if glob.text == hosts.UNKNOWN or "/" in host or ":" in host.rpartition("]")[2]:
                    raise ConfigError(
                        f"{rule.where}: hosts: expected a host such as example.com, not {host!r}"
                    )

        configured = [
            (Entry(t, settings.where("risk_overrides", t)), level)
            for t, level in settings.risk_overrides.items()
        ]
        self.overrides = configured + md.overrides
        self._overrides = [_Overrides(source) for source in (configured, md.overrides) if source]

        whitelist = [
            Entry(text, settings.where("l3_whitelist", i)) for i, text in enumerate(settings.l3_whitelist)
        ]
        self.whitelist = Commands(whitelist + md.allow_auto, folders)
        self.require_approval = Commands(md.require_approval, folders)
        self.forbidden = Forbidden(md, folders)

    @property
    def digest(self) -> str:
        """SHA-256 of the settings in force and the text of PERMISSION.md."""
        return hashlib.sha256((self.settings.model_dump_json() + self.permissions_text).encode()).hexdigest()

    def known(self, tool: str) -> Known:
        if self._shell_tools and any(glob.matches(tool) for glob in self._shell_tools):
            return SHELL
        return look_up(tool)

    def covers_a_shell(self, rule: Rule) -> bool:
        named = (glob.text.replace("*", "") for glob in rule.tools)
        return any(self.known(tool).command and rule.covers_tool(tool) for tool in ("shell", "bash", *named))

    def classify(self, tool: str, args: dict[str, Any], declared: Level | None = None) -> tuple[Known, Level]:
        """A call's level: by an override, as the tool declares, by a well-known name or prefix, or L3."""
        known = self.known(tool)
        return known, (self._overrides and self.override(tool)) or declared or known.level_for(args)

    def override(self, tool: str) -> Level | None:
        """Where the config and PERMISSION.md disagree, the higher level holds."""
        return max(filter(None, (source.get(tool) for source in self._overrides)), default=None)

    def summary(self) -> dict[str, Any]:
        """Everything in force, as JSON values, each entry with where it is written."""
        settings, md, folders = self.settings, self.permissions, self.folders
        scalars = settings.model_dump(
            mode="json", exclude={"rules", "risk_overrides", "l3_whitelist", "safe_zones"}
        )
        zones = [
            Entry(str(zone), settings.where("safe_zones", i)) for i, zone in enumerate(settings.safe_zones)
        ]
        lists = {
            "safe_zones": [Entry(folders.workspace, "the workspace")] * folders.workspace_is_safe
            + zones
            + md.safe_paths,
            "never_written": md.unwritable,
            "never_read": md.unreadable,
            "whitelist": self.whitelist.entries,
            "require_approval": md.require_approval,
        }
        rules = [
            r.spec.model_dump(mode="json", exclude_defaults=True) | {"where": r.where} for r in self.rules.all
        ]
        return {
            "digest": self.digest,
            "settings": scalars | {"workspace": folders.workspace},
            "rules": rules,
            "overrides": [
                {"tool": e.text, "level": self.override(e.text), "where": e.where} for e, _ in self.overrides
            ],
            **{name: [entry._asdict() for entry in entries] for name, entries in lists.items()},
        }
