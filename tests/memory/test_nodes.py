import json
import time

import pytest

from eco_memory_tree import NodeError


def test_a_node_comes_back_exactly_from_another_host(memory, open_memory):
    content = "  password=hunter2 sk-abcdefghijklmnopqrstuvwxyz012345\r\n\x00 中文 🍞\n"
    parent = memory.add("parent")
    node = memory.add(content, 2.5, ["a", " b ", "a", ""], parent.id)
    assert open_memory().get(node.id) == node
    assert (node.content, node.score, node.tags, node.parent_id) == (content, 2.5, ("a", "b"), parent.id)
    assert (node.source, node.count) == ("manual", 1)
    assert abs(node.created_at / 1000 - time.time()) < 3600


def test_a_lone_string_is_one_tag(memory):
    assert memory.add("x", tags="garden").tags == ("garden",)


def test_content_may_be_one_mebibyte_and_no_more(memory):
    content = "word " * (2**20 // 5 - 1) + "needle"
    assert len(content) == 2**20
    node = memory.add(content)
    assert memory.search("needle")[0].node == node
    with pytest.raises(NodeError, match="over the limit of 1 MiB"):
        memory.add(content[:-1] + "é")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"content": " \n"}, "not empty"),
        ({"content": 5}, "must be text"),
        ({"content": "\ud83c"}, "lone surrogate"),
        ({"score": float("nan")}, "finite number"),
        ({"score": 10**400}, "finite number"),
        ({"score": "3"}, "finite number"),
        ({"tags": ["a\nb"]}, "one line"),
        ({"tags": [1]}, "one line"),
        ({"tags": map(str, range(257))}, "limit of 256"),
        ({"parent_id": "nope"}, "the parent 'nope' does not exist"),
    ],
)
def test_a_bad_value_is_refused_and_nothing_is_stored(memory, fields, cause):
    with pytest.raises(NodeError, match=cause):
        memory.add(**{"content": "x", **fields})
    assert memory.stats()["nodes"] == 0


def test_update_changes_only_the_given_fields_and_the_index(memory):
    parent = memory.add("parent")
    node = memory.add("apples", 4, ["fruit"], parent.id)
    assert memory.search("apples")
    new = memory.update(node.id, content="pears")
    assert (new.content, new.score, new.tags, new.parent_id) == ("pears", 4, ("fruit",), parent.id)
    assert not memory.search("apples")
    assert memory.search("pear fruit")[0].node == new
    assert memory.update(node.id, score=0, tags=[], parent_id=None) == memory.get(node.id)
    assert (memory.get(node.id).score, memory.get(node.id).parent_id) == (0, None)
    assert not memory.search("fruit")


def test_a_cycle_or_a_missing_node_is_refused(memory):
    top = memory.add("top")
    bottom = memory.add("bottom", parent_id=memory.add("middle", parent_id=top.id).id)
    for parent, cause in ((top.id, "cycle"), (bottom.id, "cycle"), ("nope", "does not exist")):
        with pytest.raises(NodeError, match=cause):
            memory.update(top.id, content="changed", parent_id=parent)
    with pytest.raises(NodeError, match="does not exist"):
        memory.update("nope", score=1)
    assert memory.get(top.id) == top


def test_children_of_a_removed_node_become_roots(memory):
    parent = memory.add("parent")
    child = memory.add("child", parent_id=parent.id)
    grandchild = memory.add("grandchild", parent_id=child.id)
    assert memory.search("parent")
    assert memory.remove(parent.id) is True
    assert memory.remove(parent.id) is False
    assert not memory.search("parent")
    (root,) = memory.tree()
    assert (root.node.id, root.node.parent_id) == (child.id, None)
    assert root.children == memory.tree(grandchild.id)


def test_a_key_counts_repeats_on_one_node_of_its_source(memory, denial):
    time.sleep(0.003)
    again = memory.add("other words", source="gate", key="shell")
    assert (again.id, again.count, again.content) == (denial.id, 2, denial.content)
    assert again.updated_at > denial.updated_at
    assert memory.add("mine", key="shell").id != denial.id
    assert memory.get(denial.id) == again


@pytest.mark.parametrize("criteria", [{}, {"min_score": 0, "max_age_days": 0}])
def test_prune_with_no_criterion_removes_nothing(memory, criteria):
    memory.add("negative", -5)
    assert memory.prune(**criteria)["removed"] == 0
    assert memory.stats()["nodes"] == 1


def test_prune_by_score_spares_security_and_promotes_children(memory, everything):
    low = memory.add("low", 1)
    memory.add("low child", 1, parent_id=low.id)
    kept = [
        memory.add("at the threshold", 2, parent_id=low.id),
        memory.add("a", 0, ["Security"]),
        memory.add("b", 0, ["denied"]),
        memory.add("c", 0, source="gate"),
    ]
    preview = memory.prune(min_score=2, dry_run=True)
    assert (preview["candidates"], preview["removed"], len(everything(memory))) == (2, 0, 6)
    report = memory.prune(min_score=2)
    assert [report[name] for name in ("removed", "promoted", "protected", "remaining_nodes")] == [2, 1, 3, 4]
    assert [branch.node.id for branch in memory.tree()] == [node.id for node in kept]


def test_prune_by_age_spares_what_any_host_has_found_or_changed(memory, open_memory, tmp_path, everything):
    days_ago = {"found": 40, "changed": 40, "stale": 40, "recent": 20}
    nodes = [
        {"id": id, "content": id, "created_at": (time.time() - days * 86400) * 1000}
        for id, days in days_ago.items()
    ]
    (tmp_path / "old.json").write_text(json.dumps({"nodes": nodes}))
    memory.import_file(tmp_path / "old.json")
    assert open_memory().search("found")
    memory.update("changed", score=2)
    assert memory.prune(max_age_days=30)["sample"] == [{"id": "stale", "score": 1, "content": "stale"}]
    assert set(everything(memory)) == {"found", "changed", "recent"}
    with pytest.raises(NodeError, match="max_age_days"):
        memory.prune(max_age_days=-1)
