"""A judged metric of `judgekit.toml`: its judge, its labels, and where its card is kept."""

import re
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import attrs

from judgekit_core import (
    Config,
    InputError,
    JudgeNotCalibrated,
    Registry,
    Session,
    Store,
    Traits,
    read_rows,
)
from judgekit_core.toolkit import (
    Component,
    checked,
    column_key,
    construct,
    parameters,
    plain,
    settings_of,
    unknown,
)
from judgekit_judges.calibration import invalidation
from judgekit_judges.calibration.card import Card, load_card, require
from judgekit_judges.calibration.procedure import Answers, Measurement
from judgekit_judges.calibration.sample import Sample, select
from judgekit_judges.calibration.scoring import Scorer, require_scoring, scorer
from judgekit_judges.kinds.bar import Bar
from judgekit_judges.kinds.base import BoundJudge, Kind, bind
from judgekit_judges.traits import has_untracked_inputs
from judgekit_stats.toolkit import Labels, check_share

_OF_ONE_KIND = frozenset({"catch_rate", "failures", "position"})


@attrs.frozen(kw_only=True)
class Options:
    """The keys of a judged metric that are not the judge's own settings."""

    labels: Path | None = None
    label_columns: dict[str, str] = attrs.Factory(dict)
    card: Path | None = None
    bar: dict[str, Any] = attrs.Factory(dict)
    split: float | None = None
    """The share of the labels held out as the final set."""
    draft: bool = False

    def __attrs_post_init__(self) -> None:
        if self.split is not None:
            check_share("split", self.split)
        for name in ("labels", "card"):
            if not isinstance(getattr(self, name), Path | None):
                raise InputError(f"setting {name!r}: write a path in quotes.")


@attrs.frozen
class JudgedMetric:
    """A configured judge. The harness prepares it into a grader, which needs a usable card."""

    name: str
    judge: BoundJudge
    options: Options
    config: Config = attrs.field(repr=False)

    @property
    def __traits__(self) -> Traits:
        return Traits(prepare=self.prepare, scale=self.judge.kind.scale)

    @property
    def card_path(self) -> Path:
        """The configured `card`, or else a file in the store."""
        if self.options.card:
            return self.options.card
        name = re.sub(r"\W+", "_", self.name)[:60]
        return self.config.store / "cards" / f"{name}-{self.judge.key[:12]}.json"

    def bar(self) -> Bar:
        """The default bar with the metric's changes."""
        return bar_of(self.options.bar, self.config.registry, self.judge.kind)

    def labels(self) -> Labels:
        """The metric's labels file."""
        if self.options.labels is None:
            where = f"{self.config.path}, [metrics.{self.name}]"
            raise InputError(f"{where}: no `labels`. Name {self.judge.kind.labels_file}.")
        if not self.options.labels.exists():
            raise InputError(
                f"{self.options.labels}: no such file. Check the path, make it with `judgekit "
                "label`, or set `draft = true` to try the judge without labels."
            )
        path, config = self.options.labels, self.config
        is_dataset = path.resolve() == config.dataset.resolve()
        reading = {"sheet": config.sheet, "encoding": config.encoding} if is_dataset else {}
        shared = config.columns if is_dataset else _present(config.columns, path)
        ours = self.options.label_columns
        columns = {name: x for name, x in shared.items() if x not in ours.values()} | ours
        return self.judge.read_labels(path, columns, self.name, "`label_columns`, as in", **reading)

    def sample(self, tuning: bool = False) -> Sample:
        """The labels that count for the card, or for the tuning set."""
        judge, split = self.judge, self.options.split
        return select(self.labels(), judge.kind, split, tuning, judge.traits.trained_on)

    def stored_card(self, store: Store) -> Card | None:
        """The card on file for exactly this judge, whether usable, refused or void, or None."""
        if not self.card_path.exists():
            return None
        card = load_card(self.card_path)
        return None if card.mismatch(self.judge.identity) else invalidation.current(card, store)

    def void(self, reason: str, store: Store) -> Card | None:
        """Take the card out of use until `judgekit calibrate`. None when there is no card."""
        card = self.stored_card(store)
        return card and invalidation.void_card(card, reason, store, self.card_path)

    def draft(self, session: Session) -> Scorer:
        """The judge as it was last calibrated, for work that needs no usable card."""
        card = self.stored_card(session.store)
        judge = self.judge.fitted(card.fitted if card else {})
        return Scorer(judge, generation=card.generation if card else 0).prepare(session)

    async def calibrate(
        self, session: Session, tuning: bool = False, fresh: bool = False
    ) -> Card | Answers:
        """Measure the judge and save its card. A dry run only estimates the cost."""
        sample, old = self.sample(tuning), self.stored_card(session.store)
        backend = self.config.registry.stats_backend(self.config.stats)
        measurement = Measurement(self.judge, sample, self.bar(), backend, old, fresh, self.name)
        if session.dry_run:
            return await measurement.ask(session)
        card = await measurement.card(session)
        if old and plain(attrs.evolve(card, created=old.created)) == plain(old):
            return old  # with its date, so that a committed file does not change for nothing
        # A few failed calls can leave too few labels, which says nothing about the judge.
        by_outage = card.cause == "unscored" or (card.cause == "labels" and card.overall.unscored)
        if not tuning and not by_outage:
            card.save(self.card_path)
        return card

    async def prepare(self, session: Session) -> Scorer:
        """The judge with a usable card, made now if none matches the judge, labels and bar.

        A dry run without a card gets a draft, and its cost assumes that the card will be usable.
        """
        if self.options.draft:
            return self.draft(session)
        try:
            if isinstance(card := await self._card(session), Card):
                return scorer(self.judge, card, self.card_path).prepare(session)
        except JudgeNotCalibrated as refusal:
            message = f"The judge of {self.name!r} may not be used. {refusal}"
            raise JudgeNotCalibrated(message, refusal.report) from None
        return Scorer(self.judge.fitted(card.fitted), generation=card.generation)

    async def _card(self, session: Session) -> Card | Answers:
        card = self.stored_card(session.store)
        if card and card.void:
            return card
        if not card and (void := invalidation.recall(session.store, self.judge.key)):
            raise JudgeNotCalibrated(f"Its card is void: {void.reason}. Run `judgekit calibrate`.")
        if self.options.labels is None:
            return self._card_without_labels()
        # A refusal with unscored items is not final: they may be answered this time.
        settled = card and (card.usable or not card.overall.unscored)
        if has_untracked_inputs(self.judge.adapter):  # so it is measured once in every session
            measured = await session.resource(JudgedMetric, lambda: nullcontext(set[str]()))
            settled = settled and self.judge.key in measured
            measured.add(self.judge.key)
        if card and settled and (card.labels_hash, card.bar) == (self.sample().hash, self.bar()):
            return card
        return await self.calibrate(session)

    def _card_without_labels(self) -> Card:
        if not self.options.card:
            raise JudgeNotCalibrated(
                f"It has no card. Add `labels`, {self.judge.kind.labels_file}, or set "
                "`draft = true` to try the judge out."
            )
        card = require(load_card(self.card_path), self.judge.adapter.component)
        if card.bar != self.bar():
            raise JudgeNotCalibrated(
                "Its card was made with different `bar` settings. Add `labels`."
            )
        return card


