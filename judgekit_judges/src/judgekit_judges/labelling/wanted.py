"""Draws the further labels that an undecided card asks for.

Within a slice and a run the draw is random. Picking the outputs that the judge failed would find
failures faster, but only those that it catches, which would inflate its catch rate.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from statistics import fmean

import attrs

from judgekit_core import Example, InputError, Store, load_run, runs
from judgekit_core.toolkit import OVERALL, digest, is_run_file, slice_key
from judgekit_judges.calibration.card import Card
from judgekit_judges.calibration.configured import JudgedMetric
from judgekit_judges.calibration.holdout import is_final
from judgekit_judges.kinds.pass_fail import PassFail
from judgekit_judges.labelling.ledger import Row
from judgekit_judges.labelling.pools import Outputs, Pool, as_row, pool_of
from judgekit_judges.labelling.sampling import shuffled
from judgekit_stats.toolkit import UNNAMED, Labelled

COPIED = "copied"
"""The `drawn_from` of labels that were copied from the user's own file, and are not queued."""
WANTED = "wanted"
"""The `drawn_from` of the items that a card asked for."""
RECENT_RUNS = 10


def undecided_card(metric: JudgedMetric) -> Card | None:
    """Return the metric's card if it needs more labels and was measured on the current ones."""
    if not (metric.options.labels and metric.options.labels.exists() and metric.card_path.exists()):
        return None
    with closing(Store(metric.config.store)) as store:
        card = metric.stored_card(store)
    is_current = card and card.labels_wanted and card.labels_hash == metric.sample().hash
    return card if is_current else None


def copied_rows(metric: JudgedMetric) -> Iterator[Row]:
    """Yield the metric's labels as rows, so that a new labels file can carry on from them."""
    for item in metric.labels():
        row = as_row(item.example) | {"criterion": metric.name, "drawn_from": COPIED}
        design = {"weight": item.weight, "sampling": item.sampling}
        row |= {name: value for name, value in design.items() if value}
        for rater, label in item.by_rater.items():
            mark = {"label": metric.judge.kind.name(label), "note": item.notes.get(rater, "")}
            yield row | mark | ({} if rater == UNNAMED else {"rater": rater})


def wanted_rows(
    metric: JudgedMetric, card: Card, sources: Sequence[Outputs], rows: Sequence[Row]
) -> tuple[list[Row], list[str]]:
    """Return the rows to add to a labels file that has `rows`, and messages for the user."""
    rows = [row for row in rows if row.get("criterion") == metric.name]
    labelled = metric.sample().items
    waiting = _awaiting_labels(rows, labelled)
    draw = _Draw(metric, {str(row["id"]) for row in rows}, {_content(metric, r) for r in rows})
    pools = sorted(_pools(metric, sources), key=lambda pool: not draw.is_source(pool))
    new, counts, short = [], [], []
    for name, wanted in card.labels_wanted.items():
        if (needed := wanted - sum(_is_in(slice_, name) for slice_ in waiting)) <= 0:
            continue
        order = pools
        if _lacks_failures(metric, card, name):
            order = sorted(pools, key=lambda pool: -_failure_rate(pool, name))
        found: list[Row] = []
        for pool in order:
            found += draw.take(pool, name, needed - len(found), is_main=pool is pools[0])
        new += [row | _sampling_columns(labelled, name) for row in found]
        counts += [f"{len(found):,} in {name}"] * bool(found)
        short += [f"{needed - len(found):,} in {name}"] * (len(found) < needed)
    notes = [f"Drew the labels that the card needs: {', '.join(counts)}."] * bool(counts)
    if short:
        notes.append(
            f"Too few unlabelled outputs: the card needs another {', '.join(short)}. Add items to "
            "the dataset, or give other runs with --wanted --from RUN."
        )
    by_id = {row["id"]: row | {"criterion": metric.name, "label": None} for row in new}
    return [by_id[id_] for id_ in shuffled([*by_id], len(new), "order", metric.config.seed)], notes


