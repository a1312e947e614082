"""Puts the pairs of outputs that best settle one comparison into a labels file."""

from judgekit_core import Config, InputError
from judgekit_judges.calibration.configured import configured
from judgekit_judges.labelling.drawing import MAX_SIZE, SampleOptions
from judgekit_judges.labelling.ledger import Ledger, Row, is_ledger
from judgekit_judges.labelling.pools import as_row, with_answer
from judgekit_stats import draw_pairs


def is_comparison(config: Config, metric: str | None, options: SampleOptions) -> bool:
    """Return whether these options ask people to pass or fail the outputs of two runs."""
    if len(options.sources) != 2 or options.wanted:
        return False
    is_grader = metric is not None and metric in config.metrics and not config.is_judged(metric)
    return is_grader or not configured(config, metric).judge.kind.compares


def draw_comparison(
    config: Config, metric: str, options: SampleOptions, ledger: Ledger
) -> tuple[list[Row], list[Row]]:
    """Add the comparison's outputs that the file lacks. Returns its queue, and all of its rows.

    `options.size` counts pairs. Without one, a sample that is already there keeps its size.
    """
    if options.stratify:
        raise InputError("the sample of a comparison is always stratified. Leave out --stratify.")
    if not is_ledger(ledger.path):
        raise InputError(
            f"{ledger.path}: `judgekit label` did not make it. Give --labels NEW.jsonl."
        )
    baseline, candidate = options.sources
    drawn = draw_pairs(baseline, candidate, metric, options.size)
    if not drawn:
        raise InputError("the two runs gave identical outputs, so there is nothing to label.")
    if len(drawn) > MAX_SIZE:
        raise InputError(f"the size is {options.size}. Choose up to {MAX_SIZE // 2:,} pairs.")
    known, key = {e.id: e for e in config.load_dataset()}, drawn[0].columns["drawn_from"]
    wanted = [
        as_row(with_answer(output.item, known.get(output.item.id))) | output.columns
        for output in drawn
    ]
    with ledger.lock():
        rows = ledger.rows()
        if any(row.get("sampling") != wanted[0]["sampling"] for row in rows):
            raise InputError(f"{ledger.path} holds a sample of one run. Give --labels NEW.jsonl.")
        old = [row for row in options.queue(rows, metric) if row.get("drawn_from") == key]
        taken = {row["id"] for row in old}
        new = [row for row in wanted if row["id"] not in taken]
        ledger.append(row | {"label": None} for row in new)
    return wanted if options.size else [*old, *new], [*rows, *new]
