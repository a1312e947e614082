"""Cards from recorded pass/fail verdicts. Such a card cannot be used for scoring."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import attrs

from judgekit_core import Example, Grade, InputError, StatsBackend, Verdict
from judgekit_core.toolkit import Source, digest, parse_id, parse_label
from judgekit_judges.calibration.card import Card
from judgekit_judges.calibration.sample import select
from judgekit_judges.calibration.tally import tally, tally_sample
from judgekit_judges.kinds.bar import Bar
from judgekit_judges.kinds.figures import Judged
from judgekit_judges.kinds.pass_fail import PassFail
from judgekit_stats.toolkit import Default, check_overlap, read_labels

ById = Mapping[Any, Any]


def calibrate(
    verdicts: ById,
    human: ById,
    slices: ById | None = None,
    *,
    clusters: ById | None = None,
    weights: ById | None = None,
    bar: Bar | None = None,
    backend: StatsBackend | None = None,
) -> Card:
    """Compare verdicts with people's labels, all as mappings by id, and return the card.

    A verdict is a label (True, 0, "pass"), a Verdict or a Grade, so `run.scores(metric)` will do.
    A labelled item without one is unscored.
    """
    said = _by_id("verdicts", verdicts, _as_verdict)
    labels = {id_: x for id_, x in _by_id("human", human, parse_label).items() if x is not None}
    if labels.keys().isdisjoint(said):
        raise InputError("no id has both a verdict and a label. Key both mappings by item id.")
    slice_of, cluster_of = _by_id("slices", slices, str), _by_id("clusters", clusters, str)
    check_overlap("slices", slice_of, labels)
    check_overlap("clusters", cluster_of, labels)
    weight_of = _by_id("weights", weights, _as_weight)
    if weight_of and (unweighted := labels.keys() - weight_of.keys()):
        raise InputError(f"weights: id {min(unweighted)!r} has none. Give every item one.")
    items = [
        Judged(
            Example(id_, slice=slice_of.get(id_), cluster=cluster_of.get(id_)),
            label,
            said.get(id_, Verdict(None, "no verdict was given")),
            weight_of.get(id_, 1.0),
        )
        for id_, label in labels.items()
    ]
    card = tally(PassFail(), items, bar or Bar(), backend or Default())
    return attrs.evolve(card, labels_hash=digest(sorted(labels.items()))[:16])


def calibrate_recorded(
    source: Source,
    columns: Mapping[str, str] | None = None,
    *,
    bar: Bar | None = None,
    backend: StatsBackend | None = None,
) -> Card:
    """Return the card for a table of `id`, `human`, `judge` and, optionally, `slice`."""
    sample = select(labels := read_labels(source, columns, parse_label).only(), PassFail())
    if all(item.example.get("judge") is None for item in labels):
        raise InputError(
            f"{labels.name}: no verdicts. Put them in a column called `judge`, "
            "or name yours with --column judge=YOURS."
        )
    verdicts = []
    for item in sample.items:
        try:
            passed = parse_label(item.example.get("judge"))
        except ValueError as error:
            raise labels.error(item, f"in `judge`, {error}") from None
        missing = "no verdict was recorded" if passed is None else ""
        verdicts.append(Verdict(passed, str(item.example.get("reason", missing))))
    return tally_sample(PassFail(), sample, verdicts, bar or Bar(), backend or Default())


def _by_id(name: str, given: ById | None, parse: Callable[[Any], Any]) -> dict[str, Any]:
    try:
        pairs = () if given is None else given.items()  # a pandas Series is no Mapping
    except AttributeError:
        raise InputError(
            f"{name} must be a mapping by item id, not a {type(given).__name__}."
        ) from None
    values = {}
    for key, value in pairs:
        try:
            if (id_ := parse_id(key)) in values:
                raise ValueError("it is there twice. Keep one.")
            if value is not None:
                values[id_] = parse(value)
        except ValueError as error:
            raise InputError(f"{name}, id {key!r}: {error}") from None
    return values


def _as_verdict(value: Any) -> Verdict:
    if isinstance(value, Grade | Verdict):
        return Verdict(parse_label(value.value), value.reason)
    return Verdict(parse_label(value))


def _as_weight(value: Any) -> float:
    if not 0 < (weight := float(value)) < math.inf:
        raise ValueError(f"the weight is {value}. Write 1 over the item's chance of being picked.")
    return weight
