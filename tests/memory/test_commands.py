import json


def test_add_search_show_and_tree(cli, memory):
    parent = memory.add("Releases")
    added = cli(
        "memory", "add", "-", "--score", 3, "-t", "ops", "--parent", parent.id, input="发布 \x1b[2J\nnow\n"
    )
    id = added.stdout.strip()
    assert memory.get(id).content == "发布 \x1b[2J\nnow"
    other = memory.add("beside it", parent_id=parent.id)
    first, second = cli("memory", "search", "发布", "today").stdout.splitlines()
    assert first.endswith(f"   {id}  发布 \\x1b[2J now #ops")
    assert second.endswith(f" ~ {other.id}  beside it")
    shown = cli("memory", "show", id).stdout
    assert f"parent_id    {parent.id}\n" in shown
    assert shown.endswith("\n\n发布 \\x1b[2J\nnow\n")
    assert cli("memory", "tree", "--depth", 0).stdout == f"{parent.id}  Releases  (+2)\n"


def test_import_stats_prune_and_export(cli, data, tmp_path):
    assert cli("memory", "import", data / "dsh/memory_tree.json").stdout == "30 added, 0 already here\n"
    assert cli("memory", "prune", "--min-score", 1).stdout.startswith("3 removed, 1 protected, 27 left\n")
    assert "by_source             manual (25), obsidian (2)\n" in cli("memory", "stats").stdout
    cli("memory", "export", "-o", "out.json")
    exported = cli("memory", "export").stdout
    assert (tmp_path / "out.json").read_text() == exported
    assert len(json.loads(exported)["nodes"]) == 27


def test_a_tree_of_any_depth_is_printed(cli, memory, tmp_path):
    nodes = [{"id": str(i), "content": "x", "parent_id": i and str(i - 1)} for i in range(2000)]
    (tmp_path / "chain.json").write_text(json.dumps({"nodes": nodes}))
    memory.import_file(tmp_path / "chain.json")
    assert json.loads(cli("memory", "tree", "--json").stdout.splitlines()[-1])["depth"] == 1999


def test_sync_names_a_bad_note_and_exits_1(cli, vault, tmp_path):
    (tmp_path / "eco.yaml").write_text("eco-memory-tree:\n  obsidianVault: vault\n")
    (vault / "good.md").write_text("good")
    (vault / "bad.md").write_text("---\nscore: high\n---\nx")
    done = cli("memory", "sync", "from", "--config", "eco.yaml")
    assert (done.returncode, done.stdout) == (
        1,
        "1 imported, 0 exported, 0 trashed, 0 conflicts, 1 skipped\n",
    )
    assert done.stderr == "bad.md:2: score must be a number, not 'high'\n"


def test_embed_reads_its_settings_from_the_environment(cli, memory, service, monkeypatch):
    memory.add("my cat")
    monkeypatch.setenv("ECO_MEMORY_EMBEDDING_ENDPOINT", service.url)
    assert cli("memory", "embed").stdout == "1 with a vector\n"
    assert (
        json.loads(cli("memory", "search", "--vector", "--json", "kitten").stdout)["results"][0]["similarity"]
        == 1
    )


def test_a_denial_is_marked_and_cannot_be_deleted(cli, denial):
    assert cli("memory", "tree").stdout.startswith(f"{denial.id} (gate, 1x)  [SECURITY]")
    done = cli("memory", "delete", denial.id)
    assert done.returncode == 2
    assert "cannot be changed or deleted" in done.stderr
