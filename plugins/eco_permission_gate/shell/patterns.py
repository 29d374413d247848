"""Commands against the patterns that users write.

A pattern that allows is matched against the words as they stand. One that denies or asks also sees through
a path to the program, global options, and the order and spelling of flags.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from eco_permission_gate.globs import Glob, Match
from eco_permission_gate.paths import Folders, Target
from eco_permission_gate.shell.catalogue import Usage, describe
from eco_permission_gate.shell.values import HOLE, Command, may_be_flag
from eco_permission_gate.shell.variables import is_harmless

_TOKEN = re.compile(
    r"""(?P<free>[0-9]?>&[0-9-]|(?:[0-9&]?>>?) *+/dev/null(?!\S))|(?P<redirect>[0-9&]?>[>|]?|<(?![<(]))"""
    r"""|(?P<operator>&&|\|\||\|&?|[;&\n])|(?P<word>(?:"[^"]*+"|'[^']*+'|\\.|[^\s|&;<>])++|<<+|<)"""
)
_QUOTING = re.compile(r""""([^"]*+)"|'([^']*+)'|\\(.)""")
_HOME = re.compile(r"^(?:~|\$HOME|\$\{HOME\})(?=[/*]|$)")
_INNER_SPACE = "\x1f"  # so that one word with a space is not taken for two

#: Other spellings of a flag. The key "" holds those of every program.
_SPELLINGS = {
    "": {
        "--force": "-f",
        "--recursive": "-r",
        "--all": "-a",
        "--verbose": "-v",
        "--yes": "-y",
        "--quiet": "-q",
    },
    "rm": {"-R": "-r", "--dir": "-d"},
    "cp": {"-R": "-r"},
    "chmod": {"-R": "-r"},
    "chown": {"-R": "-r"},
    "chgrp": {"-R": "-r"},
    "sed": {"--in-place": "-i"},
    "git": {"--delete": "-d", "--message": "-m", "--set-upstream": "-u"},
    "curl": {"--insecure": "-k", "--request": "-X", "--data": "-d", "--output": "-o", "--upload-file": "-T"},
    "npm": {"--global": "-g"},
    "pip": {"--upgrade": "-U", "--editable": "-e", "--requirement": "-r"},
    "docker": {"--volume": "-v"},
}
_WORD_FLAGS = {"find", "go", "java", "terraform", "openssl", "ffmpeg"}  # here `-delete` is one flag


def _split(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """Flags, and the other words."""
    end = words.index("--") if "--" in words else len(words)
    flags = [word for word in words[:end] if word[:1] == "-" and word != "-"]
    return flags, [word for word in words[:end] if word[:1] != "-" or word == "-"] + list(words[end + 1 :])


def _canonical(program: str, flag: str) -> set[str]:
    """The single flags that a word stands for, each in one spelling."""
    spellings = _SPELLINGS[""] | _SPELLINGS.get(program, {})
    if flag.startswith("--"):
        name = flag.partition("=")[0]
        return {short for long, short in spellings.items() if len(name) > 2 and long.startswith(name)} or {
            name
        }
    if program in _WORD_FLAGS:
        return {flag}
    letters = re.match(r"-([A-Za-z0-9]*)", flag)[1]  # type: ignore[index]
    return {spellings.get(f"-{letter}", f"-{letter}") for letter in letters}


@dataclass(eq=False)
class Step:
    """A command, with all that patterns need to know of it."""

    command: Command
    folders: Folders
    #: Every step of the script, by its command.
    script: "dict[Command, Step]"
    usage: Usage = field(init=False)

    def __post_init__(self) -> None:
        self.usage = describe(self.command.words) if self.command.words else Usage([], [])

    @cached_property
    def places(self) -> tuple[str, ...]:
        """The folders that its relative paths may start from."""
        return tuple(os.path.join(folder, self.usage.folder) for folder in self.command.folders)

    @cached_property
    def redirects(self) -> list[Target]:
        return [
            t
            for mode, path in self.command.redirects
            for t in self.folders.targets(path, mode, self.command.folders)
        ]

    @cached_property
    def targets(self) -> list[Target]:
        accesses = self.usage.accesses
        return [
            t for a in accesses for t in self.folders.targets(a.path, a.mode, self.places, a.tree)
        ] + self.redirects

    @cached_property
    def at_home(self) -> bool:
        """Whether it runs in the workspace or a safe zone, where a repository's config is trusted."""
        return all(self.folders.is_ours(place) for place in self.places)

    @cached_property
    def exact(self) -> list[list[str]]:
        """The ways to write it that an allow pattern may match."""
        env, usage = self.command.env, self.usage
        forms = [self.command.words]
        if usage.plain is not forms[0] and (not usage.folder or self.at_home):
            forms.append(usage.plain)
        envs = [env, [setting for setting in env if not is_harmless(setting)]] if env else [env]
        return [prefix + words for prefix in envs for words in forms]

    @cached_property
    def disguised(self) -> list[list[str]]:
        """The ways to read it that a deny pattern may match."""
        command, bare = self.command, self.usage.bare
        forms = [bare, command.words, command.env + bare]
        # Where the subcommand starts depends on which leading options take a value: try each way.
        for i in range(2, min(len(bare), 12)):
            if bare[i - 1][:1] != "-" and (i == 2 or bare[i - 2][:1] != "-"):
                break
            if bare[i][:1] != "-":
                forms.append([bare[0], *bare[i:], *_split(bare[1:i])[0]])
        return [list(form) for form in dict.fromkeys(map(tuple, forms)) if form]

    @cached_property
    def flags(self) -> set[str]:
        bare = self.usage.bare
        return {name for flag in _split(bare[1:])[0] for name in (flag, *_canonical(bare[0], flag))}


class _Simple:
    """The pattern for one simple command."""

    def __init__(
        self, words: list[str], redirects: list[tuple[str, str]], folders: Folders, prefix: bool
    ) -> None:
        self.words = words
        self.redirects = [(mode, Glob(path), folders.globs(path)) for mode, path in redirects]
        tail = ["*"] if prefix and words and not words[-1].endswith("*") else []
        self._exact = Glob(_joined(words + tail), bare=True)
        bare = [words[0].rpartition("/")[2] or words[0], *words[1:], *tail] if words else ["*"]
        if "*" in "".join(words[:1]) and "/" in words[0]:
            bare[0] = words[0]
        self._loose = Glob(" ".join(bare), bare=True)
        flags, operands = _split(re.sub(r"\*(?=--?\w)", "* ", " ".join(bare)).split())
        self._flags = [(Glob(flag), self._needed(bare[0], flag)) for flag in flags]
        if flags and bare[-1].endswith("*") and operands[-1:] != ["*"]:
            operands.append("*")
        self._operands = Glob(" ".join(operands), bare=True)
        # `rm -rf /` is also meant for `rm -rf build /`.
        self._any_operand = bool(flags) and len(operands) == 2 and operands[1][0] in "/."

    @staticmethod
    def _needed(program: str, flag: str) -> set[str] | None:
        name = flag.rstrip("*")
        return _canonical(program, name) if re.fullmatch(r"--[\w-]+|-[A-Za-z0-9]{1,4}", name) else None

    def allows(self, step: Step) -> bool:
        if self.words and not any(self._exact.matches(_joined(form)) for form in step.exact):
            return False
        if not self.redirects:
            return True
        return bool(step.redirects) and all(
            any(
                mode == t.mode and HOLE not in t.real and any(g.matches(t.real) for g in globs)
                for mode, _, globs in self.redirects
            )
            for t in step.redirects
        )

    def catches(self, step: Step) -> Match:
        for mode, written, globs in self.redirects:
            texts = [path for kind, path in step.command.redirects if kind == mode]
            paths = [path for t in step.redirects if t.mode == mode for path in t.names]
            if not (
                any(map(written.matches, texts)) or any(g.matches(path) for g in globs for path in paths)
            ):
                return Match.NO
        if not self.words or (self.redirects and self.words == ["*"]):
            return Match.YES
        return max((self._catches(form, step) for form in step.disguised), default=Match.NO)

    def _catches(self, form: list[str], step: Step) -> Match:
        if (whole := self._loose.test(" ".join(form))) is Match.YES:
            return whole
        program, *operands = _split(form)[1] or [""]
        texts = [" ".join([program, *operands])] + [f"{program} {o}" for o in operands if self._any_operand]
        found = max(map(self._operands.test, texts))
        if found and not all(
            (needed and needed <= step.flags) or any(map(glob.matches, step.flags))
            for glob, needed in self._flags
        ):
            found = Match.MAYBE if any(map(may_be_flag, step.usage.bare)) else Match.NO
        return max(whole, found)


def _joined(words: list[str]) -> str:
    return " ".join([word.replace(" ", _INNER_SPACE) for word in words])


class CommandPattern:
    """A glob for a command, or for several joined by operators. With `prefix`, more words may follow."""

    def __init__(self, text: str, folders: Folders, prefix: bool = False) -> None:
        self.text = text
        self._source = Glob(text)
        self._operators: set[str] = set()
        parts: list[tuple[list[str], list[tuple[str, str]]]] = [([], [])]
        mode = None
        for token in _TOKEN.finditer(text):
            if token["operator"]:
                self._operators.add(token["operator"].replace("|&", "|"))
                parts.append(([], []))
            elif token["redirect"]:
                mode = "read" if token["redirect"] == "<" else "write"
            elif token["word"]:
                word = _QUOTING.sub(lambda m: m[m.lastindex or 0], token["word"])
                word = _HOME.sub(lambda _: folders.home, word)
                if mode:
                    parts[-1][1].append((mode, word))
                else:
                    parts[-1][0].append(word)
                mode = None
        if mode:
            parts[-1][1].append((mode, "*"))
        parts = [part for part in parts if any(part)]
        self._parts = [_Simple(words, redirects, folders, prefix) for words, redirects in parts]
        self._open = (
            [_Simple(words, redirects, folders, True) for words, redirects in parts] if parts[1:] else []
        )
        #: The words that it spells out.
        self.words = {piece for words, _ in parts for word in words for piece in word.rstrip("*").split()}
        self.writes = any(mode == "write" for _, redirects in parts for mode, _ in redirects)
        first = parts[0][0][0] if len(parts) == 1 and parts[0][0] else "*"
        #: The only program that it can match, if there is one.
        self.program = None if "*" in first or "=" in first else first.rpartition("/")[2]

    def allows(self, step: Step) -> bool:
        if not step.command.words and not step.command.env:
            return (
                self.writes
                and len(self._parts) == 1
                and not self._parts[0].words
                and self._parts[0].allows(step)
            )
        if len(self._parts) == 1:
            return bool(self._parts[0].words) and self._parts[0].allows(step)
        stages = [
            [s for s in stage if s.command.outer is step.command.outer] for stage in self._stages(step)[0]
        ]
        stages = [stage for stage in stages if stage]
        return len(stages) == len(self._parts) > 0 and all(
            len(stage) == 1 and part.allows(stage[0]) for part, stage in zip(self._parts, stages, strict=True)
        )

    def catches(self, step: Step) -> Match:
        # Only the source shows `$(` or a function, and it is all there is of text that cannot be analysed.
        if (
            not step.command.words or "(" in self.text or "`" in self.text or "$" in self.text
        ) and self._source.matches(step.command.source):
            return Match.YES
        if len(self._parts) < 2:
            return self._parts[0].catches(step) if self._parts else Match.NO
        if not (found := self._open[-1].catches(step)):
            return found
        stages, position = self._stages(step)
        earlier = iter(stages[:position])
        in_order = all(
            any(part.catches(other) is Match.YES for stage in earlier for other in stage)
            for part in self._open[:-1]
        )
        return found if in_order else Match.NO

    def _stages(self, step: Step) -> tuple[list[list[Step]], int]:
        """The pipeline of `step` or, for other operators, the whole script; and its place in that."""
        command = step.command
        if self._operators == {"|"}:
            return [
                [step.script[c] for c in stage] for stage in command.pipeline or [[command]]
            ], command.stage
        steps = list(step.script.values())
        return [[other] for other in steps], steps.index(step)
