import os
from pathlib import Path
from typing import Literal

import pytest

from eco_host import (
    AnyCase,
    ConfigError,
    Document,
    Listed,
    OptionalPath,
    Section,
    SettingPath,
    Settings,
    read_text,
)


class Mount(Section):
    path: SettingPath
    read_only: bool = False


class Demo(Settings):
    env_prefix = "ECO_DEMO_"

    run_mode: AnyCase[Literal["ask", "deny"]] = "ask"
    label: str = "default"
    max_age: int = 1
    api_key: str = ""
    words: Listed[str] = ()
    store: OptionalPath = None
    mounts: Listed[Mount] = ()


@pytest.fixture
def start(make_host, plugin):
    demo = plugin("demo", plugin_setup=lambda ctx: ctx.provide("demo", (ctx, ctx.settings(Demo))))
    return lambda config=None: make_host([demo], config).ctx.get("demo")


@pytest.fixture
def load(start):
    return lambda config=None: start(config)[1]


@pytest.fixture
def write(tmp_path):
    def write(text, name="eco.yaml"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write


def test_code_beats_the_environment_which_beats_a_file_key_by_key(load, write, monkeypatch):
    monkeypatch.setenv("ECO_DEMO_LABEL", "environment")
    from_file = load(write("demo: {label: file, maxAge: 7}"))
    assert (from_file.label, from_file.max_age, from_file.run_mode) == ("environment", 7, "ask")
    assert load({"demo": {"label": "code"}}).label == "code"
    assert load({}).label == "environment"


def test_the_file_is_the_named_one_or_eco_config_or_the_one_in_eco_home(load, write, monkeypatch, eco_home):
    assert load().label == "default"
    eco_home.mkdir()
    (eco_home / "eco.yaml").write_text("demo: {label: home}")
    assert load().label == "home"
    monkeypatch.setenv("ECO_CONFIG", str(write("demo: {label: variable}", "other.yaml")))
    assert load().label == "variable"
    assert load(write("demo: {label: named}")).label == "named"
    assert load({}).label == "default"


def test_the_current_folder_is_never_searched(load, write, monkeypatch):
    monkeypatch.chdir(write("demo: {label: planted}").parent)
    assert load().label == "default"


def test_the_default_home_is_not_created_by_starting(make_host, monkeypatch, home):
    monkeypatch.delenv("ECO_HOME")
    assert make_host().ctx.home == home / ".eco/host"
    assert list(home.iterdir()) == []


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("missing.yaml", "missing.yaml: No such"),
        ("", "is empty"),
        (".", "directory"),
        ("a\0", "not a file name"),
    ],
)
def test_a_named_file_must_be_readable(load, monkeypatch, tmp_path, name, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ConfigError, match=cause):
        load(name)


def test_a_pipe_serves_as_the_file(make_host):
    reader, writer = os.pipe()
    os.write(writer, b"eco-permission-gate: {mode: deny}")
    os.close(writer)
    with open(reader):
        assert make_host(config=f"/dev/fd/{reader}").check("execute_code").kind == "deny"


@pytest.mark.parametrize("key", ["runMode", "run_mode", "run-mode", "RUN_MODE"])
def test_keys_and_words_may_be_spelt_in_any_case(load, key):
    assert load({"demo": {key: "Deny"}}).run_mode == "deny"


def test_variables_hold_text_numbers_and_lists(load, monkeypatch):
    for name, value in {"MAX_AGE": "30", "WORDS": '["a b", c]', "LABEL": "a: b # c", "STORE": ""}.items():
        monkeypatch.setenv(f"ECO_DEMO_{name}", value)
    settings = load()
    assert (settings.max_age, settings.words, settings.label) == (30, ("a b", "c"), "a: b # c")


@pytest.mark.parametrize(
    ("name", "cause"), [("MAXAGES", "maxAge"), ("MAX_AGE", "integer"), ("ENABLED", "config")]
)
def test_a_wrong_variable_is_named(load, monkeypatch, name, cause):
    monkeypatch.setenv(f"ECO_DEMO_{name}", "false")
    with pytest.raises(ConfigError, match=f"^ECO_DEMO_{name}: .*{cause}"):
        load()


