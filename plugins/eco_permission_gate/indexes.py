"""Indexes that narrow a long policy to the few entries that may match. Each finds entries by number."""

from typing import Generic, TypeVar

from eco_permission_gate.globs import HOLE, Glob
from eco_permission_gate.paths import Target
from eco_permission_gate.shell.patterns import CommandPattern
from eco_permission_gate.shell.steps import Step

T = TypeVar("T")


class PrefixIndex(Generic[T]):
    """Values under prefixes. A lookup costs one step for each distinct length, not for each value."""

    def __init__(self) -> None:
        self._by_length: dict[int, dict[str, T]] = {}

    def setdefault(self, prefix: str, value: T) -> T:
        return self._by_length.setdefault(len(prefix), {}).setdefault(prefix, value)

    def find(self, text: str) -> list[T]:
        found = []
        for length, values in self._by_length.items():
            if (value := values.get(text[:length])) is not None:
                found.append(value)
        return found


class GlobIndex:
    """Each glob under its fixed start or, if that says little, with a piece that every match holds."""

    def __init__(self) -> None:
        self.all: set[int] = set()
        self._by_start: PrefixIndex[list[int]] = PrefixIndex()
        self._by_piece: list[tuple[str, int]] = []

    def add(self, globs: list[Glob], number: int) -> None:
        self.all.add(number)
        for glob in globs:
            piece = max(glob.text.replace("**/", "*").split("*"), key=len).rstrip()
            if len(glob.prefix) * 2 >= len(piece):
                self._by_start.setdefault(glob.prefix, []).append(number)
            else:
                self._by_piece.append((piece, number))

    def for_text(self, text: str, found: set[int]) -> None:
        if HOLE in text:
            found |= self.all
            return
        for numbers in self._by_start.find(text):
            found.update(numbers)
        for piece, number in self._by_piece:
            if piece in text:
                found.add(number)

    def for_target(self, target: Target, found: set[int]) -> None:
        if target.tree:
            found |= self.all
        for name in target.names:
            self.for_text(name + "/", found)


class CommandIndex:
    """Command patterns by the program that they name."""

    def __init__(self) -> None:
        self.all: set[int] = set()
        self._by_program: dict[str | None, list[int]] = {}

    def add(self, patterns: list[CommandPattern], number: int) -> None:
        self.all.add(number)
        for program in {pattern.program for pattern in patterns} or {None}:
            self._by_program.setdefault(program, []).append(number)

    def for_step(self, step: Step) -> set[int]:
        if not step.usage.bare or HOLE in step.usage.bare[0]:
            return self.all
        programs = (None, *(form.words[0] for form in step.forms))
        return {number for program in programs for number in self._by_program.get(program, ())}
