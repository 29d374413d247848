"""What the owner does to a log: trim it, go on after damage, and bring in dsh's records."""

import shutil
import time
from collections.abc import Iterator
from itertools import chain, islice, takewhile
from pathlib import Path

from eco_audit_chain import dsh, entries, verifier
from eco_audit_chain.cutting import MAX_TEXT, fit
from eco_audit_chain.reader import Reader
from eco_audit_chain.records import NOTICES, AuditError, Record, frame, parse
from eco_audit_chain.signing import Statement
from eco_audit_chain.store import Segment, Store, locked
from eco_audit_chain.verifier import Progress, Verdict
from eco_audit_chain.writer import Writer
from eco_host import make_private_dir, redact

_BATCH = 500  # imported records written under one hold of the lock


def trim(store: Store, writer: Writer, before: float, progress: Progress | None) -> Record:
    if error := verifier.verify(store, progress=progress)["error"]:
        raise AuditError(f"the log is damaged, and a trim could remove the evidence: {error}")
    reader = Reader(store)

    def is_old(segment: Segment) -> bool:
        return bool((reader.index(segment).columns["time"] < before).all())

    old = list(takewhile(is_old, store.view().segments[:-1]))
    last = frame(next(old[-1].lines_backwards())) if old else None
    removed = {"segments": len(old), "records": last.link.entry_id - old[0].first + 1 if last else 0}
    if last:
        through = Statement.sign("trim", last.link, store.seed()).as_json()
        what = f"removed records {old[0].first} to {last.link.entry_id}"
        writer.trim(old, {"what": what, "before": before, **removed, "through": through})
        for segment in old:
            reader.forget(segment)
        for path in store.folder.glob("torn-*.bin"):
            if path.name < f"torn-{last.link.entry_id + 1:012d}":
                path.unlink(missing_ok=True)
    return removed


def recover(store: Store, writer: Writer, verdict: Verdict) -> Path:
    if verdict["ok"]:
        raise AuditError(f"{store.folder}: the log is intact, so there is nothing to recover from")
    evidence = time.strftime("damaged-%Y%m%dT%H%M%SZ", time.gmtime())
    while (store.folder / evidence).exists():
        evidence += "+"
    found = {key: value for key, value in verdict.items() if key in ("problems", "entries", "last_hash")}
    writer.start_over(
        evidence, entries.from_mapping({"what": f"a damaged log is kept in {evidence}", **found})
    )
    shutil.rmtree(store.index_dir / store.name, ignore_errors=True)
    return store.folder / evidence


def import_dsh(store: Store, writer: Writer, folder: Path, progress: Progress | None) -> Record:
    paths = dsh.files(folder)
    if store.folder.resolve() == folder.resolve():
        raise AuditError(f"{folder}: this is auditDir itself; move the dsh log, or set another auditDir")

    done, work = 0, 2 * sum(path.stat().st_size for path in paths)

    def originals() -> Iterator[dsh.Original]:
        nonlocal done
        for original in chain.from_iterable(map(dsh.read, paths)):
            yield original
            done += original.size
            if progress:
                progress(done, work)

    total = sum(1 for _ in originals())  # nothing is written until all of it has verified
    added = 0
    with locked(make_private_dir(store.index_dir / store.name)):  # two imports at once would each add all
        new = map(_event, _unseen(originals(), _imported(store)))
        while batch := list(islice(new, _BATCH)):
            writer.extend(batch)
            added += len(batch)
    return {"imported": added, "skipped": total - added}


def _imported(store: Store) -> set[str]:
    lines = (line for segment in store.view().segments for line in segment.lines() if b'"dsh":{' in line)
    sources = (record.get("dsh") for record in filter(None, map(parse, lines)))
    return {str(source.get("hash")) for source in sources if isinstance(source, dict)}


def _unseen(originals: Iterator[dsh.Original], known: set[str]) -> Iterator[dsh.Original]:
    """Each record once, though a folder may hold a copy of a file beside it."""
    for original in originals:
        if original.source["hash"] not in known:
            known.add(original.source["hash"])
            yield original


def _event(original: dsh.Original) -> tuple[str, Record, float]:
    operation, timestamp, entry, source, _ = original
    if not operation or operation in NOTICES:
        operation = f"dsh_{operation}"
    entry = {f"_{key}" if key.lstrip("_") == "dsh" else key: value for key, value in entry.items()}
    source = fit(redact(source), MAX_TEXT)  # with the entry, it must fit on a line
    return entries.operation_name(operation), entries.from_mapping(entry) | {"dsh": source}, timestamp
