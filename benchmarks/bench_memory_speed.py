"""How fast the memory tree is at 100,000 memories, beside FTS5, tantivy, LanceDB and numpy.

    python benchmarks/bench_memory_speed.py LOCOMO.json [--nodes N] [--only PART]

The memories are LoCoMo's turns, each spliced with another so that none repeats, 20 under a parent. The
queries are its questions. No query is asked twice of one engine through one interface.

Peers: tantivy and lancedb.
"""

import argparse
import json
import os
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from bench_memory_recall import locomo, words
from table import Row, show, side_by_side

from eco_host import Host

PLUGIN = "eco-memory-tree"


def spliced(turns: list[str], count: int) -> list[str]:
    rng, texts = random.Random(1), []
    for _ in range(count):
        first, second = rng.choice(turns).split(), rng.choice(turns).split()
        texts.append(" ".join(first[: len(first) // 2 + 1] + second[len(second) // 2 + 1 :]))
    return texts


def filled(home: Path, texts: list[str], **settings: Any) -> Host:
    """A host whose store holds the texts. Every 21st is the parent of the next 20."""
    home.mkdir()
    nodes = [
        {"id": f"n{i:07}", "content": text, "parent_id": f"n{i - i % 21:07}" if i % 21 else None}
        for i, text in enumerate(texts)
    ]
    (home / "nodes.json").write_text(json.dumps({"nodes": nodes}))
    host = Host([PLUGIN], {PLUGIN: settings}, home=home)
    host.ctx.get("ecoMemory").import_file(home / "nodes.json")
    return host


def each(function: Any, inputs: list[Any]) -> Any:
    """A job that takes the next input each time."""
    supply = cycle(inputs)
    return lambda: function(next(supply))


def ms(*jobs: Any, rounds: int) -> list[float]:
    return [seconds * 1000 for seconds in side_by_side(*jobs, rounds=rounds)]


def search(folder: Path, texts: list[str], questions: list[str]) -> Iterator[Row]:
    for size in (len(texts) // 100, len(texts)):
        db = sqlite3.connect(folder / f"fts{size}.db")
        with db:
            db.execute("CREATE VIRTUAL TABLE docs USING fts5 (text, tokenize = porter)")
            db.executemany("INSERT INTO docs VALUES (?)", ([text] for text in texts[:size]))

        def stock(query: str, db: sqlite3.Connection = db) -> object:
            sql = "SELECT text FROM docs WHERE docs MATCH ? ORDER BY rank LIMIT 10"
            return db.execute(sql, [" OR ".join(words(query))]).fetchall()

        with filled(folder / f"search{size}", texts[:size]) as host:
            memory = host.ctx.get("ecoMemory")
            interfaces = {
                "service": memory.search,
                "tool": lambda query: host.call("eco_memory_search", {"query": query}).value,
            }
            for name, find in interfaces.items():
                ours, theirs = ms(each(find, questions), each(stock, questions), rounds=len(questions))
                target = 4 if size == len(texts) else None
                yield Row(f"search, {size:,} memories, {name}", ours, "ms", "FTS5", theirs, "faster", target)
                memory.add("An add makes the search forget the terms that it has seen.")
            jobs = each(memory.add, texts), each(memory.search, questions), each(stock, questions)
            _, ours, theirs = ms(*jobs, rounds=len(questions))
            yield Row(
                f"search, {size:,} memories, after an add", ours, "ms", "FTS5", theirs, "faster", target
            )
        db.close()


def add(folder: Path, texts: list[str], questions: list[str]) -> Iterator[Row]:
    import lancedb
    import tantivy

    table = lancedb.connect(folder / "lance").create_table("nodes", [{"text": text} for text in texts])
    builder = tantivy.SchemaBuilder()
    builder.add_text_field("text", stored=True, tokenizer_name="en_stem")
    (folder / "tantivy").mkdir()
    writer = tantivy.Index(builder.build(), str(folder / "tantivy")).writer()
    for text in texts:
        writer.add_document(tantivy.Document(text=text))
    writer.commit()
    peers = {
        "LanceDB": lambda text: table.add([{"text": text}]),
        "tantivy": lambda text: (writer.add_document(tantivy.Document(text=text)), writer.commit()),
    }
    with filled(folder / "add", texts) as host:
        interfaces = {
            "service": host.ctx.get("ecoMemory").add,
            "tool": lambda text: host.call("eco_memory_add", {"content": text}).value["node"],
        }
        # Bursts, since a peer's threads go on writing after its call returns.
        jobs = [each(job, texts) for job in (*interfaces.values(), *peers.values())]
        bursts = [[ms(job, rounds=20)[0] for job in jobs] for _ in range(10)]
        times = np.median(bursts, axis=0).tolist()
    theirs, peer = min(zip(times[2:], peers, strict=True))
    for name, ours in zip(interfaces, times, strict=False):
        yield Row(f"durable add, {len(texts):,} memories, {name}", ours, "ms", peer, theirs, "faster", 3)
    writer.wait_merging_threads()


def vectors(folder: Path, texts: list[str], questions: list[str]) -> Iterator[Row]:
    """Random vectors of 384, which an embedding function looks up."""
    rng = np.random.default_rng(1)
    every = rng.standard_normal((len(texts) + len(questions) + 1, 384), np.float32)
    every += (
        rng.standard_normal(384, np.float32) * 0.6
    )  # unrelated sentences are alike too: cosines near 0.25
    every /= np.linalg.norm(every, axis=1, keepdims=True)
    rows = {text: i for i, text in enumerate([*texts, *questions])}

    def exact(query: str) -> object:
        cosines = every[: len(texts)] @ every[rows[query]]
        best = np.argpartition(cosines, -10)[-10:]
        return best[np.argsort(-cosines[best])]

    with filled(folder / "vectors", texts) as host:
        memory = host.ctx.get("ecoMemory")
        memory.set_embedding_fn(lambda batch: every[[rows.get(text, -1) for text in batch]], "random")
        memory.embed()
        jobs = (each(job, questions) for job in (memory.vector_search, memory.search, exact))
        alone, fused, theirs = ms(*jobs, rounds=200)
        assert memory.vector_search(questions[0]).vector_enabled
    yield Row(f"vector search, {len(texts):,} x 384", alone, "ms", "exact numpy", theirs, "within", 1.5)
    yield Row(f"keywords and vectors, {len(texts):,} x 384", fused, "ms", "exact numpy", theirs, "within")


def opening(folder: Path, texts: list[str], questions: list[str]) -> Iterator[Row]:
    homes = [folder / "large", folder / "small"]
    for home, size in zip(homes, (len(texts), 100), strict=True):
        filled(home, texts[:size]).close()

    def open_and_get(home: Path) -> None:
        with Host([PLUGIN], {}, home=home) as host:
            assert host.ctx.get("ecoMemory").get("n0000050")

    def command(home: Path) -> None:
        arguments = [sys.executable, "-m", "eco_host", "memory", "search", questions[0]]
        subprocess.run(arguments, env={**os.environ, "ECO_HOME": str(home)}, check=True, capture_output=True)

    for work, job, rounds in (("open and get", open_and_get, 41), ("eco-host memory search", command, 7)):
        large, small = ms(*(partial(job, home) for home in homes), rounds=rounds)
        yield Row(f"{work}, {len(texts):,} memories", large, "ms", "100 memories", small, "within", 1.2)


def sync(folder: Path, texts: list[str], questions: list[str]) -> Iterator[Row]:
    """Ten times the notes may take up to twelve times as long."""
    times: dict[str, dict[int, float]] = {}
    for attempt, size in enumerate((1000, 10_000) * 3):
        vault = folder / f"vault{attempt}"
        with (
            filled(folder / f"out{attempt}", texts[:size], obsidianVault=vault) as source,
            filled(folder / f"in{attempt}", [], obsidianVault=vault) as empty,
        ):
            for work, host in (("writing", source), ("with no change", source), ("reading", empty)):
                start = time.perf_counter()
                assert host.ctx.get("ecoMemory").sync()["nodes"] == size
                taken = time.perf_counter() - start
                times.setdefault(work, {})[size] = min(taken, times.get(work, {}).get(size, taken))
    for work, taken in times.items():
        yield Row(f"sync {work}, 10,000 notes", taken[10_000], "s", "1,000 notes", taken[1000], "within", 12)


PARTS = {part.__name__: part for part in (search, add, vectors, opening, sync)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("locomo", type=Path)
    parser.add_argument("--nodes", type=int, default=100_000)
    parser.add_argument("--only", choices=PARTS, action="append")
    args = parser.parse_args()
    corpora = locomo(args.locomo)
    texts = spliced([text for corpus in corpora for text in corpus.texts.values()], max(args.nodes, 10_000))
    questions = list(dict.fromkeys(question for corpus in corpora for question, _ in corpus.questions))
    results: list[Row] = []
    for name in args.only or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            results += PARTS[name](Path(scratch), texts, questions)
    show(results)
