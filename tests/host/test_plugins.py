import re
import subprocess
import sys

import pytest

from eco_host import Decision, Host, PluginError, Settings, hookimpl

INSTALLED = ["eco-audit-chain", "eco-memory-tree", "eco-permission-gate"]


class Veto:
    @hookimpl
    def tools_pre_execute(self):
        return Decision.deny("no")


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a distribution with one entry point on the path."""

    def install(distribution, entry_point, source):
        info = tmp_path / f"{distribution}-1.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Name: {distribution}\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[eco_host]\n{entry_point} = {distribution}\n")
        (tmp_path / f"{distribution}.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))

    return install


def test_installed_plugins_load_in_the_order_of_their_names(make_host):
    assert make_host().plugins == INSTALLED


def test_names_classes_and_objects_load_in_the_order_given(make_host, plugin):
    host = make_host([plugin("mine", tools_result=lambda: None), "eco-permission-gate", Veto, Veto()])
    assert host.plugins == ["mine", "eco-permission-gate", "Veto", "Veto-2"]


def test_a_bare_host_has_no_tools_and_imports_no_plugin_or_heavy_library():
    code = "import sys, eco_host; assert not eco_host.Host([]).tools; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"eco_permission_gate", "eco_host.cli", "click", "rich", "structlog"}.isdisjoint(modules)


@pytest.mark.parametrize("off", [False, "no", "off", "False"])
def test_a_plugin_can_be_switched_off(make_host, off):
    host = make_host(config={"eco-memory-tree": {"enabled": off}})
    assert "eco-memory-tree" not in host.plugins and host.ctx.get("ecoMemory") is None


def test_a_misspelt_name_suggests_the_right_one():
    with pytest.raises(PluginError, match="'eco-permision-gate'; did you mean 'eco-permission-gate'"):
        Host(["eco-permision-gate"])


def test_a_duplicate_is_named(make_host):
    veto = Veto()
    for twice, name in [(["eco-audit-chain"] * 2, "eco-audit-chain"), ([veto, veto], "Veto")]:
        with pytest.raises(PluginError, match=f"'{name}' is loaded twice"):
            Host(twice)
    host = make_host([veto])
    with pytest.raises(PluginError, match="'Veto' is loaded twice"):
        host.load(veto)
    assert host.check("any").kind == "deny"


def test_an_entry_point_installed_twice_names_both_distributions(install):
    install("impostor", "eco-permission-gate", "")
    with pytest.raises(PluginError, match=r"installed twice, by (?=.*impostor)(?=.*eco-host)"):
        Host()


@pytest.fixture
def shadow(tmp_path, monkeypatch):
    """Puts other metadata of eco-host, with the given entry points, before the real one."""

    def shadow(entry_points):
        info = tmp_path / "eco_host-1.dist-info"
        info.mkdir()
        (info / "METADATA").write_text("Name: eco-host\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[eco_host]\n{entry_points}")
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))

    return shadow


@pytest.mark.parametrize(
    ("left", "message"),
    [
        ("", "eco-audit-chain is missing .* reinstall eco-host"),
        ("eco-audit-chain = eco_audit_chain\neco-memory-tree = eco_memory_tree", "gate is missing"),
    ],
)
def test_an_install_that_lost_an_entry_point_stops_start_up(shadow, cli, left, message):
    shadow(left)
    with pytest.raises(PluginError, match=message):
        Host()
    for command in (["check", "shell", "command=ls"], ["mcp", "proxy", "--name", "x", "--", "true"]):
        done = cli(*command)
        assert done.returncode == 2 and re.search(message, done.stderr)


def test_a_lost_entry_point_does_not_matter_to_a_host_that_leaves_the_plugin_out(shadow, make_host):
    shadow("")
    assert make_host([]).plugins == []
    assert make_host(config={name: {"enabled": False} for name in INSTALLED}).plugins == []


def test_a_plugin_that_cannot_be_imported_stops_start_up_unless_it_is_off(install, make_host, cli):
    install("unimportable", "broken", "import missing_library")
    with pytest.raises(PluginError, match=r"broken failed to load: .*missing_library"):
        Host()
    assert make_host(config={"broken": {"enabled": False}}).plugins == INSTALLED
    done = cli("check", "read_file", "path=a")
    assert done.returncode == 2 and "broken failed to load" in done.stderr


def test_a_plugin_adds_a_subcommand_that_takes_config(install, cli):
    source = """
import click
from eco_host import hookimpl
from eco_host.cli import config_file

@hookimpl
def cli_commands():
    return [click.Command("hello", callback=lambda: print(config_file()))]
