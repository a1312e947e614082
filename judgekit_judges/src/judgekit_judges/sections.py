"""What the judges add to the report of a run."""

from collections.abc import Iterator

import attrs
import msgspec

from judgekit_core import Registry, Report, Run, Text
from judgekit_judges.calibration.card import UNPROVEN, Card
from judgekit_judges.calibration.display import brief_report
from judgekit_judges.probes.findings import Findings
from judgekit_judges.providers.scripted import scripted_note


def sections(run: Run, registry: Registry) -> list[Report]:
    return [report for name in run.header.metrics for report in _sections(run, name, registry)]


def _sections(run: Run, name: str, registry: Registry) -> Iterator[Report]:
    metric = run.header.metrics[name]
    if metric.trust not in ("calibrated", "draft"):
        return
    if metric.card is not None:
        card = Card.of_json(metric.card, f"{run.path or 'the run'}, {name}")
        brief = brief_report(card, name, set(filter(None, run.columns.slices)))
        yield attrs.evolve(brief, blocks=[*_other_fields(run, name, card), *brief.blocks])
        if found := metric.card.get("probes"):
            yield msgspec.convert(found, Findings).report(f"Probes for {name}")
    elif note := scripted_note(metric.identity):
        yield Report(f"Draft judge for {name}", blocks=note)
    if metric.identity.get("use") == "claims":
        from judgekit_judges.judges.faithfulness import faithfulness

        yield faithfulness(run, name, registry.stats_backend()).report()
    elif metric.identity.get("use") == "panel":
        yield _disagreements(run, name)


def _other_fields(run: Run, name: str, card: Card) -> Iterator[Text]:
    if not any(UNPROVEN.encode() in block for block in run.items.blocks()):
        return
    details = ((item.details or {}).get(name, {}) for item in run)
    if seen := [each[UNPROVEN] for each in details if UNPROVEN in each]:
        here, there = (", ".join([*fields, "output"]) for fields in (seen[0], card.fields_seen[0]))
        yield Text(
            f"The card does not cover {len(seen):,} of {len(run):,} items: the judge sees their "
            f"{here}, and was measured on {there}. Give the labels and the dataset the same "
            "columns, or list `fields` in the rubric.",
            "warn",
        )


def _disagreements(run: Run, name: str) -> Report:
    disputed = {
        item.id: details.get("queued_in")
        for item in run
        for each in item.tries or [item]
        if (details := (each.details or {}).get(name, {})).get("disputed")
    }
    path = next(iter(disputed.values()), None)
    summary = f"The judges disagree on {len(disputed):,} of {len(run):,} items."
    summary += f" They are in {path}, for people to label." if path else ""
    return Report(
        f"Panel for {name}", summary=summary, data={"disputed": [*disputed], "path": path}
    )
