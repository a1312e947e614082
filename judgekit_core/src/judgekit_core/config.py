"""`judgekit.toml`: reading it, and building what it describes."""

import inspect
import tomllib
from collections.abc import Collection, Iterator, Mapping, Set
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol, get_args, runtime_checkable

import attrs

from judgekit_core.api.errors import InputError, unknown
from judgekit_core.api.protocols import System
from judgekit_core.api.traits import Scale, ScoreKind
from judgekit_core.dataset import Dataset, load_dataset
from judgekit_core.engine.calls.meter import Budget
from judgekit_core.engine.harness import Harness
from judgekit_core.engine.session import Session
from judgekit_core.files import PathLike, read_text
from judgekit_core.plugins.adapt import declares_judge, traits_of
from judgekit_core.plugins.registry import Registry, settings_of
from judgekit_core.plugins.settings import checked, parameters
from judgekit_core.storage.history import DEFAULT_CONFIG as DEFAULT_CONFIG
from judgekit_core.storage.store import DEFAULT_FOLDER

_CALIBRATION = frozenset({"labels", "label_columns", "card", "bar", "split", "draft"})
"""The keys of a metric that are about the card of its judge."""


@runtime_checkable
class _Kind(Protocol):
    """What a config needs to know of a registered kind of judge."""

    compares: bool


@attrs.frozen
class Component:
    """A registered name and its settings."""

    use: str
    settings: Mapping[str, Any]


