import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from eco_memory_tree import StoreError

WRITER = """
import sys
from eco_host import Host
memory = Host(["eco-memory-tree"], {}).ctx.get("ecoMemory")
print(flush=True)
sys.stdin.readline()
for i in range(int(sys.argv[1])):
    memory.add("repeat", source="gate", key="k")
    print(memory.add(f"entry {i}").id, flush=True)
    assert memory.search("entry")
"""


def writers(count, adds):
    """Processes that all make their first write at the same moment."""
    command = [sys.executable, "-c", WRITER, str(adds)]
    started = [subprocess.Popen(command, stdin=-1, stdout=-1, text=True) for _ in range(count)]
    for process in started:
        process.stdout.readline()
    for process in started:
        process.stdin.write("\n")
        process.stdin.flush()
    return started


def test_starting_and_reading_create_nothing(open_memory, eco_home, vault):
    open_memory(obsidianVault=vault, syncOnStart=True)
    memory = open_memory()
    assert (memory.search("x"), memory.get("x"), memory.tree(), memory.stats()["nodes"]) == ([], None, [], 0)
    assert not eco_home.exists()


def test_starting_loads_no_heavy_library():
    code = """import sys, eco_host, eco_memory_tree.commands
eco_host.Host(["eco-memory-tree"], {}).ctx.get("ecoMemory").add("x")
print({"numpy", "httpx", "structlog"} & set(sys.modules))"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_every_file_of_the_store_is_private_and_claimed(make_host, tmp_path, vault):
    folder = tmp_path.resolve() / "odd ?#% name"
    host = make_host(
        ["eco-memory-tree"], {"eco-memory-tree": {"storeFile": folder / "m.db", "obsidianVault": vault}}
    )
    host.ctx.get("ecoMemory").sync()
    assert {path.name for path in folder.iterdir()} == {"m.db", "m.db-wal", "m.db-shm", "m.db-sync"}
    assert set(folder.iterdir()) <= set(host.ctx.owned)
    assert not any(path.stat().st_mode & 0o077 for path in (folder, *folder.iterdir()))
    assert vault not in host.ctx.owned


def test_an_add_is_committed_to_a_synced_log(memory, monkeypatch):
    opened, connect = [], sqlite3.connect
    monkeypatch.setattr("sqlite3.connect", lambda *a, **k: opened.append(connect(*a, **k)) or opened[-1])
    memory.add("x")
    writer = opened[-1]
    assert writer.total_changes
    assert writer.execute("PRAGMA journal_mode").fetchone() == ("wal",)
    assert writer.execute("PRAGMA synchronous").fetchone() == (2,)  # FULL


def test_a_failure_while_indexing_stores_nothing(memory, store_file, everything):
    kept = memory.add("kept")
    with closing(sqlite3.connect(store_file)) as db:
        db.execute("CREATE TRIGGER fail BEFORE UPDATE ON totals BEGIN SELECT RAISE(ABORT, 'broken'); END")
    with pytest.raises(StoreError, match="broken"):
        memory.add("half")
    with pytest.raises(StoreError, match="broken"):
        memory.update(kept.id, content="half")
    assert everything(memory) == {kept.id: kept}
    assert [hit.node for hit in memory.search("kept half")] == [kept]


def test_threads_lose_no_add_and_no_count(memory):
    def work(i):
        memory.add("repeat", source="gate", key="k")
        node = memory.add(f"word{i}")
        return memory.search(f"word{i}")[0].node == node

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(work, range(200)))
    assert memory.stats()["nodes"] == 201
    assert memory.search("repeat")[0].node.count == 200


def test_processes_create_one_store_and_lose_nothing(memory, everything):
    started = writers(3, 40)
    ids = [id for process in started for id in process.communicate()[0].split()]
    assert [process.returncode for process in started] == [0, 0, 0]
    (repeat,) = memory.search("repeat")
    assert repeat.node.count == len(ids) == 120
    assert set(everything(memory)) == {*ids, repeat.node.id}


def test_every_acknowledged_add_survives_kill_9(memory, store_file):
    ids = []
    for process in writers(2, 10**6):
        ids += [process.stdout.readline().strip() for _ in range(30)]
        process.kill()
        with process:
            ids += process.stdout.read().split()
    found = {hit.node.id for hit in memory.search("entry", 10**6)}
    assert found >= set(ids)
    assert len(found) == memory.stats()["nodes"] - 1
    with closing(sqlite3.connect(store_file)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_search_does_not_wait_for_a_writer_and_records_its_access_later(memory, store_file, data):
    memory.import_file(data / "dsh/memory_tree.json")
    with closing(sqlite3.connect(store_file)) as other:
        other.execute("BEGIN IMMEDIATE")
        (hit,) = memory.search("spare key gardener", 1)
    memory.add("anything")
    assert memory.get(hit.node.id).last_access > hit.node.last_access


def foreign(path):
    path.unlink()
    with closing(sqlite3.connect(path)) as db:
        db.executescript("CREATE TABLE nodes (x); PRAGMA user_version = 1")


def newer(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 2")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.write_text('{"nodes": []}'), "not a memory store.*memory import"),
        (lambda path: path.write_bytes(b""), "empty"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:4096].ljust(path.stat().st_size, b"x")), "damaged"),
        (foreign, "another program's"),
        (newer, "version 2"),
    ],
)
def test_a_damaged_or_foreign_file_is_reported_and_left_untouched(host, make_host, store_file, spoil, cause):
    host.ctx.get("ecoMemory").add("precious")
    host.close()
    spoil(store_file)
    before = store_file.read_bytes()
    with make_host(["eco-memory-tree"]) as host:
        memory = host.ctx.get("ecoMemory")
        for use in (memory.add, memory.search):
            with pytest.raises(StoreError, match=f"memory.db: .*{cause}"):
                use("precious")
    assert store_file.read_bytes() == before


def test_a_log_without_its_store_is_not_replayed_into_a_new_one(memory, store_file):
    store_file.parent.mkdir(parents=True)
    store_file.with_name("memory.db-wal").write_bytes(b"frames")
    with pytest.raises(StoreError, match="its log is there"):
        memory.add("x")


def test_the_service_says_so_after_its_host_has_closed(host, memory):
    host.close()
    with pytest.raises(StoreError, match="closed"):
        memory.add("x")


def test_a_store_of_release_0_1_0_opens(open_memory, data, tmp_path, embed):
    memory = open_memory(storeFile=shutil.copy(data / "store-0.1.0.db", tmp_path))
    (hit,) = memory.search("发布", tags=["ops"])
    assert (hit.node.content, hit.node.score) == ("明天用docker发布新版本", 2.5)
    assert memory.get(hit.node.parent_id).content == "Release plans"
    assert memory.search("sleeping")[0].node.content == "The cat slept on the keyboard"
    assert memory.search("naps")[0].node.title == "Naps"
    assert memory.add("again", source="gate", key="shell").count == 3
    memory.set_embedding_fn(embed, "topics")
    assert memory.vector_search("kitten")[0].node.content == "The cat slept on the keyboard"
    assert embed.texts == ["kitten"]
