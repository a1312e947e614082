"""A judged metric of `judgekit.toml`: its judge, its labels, and where its card is kept."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import attrs

from judgekit_core import Config, InputError, JudgeNotCalibrated, Registry, Session, Store, identify
from judgekit_core.toolkit import (
    Component,
    checked,
    construct,
    digest,
    parameters,
    plain,
    settings_of,
    unknown,
)
from judgekit_judges.calibration import invalidation
from judgekit_judges.calibration.bar import KappaBar
from judgekit_judges.calibration.card import Card, load_card, require
from judgekit_judges.calibration.measure import POINTWISE
from judgekit_judges.calibration.preferences import PAIRWISE
from judgekit_judges.calibration.procedure import Kind, Measurement
from judgekit_judges.calibration.sample import Sample, labels_for
from judgekit_judges.calibration.scoring import Calibrated, Draft, check_scores_one_run
from judgekit_judges.judges.pairwise import is_pairwise
from judgekit_stats.toolkit import Labels, check_share

AnyBar = TypeVar("AnyBar", bound=KappaBar)


@attrs.frozen(kw_only=True)
class Options:
    """The keys of a judged metric that are not the judge's own settings."""

    labels: Path | None = None
    label_columns: dict[str, str] = attrs.Factory(dict)
    card: Path | None = None
    bar: dict[str, Any] = attrs.Factory(dict)
    split: float | None = None
    """The share of the labels held for the final set."""
    draft: bool = False

    def __attrs_post_init__(self) -> None:
        if self.split is not None:
            check_share("split", self.split)
        for name in ("labels", "card"):
            if not isinstance(getattr(self, name), Path | None):
                raise InputError(f"setting {name!r}: write a path in quotes.")