@attrs.frozen
class _Draw:
    """Takes outputs that the labels file does not have yet."""

    metric: JudgedMetric
    ids: set[str]
    contents: set[str]

    def is_source(self, pool: Pool) -> bool:
        """Whether the file's items have this pool's outputs. New ones should, for `estimate`."""
        shared = [] if pool.system else pool.fetch([id_ for id_ in self.ids if id_ in pool.strata])
        found = {_content(self.metric, as_row(example)) for example in shared}
        return bool(found) and found <= self.contents

    def take(self, pool: Pool, slice_: str, count: int, is_main: bool) -> list[Row]:
        ids = [id_ for id_, (_, name) in pool.strata.items() if _is_in(name, slice_)]
        ids = shuffled(ids, len(ids), "draw", self.metric.config.seed)
        ids.sort(key=self.ids.__contains__)  # new questions first
        if pool.system:
            ids = [id_ for id_ in ids if id_ not in self.ids]
        taken: list[Row] = []
        while ids and (room := count - len(taken)) > 0:
            batch, ids = ids[:room], ids[room:]
            for example in pool.fetch(batch):
                if (content := _content(self.metric, as_row(example))) in self.contents:
                    continue
                if not is_main or example.id in self.ids:
                    # An id names one output. The cluster keeps it with its question's others.
                    id_, cluster = f"{example.id}@{content[:8]}", example.cluster or example.id
                    example = attrs.evolve(example, id=id_, cluster=cluster)
                if _counts_towards_card(self.metric, example):
                    self.ids.add(example.id)
                    self.contents.add(content)
                    taken.append(as_row(example))
        return taken


def _pools(metric: JudgedMetric, sources: Sequence[Outputs]) -> list[Pool]:
    """The given runs, or else the config's outputs, its recent runs and its baseline."""
    config, pools = metric.config, []
    config.build_system()  # a mistake in it must not be taken for a lack of outputs
    if sources:
        groups = [sources] if metric.judge.kind.compares else [[source] for source in sources]
        return [pool_of(metric, group) for group in groups]
    paths = [Path(past.path) for past in runs(config.store, RECENT_RUNS).runs]
    paths += [config.baseline] if config.baseline else []
    others = [
        load_run(path) for path in dict.fromkeys(paths) if path.exists() and is_run_file(path)
    ]
    for group in ([], *([run] for run in others if run.header.dataset == config.dataset.name)):
        with suppress(InputError):  # it has no outputs, or no pairs
            pools.append(pool_of(metric, group))
    return pools


def _is_in(slice_: str | None, name: str) -> bool:
    return name == OVERALL or (slice_ is not None and slice_key(slice_) == slice_key(name))


def _content(metric: JudgedMetric, row: Row) -> str:
    return digest([row.get(name) for name in ("input", "messages", *metric.judge.kind.outputs)])


def _counts_towards_card(metric: JudgedMetric, example: Example) -> bool:
    """Whether a label on this item would count towards the card."""
    split, trained_on = metric.options.split, metric.judge.traits.trained_on
    return (split is None or is_final(example, split)) and not (trained_on and trained_on(example))


def _awaiting_labels(rows: Sequence[Row], labelled: Sequence[Labelled]) -> list[str | None]:
    """The slices of the items that an earlier call drew for a card, and that await a label."""
    done = {item.id for item in labelled} | {row["id"] for row in rows if row.get("skipped")}
    drawn = {row["id"]: row.get("slice") for row in rows if row.get("drawn_from") == WANTED}
    return [slice_ for id_, slice_ in drawn.items() if id_ not in done]


def _lacks_failures(metric: JudgedMetric, card: Card, name: str) -> bool:
    if not isinstance(metric.judge.kind, PassFail):
        return False
    figures = card.slices.get(name, card.overall)
    return card.overall.failures < card.bar.failures or not figures.failures


def _failure_rate(pool: Pool, name: str) -> float:
    """The share of a run's items in a slice that some metric failed."""
    counts = Counter(id_ in pool.failed for id_, (_, s) in pool.strata.items() if _is_in(s, name))
    return counts[True] / max(counts.total(), 1)


def _sampling_columns(labelled: Sequence[Labelled], name: str) -> Row:
    """In a weighted sample, a new item gets the mean weight of its slice."""
    weights = [i.weight for i in labelled if i.weight and _is_in(i.example.slice, name)]
    sampling = {"sampling": "stratified", "weight": fmean(weights)} if weights else {}
    return {"sampling": "random", "drawn_from": WANTED} | sampling