"""
    install("greeter", "greeter", source)
    assert cli("hello", "--config", "mine.yaml").stdout == "mine.yaml\n"


@pytest.mark.parametrize(
    ("returned", "cause"), [("1 / 0", "failed in cli_commands"), ("[click.Command('run')]", "'run' already")]
)
def test_a_bad_subcommand_names_its_plugin(install, cli, returned, cause):
    install("clash", "clash", f"import click, eco_host\ncli_commands = eco_host.hookimpl(lambda: {returned})")
    done = cli("--help")
    assert done.returncode == (0 if "/" in returned else 2)
    assert "clash" in done.stderr and cause in done.stderr


class Misspelt:
    @hookimpl
    def tools_pre_exceute(self): ...


class BadArgument:
    @hookimpl
    def tools_result(self, outcome): ...


class Undecorated:
    def tools_pre_execute(self): ...


class Async:
    @hookimpl
    async def tools_pre_execute(self): ...


class Wrapper:
    @hookimpl(wrapper=True)
    def tools_pre_execute(self):
        yield


@pytest.mark.parametrize(
    ("faulty", "cause"),
    [
        (Misspelt, "Misspelt: unknown hook 'tools_pre_exceute'; did you mean 'tools_pre_execute'"),
        (BadArgument, "(?s)BadArgument.*outcome"),
        (Undecorated, "Undecorated: tools_pre_execute lacks the @hookimpl"),
        (Async, "Async: tools_pre_execute must be a plain function"),
        (Wrapper, "Wrapper: tools_pre_execute must be a plain function"),
        (subprocess, "subprocess: it implements no hook"),
    ],
)
def test_a_hook_that_would_never_run_or_could_hide_a_denial_is_refused(make_host, faulty, cause):
    host = make_host([])
    with pytest.raises(PluginError, match=cause):
        host.load(faulty)
    assert host.plugins == [] and host.check("any").kind == "allow"


def test_a_hook_gets_the_arguments_that_it_names_in_any_order(make_host, plugin):
    policy = plugin("mine", tools_pre_execute=lambda call, ctx=None: Decision.deny(f"{ctx.name} {call.tool}"))
    assert make_host([policy]).check("x").reason == "mine x"


def test_loading_and_unloading_take_effect_at_the_next_call(make_host):
    host, veto = make_host([]), Veto()
    for by_name in (True, False):
        name = host.load(veto)
        assert host.check("any").kind == "deny"
        host.unload(name if by_name else veto)
        assert host.check("any").kind == "allow"
    with pytest.raises(PluginError, match="'Veto' is not loaded"):
        host.unload("Veto")
    host.close()
    with pytest.raises(PluginError, match="closed"):
        host.load(veto)


def test_unnamed_plugins_never_share_a_name(make_host):
    host = make_host([Veto(), Veto(), Veto()])
    host.unload("Veto-2")
    assert host.load(Veto()) == "Veto-2"


def test_the_settings_of_a_failed_load_are_forgotten(make_host, plugin):
    class Limits(Settings):
        size: int = 1

    host = make_host([])
    sized = plugin(plugin_setup=lambda ctx: ctx.provide("size", ctx.settings(Limits).size))
    with pytest.raises(Exception, match="size"):
        host.load(sized, {"size": "large"})
    host.load(sized)
    assert host.ctx.get("size") == 1
    host.unload(sized)
    host.load(sized, {"size": 5})
    assert host.ctx.get("size") == 5


def test_unloading_undoes_every_registration(make_host, plugin, tmp_path):
    def setup(ctx):
        ctx.provide("service", "value")
        ctx.add_tool(lambda: 1, name="one")
        ctx.own("state.db")

    host = make_host([plugin(plugin_setup=setup)], cwd=tmp_path)
    assert (host.ctx.get("service"), host.services, list(host.tools)) == (
        "value",
        {"service": "test"},
        ["one"],
    )
    assert tmp_path / "state.db" in host.ctx.owned
    host.unload("test")
    assert (host.ctx.get("service"), host.tools) == (None, {})
    assert tmp_path / "state.db" not in host.ctx.owned


def test_the_host_owns_its_home_and_config_file(make_host, eco_home, tmp_path):
    (tmp_path / "eco.yaml").write_text("{}")
    assert make_host([], tmp_path / "eco.yaml").ctx.owned == (eco_home, tmp_path / "eco.yaml")


def test_clean_up_runs_once_in_reverse_and_survives_a_failure(make_host, plugin, caplog):
    closed = []

    def setup(ctx):
        ctx.on_close(lambda: closed.append(f"{ctx.name} 1"))
        ctx.on_close(lambda: 1 / 0)
        ctx.on_close(lambda: closed.append(f"{ctx.name} 2"))

    host = make_host([plugin(name, plugin_setup=lambda ctx: setup(ctx)) for name in "ab"])
    host.ctx.on_close(lambda: closed.append("app"))
    undo = host.ctx.on_close(lambda: closed.append("early"))
    undo()
    undo()
    host.close()
    assert closed == ["early", "app", "b 2", "b 1", "a 2", "a 1"]
    assert caplog.text.count("clean-up failed") == 2


def test_a_failed_start_up_closes_what_was_loaded(plugin):
    closed = []
    good = plugin("good", plugin_setup=lambda ctx: ctx.on_close(lambda: closed.append("good")))
    bad = plugin("bad", plugin_setup=lambda ctx: ctx.on_close(lambda: closed.append("bad")) and 1 / 0)
    with pytest.raises(PluginError, match="bad failed to load: ZeroDivisionError"):
        Host([good, bad])
    assert closed == ["bad", "good"]


@pytest.mark.parametrize(
    "register", [lambda ctx: ctx.provide("x", 1), lambda ctx: ctx.add_tool(lambda: 1, name="x")]
)
def test_a_second_service_or_tool_of_one_name_names_the_owner(make_host, plugin, register):
    host = make_host([plugin("first", plugin_setup=lambda ctx: register(ctx))])
    with pytest.raises(PluginError, match="'x' is already provided by first"):
        register(host.ctx)


def test_two_hosts_share_nothing(make_host, tmp_path):
    strict = make_host(config={"eco-permission-gate": {"mode": "deny"}}, home=tmp_path / "other")
    lax = make_host(config={"eco-permission-gate": {"mode": "auto"}})
    assert [host.check("execute_code").kind for host in (strict, lax)] == ["deny", "allow"]
    strict.ctx.get("ecoMemory").add("a note")
    strict.close()
    assert not lax.ctx.get("ecoMemory").search("note")
    assert lax.call("eco_audit_verify").ok
