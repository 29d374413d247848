"""A command as a set of flags and a list of operands, whatever their order, grouping and spelling."""

import re
from collections.abc import Iterator
from itertools import product

from eco_permission_gate.shell.entries import known_flags

#: The short flags that another spelling stands for, by program or subcommand. "" holds those of all.
_SPELLINGS = {
    "": {"--force": "f", "--recursive": "r", "--all": "a", "--verbose": "v", "--yes": "y", "--quiet": "q"},
    **{program: {"-R": "r"} for program in ("rm", "cp", "chmod", "chown", "chgrp")},
    "sed": {"--in-place": "i"},
    "git": {"--delete": "d", "--message": "m", "--set-upstream": "u"},
    "git branch": {"-D": "df"},
    "git commit": {"--no-verify": "n"},
    "curl": {"--insecure": "k", "--request": "X", "--data": "d", "--output": "o", "--upload-file": "T"},
    "npm": {"--global": "g"},
    "pip": {"--upgrade": "U", "--editable": "e", "--requirement": "r"},
    "docker": {"--volume": "v"},
}
_WORD_FLAGS = {"find", "go", "java", "terraform", "openssl", "ffmpeg"}  # here `-delete` is one flag
_INTERPRETERS = {"python", "node", "ruby", "perl", "php", "bash", "sh"}  # later flags are the script's
_TAKES_NO_VALUE = re.compile(r"--(?:silent|quiet|verbose|force|yes|debug|no-.*|.*=.*)|-[qy]")
_VERSIONED = re.compile(r"(python|pip)[0-9.]*")
_MODULE = re.compile(r"-[bBdEiIOPqsSuv]*m(.*)")
_MAX_GUESSES = 5


def aliases(words: list[str]) -> Iterator[list[str]]:
    """The command, and what it is another name for: `pip3`, `python -m pip` and `uv pip` are `pip`."""
    yield words
    if (match := _VERSIONED.fullmatch(words[0])) and match[1] != words[0]:
        yield (words := [match[1], *words[1:]])
    if words[0] == "python":
        for i, word in enumerate(words[1:10], 2):
            if (match := _MODULE.fullmatch(word)) and (module := [match[1]] * bool(match[1]) + words[i:]):
                yield module
            if match or (word[:1] != "-" and words[i - 2] not in ("-W", "-X")):
                break
    elif words[0] == "uv" and "pip" in words[1:6] and words[1].startswith(("-", "pip")):
        yield words[words.index("pip") :]


class Spelling:
    """Words, split in the same way whether they are a command's or a pattern's."""

    def __init__(self, words: list[str]) -> None:
        self.program = program = words[0]
        self._spellings = (
            _SPELLINGS[""] | _SPELLINGS.get(program, {}) | _SPELLINGS.get(" ".join(words[:2]), {})
        )
        self._valued = {flag for flag, mark in known_flags(words).items() if mark not in ("", "?")}
        #: The words that are flags, `--` among them.
        self.flags: list[str] = []
        #: Each other word, with the flag that it follows and may be the value of.
        self.operands: list[tuple[str, str]] = []
        flag, ended = "", False
        for word in words[1:]:
            is_value = flag and f"-{flag[-1]}" in self._valued if flag[1:2] != "-" else flag in self._valued
            if ended or is_value or word[:1] != "-" or word == "-" or " " in word.partition("=")[0]:
                self.operands.append((word, flag))
                ended = ended or (program in _INTERPRETERS and flag in ("", "-m", "-c", "-e"))
                flag = ""
            else:
                self.flags.append(word)
                flag, ended = "" if word == "--" or self._attached(word) else word, word == "--"

    def _attached(self, flag: str) -> str:
        """The value in `--name=value`, or in `-Xvalue` where `-X` is known to take one."""
        if flag.startswith("--"):
            return flag.partition("=")[2]
        return next((flag[i + 1 :] for i in range(1, min(len(flag), 9)) if f"-{flag[i]}" in self._valued), "")

    def singles(self, flag: str) -> list[str]:
        """The single flags that a word stands for, each in one spelling."""
        if flag.startswith("--"):
            name = flag.partition("=")[0]
            short = (s for long, s in self._spellings.items() if len(name) > 2 and long.startswith(name))
            return [f"-{letter}" for letter in "".join(short)] or [name]
        if self.program in _WORD_FLAGS or flag[1:].isdigit():
            return [flag]
        letters = re.split(r"[^A-Za-z0-9]", flag[1 : len(flag) - len(self._attached(flag))], maxsplit=1)[0]
        return [f"-{short}" for letter in letters for short in self._spellings.get(f"-{letter}", letter)]

    def pairs(self) -> list[tuple[str, str]]:
        """Each single flag with what may be its value."""
        given = [(flag, word) for word, flag in self.operands if flag]
        given += [(flag, value) for flag in self.flags if (value := self._attached(flag))]
        return [(single, value) for flag, value in given for single in self.singles(flag)[-1:]]

    def readings(self) -> list[str]:
        """The program and its operands. What may be a flag's value or a setting is taken both ways."""
        doubtful = [
            i
            for i, (word, flag) in enumerate(self.operands)
            if (flag and not _TAKES_NO_VALUE.fullmatch(flag) and word != "run") or re.match(r"\+|\w+=", word)
        ]
        guesses = doubtful[: _MAX_GUESSES if len(self.operands) < 200 else 1]
        dropped = [{*choice} for choice in product(*[(None, i) for i in guesses])] + [{*doubtful}]
        kept = ([word for i, (word, _) in enumerate(self.operands) if i not in drop] for drop in dropped)
        tidy = [word.removeprefix("./").rstrip("/") or word for word, _ in self.operands]
        return list(dict.fromkeys(" ".join([self.program, *words]) for words in (*kept, tidy)))
