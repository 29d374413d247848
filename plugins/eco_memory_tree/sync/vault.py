"""The vault's files: finding, naming, linking, writing and trashing notes, never outside the folder."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from eco_host import ConfigError, EcoError, replacing
from eco_memory_tree.node import MAX_CONTENT
from eco_memory_tree.sync.notes import MAX_FRONT_MATTER, Note, parse

MAX_BYTES = 2 * (MAX_CONTENT + MAX_FRONT_MATTER)  # with CRLF for every line end
MAX_TITLE = 50  # characters, so at most 200 bytes

_UNSAFE = re.compile(r'[\\/:*?"<>|#^\[\]`]')
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)


class Vault:
    """Paths are relative to the folder. `bad` gives the cause for each one that could not be read."""

    def __init__(self, folder: Path, owned: Iterable[Path]) -> None:
        self._folder = folder
        # Otherwise a model could rewrite a PERMISSION.md in the vault by updating its memory.
        real = (Path(os.path.realpath(path)) for path in owned)
        self._owned = {_key(str(path.relative_to(folder))) for path in real if folder in path.parents}
        self._names = set(self._owned)
        self.notes: dict[str, Note] = {}
        self.bad: dict[str, str] = {}
        for path in sorted(self._walk()):
            try:
                self.notes[path] = parse(self._read(path), path)
            except ConfigError as error:
                self.bad[path] = str(error)
            except OSError as error:
                self.bad[path] = f"{path}: {error.strerror}"
        self._numbers: Counter[str] = Counter()

    def hides(self, path: str) -> bool:
        """Whether `path` is, or is in, something that could not be read."""
        return bool(self.bad) and any(str(part) in self.bad for part in (Path(path), *Path(path).parents))

    def new_path(self, content: str, suffix: str = "") -> str:
        """A name from the first line, unlike any other in the vault, on any file system."""
        line = re.search(r"\w.*", content[:1000])
        words = "".join(
            c if c.isprintable() else " " for c in _UNSAFE.sub(" ", line[0] if line else "Memory")
        )
        title = " ".join(words.split())
        if len(title) > MAX_TITLE:
            title = title[: cut if (cut := title.rfind(" ", 0, MAX_TITLE + 1)) > 20 else MAX_TITLE]
        title = ("Memory " if _DEVICE.match(title) else "") + title.rstrip(". ") + suffix
        while True:
            path = self._numbered(title)
            if _name(path) not in self._names:
                self._names.add(_name(path))
                return path

    def write(self, path: str, text: str) -> None:
        """Write a note, unless somebody else has since the vault was read."""
        target, note = self._inside(path), self.notes.get(path)
        with replacing(target) as file:
            file.write(text)
            if (self._read(path) != note.text) if note else os.path.lexists(target):
                raise ConfigError(f"{path}: it changed during the sync; sync again")

    def trash(self, path: str) -> str:
        """Move a note to `.trash`, beside any of the same name, and return where it is now."""
        name = f".trash/{stem(path)}"
        self._inside(".trash").mkdir(exist_ok=True)
        while os.path.lexists(self._folder / (target := self._numbered(name))):
            pass
        self._inside(path).rename(self._folder / target)
        del self.notes[path]
        return target

    def _numbered(self, name: str) -> str:
        """The next path of this name to try. The count goes on, as a vault may have thousands of `index`."""
        self._numbers[name] += 1
        return f"{name}.md" if self._numbers[name] == 1 else f"{name} {self._numbers[name]}.md"

    def _inside(self, path: str) -> Path:
        target = self._folder / path
        if os.path.realpath(target) != str(target):
            raise EcoError(f"{path}: this is a symbolic link, which is not followed")
        return target

    def _read(self, path: str) -> str:
        with open(self._folder / path, "rb") as file:
            if os.fstat(file.fileno()).st_size > MAX_BYTES:
                raise ConfigError(f"{path}: the note is over the limit of {MAX_CONTENT >> 20} MiB")
            try:
                return file.read().decode()
            except UnicodeDecodeError:
                raise ConfigError(f"{path}: this is not UTF-8 text; save the file as UTF-8") from None

    def _walk(self) -> Iterator[str]:
        folders = [""]
        while folders:
            folder = folders.pop()
            try:
                entries = list(os.scandir(self._folder / folder))
            except OSError as error:
                if not folder:
                    raise
                self.bad[folder[:-1]] = f"{folder}: {error.strerror}"
                continue
            for entry in entries:
                path = folder + entry.name
                is_note = path.lower().endswith(".md")
                if entry.name.startswith(".") or not (is_note or os.path.isdir(entry)):
                    continue
                if _key(path) in self._owned:
                    continue
                if is_note:
                    self._names.add(_name(path))
                if (shown := os.fsencode(path).decode(errors="replace")) != path:
                    self.bad[shown] = f"{shown}: the name is not UTF-8"
                elif entry.is_dir(follow_symlinks=False):
                    folders.append(path + "/")
                elif entry.is_file(follow_symlinks=False):
                    yield path
                else:
                    self.bad[path] = f"{path}: symbolic links and special files are not followed"


class Links:
    """Obsidian's `[[links]]` among notes, given each id's path."""

    def __init__(self, paths: Mapping[str, str]) -> None:
        self._paths = paths
        self._named: dict[str, list[str]] = defaultdict(list)
        self._at = {_key(path): id for id, path in paths.items()}
        for id in sorted(paths, key=lambda id: paths[id].count("/")):
            self._named[_name(paths[id])].append(id)

    def to(self, id: str) -> str:
        path = self._paths[id]
        shortest = path if len(self._named[_name(path)]) > 1 else path.rpartition("/")[2]
        return f"[[{shortest[:-3]}]]"

    def resolve(self, link: str, start: str, likely: str | None) -> str | None:
        """The id that a link in the note at `start` leads to. Among equal names, `likely` wins."""
        for target in (link, re.split("[|#]", link)[0].strip()):
            for path in (f"{target}.md", target):
                if likely and likely in self._paths and _name(self._paths[likely]) == _key(path):
                    return likely
                nearby = os.path.normpath(os.path.join(os.path.dirname(start), path))
                places = (path, nearby) if "/" in path else (nearby, path)
                found = [
                    *(self._at.get(_key(place)) for place in places),
                    *self._named.get(_name(path), ())[:1],
                ]
                if id := next(filter(None, found), None):
                    return id
        return None


def stem(path: str) -> str:
    """A note's file name without `.md`, which Obsidian shows as its title."""
    return path.rpartition("/")[2][:-3]


def _key(path: str) -> str:
    """The same for two paths that macOS or Windows would take for one."""
    return unicodedata.normalize("NFC", path).casefold()


def _name(path: str) -> str:
    return _key(path.rpartition("/")[2])
