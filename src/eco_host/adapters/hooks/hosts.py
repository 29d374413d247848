"""Hosts that are kept warm, and answer as a new one would."""

import time
from typing import NamedTuple

from eco_host import EcoError, Host
from eco_host.adapters.hooks.stamps import Stamps

MAX_HOSTS = 16
#: How long an editor may leave a file empty or missing while it saves.
SAVE_SECONDS = 0.2


class _Warm(NamedTuple):
    host: Host
    files: Stamps


class Hosts:
    """One host for each workspace, config file and environment that was used lately."""

    def __init__(self) -> None:
        self._warm: dict[tuple[str, str | None, frozenset[tuple[str, str]]], _Warm] = {}

    @property
    def workspaces(self) -> list[str]:
        return sorted({workspace for workspace, _, _ in self._warm})

    def get(self, workspace: str, config: str | None, environ: dict[str, str], *, or_last: bool) -> Host:
        """The host under the config as it is now or, with `or_last`, as it was before it broke."""
        key = (workspace, config, frozenset(environ.items()))
        warm = self._warm.get(key)
        if warm is None or warm.files.changed():
            try:
                warm = _renew(warm, workspace, config)
            except EcoError:
                if not (warm and or_last):
                    raise
        self._warm.pop(key, None)
        self._warm[key] = warm
        if len(self._warm) > MAX_HOSTS:
            _retire(self._warm.pop(next(iter(self._warm))).host)
        return warm.host

    def close(self) -> None:
        while self._warm:
            _retire(self._warm.popitem()[1].host)


def _renew(old: _Warm | None, workspace: str, config: str | None) -> _Warm:
    """A whole new host, so that every plugin follows the change. The gate's reload puts it on record."""
    if old and (policy := old.host.ctx.get("ecoPolicy")) and not policy.reload()["ok"]:
        time.sleep(SAVE_SECONDS)
    new = _open(workspace, config)
    if old:
        _retire(old.host)
    return new


def _open(workspace: str, config: str | None) -> _Warm:
    """Only a host can tell which files it reads. It is kept if they were stamped before it read them."""
    files = Stamps()
    while True:
        host = Host(config=config, cwd=workspace)
        policy = host.ctx.get("ecoPolicy")
        if not files.watch([host.ctx.config_file, policy and policy.settings.policy_file]):
            return _Warm(host, files)
        host.close()


def _retire(host: Host) -> None:
    """Close a host without reporting its open calls as cancelled: the agent is still running them."""
    for name in reversed(host.plugins):
        host.unload(name)
    host.close()
