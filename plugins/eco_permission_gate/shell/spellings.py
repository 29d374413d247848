"""Flags as a set, whatever their order, grouping and spelling."""

import re
from collections.abc import Sequence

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


def split_flags(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """Flags, and the other words."""
    end = words.index("--") if "--" in words else len(words)
    flags = [word for word in words[:end] if word[:1] == "-" and word != "-"]
    return flags, [word for word in words[:end] if word[:1] != "-" or word == "-"] + list(words[end + 1 :])


def single_flags(program: str, flag: str) -> set[str]:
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
