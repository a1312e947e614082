"""What `check` keeps in a run's header, so that comparing the run again gives the same verdict."""

import hashlib
from collections.abc import Mapping
from typing import Any

import attrs
import msgspec
import numpy as np

from judgekit_core import InputError
from judgekit_stats.comparing.comparison import Comparison
from judgekit_stats.comparing.paired import Rechecks
from judgekit_stats.comparing.scores import Array, Tries


class _Rechecked(msgspec.Struct):
    """One metric's `Rechecks.pairs`, and a hash of the two sides' scores that they add to."""

    sides: str
    pairs: list[list[list[float | None]]] = []


class _Record(msgspec.Struct, omit_defaults=True):
    """Items are given by their positions in the run."""

    metrics: dict[str, _Rechecked] = {}
    rechecked: list[int] = []
    stored_rounds: int = 0
    most_rounds: int = 0
    picks: list[int] = []
    sample: list[int] = []
    """The random sample that a check had run when it stopped early."""
    further: list[int] = []
    """The items that it ran beyond the sample, such as the rest of a small slice."""


def record(comparison: Comparison, stored: Tries) -> dict[str, Any] | None:
    """Return what the comparison has beyond the two runs, or None. `stored` is all the baseline's
    tries, in the comparison's rows."""
    found, layout = _Record(), comparison.layout
    if layout.part:
        found.sample = np.flatnonzero(layout.part.sample).tolist()
        found.further = np.flatnonzero(layout.ran & ~layout.part.sample).tolist()
    if comparison.picks is not None:
        found.picks = comparison.picks.tolist()
    for name, scores in comparison.metrics.items():
        if scores.further or (found.picks and not scores.is_quantity):
            found.metrics[name] = _Rechecked(_hash(stored[name], scores.candidate))
        if scores.further:
            rows, pairs, found.stored_rounds, found.most_rounds = scores.further
            found.rechecked, found.metrics[name].pairs = rows.tolist(), pairs.tolist()
    kept: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(found))  # NaN becomes None
    return kept or None


def restored(comparison: Comparison, stored: Tries, kept: Mapping[str, Any]) -> Comparison:
    """Return the comparison with what `record` kept. Rechecks apply only against the baseline
    that they were made for."""
    try:
        return _restored(comparison, stored, msgspec.convert(kept, _Record))
    except (ValueError, IndexError) as error:
        path = comparison.candidate and comparison.candidate.path
        raise InputError(
            f"{path or 'the candidate'}, line 1: its record of the check is damaged ({error}). "
            "Run `judgekit check` again."
        ) from None


def _restored(comparison: Comparison, stored: Tries, found: _Record) -> Comparison:
    if found.sample:
        sample, ran = np.zeros((2, len(comparison.layout.ids)), dtype=bool)
        sample[found.sample] = ran[found.sample + found.further] = True
        comparison = attrs.evolve(comparison, layout=comparison.layout.partly(sample, ran))
    same = {
        name: own
        for name, own in found.metrics.items()
        if name in stored and own.sides == _hash(stored[name], comparison.metrics[name].candidate)
    }
    if same and found.picks:
        comparison = comparison.picked({name: stored[name] for name in same}, np.array(found.picks))
    rows = np.arange(len(comparison.layout.ids))[found.rechecked]
    rounds = found.stored_rounds, found.most_rounds
    further = {
        name: Rechecks(rows, np.array(own.pairs, dtype=float).reshape(2, len(rows), -1), *rounds)
        for name, own in same.items()
        if own.pairs
    }
    return comparison.rechecked(further) if further else comparison


def _hash(baseline: Array, candidate: Array) -> str:
    table = np.nan_to_num(np.hstack([baseline, candidate]), nan=np.inf) + 0.0  # no negative zero
    return hashlib.sha256(table.astype("<f8").tobytes()).hexdigest()[:16]