def test_a_path_at_any_depth_starts_where_it_is_written(load, write, tmp_path, home, monkeypatch):
    monkeypatch.chdir(home)
    file = write("demo: {store: data/a.db, mounts: [{path: in}, {path: ~/out}]}")
    assert load(file).store == tmp_path / "data/a.db"
    monkeypatch.setenv("ECO_DEMO_STORE", "b.db")
    settings = load(file)
    assert [settings.store, *(mount.path for mount in settings.mounts)] == [
        home / "b.db",
        tmp_path / "in",
        home / "out",
    ]
    assert load({"demo": {"store": ""}}).store is None


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("demo:\n  label: a\n  maxAeg: 1", "3: unknown key 'maxAeg'; did you mean 'maxAge'?"),
        ("demo:\n  maxAeg:", "2: unknown key 'maxAeg'"),
        ("# note\ndeom: {}", "2: unknown plugin 'deom'; did you mean 'demo'?"),
        ("demo:\n  runMode: never", "2: runMode: Input should be 'ask' or 'deny', not 'never'"),
        ("demo:\n  mounts:\n  - path: a\n  - path: b\n    readOnly: 7", "5: mounts[1].readOnly: "),
        ("demo:\n  mounts:\n  - {}", "3: mounts[0].path: Field required"),
        ("demo:\n  words: [a]\n  words: [b]", "3: the key 'words' is repeated"),
        ("demo:\n  maxAge: 1\n  max_age: 2", "3: the key 'max_age' is repeated"),
        ("demo: {}\ndemo: {}", "2: the key 'demo' is repeated"),
        ("demo: {}\n---\ndemo: {}", "3: a second YAML document"),
        ("demo: [a]", "1: demo: expected a mapping"),
        ("demo:\n  enabled: maybe", "2: enabled: "),
        ("- demo", "1: expected plugin names"),
        ("demo:\n\tlabel: a", "2: invalid YAML"),
        ("demo:\n  words: [*.py]", "quote text that starts with *"),
        ("demo:\n  label: !!python/name:os.getcwd ''", "2: YAML tags are not supported"),
        ("demo: &self\n  words: *self", "2: unknown alias"),
        ("demo:\n  label: café".encode("latin-1"), "2: this is not UTF-8"),
    ],
)
def test_an_error_gives_the_file_line_and_cause(load, write, text, error):
    file = write(text)
    with pytest.raises(ConfigError) as caught:
        load(file)
    assert str(caught.value).startswith(f"{file}:") and error in str(caught.value)


@pytest.mark.parametrize("text", ["demo: {apiKey: [hunter2x]}", "demo: {label: {password: hunter2x}}"])
def test_an_error_does_not_quote_a_secret(load, write, text):
    with pytest.raises(ConfigError, match="valid string") as caught:
        load(write(text))
    assert "hunter2x" not in str(caught.value)


@pytest.mark.parametrize("word", ["no", "on", "0755", "1.10", "1e3", "12:30", "2025-01-02", "0x1F", "42"])
def test_text_that_yaml_would_convert_stays_as_written(load, write, word):
    assert load(write(f"demo:\n  words:\n  - {word}")).words == (word,)


@pytest.mark.parametrize(
    "text", ["\ufeffdemo:\r\n  label: é\r\n", "demo:\r  label: é", "---\ndemo:\n  label: é\n  words:\n...\n"]
)
def test_a_file_may_be_saved_in_any_way(load, write, text):
    assert load(write(text)).label == "é"


@pytest.mark.parametrize("text", ["", "# nothing yet\n", "demo:\n"])
def test_an_empty_file_or_section_means_the_defaults(load, write, text):
    assert load(write(text)).label == "default"


def test_merge_keys_work_as_in_yaml():
    text = "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {<<: *a, x: 3}\nd: {<<: [*a, *b], x: 3}"
    data = Document.parse(text, "file").data
    assert (data["c"], data["d"]) == ({"x": 3, "y": 1}, {"x": 3, "y": 1, "z": 2})


@pytest.mark.parametrize(
    "damage", [lambda file: file.write_text("demo: ["), lambda file: file.write_text(""), Path.unlink]
)
def test_rereading_sees_an_edit_and_keeps_the_last_good_file(start, write, damage):
    ctx, _ = start(write("demo: {label: one}"))
    file = write("demo: {label: two}")
    assert [ctx.settings(Demo).label, ctx.settings(Demo, reread=True).label] == ["one", "two"]
    damage(file)
    with pytest.raises(ConfigError, match=r"eco\.yaml"):
        ctx.settings(Demo, reread=True)
    assert ctx.settings(Demo).label == "two"


def test_a_file_may_hold_16_mib(write):
    assert len(read_text(write(b"#" * 2**24))) == 2**24
    for file in (write(b"#" * (2**24 + 1)), Path("/dev/zero")):
        with pytest.raises(ConfigError, match="over 16 MiB"):
            read_text(file)


def test_yaml_may_nest_64_levels_with_or_without_aliases():
    def nested(depth, inner="x"):
        return "[" * depth + inner + "]" * depth

    for text in (nested(64), f"- &a {nested(32)}\n- {nested(31, '*a')}"):
        assert Document.parse(text, "file").data
    for text in (nested(65), "[" * 10**6, f"- &a {nested(32)}\n- {nested(32, '*a')}"):
        with pytest.raises(ConfigError, match=r"over 64 levels|nesting depth"):
            Document.parse(text, "file")


def test_yaml_may_hold_a_million_values():
    row = f"- &row [{'x,' * 999}]\n"
    assert len(Document.parse(row + "- *row\n" * 998, "file").data) == 999
    with pytest.raises(ConfigError, match="file:1000: over 1,000,000 values"):
        Document.parse(row + "- *row\n" * 999, "file")


@pytest.mark.parametrize(
    ("seed", "levels"),
    [("x", 30), ("x" * 10**6, 4), (f"{{? {'x' * 10**6} : 1}}", 4)],
    ids=["many", "text", "key"],
)
def test_an_alias_bomb_is_refused(seed, levels):
    text = f"- &a0 {seed}\n" + "".join(f"- &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(levels))
    with pytest.raises(ConfigError, match="with aliases expanded"):
        Document.parse(text, "file")
