"""The pairs of outputs in one comparison, and which of them people should label."""

import bisect
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from judgekit_core import Config, InputError, Item, Run
from judgekit_core.toolkit import DEFAULT_CONFIG, as_text, digest, is_rate
from judgekit_stats.comparing.paired import Layout, Rows
from judgekit_stats.comparing.scores import (
    Array,
    Scored,
    Scores,
    read_scores,
    refuse_partial,
    scale_of,
    slice_names,
)
from judgekit_stats.estimating.scores import labelled_metric
from judgekit_stats.estimating.stratified import (
    CLASSES,
    IDENTICAL,
    PASS,
    SAME_WORDS,
    labelling_order,
    pairs_needed,
)
from judgekit_stats.labels import COMPARISON, words

HALF_WIDTH = 0.03
"""A sample is by default large enough for an interval of about this half-width."""
OVERLAPS = (0.35, 0.7)
"""The shares of an expected answer's letter trigrams that divide failed outputs into classes."""


def baseline_key(baseline: Run) -> str:
    """Return how the key of every comparison with this baseline starts."""
    return digest(sorted((item.id, item.output) for item in baseline))[:12]


@attrs.frozen(eq=False)
class Pairs:
    """The items that two runs both answered, with the first try of each, under one metric."""

    metric: str
    items: Sequence[tuple[Item, Item]]
    """The baseline's item and the candidate's, sorted by id."""
    scores: Array
    """The judge's two scores for each pair."""
    layout: Layout
    key: str
    """A hash of the baseline's outputs, a hyphen, and a hash of the pairs. It seeds the draw, so
    any changed output gives a new sample: otherwise fixing only the labelled failures would look
    like fixing them all."""
    strata: Rows
    order: Rows
    """The rows of the pairs whose outputs differ, in the order to label them."""

    @classmethod
    def of(cls, old: Scores, new: Scores, metric: str | None) -> "Pairs":
        """Pair two runs. Raises InputError if people could not pass or fail their outputs."""
        if not (old.run and new.run):
            raise InputError(
                f"{(new if old.run else old).name} is a table of scores, and labels of a "
                "comparison need both runs' outputs. Give run files, as `judgekit run` writes."
            )
        for side in (old, new):
            refuse_partial(side, "labelled")
        metric = labelled_metric(new, metric)
        if not is_rate(new.metrics[metric].scale or scale_of([new.tries[metric]], False)):
            raise InputError(f"{metric} is not a pass rate, so people cannot pass or fail it.")
        if new.metrics[metric].lower_is_better and new.metrics[metric].trust == "grader":
            # No rubric tells raters which is meant, and the wrong one turns a drop into a gain.
            raise InputError(
                f"{metric} is lower-is-better, so a label of pass could mean a good output or a "
                "score of 1. Label a metric on which a good output passes."
            )
        before = {item.id: item for item in old.run}
        items = [
            (before[item.id], item)
            for item in sorted(new.run, key=lambda item: item.id)
            if item.id in before and _is_comparable(before[item.id], item)
        ]
        if not items:
            raise InputError(f"{old.name} and {new.name} share no answered item. Run one dataset.")
        scores = np.array([[_first_score(item, metric) for item in p] for p in items], dtype=float)
        content = [(now.id, now.expected, _seen(was), _seen(now)) for was, now in items]
        key = f"{baseline_key(old.run)}-{digest(content)[:12]}"
        passes = (scores > 0.5).tolist()
        strata = np.array([_stratum(*pair, *p) for pair, p in zip(items, passes, strict=True)])
        layout = _layout([now for _, now in items])
        lots = np.array([int(digest(key, id_)[:12], 16) for id_ in layout.ids], dtype=float)
        return cls(metric, items, scores, layout, key, strata, labelling_order(strata, lots))

    def label_ids(self, row: int) -> list[str]:
        """Return the ids of a pair's two outputs in a labels file. They do not show the side."""
        id_ = self.items[row][1].id
        return [f"{id_}#{digest(self.key, id_, side)[:10]}" for side in range(2)]


@attrs.frozen
class DrawnOutput:
    """One output for people to pass or fail."""

    item: Item
    columns: dict[str, Any]
    """What its row in a labels file must have: `id`, `criterion`, `sampling` and `drawn_from`."""

    def row(self) -> dict[str, Any]:
        """Return a row for a labels file, with the item's texts and an empty `label`."""
        item = self.item
        texts = {"input": item.input, "expected": item.expected, "output": item.output or ""}
        return self.columns | texts | {"label": None}


