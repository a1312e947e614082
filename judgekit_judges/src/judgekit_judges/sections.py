"""What judges add to the report of a run."""

from collections.abc import Iterator

import msgspec

from judgekit_core import Report, Run
from judgekit_judges.calibration.card import card_from_json
from judgekit_judges.calibration.display import brief_report
from judgekit_judges.calibration.findings import Findings
from judgekit_judges.providers.scripted import scripted_note


def card_sections(run: Run, name: str) -> Iterator[Report]:
    """The card of the judged metric `name`, and what the probes found."""
    metric = run.header.metrics[name]
    if metric.card is not None:
        card = card_from_json(metric.card, f"{run.path or 'the run'}, {name}")
        yield brief_report(card, name, set(filter(None, run.columns.slices)))
        if found := metric.card.get("probes"):
            yield msgspec.convert(found, Findings).report(f"Probes for {name}")
    elif note := scripted_note(metric.identity):
        yield Report(f"Draft judge for {name}", blocks=note)
