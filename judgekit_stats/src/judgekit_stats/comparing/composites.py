"""Metrics computed from others, try by try."""

import math
from collections.abc import Mapping
from typing import Any

import attrs
import msgspec
import numpy as np

from judgekit_core import InputError, Metric
from judgekit_core.toolkit import Trust, is_rate, unknown
from judgekit_stats.comparing.scores import Scores, scale_of

Composites = Mapping[str, Mapping[str, Any]]
"""As in `{"good": {"all": ["correct", "polite"]}, "quality": {"mean": {"a": 2, "b": 1}}}`."""

_FORM = 'Write { all = ["a", "b"] }, { any = ["a", "b"] } or { mean = { a = 2, b = 1 } }.'


def parts_of(name: str, recipe: Mapping[str, Any]) -> tuple[str, dict[str, float]]:
    """Return how a composite joins its parts, and each part's weight."""
    try:
        ((how, parts),) = msgspec.convert(recipe, dict[str, list[str] | dict[str, float]]).items()
    except ValueError:
        raise InputError(f"the composite {name!r} is not understood. {_FORM}") from None
    weights = dict.fromkeys(parts, 1.0) if isinstance(parts, list) else parts
    if how not in ("all", "any", "mean") or not weights:
        raise InputError(f"the composite {name!r} is not understood. {_FORM}")
    if not all(0 < weight < math.inf for weight in weights.values()):
        raise InputError(f"the composite {name!r}: give each part a weight above 0.")
    return how, weights


def with_composites(scores: Scores, composites: Composites | None) -> Scores:
    """Return `scores` with the composites added as metrics.

    One unscored part leaves a composite unscored, and one draft part makes it a draft. A part
    where lower is better counts as one minus its score.
    """
    if not composites:
        return scores
    tries, metrics = dict(scores.tries), dict(scores.metrics)
    for name, recipe in composites.items():
        if name in metrics:
            raise InputError(f"the composite {name!r} has the name of a metric. Rename it.")
        how, weights = parts_of(name, recipe)
        for part in weights:
            if part not in metrics:
                raise unknown("metric", part, metrics, f"the composite {name!r}")
            if not is_rate(metrics[part].scale or scale_of([tries[part]], False)):
                raise InputError(
                    f"the composite {name!r}: {part} is not a pass rate or a share. Leave it out."
                )
        parts = np.stack(
            [1 - tries[p] if metrics[p].lower_is_better else tries[p] for p in weights]
        )
        if how == "mean":
            tries[name] = np.average(parts, axis=0, weights=list(weights.values())).clip(0, 1)
        else:
            tries[name] = parts.min(axis=0) if how == "all" else parts.max(axis=0)
        trust: Trust = "draft" if any(metrics[p].trust == "draft" for p in weights) else "grader"
        metrics[name] = Metric({"use": how, "settings": weights}, trust)
    return attrs.evolve(scores, tries=tries, metrics=metrics)
