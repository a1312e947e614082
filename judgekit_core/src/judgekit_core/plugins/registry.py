"""Components by name."""

import copy
import functools
import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs

from judgekit_core.api.errors import InputError, unknown
from judgekit_core.plugins.discovery import Offer, Plugins

if TYPE_CHECKING:
    from judgekit_core.api.protocols import Gate, Model, Probe, StatsBackend, System
    from judgekit_core.api.report import Decision
    from judgekit_core.api.traits import Traits
    from judgekit_core.files import PathLike

KINDS = {
    "graders": "grader",
    "judges": "judge",
    "judge_kinds": "kind of judge",
    "probes": "probe",
    "gates": "gate",
    "stats_backends": "stats backend",
    "systems": "system",
    "providers": "model provider",
    "importers": "importer",
    "commands": "command",
}
_ARGUMENTS = {
    "graders": ("output", "example"),
    "judges": ("output", "example"),
    "probes": ("judge", "examples"),
    "gates": ("comparison",),
}
"""What a component that is a plain function is called with."""


class Registry:
    """The graders, judges and other components that plugins and your own code offer."""

    def __init__(self) -> None:
        self.plugins = Plugins()
        self.root = Path()
        """The folder that relative paths in settings start from."""
        self._added: dict[str, dict[str, Offer]] = {kind: {} for kind in KINDS}
        self._loaded: dict[str, Any] = {}

    @classmethod
    def discover(cls) -> "Registry":
        """A registry of every installed plugin."""
        registry = cls()
        registry.plugins.discover()
        return registry

    def at(self, root: "PathLike") -> "Registry":
        """The same components, with paths in settings relative to `root`."""
        moved = copy.copy(self)
        moved.root, moved._loaded = Path(root), {}
        return moved

    def register(self, plugin: object) -> None:
        """Add a module or an object with `@hookimpl` functions."""
        self.plugins.add(plugin, getattr(plugin, "__name__", type(plugin).__name__))

    def add(self, kind: str, name: str, component: Any) -> None:
        """Add one component, as in `registry.add("graders", "short", is_short)`."""
        if kind not in KINDS:
            raise unknown("kind of component", kind, KINDS)
        self._added[kind][name] = Offer(name, "your code", component)

    def offers(self, kind: str) -> list[Offer]:
        """Every component of one kind, such as `"graders"`, with where it comes from."""
        return [*self.plugins.offers(kind), *self._added[kind].values()]

    def names(self, kind: str) -> list[str]:
        """The sorted names of the components of one kind."""
        return sorted({offer.name for offer in self.offers(kind)})

    def find(self, kind: str, name: str) -> Any:
        """The class or function registered as `name`, or as `distribution/name`.

        `module:name` is loaded from the project's folder, `root`.
        """
        if ":" in name and kind != "commands" and name not in self.names(kind):
            from judgekit_core.plugins.loading import load_component

            if name not in self._loaded:
                self._loaded[name] = load_component(name, self.root.resolve())
            return self._loaded[name]
        offers = self.offers(kind)
        found = [
            o
            for o in offers
            if name == o.name or ("/" in name and name == f"{o.source.split()[0]}/{o.name}")
        ]
        if not found:
            raise self.unknown(KINDS[kind], name, {offer.name for offer in offers})
        if len(found) > 1:
            raise InputError(
                f"the {KINDS[kind]} {name!r} is claimed by "
                f"{' and by '.join(offer.source for offer in found)}. Remove one, or say which "
                f"you mean, as in '{found[0].source.split()[0]}/{name}'."
            )
        return found[0].load()

    def unknown(self, what: str, name: str, valid: set[str]) -> InputError:
        """The error for a missing name, with the reasons why it may be missing."""
        from importlib_metadata import entry_points

        installed = entry_points(group="judgekit").names
        absent = [
            f"judgekit-{part} (for {holds})"
            for part, holds in (
                ("graders", "the built-in graders"),
                ("stats", "check, compare, gate and intervals"),
                ("judges", "judges, providers, calibrate and probe"),
            )
            if f"judgekit_{part}" not in installed
        ]
        lines = [str(unknown(what, name, valid))]
        lines += ["Write one from your own project as module:name."] * ("." in name)
        lines += [f"Not installed: {', '.join(absent)}."] if absent else []
        lines += [f"The plugin {s} is broken: {why}" for s, why in self.plugins.broken.items()]
        return InputError("\n".join(lines))

    def build(self, kind: str, name: str, settings: Mapping[str, Any]) -> Any:
        """The component `name`, made with `settings`."""
        from judgekit_core.plugins.settings import checked, construct

        target = self.find(kind, name)
        where = f"{KINDS[kind]} {name!r}"
        try:
            values = checked(settings_of(kind, target), settings, self, where)
        except InputError as error:
            is_factory = inspect.isroutine(target) and not is_plain_function(kind, target)
            if is_factory and ":" in name and kind in _ARGUMENTS:
                usual = ", ".join(_ARGUMENTS[kind])
                raise InputError(
                    f"{error} The function is taken for a factory. If it is the {KINDS[kind]} "
                    f"itself, call its parameters ({usual})."
                ) from None
            raise
        if is_plain_function(kind, target):
            function = functools.partial(target, **values) if values else target
            return _FunctionGate(function) if kind == "gates" else function
        return construct(target, values, where) if _is_factory(target) else target

    def from_table(self, kind: str, table: Mapping[str, Any]) -> Any:
        """A component from a table of `use` and its settings."""
        settings = dict(table)
        if "use" not in settings:
            raise InputError(f"name the {KINDS[kind]} with `use`: {', '.join(self.names(kind))}.")
        return self.build(kind, settings.pop("use"), settings)

    # Graders and judges may be plain functions, so their type is left open.
    def grader(self, name: str, /, **settings: Any) -> Any:
        """The grader `name`, made with `settings`."""
        return self.build("graders", name, settings)

    def judge(self, name: str, /, **settings: Any) -> Any:
        """The judge `name`, made with `settings`."""
        return self.build("judges", name, settings)

    def probe(self, name: str, /, **settings: Any) -> "Probe":
        """The bias probe `name`, made with `settings`."""
        probe: Probe = self.build("probes", name, settings)
        return probe

    def gate(self, name: str = "default", /, **settings: Any) -> "Gate[Any]":
        """The gate `name`, made with `settings`."""
        gate: Gate[Any] = self.build("gates", name, settings)
        return gate

    def stats_backend(self, name: str = "default", /, **settings: Any) -> "StatsBackend":
        """The stats backend `name`, made with `settings`."""
        backend: StatsBackend = self.build("stats_backends", name, settings)
        return backend

    def system(self, name: str, /, **settings: Any) -> "System":
        """The system `name`, made with `settings`."""
        system: System = self.build("systems", name, settings)
        return system

    def model(self, model: str | Mapping[str, Any], /, **settings: Any) -> "Model":
        """A model from `"provider:name"`, or from a table with that as its `use`."""
        table = {**({"use": model} if isinstance(model, str) else model), **settings}
        provider, _, name = str(table.get("use", "")).partition(":")
        if provider and provider.rpartition("/")[2] not in self.names("providers"):
            from judgekit_core.plugins.provider_hints import provider_hint

            error = self.unknown("model provider", provider, set(self.names("providers")))
            raise InputError(f"{error}\n{provider_hint(table['use'])}")
        table |= {"use": provider, "name": name} if name else {}
        built: Model = self.from_table("providers", table)
        return built


def settings_of(kind: str, target: Any) -> dict[str, inspect.Parameter]:
    """The settings that a class, factory or plain function of this kind of component takes."""
    from judgekit_core.plugins.settings import parameters

    if not _is_factory(target):
        return {}
    accepted = parameters(target)
    if is_plain_function(kind, target):
        skipped = len(_ARGUMENTS[kind])
        return {n: p for n, p in list(accepted.items())[skipped:] if n != "session"}
    return accepted


def is_plain_function(kind: str, target: Any) -> bool:
    """Whether it does the work itself. Its parameters' names tell it from a factory."""
    if kind not in _ARGUMENTS or not inspect.isroutine(target):
        return False
    names, usual = list(inspect.signature(target).parameters), _ARGUMENTS[kind]
    return len(names) >= len(usual) and any(map(str.__eq__, names, usual))


def _is_factory(target: Any) -> bool:
    return (
        inspect.isclass(target)
        or inspect.isroutine(target)
        or isinstance(target, functools.partial)
    )


@attrs.frozen
class _FunctionGate:
    decide: Callable[[Any], "Decision"]

    @property
    def __traits__(self) -> "Traits":
        from judgekit_core.api.traits import Traits

        return Traits(wraps=self.decide)
