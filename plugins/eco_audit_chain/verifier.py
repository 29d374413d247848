"""Check every line of the log, and hold its two ends against what is known from outside it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple, TypedDict

from eco_audit_chain.records import (
    END,
    GENESIS,
    HASH_SIZE,
    START,
    VERSION,
    Link,
    Notice,
    frame,
    is_sealed,
    parse,
    sm3,
)
from eco_audit_chain.signing import Statement
from eco_audit_chain.store import SEGMENT, Segment, Store, View

MAX_PROBLEMS = 20

#: Is told how much of the work is done, and how much there is.
Progress = Callable[[int, int], object]


class Verdict(TypedDict):
    """`error` is the first of `problems`. Records after `signed_through` have no trusted signature yet."""

    ok: bool
    entries: int
    last_hash: str
    error: str | None
    problems: list[str]
    warnings: list[str]
    first_id: int
    last_id: int
    signed_through: int


class Kept(NamedTuple):
    """A checkpoint that was kept away from the log, and where it was read."""

    source: str
    statement: Statement


def verify(
    store: Store, kept: Sequence[Kept] = (), keys: Collection[str] = (), progress: Progress | None = None
) -> Verdict:
    """With no `keys`, the trusted ones are the user's own and those of the `kept` checkpoints."""
    view = store.view()
    trusted = set(keys) or {
        key for key in [store.public_key(), *(k.statement.public_key for k in kept)] if key
    }
    while True:
        try:
            return _Walk(store, view, trusted).run(kept, progress)
        except FileNotFoundError:  # a trim took a segment away meanwhile
            before, view = view, store.view()
            if view.segments == before.segments:
                raise


