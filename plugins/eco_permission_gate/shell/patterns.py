"""Commands against the patterns that users write.

A pattern that allows is matched against the words as they stand. One that denies or asks also sees through
a path to the program, global options, and the order and spelling of flags.
"""

import re
from collections.abc import Callable

from eco_permission_gate.globs import HOLE, Glob, Match
from eco_permission_gate.paths import Folders
from eco_permission_gate.shell.spellings import Spelling
from eco_permission_gate.shell.steps import Form, Step
from eco_permission_gate.shell.values import may_be_flag
from eco_permission_gate.shell.wrappers import RUNNERS

_TOKEN = re.compile(
    r"""(?P<free>[0-9]?>&[0-9-]|(?:[0-9&]?>>?) *+/dev/null(?!\S))|(?P<redirect>[0-9&]?>[>|]?|<(?![<(]))"""
    r"""|(?P<operator>&&|\|\||\|&?|[;&\n])|(?P<word>(?:"[^"]*+"|'[^']*+'|\\.|[^\s|&;<>])++|<<+|<)"""
)
_QUOTING = re.compile(r""""([^"]*+)"|'([^']*+)'|\\(.)""")
_HOME = re.compile(r"^(?:~|\$HOME|\$\{HOME\})(?=[/*]|$)")
_INNER_SPACE = "\x1f"  # so that one word with a space is not taken for two


class _Unordered:
    """A pattern as flags that must all be there, in any order and spelling, and operands that must match."""

    def __init__(self, words: list[str]) -> None:
        spelling = Spelling(words)
        self._program = Glob(words[0])
        self._flags = []
        for flag in spelling.flags:
            plain = re.fullmatch(r"--[\w-]+|-[A-Za-z0-9]{1,4}", name := flag.rstrip("*"))
            self._flags.append((Glob(flag), {*spelling.singles(name)} if plain else None))
        operands = [word for word, _ in spelling.operands]
        open_ended = bool(spelling.flags) and words[-1].endswith("*") and operands[-1:] != ["*"]
        self._operands = Glob(" ".join([words[0], *operands, *"*" * open_ended]), bare=True)
        # `rm -rf /` is also meant for `rm -rf build /`, and `curl -X POST` for `curl URL -X POST`.
        self._any_operand = bool(spelling.flags) and len(operands) == 1 and operands[0][0] in "/."
        self._pairs = [(flag, Glob(value)) for flag, value in spelling.pairs() if value != "*"]
        rest = [word for word, flag in spelling.operands if not flag]
        self._beside_pairs = Glob(" ".join([words[0], *rest, "*"]), bare=True)

    def catches(self, form: Form) -> Match:
        if not self._program.test(form.words[0]):
            return Match.NO
        texts = form.readings
        if self._any_operand:
            texts = texts + [f"{form.words[0]} {word}" for word, _ in form.spelling.operands]
        found = max(map(self._operands.test, texts))
        if self._pairs and any(map(self._beside_pairs.matches, texts)):
            given = form.spelling.pairs()
            if all(any(flag == f and value.matches(v) for f, v in given) for flag, value in self._pairs):
                found = Match.YES
        for glob, singles in self._flags if found else ():
            if not ((singles and singles <= form.flags) or any(map(glob.matches, form.flags))):
                shortened = any(
                    len(f) > 3 and glob.prefix.startswith(f)
                    for f in form.spelling.flags
                    if form.spelling.singles(f) == [f]
                )
                return Match.MAYBE if shortened or any(map(may_be_flag, form.words)) else Match.NO
        return found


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
        self._unordered = _Unordered(re.sub(r"\*(?=--?\w)", "* ", " ".join(bare)).split() or ["*"])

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
        command = step.command
        found = Match.NO
        for words in (command.words, command.env + step.usage.bare):  # for `git -c *` and `TOKEN=* *`
            if words and self._loose.matches(" ".join(words)):
                return Match.YES
        for form in step.forms:
            found = max(found, self._loose.test(form.text), self._unordered.catches(form))
        return found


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
        self._words = {piece for words, _ in parts for word in words for piece in word.rstrip("*").split()}
        self.writes = any(mode == "write" for _, redirects in parts for mode, _ in redirects)
        first = parts[0][0][0] if len(parts) == 1 and parts[0][0] else "*"
        #: The only program that it can match, if there is one.
        self.program = None if re.search(r"[*= $`(]", first) else first.rpartition("/")[2]

    def names(self, words: list[str]) -> bool:
        """Whether it also covers this command, which one that it matched runs."""
        return bool(words) and (words[0] in self._words or self.text.rstrip("* ") in RUNNERS)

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
        return bool(self._parts and self._about_sequence(step, self._is_whole))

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
        position = step.command.stage if self._operators == {"|"} else step.number
        return found if position > self._about_sequence(step, self._end_of_lead) else Match.NO

    def _about_sequence(self, step: Step, ask: Callable[[list[list[Step]]], int]) -> int:
        """Ask, once, about the stages of the step's pipeline or, for other operators, of the whole script."""
        script, piped = step.script, self._operators == {"|"}
        if piped and step.command.pipeline is None:
            return ask([[step]])
        if (key := (ask, id(step.command.pipeline) if piped else None)) not in script.found:
            stages = step.command.pipeline if piped else [[command] for command in script.steps]
            script.found[key] = ask([[script.steps[command] for command in stage] for stage in stages or ()])
        return script.found[key]

    def _is_whole(self, stages: list[list[Step]]) -> bool:
        """Whether the stages are those of the pattern, and no more."""
        return len(stages) == len(self._parts) and all(
            len(stage) == 1 and part.allows(stage[0]) for part, stage in zip(self._parts, stages, strict=True)
        )

    def _end_of_lead(self, stages: list[list[Step]]) -> int:
        """The first stage by which all parts but the last have been seen, in order."""
        lead = self._open[-2::-1]
        for i, stage in enumerate(stages):
            if any(lead[-1].catches(step) is Match.YES for step in stage):
                lead.pop()
            if not lead:
                return i
        return len(stages)
