"""Finds plugins and collects what they offer. One that breaks is set aside with its error."""

import pkgutil
from collections.abc import Iterator
from typing import Any

import attrs
import importlib_metadata
import pluggy

from judgekit_core.api import hooks
from judgekit_core.api.errors import InputError
from judgekit_core.secrets import describe


@attrs.frozen
class Offer:
    """A named component, and the distribution that offers it."""

    name: str
    source: str
    target: Any

    def load(self) -> Any:
        if not isinstance(self.target, str):
            return self.target
        try:
            return pkgutil.resolve_name(self.target)
        except Exception as error:
            raise InputError(
                f"{self.name!r} from {self.source} could not be loaded: {describe(error)}"
            ) from error


class Plugins:
    """A pluggy manager that knows where each plugin came from."""

    def __init__(self) -> None:
        self._manager = pluggy.PluginManager("judgekit")
        self._manager.add_hookspecs(hooks)
        self._sources: dict[str, str] = {}
        self.hook = self._manager.hook
        self.broken: dict[str, str] = {}

    def discover(self) -> None:
        # pluggy's own loader stops at the first broken plugin and drops a repeated name.
        for point in importlib_metadata.entry_points(group="judgekit"):
            source = f"{point.dist.name} {point.dist.version}" if point.dist else point.name
            try:
                self.add(point.load(), source)
            except InputError as error:
                self.broken[source] = str(error)
            except (Exception, SystemExit) as error:
                self.broken[source] = describe(error)
                if isinstance(error, ImportError) and (error.name or "").startswith("judgekit_"):
                    api = hooks.API_VERSION
                    self.broken[source] += f". Is it built for another plugin API than {api}?"

    def add(self, plugin: object, source: str) -> None:
        built_for = getattr(plugin, "JUDGEKIT_API", hooks.API_VERSION)
        if built_for != hooks.API_VERSION:
            raise InputError(
                f"built for plugin API {built_for}, and this judgekit has API {hooks.API_VERSION}. "
                f"Install a release of {source.split()[0]} that matches."
            )
        key = f"{source} #{len(self._sources) + 1}"
        self._sources[key] = source
        try:
            self._manager.register(plugin, key)
            self._manager.check_pending()  # otherwise a misspelt hook does nothing
        except pluggy.PluginValidationError as error:
            if self._manager.is_registered(plugin):
                self._manager.unregister(plugin)
            raise InputError(str(error)) from None
        if not self._manager.get_hookcallers(plugin):
            raise InputError("it has no hook. Put @hookimpl on each `register_...` function.")

    def offers(self, kind: str) -> Iterator[Offer]:
        for implementation in getattr(self.hook, f"register_{kind}").get_hookimpls():
            source = self._sources[implementation.plugin_name]
            try:
                offered = dict(implementation.function())
            except Exception as error:
                self._blame(implementation, f"register_{kind}: {describe(error)}")
            else:
                yield from (Offer(name, source, target) for name, target in offered.items())

    def call(self, hook: str, **arguments: Any) -> list[Any]:
        """What each plugin's hook returns. One that raises is set down as broken."""
        results = []
        for each in reversed(getattr(self.hook, hook).get_hookimpls()):
            try:
                results.append(each.function(*(arguments[name] for name in each.argnames)))
            except Exception as error:
                self._blame(each, f"{hook}: {describe(error)}")
        return [result for result in results if result is not None]

    def _blame(self, implementation: pluggy.HookImpl, problem: str) -> None:
        self.broken[self._sources[implementation.plugin_name]] = problem