class _Walk:
    """One pass over the log. After a damaged line the next is taken at its word, and the pass goes on."""

    def __init__(self, store: Store, view: View, trusted: set[str]) -> None:
        self.store, self.view, self.trusted = store, view, trusted
        self.first_id = view.segments[0].first if view.segments else 1
        self.entry_id, self.entries = self.first_id - 1, 0
        self.hash: bytes | None = GENESIS.hash if self.first_id == 1 else None
        self.problems: list[str] = []
        self.warnings: list[str] = []
        self.expected: dict[int, list[tuple[bytes, str]]] = defaultdict(list)
        self.trims: list[Statement] = []
        self.joints: set[Link] = set()  # the record before each segment, which is where a trim can end
        self.end = f"{store.folder / (SEGMENT % 1)}:1"

    def run(self, kept: Sequence[Kept], progress: Progress | None) -> Verdict:
        view, signed = self.view, self.view.signed()
        checkpoints = [*([Kept(str(self.store.checkpoint_file), signed)] if signed else []), *kept]
        for source, statement in checkpoints:
            self.expected[statement.link.entry_id].append((statement.link.hash, f"the checkpoint {source}"))
        if view.head:
            self.expected[view.head.link.entry_id].append((view.head.link.hash, str(self.store.head_file)))

        done, total = 0, sum(segment.size for segment in view.segments)
        for segment in view.segments:
            self.walk(segment)
            done += segment.size
            if progress:
                progress(done, total)
        self.check_start(kept)
        self.check_end()
        if not signed and (view.segments or view.checkpoint is not None):
            cause = "is missing" if view.checkpoint is None else "was changed: its signature is wrong"
            self.problem(f"{self.store.checkpoint_file}:1", f"the checkpoint {cause}")
        vouched = [
            s.link.entry_id for source, s in checkpoints if self.is_trusted(source, s) and self.trusted
        ]
        self.remark()
        return Verdict(
            ok=not self.problems,
            entries=self.entries,
            last_hash=(self.hash or GENESIS.hash).decode(),
            error=self.problems[0] if self.problems else None,
            problems=self.problems,
            warnings=self.warnings,
            first_id=self.first_id,
            last_id=self.entry_id,
            signed_through=0 if self.problems else max(vouched, default=0),
        )

    def problem(self, place: str, cause: str) -> None:
        if len(self.problems) <= MAX_PROBLEMS:
            full = len(self.problems) == MAX_PROBLEMS
            self.problems.append(f"{place}: further problems are not listed" if full else f"{place}: {cause}")

    def walk(self, segment: Segment) -> None:
        path, number = segment.path, 0
        if segment.first != self.entry_id + 1 and self.hash:
            if segment.first > self.entry_id:
                missing = _span(self.entry_id + 1, segment.first - 1)
                self.problem(self.end, f"{missing} missing before {path.name}: {self.loss()}")
            else:
                self.problem(f"{path}:1", f"the segment should start at record {self.entry_id + 1}")
            self.entry_id, self.hash = segment.first - 1, None
        if opening := frame(next(segment.lines(), b"")):
            self.joints.add(Link(segment.first - 1, opening.prev_hash))
        entry_id, previous, expected, trimmed = self.entry_id, self.hash, self.expected, self.first_id > 1
        for number, line in enumerate(segment.lines(), 1):
            entry_id += 1
            digest = sm3(line[:-HASH_SIZE])
            if previous and line.endswith(END % (previous, digest)) and line.startswith(START % entry_id):
                previous = digest
            else:
                entry_id, previous = self.examine(f"{path}:{number}", line, entry_id, previous)
            if entry_id in expected and previous:
                self.compare(f"{path}:{number}", Link(entry_id, previous))
            if trimmed and b'"audit_trim"' in line and (record := parse(line)):
                statement = record["operation"] == Notice.TRIM and Statement.check(
                    "trim", record.get("through")
                )
                self.trims += [statement] if statement else []
        if not number and segment != self.view.segments[-1]:
            self.problem(f"{path}:1", "the segment is empty")
            previous = None
        self.entry_id, self.hash, self.end = entry_id, previous, f"{path}:{number + 1}"
        self.entries += number

    def examine(
        self, place: str, line: bytes, entry_id: int, previous: bytes | None
    ) -> tuple[int, bytes | None]:
        """Say what is wrong with a line that is not plainly the next record, and where the chain now is."""
        found = frame(line)
        if not found or not is_sealed(line):
            cause = "the record was changed: its hash is wrong" if found else "the line is not a whole record"
            self.problem(place, "the line ends in CR LF, not as written" if line.endswith(b"\r\n") else cause)
            return entry_id, None
        if found.version != VERSION:
            self.problem(place, f"format {found.version} needs a newer release of eco-host")
        elif found.link.entry_id != entry_id and (previous or not self.problems):
            moved = "removed or moved" if found.link.entry_id > entry_id else "inserted or moved"
            self.problem(
                place, f"found record {found.link.entry_id} where {entry_id} belongs: records were {moved}"
            )
        elif previous and found.prev_hash != previous:
            self.problem(place, "the record does not follow the one before it: one of them was replaced")
        elif entry_id == self.first_id:
            self.compare(place, Link(entry_id - 1, found.prev_hash))
        return found.link

    def compare(self, place: str, link: Link) -> None:
        for digest, source in self.expected.pop(link.entry_id, ()):
            if digest != link.hash:
                cause = f"record {link.entry_id} is not the one in {source}: the log was rewritten"
                self.problem(place, f"{cause} at or before this line")

    def loss(self) -> str:
        return "the log was cut, or a segment removed" if self.view.segments else "the log was deleted"

    def check_start(self, kept: Sequence[Kept]) -> None:
        """Only a signed trim excuses a log that does not start at record 1."""
        if self.first_id == 1:
            return
        place = f"{self.view.segments[0].path}:1"
        trims = [trim for trim in self.trims if trim.link in self.joints]
        if not trims:
            earlier = [trim.link.entry_id for trim in self.trims if trim.link.entry_id < self.first_id - 1]
            missing = _span(max(earlier, default=0) + 1, self.first_id - 1)
            self.problem(place, f"{missing} missing before this line, and no trim accounts for it")
        else:
            self.is_trusted(f"{place}: the trim before this line", trims[-1])
            self.check_own_ends(place)
        old = [source for source, statement in kept if statement.link.entry_id < self.first_id - 1]
        if old and len(old) == len(kept):
            self.problem(old[-1], "the checkpoint's record is gone, so it proves nothing; use a later one")
        elif old:
            self.warnings.append(f"checkpoints of trimmed records were not checked: {len(old)}")

    def check_own_ends(self, place: str) -> None:
        """A trim moves the head and the checkpoint on, so neither can name a record that it removed."""
        ends = {self.store.head_file: self.view.head, self.store.checkpoint_file: self.view.signed()}
        for source, end in ends.items():
            if end and end.link.entry_id < self.first_id - 1:
                cause = f"the log starts after record {end.link.entry_id}, where {source} says that it ends"
                self.problem(place, f"{cause}: one of them was replaced")

    def check_end(self) -> None:
        if (last := max(self.expected, default=0)) > self.entry_id:
            missing, source = _span(self.entry_id + 1, last), self.expected[last][0][1]
            self.problem(self.end, f"{missing} missing, as {source} shows: {self.loss()}")

    def is_trusted(self, place: str, statement: Statement) -> bool:
        if self.trusted and statement.public_key not in self.trusted:
            self.problem(
                place, f"signed by the unknown key {statement.public_key}; a copy needs --public-key"
            )
            return False
        return True

    def remark(self) -> None:
        view = self.view
        if view.segments and not self.trusted:
            self.warnings.append("there is no key to hold the signatures against; give the log's public key")
        if view.torn and not self.problems:
            self.warnings.append(f"{self.end}: an unfinished line, which the next append will set aside")
        for name in view.strays[:MAX_PROBLEMS]:
            self.warnings.append(f"{self.store.folder / name} is not part of the log")


def _span(first: int, last: int) -> str:
    return f"record {first} is" if first == last else f"records {first} to {last} are"
