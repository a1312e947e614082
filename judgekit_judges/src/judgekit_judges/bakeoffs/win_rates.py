"""The result of a bake-off: wins, ties, the win rate, and whether length could explain it."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import attrs

from judgekit_core import (
    Block,
    Cost,
    Estimate,
    Example,
    Intervals,
    Report,
    Reportable,
    StatsBackend,
    Status,
    Table,
    Text,
)
from judgekit_core.toolkit import OVERALL, Items, ItemView, counted
from judgekit_judges.calibration.card import Card
from judgekit_judges.calibration.display import summary
from judgekit_judges.evidence import Trial, paired
from judgekit_judges.judges.pairs import Side
from judgekit_judges.kinds.bar import Bar, reaches
from judgekit_judges.providers.scripted import scripted_field, scripted_note
from judgekit_judges.views import example_view
from judgekit_stats.toolkit import Default

ALPHA = 0.05
LONGER = 0.05
"""How much more text in all it takes to be called longer."""


@attrs.frozen
class Match:
    """One item. A winner of None is unscored."""

    id: str
    slice: str | None
    unit: Hashable
    winner: Side | None
    reason: str
    flipped: bool = False
    """A tie because the judge's answer changed with the order."""
    lengths: tuple[int, int] | None = None
    """Of A's output and B's in characters, when there are both."""
    pair: Example | None = attrs.field(default=None, repr=False, kw_only=True)
    """The item with both outputs."""


@attrs.frozen
class Tally:
    """The wins on one group of items."""

    wins_a: int
    wins_b: int
    ties: int
    unscored: int
    win_rate: Estimate
    """B's share of the scored items, a tie counting as half."""
    p_value: float
    """Of the two-sided sign test."""

    @classmethod
    def of(cls, matches: Sequence[Match], backend: StatsBackend | None = None) -> "Tally":
        """Count the matches, and test whether one side wins more of them."""
        count = Counter(match.winner for match in matches)
        trials = [Trial(m.winner == "b", m.winner == "a", m.unit) for m in matches if m.winner]
        evidence = paired(trials, ALPHA, backend or Default(), two_sided=True)
        lead = evidence.effect
        value, low, high = (x if x is None else (1 + x) / 2 for x in attrs.astuple(lead)[:3])
        rate = Estimate(value, low, high, lead.n)
        return cls(count["a"], count["b"], count["tie"], count[None], rate, evidence.p)

    @property
    def leader(self) -> Side | None:
        """The side that the test and the interval both put ahead."""
        low, high = self.win_rate.low, self.win_rate.high
        if self.p_value > ALPHA or low is None or high is None:
            return None
        return "b" if low > 0.5 else "a" if high < 0.5 else None


@attrs.frozen
class Longer:
    """The winner's outputs are systematically the longer ones."""

    by: float
    """The extra text, as a share of the loser's."""
    items: int
    of: int
    otherwise: Tally
    """The items on which the winner's output is not the longer."""


