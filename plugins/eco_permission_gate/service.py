"""The `ecoPolicy` service: the policy in force, its reloading, and stored grants."""

import os
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from eco_host import Call, ConfigError, Context, Decision, EcoError, read_text
from eco_permission_gate import links
from eco_permission_gate.examples import check_examples
from eco_permission_gate.grants import Grant, Grants
from eco_permission_gate.judge import Judge
from eco_permission_gate.lint import Finding, lint
from eco_permission_gate.policy import Policy
from eco_permission_gate.settings import GateSettings

Stamp = tuple[int, int, int, int] | None


def _stamp(path: Path) -> Stamp:
    with suppress(OSError):
        stat = os.stat(path)
        return stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size, stat.st_ino
    return None


class Gate:
    _judge: Judge

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._grants = Grants(ctx.home / "grants.db")
        self._reloading = threading.RLock()
        self._stamps: dict[Path, Stamp] = {}
        self._load(None)

    @property
    def settings(self) -> GateSettings:
        return self._judge.policy.settings

    @property
    def workspace(self) -> Path:
        """Where relative paths start. Tools that take paths should start from here too."""
        return Path(self._judge.policy.folders.workspace)

    def _load(self, previous: Policy | None) -> None:
        """Each file is stamped before it is read, so that an edit in between is seen next time."""
        ctx = self._ctx
        stamps = {ctx.config_file: _stamp(ctx.config_file)} if ctx.config_file else {}
        try:
            settings, text = ctx.settings(GateSettings, reread=True), ""
            if path := settings.policy_file:
                stamps[path] = _stamp(path)
                text = read_text(path)
                if previous and previous.permissions_text and not text:  # as it is while an editor saves
                    raise ConfigError(f"{path}: the file is empty")
                if path not in ctx.owned:
                    ctx.own(path)
            judge = Judge(Policy(settings, text, ctx.cwd), ctx.owned)
            check_examples(judge.policy)
            self._judge = judge  # before the stamps, so that no call finds new stamps and an old policy
        finally:
            self._stamps = stamps

    def reload(self) -> dict[str, Any]:
        """Read the config file and PERMISSION.md again. If either is broken, the last good policy stays."""
        with self._reloading:
            outcome: dict[str, Any] = {"ok": True}
            try:
                self._load(self._judge.policy)
            except ConfigError as error:
                outcome = {"ok": False, "error": str(error)}
            policy = self._judge.policy
            files = [
                path
                for path in (policy.settings.policy_file, self._ctx.config_file)
                if path and path.exists()
            ]
            outcome |= {
                "overrides": {entry.text: policy.override(entry.text) for entry, _ in policy.overrides},
                "rules": len(policy.rules.all),
                "loaded_from": str(files[0]) if files else "config",
                "digest": policy.digest,
            }
            entry = {key: value for key, value in outcome.items() if key != "overrides"}
            links.record_event(self._ctx, "policy_reload", {"result": outcome.get("error", "ok"), **entry})
            return outcome

    def _is_stale(self) -> bool:
        return any(_stamp(path) != stamp for path, stamp in self._stamps.items())

    def _current(self) -> Judge:
        if self._judge.policy.settings.auto_reload and self._is_stale():
            with self._reloading:
                if self._is_stale() and not (outcome := self.reload())["ok"]:
                    self._ctx.log.warning("the last good policy stays in force", error=outcome["error"])
        judge, owned = self._judge, self._ctx.owned
        if judge.owned is not owned:
            with self._reloading:
                self._judge = judge = Judge(self._judge.policy, owned)
        return judge

    def decide(self, call: Call) -> Decision:
        """Judge a call. A stored grant turns an ask into an allow, and `nonInteractive` into a deny."""
        judge = self._current()
        decision = judge.judge(call.tool, call.args, call.level, call.cwd)
        if decision.kind != "ask":
            return decision
        try:
            grants = self._grants.covering(call.tool)
        except EcoError as error:
            self._ctx.log_failure("the grants cannot be read", error)
            grants = []
        if grants:
            call.state[self._ctx.name] = grants
            reason = f"granted by {grants[0].id} [{grants[0].tool}]: {decision.reason}"
            return replace(decision, kind="allow", reason=reason, by="grant", rule=f"grant {grants[0].id}")
        if judge.policy.settings.non_interactive:
            return replace(
                decision, kind="deny", reason=f"needs approval, but nonInteractive is set: {decision.reason}"
            )
        return decision

    def confirm(self, call: Call, decision: Decision) -> Decision | None:
        """Just before a call runs: spend the grant that it relies on. A denial means that it must not run."""
        if decision.by == "person":  # who needs no grant, but may have taken longer than the policy lasted
            now = self.decide(call)
            return now if now.kind == "deny" else None
        grants: list[Grant] = call.state.get(self._ctx.name, [])
        if grants and not any(self._grants.spend(grant.id) for grant in grants):
            reason = f"grant {grants[0].id} was used up, revoked or expired before the call could run"
            return Decision("deny", reason, by="grant", rule="spent grant")
        return None

    def add_grant(self, tool: str, seconds: float = 3600, uses: int = 1, reason: str = "") -> Grant:
        """Answer the next `uses` asks about tools that match the glob `tool`, for `seconds`."""
        grant = self._grants.add(tool, seconds, uses, reason)
        links.record_event(self._ctx, "grant_add", {"grant": grant._asdict()})
        return grant

    def revoke_grant(self, id: str) -> Grant:
        grant = self._grants.revoke(id)
        links.record_event(self._ctx, "grant_revoke", {"grant": grant._asdict()})
        return grant

    def grants(self) -> list[Grant]:
        """The grants that can still be used."""
        return self._grants.live()

    def lint(self) -> list[Finding]:
        """Shadowed rules, allows that amount to running anything, and overrides in conflict."""
        return lint(self._current().policy)

    def show(self) -> dict[str, Any]:
        """The policy in force, as JSON values."""
        return self._current().policy.summary()