def draw_pairs(
    baseline: Scored, candidate: Scored, metric: str | None = None, size: int | None = None
) -> list[DrawnOutput]:
    """Return the outputs to label for a comparison of two runs or run files, in labelling order.

    Both outputs of a pair are adjacent, in random order, and identical ones are left out. `size`
    counts pairs, by default enough for about ±3 points. A larger size extends the same sample.
    """
    if size is not None and size < 1:
        raise InputError(f"the size is {size}. Give a number of pairs, from 1 up.")
    old, new = read_scores(baseline, "the baseline"), read_scores(candidate, "the candidate")
    pairs = Pairs.of(old, new, metric)
    shared = {"criterion": pairs.metric, "sampling": COMPARISON, "drawn_from": pairs.key}
    return [
        DrawnOutput(item, {"id": id_, **shared})
        for row in pairs.order[: size or pairs_needed(pairs.strata, pairs.order, HALF_WIDTH)]
        for id_, item in sorted(zip(pairs.label_ids(row), _on_one_task(pairs, row), strict=True))
    ]


def _on_one_task(pairs: Pairs, row: int) -> tuple[Item, Item]:
    """Both outputs are held to today's expected answer."""
    old, new = pairs.items[row]
    return attrs.evolve(old, expected=new.expected, slice=new.slice), new


def _layout(items: Sequence[Item]) -> Layout:
    first: dict[str, int] = {}
    clusters = [first.setdefault(i.cluster, n) if i.cluster else n for n, i in enumerate(items)]
    slices = slice_names(item.slice for item in items)
    return Layout([i.id for i in items], slices, np.ones(len(items), bool), np.array(clusters))


def _is_comparable(old: Item, new: Item) -> bool:
    """A crash counts, as an empty output. An item that is unscored for want of an output, as after
    an outage, does not, and neither does an edited input."""
    lost = any(
        item.output is None and (item.outage or {*item.scores.values()} == {None})
        for item in (old, new)
    )
    return not lost and as_text(old.input) == as_text(new.input)


def _first_score(item: Item, metric: str) -> float | None:
    return (item.tries[0] if item.tries else item).scores.get(metric)


def _seen(item: Item) -> list[Any]:
    """All of an answer that a rater may be shown. Call ids and reasoning differ on every run."""
    turns = [
        (turn.text, [(call.name, call.arguments, call.result) for call in turn.tool_calls])
        for turn in item.messages
        if turn.role != "system"
    ]
    return [(item.output or "").strip(), item.context, turns]


def _stratum(old: Item, new: Item, old_passes: bool, new_passes: bool) -> int:
    (before, *old_rest), (after, *new_rest) = _seen(old), _seen(new)
    if old_rest == new_rest and before == after:
        return IDENTICAL
    was, now = words(before.casefold()), words(after.casefold())
    if old_rest == new_rest and was == now and old_passes == new_passes:
        return SAME_WORDS
    expected = new.expected
    return CLASSES * _class(old_passes, was, expected) + _class(new_passes, now, expected)


def _class(passes: bool, said: Sequence[str], expected: Any) -> int:
    """People more often pass a failed output that has much of an expected answer's spelling."""
    if passes:
        return PASS
    text, overlap = f" {' '.join(said)} ", 0.0
    for answer in expected if isinstance(expected, list) else [expected]:
        padded = [f" {word} " for word in words(as_text(answer or "").casefold())]
        trigrams = {word[i : i + 3] for word in padded for i in range(len(word) - 2)}
        overlap = max(overlap, sum(part in text for part in trigrams) / (len(trigrams) or 1))
    return bisect.bisect(OVERLAPS, overlap)


def label_command(old: Scores, new: Scores, metric: str | None, config: Config | None) -> str:
    """Return the shell command that labels this comparison. A run that was not saved, or that
    stopped early, gets a placeholder."""
    elsewhere = config and config.path.resolve() != Path(DEFAULT_CONFIG).resolve()
    parts = ["judgekit", "label", *([str(config.path)] if config and elsewhere else [])]
    parts += ["--metric", metric] if metric else []
    for side, placeholder in ((old, "BASELINE_RUN"), (new, "CANDIDATE_RUN")):
        path = side.run and not side.run.header.skipped and side.run.path
        parts += ["--from", str(path or placeholder)]
    return shlex.join([*parts, "--rater", "NAME"])
