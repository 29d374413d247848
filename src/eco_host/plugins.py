"""Finding, checking, loading and unloading plugins."""

import inspect
from collections.abc import Callable, Collection, Iterable
from importlib.metadata import EntryPoint, entry_points
from itertools import count
from typing import Any, NamedTuple

import pluggy

from eco_host import hookspecs
from eco_host.context import Context, Registry
from eco_host.errors import EcoError, PluginError, describe
from eco_host.text import suggest

GROUP = "eco_host"
#: Named here, so that an install whose metadata has lost them is an error and not a host with no gate.
BUNDLED = ("eco-audit-chain", "eco-memory-tree", "eco-permission-gate")
HOOKS = {
    name: inspect.getfullargspec(spec).args
    for name, spec in vars(hookspecs).items()
    if hasattr(spec, "eco_host_spec")
}


def installed() -> dict[str, EntryPoint]:
    """Every installed plugin, in the order of their names."""
    found: dict[str, EntryPoint] = {}
    for point in sorted(entry_points(group=GROUP), key=lambda point: point.name):
        if (other := found.setdefault(point.name, point)) is not point:
            owners = " and ".join(p.dist.name if p.dist else p.value for p in (other, point))
            raise PluginError(f"the plugin {point.name!r} is installed twice, by {owners}")
    return found


def resolve(plugin: object, points: dict[str, EntryPoint]) -> object:
    """The plugin object for an entry-point name, a class or an object."""
    if isinstance(plugin, str) and plugin not in points:
        if plugin in BUNDLED:
            raise PluginError(
                f"{plugin} is missing from eco-host's entry points; reinstall eco-host, and remove any"
                " other eco_host*.dist-info or .egg-info from Python's path"
            )
        raise PluginError(f"unknown plugin {plugin!r}{suggest(plugin, points)}")
    try:
        found = points[plugin].load() if isinstance(plugin, str) else plugin
        return found() if isinstance(found, type) else found
    except Exception as error:
        raise PluginError(f"{name_of(plugin)} failed to load: {describe(error)}") from error


def name_of(plugin: object, taken: Collection[str] = (), points: Iterable[EntryPoint] = ()) -> str:
    """A plugin's own name, or that of its entry point. With neither it is called after its class."""
    kind = plugin if isinstance(plugin, type) else type(plugin)
    value = plugin.__name__ if inspect.ismodule(plugin) else f"{kind.__module__}:{kind.__qualname__}"
    published = next((point.name for point in points if point.value == value), None)
    for name in (plugin, getattr(plugin, "name", None), published, getattr(plugin, "__name__", None)):
        if isinstance(name, str):
            return name
    name = type(plugin).__name__
    return next(free for n in count(1) if (free := f"{name}-{n}" if n > 1 else name) not in taken)


class Listener(NamedTuple):
    """One plugin's implementation of one hook, taking all of the hook's arguments in order."""

    function: Callable[..., Any]
    ctx: Context


class Plugins:
    """The loaded plugins. The pipeline calls each listener itself, to know who answered or raised."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._manager = pluggy.PluginManager(GROUP)
        self._manager.add_hookspecs(hookspecs)
        self.contexts: dict[str, Context] = {}
        self._publish()

    def load(self, name: str, plugin: object) -> None:
        """Check and set up a plugin. A failure leaves nothing of it behind."""
        if name in self.contexts or self._manager.is_registered(plugin):
            raise PluginError(f"the plugin {self._manager.get_name(plugin) or name!r} is loaded twice")
        ctx = Context(name, self._registry)
        try:
            self._manager.register(plugin, name)
            self._check(name, plugin)
            for impl in self._manager.hook.plugin_setup.get_hookimpls():
                if impl.plugin is plugin:
                    _adapt("plugin_setup", impl)(ctx)
        except BaseException as error:
            self._manager.unregister(plugin, name)
            ctx.close()
            if isinstance(error, EcoError) or not isinstance(error, Exception):
                raise
            raise PluginError(f"{name} failed to load: {describe(error)}") from error
        self.contexts[name] = ctx
        self._publish()

    def unload(self, name: str) -> None:
        if name not in self.contexts:
            raise PluginError(f"the plugin {name!r} is not loaded{suggest(name, self.contexts)}")
        self._manager.unregister(name=name)
        ctx = self.contexts.pop(name)
        self._publish()
        ctx.close()

    def name(self, plugin: object) -> str:
        return self._manager.get_name(plugin) or name_of(plugin)

    def _check(self, name: str, plugin: object) -> None:
        """Refuse what would silently never run, or could hide a denial."""
        implemented = set()
        for caller in self._manager.get_hookcallers(plugin) or ():
            for impl in caller.get_hookimpls():
                if impl.plugin is not plugin or (impl.optionalhook and caller.name not in HOOKS):
                    continue
                implemented.add(caller.name)
                if caller.name not in HOOKS:
                    raise PluginError(f"{name}: unknown hook {caller.name!r}{suggest(caller.name, HOOKS)}")
                deferred = (
                    inspect.iscoroutinefunction,
                    inspect.isgeneratorfunction,
                    inspect.isasyncgenfunction,
                )
                if impl.wrapper or impl.hookwrapper or any(test(impl.function) for test in deferred):
                    raise PluginError(
                        f"{name}: {caller.name} must be a plain function, not async or a wrapper"
                    )
                if inspect.getfullargspec(impl.function).kwonlyargs:
                    raise PluginError(f"{name}: {caller.name} cannot take keyword-only arguments")
        for hook in HOOKS.keys() - implemented:
            if inspect.isroutine(getattr(plugin, hook, None)):
                raise PluginError(f"{name}: {hook} lacks the @hookimpl decorator")
        if not self._manager.get_hookcallers(plugin):
            raise PluginError(f"{name}: it implements no hook")

    def _publish(self) -> None:
        """Swap in new listeners in one step, in pluggy's order: `tryfirst`, then last loaded first."""
        self.listeners = {
            hook: tuple(
                Listener(_adapt(hook, impl), self.contexts[impl.plugin_name])
                for impl in reversed(getattr(self._manager.hook, hook).get_hookimpls())
                if impl.plugin_name in self.contexts
            )
            for hook in HOOKS
        }


def _adapt(hook: str, impl: pluggy.HookImpl) -> Callable[..., Any]:
    function, spec = impl.function, HOOKS[hook]
    if list(impl.argnames) == spec:
        return function
    wanted = [spec.index(name) for name in impl.argnames]
    if named := {name: spec.index(name) for name in impl.kwargnames if name in spec}:  # those with defaults
        return lambda *args: function(*[args[i] for i in wanted], **{k: args[i] for k, i in named.items()})
    return lambda *args: function(*[args[i] for i in wanted])
