"""Calibrates the judges of a project, which is what `judgekit calibrate` does."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import attrs

from judgekit_core import (
    Bill,
    Config,
    Cost,
    Registry,
    Report,
    Reportable,
    Status,
    Text,
    load_config,
)
from judgekit_core.toolkit import DEFAULT_CONFIG, PathLike, run_blocking
from judgekit_judges.calibration import invalidation
from judgekit_judges.calibration.card import Card, load_card
from judgekit_judges.calibration.configured import configured, judged_names


@attrs.frozen
class Calibration(Reportable):
    """The cards of a project's judges."""

    cards: Mapping[str, Card]
    """By metric."""
    paths: Mapping[str, Path]
    """The files of the cards that were kept."""
    cost: Cost

    @property
    def usable(self) -> bool:
        """Whether every card is usable."""
        return all(card.usable for card in self.cards.values())

    def report(self) -> Report:
        reports = {}
        for name, card in self.cards.items():
            report, path = card.report(), self.paths.get(name)
            reports[name] = attrs.evolve(
                report,
                title=f"{report.title} for {name}",
                blocks=[*report.blocks, *([Text(f"The card is in {path}.")] if path else [])],
                data={**report.data, "path": path},
            )
        cards = {name: report.data for name, report in reports.items()}
        data = {"usable": self.usable, "cost": self.cost, "cards": cards}
        if len(reports) == 1:
            [only] = reports.values()
            blocks = [*only.blocks, Text(str(self.cost))]
            return attrs.evolve(only, blocks=blocks, data={**only.data, **data})
        refused = ", ".join(name for name, card in self.cards.items() if not card.usable)
        summary = f"Refused: {refused}." if refused else "Every judge meets the bar."
        status: Status = "pass" if self.usable else "fail"
        return Report("Calibration", status, f"{summary} {self.cost}", [*reports.values()], data)


def calibrate_project(
    config: PathLike | Config = DEFAULT_CONFIG,
    only: Collection[str] = (),
    *,
    tuning: bool = False,
    fresh: bool = False,
    dry_run: bool = False,
    registry: Registry | None = None,
    **overrides: Any,
) -> Calibration | Bill:
    """Measure each judge that has labels, or `only` some, and keep the cards.

    `overrides` are those of `Config.harness`. A dry run returns the bill.
    """
    project = load_config(config, registry)
    metrics = [configured(project, name) for name in only or judged_names(project)]
    # A draft judge has no labels yet, which is an error only when there is nothing else to do.
    metrics = [metric for metric in metrics if only or metric.options.labels] or metrics

    async def work() -> Calibration | Bill:
        async with project.session(dry_run, **overrides) as session:
            if fresh and not dry_run:  # all of them now, in case the work is cut short
                for metric in metrics:
                    old = metric.stored_card(session.store)
                    invalidation.begin_fresh(session.store, metric.judge.key, old)
            made = {m.name: await m.calibrate(session, tuning, fresh) for m in metrics}
            if dry_run:
                return Bill.of(session)
        cards = {name: card for name, card in made.items() if isinstance(card, Card)}
        paths = {m.name: m.card_path for m in metrics if _is_in(cards[m.name], m.card_path)}
        return Calibration(cards, paths, session.cost)

    return run_blocking(work())


def _is_in(card: Card, path: Path) -> bool:
    return path.exists() and load_card(path) == card