def _present(columns: Mapping[str, str], path: Path) -> dict[str, str]:
    """The part of a column mapping that a file has, and has not under the standard name."""
    rows = read_rows(path, None, {"id", *columns.values()}) if columns else ()
    found = {name for _, row in rows for name in row}
    return {
        name: theirs
        for name, theirs in columns.items()
        if name not in found and {column_key(theirs), column_key(theirs.split(".")[0])} & found
    }


def bar_of(settings: Mapping[str, Any], registry: Registry, kind: Kind) -> Bar:
    """The bar with these settings. One that does not apply to the `kind` is an error."""
    others = _OF_ONE_KIND.difference(kind.bar_settings)
    accepted = {name: p for name, p in parameters(Bar).items() if name not in others}
    bar: Bar = construct(Bar, checked(accepted, settings, registry, "bar"), "bar")
    return bar


def _from_config(name: str, metric: Component, config: Config) -> JudgedMetric:
    registry, ours = config.registry, parameters(Options)
    theirs = settings_of("judges", registry.find("judges", metric.use))
    open_ended = any(parameter.kind is parameter.VAR_KEYWORD for parameter in theirs.values())
    settings = dict(metric.settings)
    # A key that the judge has too is the judge's, and ours is then written under `calibration`.
    given = {key: settings.pop(key) for key in metric.settings if key in ours and key not in theirs}
    if not isinstance(nested := settings.pop("calibration", {}), Mapping):
        raise InputError('write `calibration` as a table, as in { labels = "labels.csv" }.')
    for key in settings:
        if key not in theirs and not open_ended:
            raise unknown("setting", key, {*ours, *theirs, "lower_is_better"} - {"registry"})
    options = Options(
        **checked(ours, given := given | dict(nested), registry, f"judge {metric.use!r}")
    )
    for other, table in config.metrics.items():
        if options.card and other != name and table.get("card") == given["card"]:
            raise InputError(f"[metrics.{other}] has the same `card`. Give each its own file.")
    judge = bind(registry.build("judges", metric.use, settings), registry)
    return JudgedMetric(name, judge, options, config)


def judged_metric(name: str, metric: Component, config: Config) -> JudgedMetric:
    """The `judged_metric` hook: the grader for a metric that uses a judge."""
    judged = _from_config(name, metric, config)
    require_scoring(judged.judge)
    judged.bar()  # a bad setting fails before the run starts
    return judged


def judged_names(config: Config) -> list[str]:
    """The config's judged metrics. It is an error to have none."""
    if names := [name for name in config.metrics if config.is_judged(name)]:
        return names
    judges = ", ".join(config.registry.names("judges"))
    raise InputError(f"{config.path}: no metric uses a judge. Add one with `use`: {judges}.")


def configured(config: Config, name: str | None = None) -> JudgedMetric:
    """A judged metric by name. Without a name, the config's only one."""
    names = judged_names(config)
    if name is None and len(names) > 1:
        raise InputError(
            f"{config.path}: choose a judged metric with --metric: {', '.join(names)}."
        )
    if (name := name or names[0]) not in names:
        raise unknown("judged metric", name, names, str(config.path))
    try:
        return _from_config(name, config.metric(name), config)
    except InputError as error:
        raise InputError(f"{config.path}, [metrics.{name}]: {error}") from None