@attrs.frozen(repr=False)
class Bakeoff(Reportable):
    """Which of two runs a pairwise judge prefers, item by item and overall."""

    names: tuple[str, str]
    matches: Sequence[Match]
    judge: Mapping[str, Any]
    card: Card | None
    """None for a draft."""
    cost: Cost
    backend: StatsBackend

    def __repr__(self) -> str:
        return f"<Bakeoff of {len(self.matches)} items: winner {self.winner}>"

    @cached_property
    def overall(self) -> Tally:
        return Tally.of(self.matches, self.backend)

    @cached_property
    def slices(self) -> dict[str, Tally]:
        groups = defaultdict(list)
        for match in self.matches:
            if match.slice is not None:
                groups[match.slice].append(match)
        return {name: Tally.of(groups[name], self.backend) for name in sorted(groups)}

    @property
    def win_rate(self) -> Estimate:
        return self.overall.win_rate

    @property
    def finished(self) -> bool:
        bar = self.card.bar if self.card else Bar()
        return reaches(bar.unscored * len(self.matches), self.overall.unscored)

    @property
    def winner(self) -> Side | None:
        """None without a clear winner, a card, or enough scored items."""
        return self.overall.leader if self.card and self.finished else None

    @cached_property
    def longer(self) -> Longer | None:
        if (leader := self.overall.leader) is None:
            return None
        side = "ab".index(leader)
        sized = [
            (match, match.lengths[side], match.lengths[1 - side])
            for match in self.matches
            if match.winner and match.lengths
        ]
        trials = [Trial(ours > theirs, ours < theirs, m.unit) for m, ours, theirs in sized]
        ours, theirs = sum(row[1] for row in sized), sum(row[2] for row in sized)
        if not paired(trials, ALPHA / 2, self.backend).flagged or ours < theirs * (1 + LONGER):
            return None
        rest = [match for match, won, lost in sized if won <= lost]
        otherwise = Tally.of(rest, self.backend)
        return Longer(ours / max(theirs, 1) - 1, len(sized) - len(rest), len(sized), otherwise)

    def rows(self) -> list[dict[str, Any]]:
        """One row an item."""
        return [
            {"id": m.id, "slice": m.slice, "winner": m.winner, "reason": m.reason}
            | dict(zip(("length_a", "length_b"), m.lengths or (None, None), strict=True))
            for m in self.matches
        ]

    def report(self) -> Report:
        data = {
            "a": self.names[0],
            "b": self.names[1],
            "winner": self.winner,
            **attrs.asdict(self.overall),
            "winner_is_longer": bool(self.winner and self.longer),
            "longer": self.longer,
            "slices": self.slices,
            "draft": self.card is None,
            "judge": self.judge,
            "cost": self.cost,
            "items": self.rows(),
            **scripted_field(self.judge),
        }
        status: Status = "pass" if self.card and self.finished and not self.longer else "warn"
        return Report("Bake-off", status, self._summary(), [*self._blocks()], data, self.finished)

    def _summary(self) -> str:
        tally, total = self.overall, len(self.matches)
        if not self.finished:
            [(why, _)] = Counter(m.reason for m in self.matches if not m.winner).most_common(1)
            return f"No result: {tally.unscored:,} of {total:,} items are unscored ({why})."
        verdict = f"{self.winner.upper()} wins" if self.winner else "No clear winner"
        if self.winner and self.longer:
            verdict += ", and is also systematically longer"
        if self.card is None:
            verdict = "A draft judge has no card, so it names no winner"
        return (
            f"{verdict}. A is better on {counted(tally.wins_a, 'item')} and B on "
            f"{tally.wins_b:,}, with {counted(tally.ties, 'tie')}. B's win rate is "
            f"{tally.win_rate.percent()}, counting a tie as half; "
            f"the sign test gives p = {tally.p_value:.2g}."
        )

    def _blocks(self) -> Iterator[Block]:
        yield Text("A is {}, and B is {}.".format(*self.names))
        if longer := self.longer:
            yield Text(_length_warning(str(self.overall.leader).upper(), longer), "warn")
        yield from scripted_note(self.judge)
        groups = [(OVERALL, self.overall), *self.slices.items()]
        yield Intervals(
            "B's win rate",
            [(name, tally.win_rate) for name, tally in groups],
            0.5,
            reference_label="even",
        )
        columns = ["slice", "scored", "A wins", "B wins", "ties", "B's win rate (95% interval)"]
        yield Table("", columns, [[name, *_cells(tally)] for name, tally in groups])
        if flips := sum(match.flipped for match in self.matches):
            yield Text(f"In {flips:,} of the ties, the judge's answer changed with the order.")
        if defaults := sum(bool(match.winner and not match.lengths) for match in self.matches):
            yield Text(f"A system gave no output on {counted(defaults, 'item')}: that is its loss.")
        if self.card:
            yield Text(f"The judge's card, on {self.card.n:,} pairs. {summary(self.card)}")
        yield Text(str(self.cost))
        yield Items(lambda: (_view(m, m.pair) for m in self.matches if m.pair), title="Pairs")


def _view(match: Match, pair: Example) -> ItemView:
    tags = {"a": "A wins", "b": "B wins", "tie": "tie", None: "unscored"}
    view = example_view(pair, ["input", "expected", "context"], {"A": "output_a", "B": "output_b"})
    remarks = {"judge's reason": match.reason}
    return attrs.evolve(view, tags={tags[match.winner]: None}, remarks=remarks, compare=True)


def _cells(tally: Tally) -> list[str]:
    scored, counts = tally.win_rate.n, (tally.wins_a, tally.wins_b, tally.ties)
    total = scored + tally.unscored
    return [f"{scored:,} of {total:,}", *(f"{n:,}" for n in counts), tally.win_rate.percent()]


def _length_warning(side: str, longer: Longer) -> str:
    rest = longer.otherwise.win_rate
    otherwise = f" On the other {rest.n:,}, B's win rate is {rest.percent()}." if rest.n else ""
    return (
        f"{side}'s output is the longer on {longer.items:,} of {longer.of:,} items, with "
        f"{longer.by:.0%} more text in all.{otherwise} To see whether the judge rewards length "
        "alone, run `judgekit probe --probe length`."
    )