@attrs.frozen
class JudgedMetric:
    name: str
    judge: Any
    options: Options
    config: Config = attrs.field(repr=False)

    @property
    def card_path(self) -> Path:
        if self.options.card:
            return self.options.card
        name = re.sub(r"\W+", "_", self.name)[:60]
        return self.config.store / "cards" / f"{name}-{digest(identify(self.judge))[:12]}.json"

    @property
    def kind(self) -> Kind[Any]:
        return PAIRWISE if is_pairwise(self.judge) else POINTWISE

    def bar(self) -> KappaBar:
        return bar_of(self.options.bar, self.config.registry, self.kind.bar)

    def labels(self) -> Labels:
        if self.options.labels is None:
            where = f"{self.config.path}, [metrics.{self.name}]"
            raise InputError(f"{where}: no `labels`. Name {self.kind.labels}.")
        if not self.options.labels.exists():
            raise InputError(
                f"{self.options.labels}: no such file. Check the path, make it with `judgekit "
                "label`, or set `draft = true` to try the judge without labels."
            )
        return labels_for(self.judge, self.options.labels, self.options.label_columns, self.name)

    def sample(self, tuning: bool = False) -> Sample:
        return self.kind.select(self.labels(), self.options.split, tuning)

    def stored_card(self, store: Store) -> Card | None:
        """For a judge that passes or fails."""
        return card if isinstance(card := self._stored(store), Card) else None

    def _stored(self, store: Store) -> Any:
        """The card on file for exactly this judge, whether usable, refused or void, or None."""
        if not self.card_path.exists():
            return None
        card = load_card(self.card_path, self.kind.card)
        return None if card.mismatch(self.judge) else invalidation.as_it_stands(card, store)

    def void(self, reason: str, store: Store) -> Card | None:
        """Take the card out of use until `judgekit calibrate`. None when there is no card."""
        card = self.stored_card(store)
        return card and invalidation.void_card(card, reason, store, self.card_path)

    def generation(self, store: Store) -> int:
        """Which of the judge's cached replies still count."""
        return invalidation.generation_of(store, self.judge, self._stored(store))

    def begin_afresh(self, store: Store) -> None:
        invalidation.begin_afresh(store, self.judge, self._stored(store))

    async def calibrate(self, session: Session, tuning: bool = False, fresh: bool = False) -> Any:
        """Measure the judge and keep its card. A dry run only adds to the bill, and gives None."""
        sample, old = self.sample(tuning), self._stored(session.store)
        backend = self.config.registry.stats_backend(self.config.stats)
        measurement = Measurement(self.kind, self.judge, sample, self.bar(), backend, old, fresh)
        if session.dry_run:
            await measurement.ask(session)
            return None
        card = await measurement.card(session)
        if old and plain(attrs.evolve(card, created=old.created)) == plain(old):
            return old  # with its date, so that a committed file does not change for nothing
        # A few failed calls can leave too few labels, which says nothing about the judge.
        by_outage = card.cause == "unscored" or (card.cause == "labels" and card.overall.unscored)
        if not tuning and not by_outage:
            card.save(self.card_path)
        return card

    async def usable_card(self, session: Session) -> Any:
        """The card that unlocks the judge, made now if none matches it, the labels and the bar.

        None for a draft, and in a dry run, which bills the rest as if the card will be usable.
        """
        try:
            card = None if self.options.draft else await self._card(session)
            return card and require(card, self.judge)
        except JudgeNotCalibrated as refusal:
            verb = "decide" if is_pairwise(self.judge) else "score"
            message = f"The judge of {self.name!r} may not {verb}. {refusal}"
            raise JudgeNotCalibrated(message, refusal.report) from None

    async def prepare(self, session: Session) -> Calibrated | Draft:
        if card := await self.usable_card(session):
            return Calibrated(self.judge, card, self.card_path).prepare(session)
        return Draft(self.judge, self.generation(session.store))

    async def _card(self, session: Session) -> Any:
        card = self._stored(session.store)
        if card and card.void:
            return card
        if not card and (void := invalidation.recall(session.store, identify(self.judge))):
            raise JudgeNotCalibrated(f"Its card is void: {void.reason}. Run `judgekit calibrate`.")
        if self.options.labels is None:
            return self._card_without_labels()
        # A refusal with unscored items is not final: they may be answered this time.
        settled = card and (card.usable or not card.overall.unscored)
        if settled and (card.labels_hash, card.bar) == (self.sample().hash, self.bar()):
            return card
        return await self.calibrate(session)

    def _card_without_labels(self) -> Any:
        if not self.options.card:
            raise JudgeNotCalibrated(
                f"It has no card. Add `labels`, {self.kind.labels}, or set `draft = true` to try "
                "the judge out."
            )
        card = require(load_card(self.card_path, self.kind.card), self.judge)
        if card.bar != self.bar():
            raise JudgeNotCalibrated("Its card was held to another bar. Add `labels`.")
        return card


def bar_of(settings: Mapping[str, Any], registry: Registry, kind: type[AnyBar]) -> AnyBar:
    bar: AnyBar = construct(kind, checked(parameters(kind), settings, registry, "bar"), "bar")
    return bar


def _split(name: str, metric: Component, config: Config) -> JudgedMetric:
    registry, ours = config.registry, parameters(Options)
    theirs = settings_of("judges", registry.find("judges", metric.use))
    open_ended = any(parameter.kind is parameter.VAR_KEYWORD for parameter in theirs.values())
    for key in metric.settings:
        if key not in ours and key not in theirs and not open_ended:
            raise unknown("setting", key, {*ours, *theirs, "lower_is_better"} - {"registry"})
    given = {key: value for key, value in metric.settings.items() if key in ours}
    settings = {key: value for key, value in metric.settings.items() if key not in ours}
    options = Options(**checked(ours, given, registry, f"judge {metric.use!r}"))
    for other, table in config.metrics.items():
        if options.card and other != name and table.get("card") == given["card"]:
            raise InputError(f"[metrics.{other}] has the same `card`. Give each its own file.")
    return JudgedMetric(name, registry.build("judges", metric.use, settings), options, config)


def judged_metric(name: str, metric: Component, config: Config) -> Any:
    """The hook: what the harness prepares into a grader."""
    judged = _split(name, metric, config)
    check_scores_one_run(judged.judge)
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
        return _split(name, config.metric(name), config)
    except InputError as error:
        raise InputError(f"{config.path}, [metrics.{name}]: {error}") from None
