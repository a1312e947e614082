"""Tells a changed model from a noisy one, by judging the calibration set again."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import attrs

from judgekit_core import (
    Bill,
    Block,
    Config,
    Cost,
    Example,
    InputError,
    Registry,
    Report,
    Reportable,
    Status,
    Table,
    Text,
    load_config,
)
from judgekit_core.toolkit import DEFAULT_CONFIG, PathLike, blind, digest, run_blocking
from judgekit_judges.calibration.card import Card
from judgekit_judges.calibration.procedure import ask_about
from judgekit_judges.calibration.record import now
from judgekit_judges.drift.watch import load_watch, watch_path, watched_card, watched_metric
from judgekit_judges.kinds.bar import reaches
from judgekit_judges.providers.scripted import scripted_field, scripted_note
from judgekit_stats.toolkit import binomial_tail

LEVEL = 0.005
"""The significance level of each of the two tests."""
SHOWN = 20
_WORDS = {True: "pass", False: "fail", None: "unscored"}


@attrs.frozen
class Rejudged:
    """One labelled item: the verdict on the card, and two of today's."""

    id: str
    human: bool
    card: bool | None
    first: bool | None
    second: bool | None


@attrs.frozen
class Shift:
    """Counts of the items that have all three verdicts."""

    n: int
    turned: int
    """Both of today's verdicts go against the card's."""
    wavering: int
    """Today's two verdicts differ."""
    worse: int
    """The card's verdict was people's, and today's first is not."""
    better: int

    @property
    def changed(self) -> bool:
        """Whether the verdicts differ from the card's by more than the judge's noise."""
        # From an unchanged judge, each of three verdicts is as likely to be the odd one out.
        moved = binomial_tail(self.turned, self.turned + self.wavering, 1 / 3)
        # That misses a judge that has only become noisier, which errs more.
        return min(moved, binomial_tail(self.worse, self.worse + self.better)) < LEVEL


def compare_verdicts(items: Sequence[Rejudged]) -> Shift:
    """Count the ways in which today's verdicts differ from the card's."""
    scored = [item for item in items if None not in (item.card, item.first, item.second)]
    return Shift(
        n=len(scored),
        turned=sum(item.card != item.first == item.second for item in scored),
        wavering=sum(item.first != item.second for item in scored),
        worse=sum(item.human == item.card != item.first for item in scored),
        better=sum(item.card != item.first == item.human for item in scored),
    )


@attrs.frozen
class Rejudging(Reportable):
    """The result of `rejudge`: today's verdicts beside the card's."""

    metric: str
    card: Card
    items: Sequence[Rejudged]
    models: tuple[str, ...]
    """The models that answered today."""
    cost: Cost
    same_labels: bool = True

    @property
    def shift(self) -> Shift:
        """The counts that the tests use."""
        return compare_verdicts(self.items)

    @property
    def finished(self) -> bool:
        """Whether enough items were scored to decide."""
        return reaches(self.shift.n, (1 - self.card.bar.group_unscored) * len(self.items))

    @property
    def change(self) -> str:
        """What shows that the model has changed. Empty when nothing does."""
        if new := ", ".join(sorted(set(self.models) - set(self.card.models))):
            return f"{new} now answers, and the card was not measured on it"
        if not (self.finished and (shift := self.shift).changed):
            return ""
        return (
            f"on its calibration set the judge gave {shift.worse + shift.better:,} of {shift.n:,} "
            "verdicts that differ from the card's, which is more than its noise explains"
        )

    def rows(self) -> list[dict[str, Any]]:
        """A row for each item."""
        return [attrs.asdict(item) for item in self.items]

    def report(self) -> Report:
        """Whether the model has changed, and the verdicts that differ."""
        shift = self.shift
        status: Status = "fail" if self.change or not self.finished else "pass"
        if self.change:
            summary = f"The model has changed: {self.change}. The card is void: run `judgekit "
            summary += "calibrate`."
        elif not self.finished:
            summary = f"Only {shift.n:,} of {len(self.items):,} items were scored. Check that the "
            summary += "judge's model answers, then run again."
        else:
            summary = "No sign that the model has changed. After an incident, check the inputs "
            summary += "and how people regrade."
        counts = (
            f"Of {shift.n:,} items, both tries differ from the card's verdict on "
            f"{shift.turned:,}, and from each other on {shift.wavering:,}. The first "
            f"try is newly wrong on {shift.worse:,} and newly right on {shift.better:,}."
        )
        blocks: list[Block] = [Text(counts), *scripted_note(self.card.judge)]
        if not self.same_labels:
            note = "The labels have changed since the card: an edited item may show as a change."
            blocks.append(Text(note, "warn"))
        if moved := [item for item in self.items if not item.card == item.first == item.second]:
            rows = [[i.id, *map(_WORDS.__getitem__, attrs.astuple(i)[1:])] for i in moved[:SHOWN]]
            title = f"Verdicts that differ ({len(rows)} of {len(moved):,})"
            blocks.append(Table(title, ["id", "people", "card", "first try", "second try"], rows))
        data = {"metric": self.metric, "changed": bool(self.change), **attrs.asdict(shift)}
        data |= {"models": self.models, "cost": self.cost, "items": self.rows()}
        data |= scripted_field(self.card.judge)
        blocks.append(Text(str(self.cost)))
        finished = self.finished or bool(self.change)
        return Report(f"Rejudging for {self.metric}", status, summary, blocks, data, finished)


def _content(example: Example) -> str:
    return digest(attrs.evolve(blind(example), id="", slice=None, cluster=None))


def rejudge(
    config: PathLike | Config = DEFAULT_CONFIG,
    metric: str | None = None,
    *,
    dry_run: bool = False,
    registry: Registry | None = None,
    **overrides: Any,
) -> Rejudging | Bill:
    """Judge the calibration set twice without the cache. A changed model voids the card.

    `overrides` are those of `Config.session`. A dry run returns the bill.
    """
    project = load_config(config, registry)
    judged = watched_metric(project, metric)

    async def work() -> Rejudging | Bill:
        async with project.session(dry_run, **overrides) as session:
            card, labelled = watched_card(judged, session.store), judged.sample()
            known = [item for item in labelled.items if card.verdicts.get(item.id) is not None]
            # Copies of an item share one answer, which must not count as evidence twice.
            known = list({_content(item.example): item for item in known}.values())
            if not known:
                raise InputError(
                    f"{labelled.labels.name}: none of its items is on the card. "
                    "Restore the labels, or run `judgekit calibrate`."
                )
            sample, judge = attrs.evolve(labelled, items=known), judged.judge.fitted(card.fitted)
            first, second = [
                await ask_about(judge, sample, session.view(repeat=repeat, fresh=True))
                for repeat in range(2)
            ]
            if dry_run:
                return Bill.of(session)
            items = [
                Rejudged(
                    item.id, bool(item.label), bool(card.verdicts[item.id]), a.passed, b.passed
                )
                for item, a, b in zip(known, first, second, strict=True)
            ]
            models = {name for v in (*first, *second) if v.passed is not None for name in v.models}
            same = labelled.hash == card.labels_hash
            found = Rejudging(judged.name, card, items, tuple(sorted(models)), session.cost, same)
            if found.change and not card.void:
                watch = load_watch(judged, card)
                judged.void(found.change, session.store)
                watch.voided(datetime.fromisoformat(now())).save(watch_path(judged))
            return found

    return run_blocking(work())
