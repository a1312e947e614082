"""Whether the inputs have changed, by the mix of their slices."""

import operator
from collections import Counter
from collections.abc import Mapping, Sequence

import attrs

from judgekit_core import Estimate, StatsBackend
from judgekit_core.toolkit import slice_key
from judgekit_judges.calibration.card import Card
from judgekit_judges.drift.control import Tally, fall
from judgekit_judges.drift.weeks import Week
from judgekit_judges.kinds.figures import rate
from judgekit_stats.toolkit import z_value

MOVED = 0.05
"""The smallest change in a slice's share that is worth naming."""
LEVEL = 0.01
"""The significance level, for all the slices together."""
SHOWN = 12


@attrs.frozen
class Share:
    """One slice's share of the card's, earlier and recent items. None where there are none."""

    slice: str | None
    card: float | None
    before: float | None
    recent: float
    moved: bool
    agreement: Estimate
    """The judge's agreement with people on the slice's recent regrades."""


def slice_mix(
    card: Card, before: Sequence[Week], recent: Sequence[Week], backend: StatsBackend
) -> list[Share]:
    """Compare recent weeks with earlier ones, or else the card. The largest changes come first."""
    then, now = _counts(before), _counts(recent)
    if not any(now):
        return []
    spelling = {slice_key(name): name for name in (*then, *now) if name}
    labelled: Counter[str | None] = Counter(
        {spelling.get(slice_key(name), name): group.total for name, group in card.slices.items()}
    )
    if labelled:
        labelled += Counter({None: card.overall.total - labelled.total()})
    usual = then or labelled
    names = list(dict.fromkeys([*now, *usual]))
    on_card, earlier, lately, usually = map(_shares, (labelled, then, now, usual))
    change = {name: abs(lately.get(name, 0) - usually.get(name, 0)) for name in names}
    enough = z_value(1 - LEVEL / len(names))
    shares = []
    for name in sorted(names, key=lambda name: (-change[name], name or ""))[:SHOWN]:
        a, b = Tally(usual[name], usual.total()), Tally(now[name], now.total())
        regrades = [item for week in recent for item in week.regrades.get(name, ())]
        shares.append(
            Share(
                name,
                on_card.get(name, 0.0) if labelled else None,
                earlier.get(name, 0.0) if then else None,
                lately.get(name, 0.0),
                change[name] >= MOVED and bool(max(fall(a, b), fall(b, a)) >= enough),
                rate(regrades, (False, True), operator.eq, backend),
            )
        )
    return shares


def _counts(weeks: Sequence[Week]) -> Counter[str | None]:
    counts: Counter[str | None] = Counter()
    for week in weeks:
        counts.update(week.slices)
    return counts


def _shares(counts: Mapping[str | None, int]) -> dict[str | None, float]:
    total = sum(counts.values())
    return {name: count / total for name, count in counts.items()}
