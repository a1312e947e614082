"""Finds plugins and collects what they offer. A broken plugin never stops the others."""

import contextlib
import functools
import pkgutil
from collections.abc import Callable, Generator, Iterator
from typing import Any

import attrs
import importlib_metadata
import pluggy

from judgekit_core.api import hooks
from judgekit_core.api.errors import InputError


class Installed:
    """An installed plugin's distribution and version, as text.

    Parsing their metadata takes a tenth of the start-up, so it waits until they are shown.
    """

    def __init__(self, point: "importlib_metadata.EntryPoint") -> None:
        self._point = point

    def __str__(self) -> str:
        dist = self._point.dist
        return f"{dist.name} {dist.version}" if dist else self._point.name


@attrs.frozen
class Offer:
    """A named component, and the distribution that offers it."""

    name: str
    _source: str | Installed
    target: Any

    @property
    def source(self) -> str:
        """Where it comes from, such as a distribution and its version."""
        return str(self._source)

    def load(self) -> Any:
        """The class or function, imported now if it was offered as `"module:name"`."""
        if not isinstance(self.target, str):
            return self.target
        try:
            return pkgutil.resolve_name(self.target)
        except Exception as error:
            raise InputError(
                f"{self.name!r} from {self.source} could not be loaded: {_described(error)}"
            ) from error


class Plugins:
    """A pluggy manager that knows where each plugin came from."""

    def __init__(self) -> None:
        self._manager = pluggy.PluginManager("judgekit")
        self._manager.add_hookspecs(hooks)
        self.hook = self._manager.hook
        self.broken: dict[str, str] = {}

    def discover(self) -> None:
        """Add every installed plugin."""
        # pluggy's own loader stops at the first broken plugin and drops a repeated name.
        for point in importlib_metadata.entry_points(group="judgekit"):
            source = Installed(point)
            try:
                self.add(point.load(), source)
            except InputError as error:
                self.broken[str(source)] = str(error)
            except (Exception, SystemExit) as error:
                self.broken[str(source)] = _described(error)
                if isinstance(error, ImportError) and (error.name or "").startswith("judgekit_"):
                    api = hooks.API_VERSION
                    self.broken[str(source)] += f". Is it built for another plugin API than {api}?"

    def add(self, plugin: object, source: str | Installed) -> None:
        """Add one plugin. Raises InputError if its API version or one of its hooks is wrong."""
        built_for = getattr(plugin, "JUDGEKIT_API", hooks.API_VERSION)
        if built_for != hooks.API_VERSION:
            raise InputError(
                f"built for plugin API {built_for}, and this judgekit has API {hooks.API_VERSION}. "
                f"Install a release of {str(source).split()[0]} that matches."
            )
        try:
            name = self._manager.get_canonical_name(plugin)
            self._manager.register(plugin, f"{name} #{len(self._manager.get_plugins()) + 1}")
            self._manager.check_pending()  # otherwise a misspelt hook does nothing
        except pluggy.PluginValidationError as error:
            if self._manager.is_registered(plugin):
                self._manager.unregister(plugin)
            raise InputError(str(error)) from None
        if not (callers := self._manager.get_hookcallers(plugin)):
            raise InputError("it has no hook. Put @hookimpl on each `register_...` function.")
        # An error in `judged_metric` is an error in the user's config, and has to reach them.
        for caller in (caller for caller in callers if caller.name != "judged_metric"):
            for hook in caller.get_hookimpls():
                if hook.plugin is plugin:
                    guard = (
                        self._guarded_wrapper if hook.wrapper or hook.hookwrapper else self._guarded
                    )
                    hook.function = functools.partial(guard, hook.function, caller.name, source)  # type: ignore[misc]

    def offers(self, kind: str) -> Iterator[Offer]:
        """The components of one kind, in the order in which their plugins were added."""
        for offered in reversed(self.call(f"register_{kind}")):
            for name, target in offered.items():
                yield target if isinstance(target, Offer) else Offer(name, "a hook wrapper", target)

    def call(self, hook: str, **arguments: Any) -> list[Any]:
        """Call a hook and return its results. A plugin that raises is recorded in `broken`."""
        return getattr(self.hook, hook)(**arguments) or []

    def _guarded(
        self, function: Callable[..., Any], hook: str, source: str | Installed, *arguments: Any
    ) -> Any:
        with self._recording_errors(source, hook):
            result = function(*arguments)
            if not hook.startswith("register_"):
                return result
            return {name: Offer(name, source, target) for name, target in dict(result).items()}
        return None

    def _guarded_wrapper(
        self, function: Callable[..., Any], hook: str, source: str | Installed, *arguments: Any
    ) -> Generator[None, Any, Any]:
        """Runs a hook wrapper. If it raises, the other plugins' results pass through it."""
        started = None
        with self._recording_errors(source, hook):
            next(wrapper := function(*arguments))
            started = wrapper
        results = yield
        if started is not None:
            with self._recording_errors(source, hook):
                try:
                    started.send(results)
                except StopIteration as finished:
                    return results if finished.value is None else finished.value
        return results

    @contextlib.contextmanager
    def _recording_errors(self, source: str | Installed, hook: str) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            self.broken[str(source)] = f"{hook}: {_described(error)}"


def _described(error: BaseException) -> str:
    from judgekit_core.secrets import describe  # late, since every command starts through here

    return describe(error)