@attrs.frozen(kw_only=True)
class Config:
    """A project's settings. Paths are already resolved against the file's folder."""

    path: Path
    registry: Registry = attrs.field(repr=False)
    dataset: Path
    metrics: dict[str, dict[str, Any]]
    baseline: Path | None = None
    columns: dict[str, str] = attrs.Factory(dict)
    sheet: str | None = None
    encoding: str | None = None
    system: dict[str, Any] | None = None
    baseline_system: dict[str, Any] | None = None
    variants: dict[str, dict[str, Any]] = attrs.Factory(dict)
    gate: dict[str, Any] = attrs.Factory(dict)
    probes: dict[str, dict[str, Any]] = attrs.Factory(dict)
    stats: str = "default"
    repeats: int = 1
    concurrency: int = 8
    timeout: float = 120
    seed: int = 0
    budget: dict[str, Any] = attrs.Factory(dict)
    store: Path = Path(DEFAULT_FOLDER)
    cluster: str | None = None

    def load_dataset(self) -> Dataset:
        """Read the project's dataset, with its `columns` applied."""
        return load_dataset(self.dataset, self.columns, sheet=self.sheet, encoding=self.encoding)

    def build_system(self, which: str = "system") -> System | None:
        """The `system` or the `baseline_system`; None when the config has none."""
        if (table := getattr(self, which)) is None:
            return None
        try:
            system: System = self.registry.from_table("systems", table)
        except InputError as error:
            raise InputError(f"{self.path}, [{which}]: {error}") from None
        return system

    def metric(self, name: str) -> Component:
        """A metric's `use` and the settings for its grader or judge."""
        use, table = self._use(name), self.metrics[name]
        ours = {"use", "lower_is_better", *self._scale_keys(name)}
        return Component(use, {key: value for key, value in table.items() if key not in ours})

    def scale(self, name: str) -> Scale | None:
        """The scale that a metric declares with `kind`, `unit`, `bounds` or `percentile`."""
        if not (declared := {key: self.metrics[name][key] for key in self._scale_keys(name)}):
            return None
        where = f"{self.path}, [metrics.{name}]"
        kind = declared.setdefault("kind", "rating" if "bounds" in declared else "quantity")
        if kind not in get_args(ScoreKind):
            raise unknown("kind", kind, get_args(ScoreKind), where)
        return Scale(**checked(parameters(Scale), declared, self.registry, where))

    def is_judged(self, name: str) -> bool:
        """Whether a metric uses a judge, which needs a card, and not a grader."""
        use = self._use(name)
        if ":" not in use:
            return use.rpartition("/")[2] in self.registry.names("judges")
        with self._in_metric(name):
            target = self.registry.find("graders", use)
        if (is_judge := declares_judge(target)) is not None:
            return is_judge
        others = self.metrics[name].keys() - settings_of("graders", target).keys()
        return not _CALIBRATION.isdisjoint(others)

    def scored_metrics(self) -> list[str]:
        """All the metrics but judges that compare two runs, such as pairwise ones."""
        return [name for name in self.metrics if not self._compares_runs(name)]

    def build_metric(self, name: str) -> Any:
        """The grader of a metric. A judge's gets its card when the harness prepares it."""
        metric, registry, is_judged = self.metric(name), self.registry, self.is_judged(name)
        with self._in_metric(name):
            if is_judged:
                hook = registry.plugins.hook.judged_metric
                if grader := hook(name=name, metric=metric, config=self):
                    return grader
                raise InputError("a judge needs a card before it scores. Install judgekit-judges.")
            if not {"/", ":"} & {*metric.use} and metric.use not in registry.names("graders"):
                valid = {*registry.names("graders"), *registry.names("judges")}
                raise registry.unknown("grader or judge", metric.use, valid)
            return registry.build("graders", metric.use, metric.settings)

    def harness(self, only: Collection[str] = (), **overrides: Any) -> Harness:
        """The harness for all the metrics, or `only` some.

        Overrides are the harness's own settings, `max_calls` and `max_dollars`. None is ignored.
        """
        # With pairwise judges alone, building one says what to do with it.
        names = only or self.scored_metrics() or self.metrics
        metrics = {name: self.build_metric(name) for name in names}
        lower = [name for name in metrics if self.metrics[name].get("lower_is_better")]
        scales = {name: scale for name in metrics if (scale := self.scale(name))}
        return Harness(metrics, lower_is_better=lower, scales=scales, **self._settings(overrides))

    def session(self, dry_run: bool = False, **overrides: Any) -> Session:
        """A session with the project's store and limits, for work other than a run."""
        return Harness({}, **self._settings(overrides)).session(dry_run)

    def _use(self, name: str) -> str:
        if name not in self.metrics:
            raise unknown("metric", name, self.metrics, str(self.path))
        if not isinstance(use := self.metrics[name].get("use"), str):
            raise InputError(f'{self.path}, [metrics.{name}]: add `use`, as in use = "exact".')
        return use

    @contextmanager
    def _in_metric(self, name: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.path}, [metrics.{name}]: {error}") from None

    def _scale_keys(self, name: str) -> set[str]:
        """The keys that declare a scale. A grader's own setting of the same name comes first."""
        use, keys = self._use(name), self.metrics[name].keys() & attrs.fields_dict(Scale)
        if not keys or self.is_judged(name):
            return set()
        with self._in_metric(name):
            accepted = settings_of("graders", self.registry.find("graders", use))
        return keys - _taken(keys, accepted)

    def _compares_runs(self, name: str) -> bool:
        if not self.is_judged(name):
            return False
        metric = self.metric(name)
        with self._in_metric(name):
            judge = self.registry.find("judges", metric.use)
            if not inspect.isclass(judge):  # only what a factory builds shows its kind
                keys = _taken(metric.settings.keys() - _CALIBRATION, settings_of("judges", judge))
                judge = self.registry.judge(metric.use, **{k: metric.settings[k] for k in keys})
        if (kind := traits_of(judge).kind) not in self.registry.names("judge_kinds"):
            return False  # building the metric reports it
        built = self.registry.build("judge_kinds", kind, {})
        return isinstance(built, _Kind) and built.compares

    def _settings(self, overrides: Mapping[str, Any]) -> dict[str, Any]:
        given = {name: value for name, value in overrides.items() if value is not None}
        limits = checked(parameters(Budget), self.budget, self.registry, f"{self.path}, [budget]")
        limits |= {n: given.pop(f"max_{n}") for n in ("calls", "dollars") if f"max_{n}" in given}
        shared = ("repeats", "concurrency", "timeout", "seed", "store", "cluster", "registry")
        return {name: getattr(self, name) for name in shared} | {"budget": Budget(**limits)} | given


def _taken(keys: Set[str], accepted: Mapping[str, inspect.Parameter]) -> Set[str]:
    """Those of `keys` that a component with these parameters takes."""
    open_ended = any(p.kind is p.VAR_KEYWORD for p in accepted.values())
    return keys if open_ended else keys & accepted.keys()


def load_config(
    path: "PathLike | Config" = DEFAULT_CONFIG, registry: Registry | None = None
) -> Config:
    """Read a config file, or the `judgekit.toml` in a folder, and return its Config."""
    if isinstance(path, Config):
        return path
    path = Path(path) / DEFAULT_CONFIG if Path(path).is_dir() else Path(path)
    if not path.exists():
        raise InputError(f"{path}: no such config. Give its path, or start with `judgekit init`.")
    try:
        table = tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML: {error}. Correct that line.") from None
    registry = (registry or Registry.discover()).at(path.parent)
    accepted = {name: p for name, p in parameters(Config).items() if name != "path"}
    values = checked(accepted, {"store": DEFAULT_FOLDER, **table}, registry, str(path))
    for name in ("dataset", "baseline", "store"):
        if name in values and not isinstance(values[name], Path):
            raise InputError(f"{path}: setting {name!r}: write a path in quotes.")
    return Config(path=path, **values)
