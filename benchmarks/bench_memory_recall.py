"""How often the memory tree finds the right memory, beside other search engines.

    python benchmarks/bench_memory_recall.py LOCOMO.json CMRC.json [--vectors]

LoCoMo: one store a conversation, one parent a session, one child a turn; the mean share of a question's
evidence among 10 results, over categories 1 to 4. CMRC 2018: one flat store of the passages; the share of
questions whose passage comes first. `--vectors` downloads all-MiniLM-L6-v2 (ONNX) from Hugging Face.

Peers: bm25s, and for `--vectors` onnxruntime, tokenizers<1 and huggingface-hub.
"""

import argparse
import json
import re
import sqlite3
import statistics
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from table import Row, show

from eco_host import Host
from eco_memory_tree.english import STOP_WORDS

Embed = Callable[[list[str]], Any]
Search = Callable[[str, int], list[str]]


class Corpus(NamedTuple):
    """`texts` and `groups` are by label; a question comes with the labels of its evidence."""

    texts: dict[str, str]
    groups: dict[str, str]
    questions: list[tuple[str, set[str]]]


def locomo(path: Path) -> list[Corpus]:
    corpora = []
    for sample in json.loads(path.read_bytes()):
        texts, groups = {}, {}
        for name, turns in sample["conversation"].items():
            for turn in turns if re.fullmatch(r"session_\d+", name) else ():
                texts[turn["dia_id"]], groups[turn["dia_id"]] = f"{turn['speaker']}: {turn['text']}", name
        questions = [
            (qa["question"], evidence)
            for qa in sample["qa"]
            if qa["category"] <= 4 and (evidence := set(re.findall(r"D\d+:\d+", " ".join(qa["evidence"]))))
        ]
        corpora.append(Corpus(texts, groups, questions))
    return corpora


def cmrc(path: Path) -> Corpus:
    passages = [
        passage for article in json.loads(path.read_bytes())["data"] for passage in article["paragraphs"]
    ]
    questions = [(qa["question"], {passage["id"]}) for passage in passages for qa in passage["qas"]]
    return Corpus({passage["id"]: passage["context"] for passage in passages}, {}, questions)


@contextmanager
def ours(corpus: Corpus, embed: Embed | None = None) -> Iterator[Search]:
    with tempfile.TemporaryDirectory() as home, Host(["eco-memory-tree"], {}, home=home) as host:
        memory = host.ctx.get("ecoMemory")
        parents = {name: memory.add(name).id for name in dict.fromkeys(corpus.groups.values())}
        labels = {
            memory.add(text, parent_id=parents.get(corpus.groups.get(label, ""))).id: label
            for label, text in corpus.texts.items()
        }
        if embed:
            memory.set_embedding_fn(embed, "all-MiniLM-L6-v2")
            memory.embed()
        yield lambda query, limit: [labels.get(hit.node.id, "") for hit in memory.search(query, limit)]


def words(query: str) -> list[str]:
    return [word for word in re.findall(r"\w+", query.lower()) if word not in STOP_WORDS] or ["none"]


@contextmanager
def fts5(corpus: Corpus) -> Iterator[Search]:
    db = sqlite3.connect(":memory:")
    db.execute("CREATE VIRTUAL TABLE docs USING fts5 (label UNINDEXED, text, tokenize = porter)")
    db.executemany("INSERT INTO docs VALUES (?, ?)", corpus.texts.items())
    sql = "SELECT label FROM docs WHERE docs MATCH ? ORDER BY rank LIMIT ?"
    yield lambda query, limit: [row[0] for row in db.execute(sql, [" OR ".join(words(query)), limit])]
    db.close()


def bm25s_scores(corpus: Corpus) -> Callable[[str], Any]:
    import bm25s
    import Stemmer

    def tokens(texts: list[str]) -> Any:
        stemmer = Stemmer.Stemmer("english")
        return bm25s.tokenize(
            texts, stopwords=list(STOP_WORDS), stemmer=stemmer, return_ids=False, show_progress=False
        )

    index = bm25s.BM25()
    index.index(tokens(list(corpus.texts.values())), show_progress=False)
    return lambda query: index.get_scores(tokens([query])[0] or ["none"])


@contextmanager
def flat(corpus: Corpus, embed: Embed | None = None) -> Iterator[Search]:
    """bm25s, alone or in equal parts with the cosine."""
    labels, keywords = list(corpus.texts), bm25s_scores(corpus)
    matrix = embed(list(corpus.texts.values())) if embed else None

    def search(query: str, limit: int) -> list[str]:
        sides = [keywords(query), *([matrix @ embed([query])[0]] if embed else [])]
        total = sum((side - side.min()) / max(np.ptp(side), 1e-9) for side in sides)
        return [labels[i] for i in np.argsort(-total)[:limit]]

    yield search


def minilm() -> Embed:
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    repository = "Xenova/all-MiniLM-L6-v2"
    tokenizer = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json"))
    tokenizer.enable_truncation(256)
    tokenizer.no_padding()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # its threads spin, which is slow on a busy machine
    model = onnxruntime.InferenceSession(hf_hub_download(repository, "onnx/model.onnx"), options)
    known: dict[str, Any] = {}

    def one(text: str) -> Any:
        if text not in known:
            ids = np.array([tokenizer.encode(text).ids])
            inputs = {
                "input_ids": ids,
                "attention_mask": np.ones_like(ids),
                "token_type_ids": np.zeros_like(ids),
            }
            mean = model.run(None, inputs)[0][0].mean(axis=0)
            known[text] = mean / np.linalg.norm(mean)
        return known[text]

    return lambda texts: np.array([one(text) for text in texts])


def recall(engine: Callable[..., Any], corpora: list[Corpus], limit: int, *more: Embed) -> float:
    shares = []
    for corpus in corpora:
        with engine(corpus, *more) as search:
            shares += [
                len(wanted & {*search(query, limit)}) / len(wanted) for query, wanted in corpus.questions
            ]
    return statistics.mean(shares)


def rows(talks: list[Corpus], passages: Corpus, embed: Embed | None) -> Iterator[Row]:
    found = recall(ours, talks, 10)
    yield Row("LoCoMo recall@10", found, "", "FTS5", recall(fts5, talks, 10), "score", 0.70)
    yield Row("LoCoMo recall@10", found, "", "bm25s", recall(flat, talks, 10), "score", 0.70)
    yield Row(
        "CMRC recall@1", recall(ours, [passages], 1), "", "FTS5", recall(fts5, [passages], 1), "score", 0.955
    )
    if embed:
        found, theirs = recall(ours, talks, 10, embed), recall(flat, talks, 10, embed)
        yield Row("LoCoMo recall@10, MiniLM", found, "", "a flat hybrid", theirs, "score", 0.72)
        yield Row(
            "CMRC recall@1, MiniLM (an English model)", recall(ours, [passages], 1, embed), "", goal="score"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("locomo", type=Path)
    parser.add_argument("cmrc", type=Path)
    parser.add_argument("--vectors", action="store_true")
    args = parser.parse_args()
    show(rows(locomo(args.locomo), cmrc(args.cmrc), minilm() if args.vectors else None))
