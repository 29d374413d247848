import json

import pytest

from eco_host import EcoError


@pytest.fixture
def load(memory, tmp_path):
    def run(content):
        path = tmp_path / "in.json"
        path.write_bytes(content if isinstance(content, bytes) else json.dumps({"nodes": content}).encode())
        return memory.import_file(path)

    return run


def test_a_dsh_store_comes_in_whole_and_only_once(memory, data):
    path = data / "dsh/memory_tree.json"
    assert memory.import_file(path) == {"added": 30, "existing": 0, "differing": [], "rerooted": []}
    for entry in json.loads(path.read_bytes())["nodes"]:
        entry.pop("embedding", None)
        assert memory.get(entry["id"]).to_json() == {"count": 1, "last_access": entry["updated_at"], **entry}
    assert memory.import_file(path)["added"] == 0
    assert memory.search("黄瓜")[0].node.id == "n_mbxx2uve_58znil"


def test_an_export_restores_the_whole_store(memory, denial, open_memory, data, tmp_path):
    memory.import_file(data / "dsh/memory_tree.json")
    memory.update(memory.add("a\u2028b\x1b[2J\r\n").id, parent_id=memory.add("a later parent").id)
    memory.add("again", source="gate", key="shell")
    first, second = tmp_path / "first.json", tmp_path / "second.json"
    assert memory.export_file(first) == 33
    other = open_memory(storeFile=tmp_path / "other.db")
    other.import_file(first)
    other.export_file(second)
    assert first.read_bytes() == second.read_bytes()
    assert first.stat().st_mode & 0o077 == 0
    again = other.add("again", source="gate", key="shell")
    assert (again.id, again.count) == (denial.id, 3)


def test_an_export_never_replaces_the_store(memory, denial, store_file):
    with pytest.raises(EcoError, match="never the store"):
        memory.export_file(store_file)


def test_an_import_changes_no_node_and_a_dsh_file_cannot_speak_for_the_gate(memory, denial, load):
    report = load(
        [{"id": denial.id, "content": "ok"}, {"id": "b", "content": "x", "source": "gate", "key": "k"}]
    )
    assert report["differing"] == [denial.id]
    assert memory.get(denial.id) == denial
    assert (memory.get("b").source, memory.get("b").key) == ("import", None)


def test_dangling_parents_and_cycles_become_roots_and_lose_no_node(memory, load, everything):
    parents = {"tail": "a", "a": "b", "b": "a", "self": "self", "lost": "gone", "early": "late", "late": None}
    report = load([{"id": id, "content": id, "parent_id": parent} for id, parent in parents.items()])
    assert sorted(report["rerooted"]) == ["a", "lost", "self"]
    got = {id: node.parent_id for id, node in everything(memory).items()}
    assert got == parents | dict.fromkeys(report["rerooted"])


def test_what_javascript_may_write_is_taken(memory, load):
    load([{"id": "a", "content": "half \ud83c", "score": None}, {"id": "b", "content": "", "parent_id": ""}])
    assert (memory.get("a").content, memory.get("a").score, memory.get("b").content) == ("half \ufffd", 1, "")
    assert len(memory.sync()["exported"]) == 2
    assert not any(memory.sync()[kind] for kind in ("exported", "imported", "skipped"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_windows_saved_is_read(memory, load, encoding):
    load('{"nodes":\r\n[{"id": "a", "content": "温室"}]}'.encode(encoding))
    assert memory.get("a").content == "温室"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"nodes": [\n{"id": ', r"in.json:2: invalid JSON"),
        (b"[" * 10**6, "invalid JSON"),
        (b'{"nodes": ["\xe9"]}', "not UTF-8"),
        (b"[]", 'a list of "nodes"'),
        (b'{"format": "eco-memory", "version": 2, "nodes": []}', "only version 1"),
        ([{"id": "a", "content": "x"}, {"id": "b"}], "node 2: content"),
        ([{"id": "a", "content": "x"}, {"id": "a", "content": "y"}], "node 2: an earlier node"),
        ([{"id": "a", "content": "x", "created_at": 1e30}], "node 1: created_at"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_and_adds_nothing(memory, load, content, cause):
    with pytest.raises(EcoError, match=cause):
        load(content)
    assert memory.stats()["nodes"] == 0
