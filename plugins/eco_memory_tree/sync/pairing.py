"""Which note stands for which node, and what each side holds."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from eco_memory_tree.denials import refuse_forgery
from eco_memory_tree.node import Node, NodeError, new_id
from eco_memory_tree.store import Synced
from eco_memory_tree.sync.notes import Note, digest, tidy_body, tidy_tags
from eco_memory_tree.sync.vault import Links, Vault, stem

FROM_DSH = " (for a record of dsh's gate, import its memory_tree.json first)"


class Fields(NamedTuple):
    """What is synced, in a form that is equal on both sides when nothing differs."""

    digest: str
    score: float
    tags: tuple[str, ...]
    parent_id: str | None

    @classmethod
    def of(cls, node: Node) -> Self:
        return cls(digest(tidy_body(node.content)), node.score, tidy_tags(node.tags), node.parent_id)


@dataclass
class Report:
    """Paths in the vault. A problem has a `path` and a `reason`."""

    exported: list[str] = field(default_factory=list)
    imported: list[str] = field(default_factory=list)
    trashed: list[str] = field(default_factory=list)
    skipped: list[dict[str, str]] = field(default_factory=list)


class Pairing:
    """The state of one sync. `paths` gives each note's path by id; a new note gets a new id."""

    def __init__(self, vault: Vault, synced: dict[str, Synced], stored: set[str], removed: set[str]) -> None:
        self.vault, self.synced, self.removed = vault, synced, removed
        self.report = Report(skipped=[{"path": path, "reason": why} for path, why in vault.bad.items()])
        #: The ids whose notes are to be left exactly as they are.
        self.held: set[str] = set()
        #: The suffix for the file name of a node that a conflict made.
        self.suffixes: dict[str, str] = {}
        self.conflicts: dict[str, dict[str, str]] = {}
        self.paths: dict[str, str] = {}
        self._pair()
        for id, path in self.paths.items():
            if id in synced:
                synced[id] = synced[id]._replace(path=path)
        for id in [id for id in self.paths if id not in stored and id not in removed]:
            self._admit(id)
        self._known = stored | removed | self.paths.keys()
        self._links = Links(self.paths)

    def note(self, id: str) -> Note | None:
        return self.vault.notes.get(self.paths.get(id, ""))

    def base(self, id: str, note: Note) -> Fields | None:
        """What the note held at the last sync, unless it is an older copy, as from a backup."""
        state = self.synced.get(id)
        if state is None or 0 < note.revision < state.revision:
            return None
        return Fields(state.digest, state.score, state.tags, state.parent_id)

    def fields(self, id: str, note: Note) -> Fields:
        """What the note holds now. What it does not say, such as with a broken link, is as before."""
        state = self.synced.get(id)
        parent = state.parent_id if state else None
        if state and state.revision and note.front is None:  # an editor or a paste dropped the front matter
            return Fields(digest(note.body), state.score, state.tags, parent)
        if note.parent_id:
            parent = note.parent_id if note.parent_id in self._known else parent
        elif note.link and note.parent_id is None:
            parent = self._target(id, note) or parent
        else:
            parent = None
        return Fields(digest(note.body), note.score, note.tags, parent)

    def is_stale(self, id: str, note: Note) -> bool:
        """Whether the note's link once led to its parent, and now leads nowhere."""
        state = self.synced.get(id)
        return bool(state and note.link and note.link == state.link and not self._target(id, note))

    def lost_its_id(self, id: str, note: Note) -> bool:
        """Whether a sync wrote the id into the note at this path, so that this may be another note."""
        return note.id != id and self._revision(id) > 0

    def record(self, id: str, note: Note, fields: Fields) -> None:
        link = note.link if self._target(id, note) or self.is_stale(id, note) else None
        revision = note.revision or self._revision(id)
        self.synced[id] = Synced(self.paths[id], self.former_name(id, note), revision, link, *fields)

    def former_name(self, id: str, note: Note) -> str:
        """The name that is no new title: the last one seen or, with no history, one that a sync wrote."""
        if id in self.synced:
            return self.synced[id].name
        return stem(self.paths[id]) if note.revision else ""

    def skip(self, id: str, cause: str) -> None:
        self.held.add(id)
        self.report.skipped.append({"path": self.paths[id], "reason": f"{self.paths[id]}: {cause}"})

    def conflict(self, id: str, cause: str, **more: str) -> None:
        path = self.paths[id]
        self.conflicts[id] = {"path": path, "reason": f"{path}: {cause}", "id": id, **more}

    def _revision(self, id: str) -> int:
        return self.synced[id].revision if id in self.synced else 0

    def _target(self, id: str, note: Note) -> str | None:
        state = self.synced.get(id)
        return note.link and self._links.resolve(
            note.link, self.paths[id], state.parent_id if state else None
        )

    def _admit(self, id: str) -> None:
        """Leave out a note that cannot become a node, so that no link leads to it."""
        note = self.note(id)
        try:
            if note and note.body:
                return refuse_forgery(note.body, note.tags)
        except NodeError as error:
            self.skip(id, f"{error}{FROM_DSH if note and note.is_from_dsh else ''}")
        del self.paths[id]
        return None

    def _pair(self) -> None:
        """By id at the known path, by id elsewhere, by an unchanged body, and last by path."""
        loose = dict(self.vault.notes)
        known = {state.path: id for id, state in self.synced.items()}

        def claim(path: str, id: str | None) -> None:
            if id and id not in self.paths:
                self.paths[id] = path
                del loose[path]

        for id, state in self.synced.items():
            if self.vault.hides(state.path):
                self.paths[id] = state.path
                self.held.add(id)
            elif state.path in loose and loose[state.path].id == id:
                claim(state.path, id)
        # Of several notes with one id, the copies are the ones with the longer names.
        for path in sorted(loose, key=len):
            claim(path, loose[path].id)
        # Obsidian makes an empty file for each new note.
        digests = {path: digest(note.body) for path, note in loose.items() if note.body}
        for path, body in digests.items():
            if path in known and self.synced[known[path]].digest == body:
                claim(path, known[path])
        lost = defaultdict(list)
        for id, state in self.synced.items():
            if id not in self.paths:
                lost[state.digest].append(id)
        for path, body in digests.items():
            if path in loose and lost[body]:
                claim(path, lost[body].pop())
        for path, note in list(loose.items()):
            former = known.get(path)
            if former and not (former in self.removed and self.lost_its_id(former, note)):
                claim(path, former)
            if path in loose and note.body:
                claim(path, new_id())
