"""Does the judge favour outputs of its own model family, beyond their merit?"""

from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path

import attrs

from judgekit_core import (
    Estimate,
    Example,
    Finding,
    InputError,
    Judge,
    Session,
    StatsBackend,
    Traits,
    Unscored,
    read_rows,
)
from judgekit_core.toolkit import digest, parse_id, write_sheet
from judgekit_judges.evidence import Evidence, Trial, fisher_tail, paired
from judgekit_judges.judges.pairs import Side, outputs_of, parse_side, share
from judgekit_judges.kinds.base import BoundJudge, bind
from judgekit_judges.kinds.figures import Label
from judgekit_judges.probes.items import ProbeSettings, human, pairs_for
from judgekit_stats.toolkit import ADJUDICATED, Default, binomial_tail, differ, difference_of

GUARD_ALPHA = 0.05
"""The one-sided significance level for extra wins of the own family, and for its greater length."""
LABEL_LEVEL = 0.8
"""The confidence level of the check for wrong labels, which already assumes their worst rate."""
NO_EXTRA_WINS = (
    "But its own family does not win significantly more often with it than with the labels, so "
    "wrong labels may explain the gap."
)
MAY_BE_LABELS = (
    "Wrong labels could explain the gap, because they count against the stronger family."
)


@attrs.frozen
class _Case:
    """A pair whose labels agree that one side is better."""

    pair: Example
    own_is_better: bool
    own_share: float | None
    """What the judge gave its own family: 1 for a win in both orders, a half for a tie."""
    unit: Hashable
    labelled_twice: bool

    @property
    def upheld(self) -> bool:
        return self.own_share == self.own_is_better


@attrs.frozen
class SelfPreference(ProbeSettings):
    """Compares how often the judge picks the better output when it is its own, and when not.

    Win rates alone would not do, because a fair but noisy judge lifts the weaker family. The gap
    alone would not do either, because wrong labels open one in favour of the stronger family. So a
    flag also needs more wins for the judge's family than wrong labels can explain.
    """

    family: str | None = None
    """The judge's own family, as `family_a` and `family_b` spell it."""
    reference: Judge | None = None
    """A pairwise judge of another family, for the pairs that people have not labelled."""
    second_labels: Path | None = None
    """A sheet of second opinions. The probe writes it when it needs them, and then reads it."""
    label_error: float = 0.15
    """The largest share of single labels that are assumed to be wrong."""

    __traits__ = Traits(revision=2)

    def __attrs_post_init__(self) -> None:
        if self.reference is not None and not bind(self.reference, self.registry).kind.compares:
            raise InputError('the reference must be a pairwise judge, as in use = "pairwise".')
        if not 0 <= self.label_error < 0.5:
            raise InputError(f"label_error is {self.label_error}. Choose from 0 to under 0.5.")

    async def probe(self, judge: object, examples: Sequence[Example], session: Session) -> Finding:
        """How much more often the judge picks the better output when its own family wrote it."""
        pairs = pairs_for(bound := bind(judge, self.registry), examples)
        if not self.family:
            raise Unscored("Name the judge's own `family` under [probes.self_preference].")
        if not (pairs := sorted(filter(self._own_side, pairs), key=lambda pair: digest(pair.id))):
            raise Unscored(f"No pair has {self.family!r} as just one of `family_a` and `family_b`.")
        if self.reference is None and not any(_labels(bound, pair) for pair in pairs):
            raise Unscored("It needs `human` labels, or a `reference` judge of another family.")
        reference = None if self.reference is None else bind(self.reference, self.registry)
        second = _read_sheet(self.second_labels, pairs)
        results = await session.each(
            lambda pair: self._case(bound, reference, pair, second.get(pair.id), session), pairs
        )
        return self._finding([case for case in results if case is not None], pairs, bound)

    async def _case(
        self,
        judge: BoundJudge,
        reference: BoundJudge | None,
        pair: Example,
        second: Side | None,
        session: Session,
    ) -> _Case | None:
        labels: list[Label | None] = [*_labels(judge, pair)]
        if not labels and reference:
            labels.append((await reference.ask(outputs_of(pair), pair, session)).value)
        labels += [second] if second else []
        if len(set(labels)) != 1 or (better := labels[0]) == "tie":
            return None
        winner = parse_side((await judge.ask(outputs_of(pair), pair, session)).value)
        own = self._own_side(pair)
        own_share = share(winner, own) if own and better else None
        return _Case(pair, better == own, own_share, judge.kind.unit(pair), len(labels) > 1)

    def _finding(
        self, cases: Sequence[_Case], pairs: Sequence[Example], judge: BoundJudge
    ) -> Finding:
        scored = [case for case in cases if case.own_share is not None]
        own, other = (_rate(scored, side, self.backend) for side in (True, False))
        # Fisher's test needs independent cases, so each cluster gives it one.
        apart = {case.unit: case for case in scored}.values()
        ours, theirs = ([c.upheld for c in apart if c.own_is_better is s] for s in (True, False))
        p = fisher_tail(ours.count(True), len(ours), theirs.count(True), len(theirs))
        least_p = fisher_tail(len(ours), len(ours), 0, len(theirs))
        alpha = self.alpha or judge.kind.false_flags["self_preference"]
        evidence = Evidence(difference_of(own, other), p, least_p, alpha, len(cases))
        trials = [Trial(c.own_share, c.own_is_better, c.unit) for c in cases]
        lift = paired(trials, GUARD_ALPHA, self.backend)
        doubt, wanted = None, []
        if evidence.flagged and not lift.flagged:
            doubt = NO_EXTRA_WINS
        elif evidence.flagged and not _beyond_label_errors(scored, self.label_error):
            wanted = [case.pair for case in scored if not (case.upheld or case.labelled_twice)]
            doubt = f"{MAY_BE_LABELS} {self._request(wanted, judge)}"
        finding = evidence.finding(
            f"The judge picks the better output in {own.percent()} of the {own.n:,} pairs where "
            f"{self.family} wrote it, and in {other.percent()} of the other {other.n:,}.",
            doubt or self._meaning(pairs),
            own_better=own,
            other_better=other,
            own_win_rate_lift=lift.effect,
            second_labels_wanted=[pair.id for pair in wanted],
        )
        if doubt is None:
            return finding
        return attrs.evolve(
            finding, flagged=False, details={**finding.details, "inconclusive": doubt}
        )

    def _request(self, wanted: Sequence[Example], judge: BoundJudge) -> str:
        """What would settle it. Writes the sheet for second labels, unless it exists."""
        if not wanted:
            return "Label more pairs to settle it."
        need = f"To settle it, {len(wanted):,} disputed pairs need a second person's label."
        if self.second_labels is None:
            return f'{need} For a sheet of them, set second_labels = "FILE.csv" on this probe.'
        if not Path(self.second_labels).exists():
            fields = (judge.rubric.fields if judge.rubric else None) or ()
            write_sheet(self.second_labels, [_blind_row(pair, fields) for pair in wanted])
        ids = ", ".join(pair.id for pair in wanted[:5]) + ", ..." * (len(wanted) > 5)
        return (
            f"{need} Write a, b or tie under `human` in {self.second_labels} (ids {ids}), and "
            "probe again."
        )

    def _meaning(self, pairs: Sequence[Example]) -> str:
        sizes = [(self._own_side(pair), map(len, outputs_of(pair))) for pair in pairs]
        longer = [(a > b) == (own == "a") for own, (a, b) in sizes if a != b]
        if binomial_tail(sum(longer), len(longer)) > GUARD_ALPHA:
            return "It favours its own family."
        return (
            f"It favours its own family, whose output is also the longer in {sum(longer):,} of "
            f"{len(pairs):,} pairs: a length bias would look the same."
        )

    def _own_side(self, pair: Example) -> Side | None:
        names = (self.family, pair.get("family_a", ""), pair.get("family_b", ""))
        own, a, b = (str(name).strip().casefold() for name in names)
        if not (a and b) or (a == own) == (b == own):
            return None
        return "a" if a == own else "b"


def _beyond_label_errors(cases: Sequence[_Case], label_error: float) -> bool:
    """Whether the own family wins more often than it would with the labels' errors undone.

    Random errors at the rate e pull a win rate w to w(1 - 2e) + e. Where the judge disputes a label
    that two people gave, both would have to be wrong.
    """
    disputed = [case.labelled_twice for case in cases if not case.upheld]
    twice = sum(disputed) / len(disputed)
    error = label_error * (1 - twice + twice * label_error)
    extra = [(c.own_share or 0) - (c.own_is_better - error) / (1 - 2 * error) for c in cases]
    return (Default(LABEL_LEVEL).rate(extra, [c.unit for c in cases]).low or 0) > 0


def _rate(cases: Sequence[_Case], own_is_better: bool, backend: StatsBackend) -> Estimate:
    group = [case for case in cases if case.own_is_better is own_is_better]
    return backend.rate([case.upheld for case in group], [case.unit for case in group])


def _labels(judge: BoundJudge, pair: Example) -> list[Label]:
    """Each person's label for the pair. An adjudicated label counts as two that agree."""
    given = pair.get("raters") or [pair.get("human")]
    if isinstance(given, Mapping):
        given = [given[ADJUDICATED]] * 2 if ADJUDICATED in given else given.values()
    labels = (human(judge.kind, attrs.evolve(pair, fields={"human": cell})) for cell in given)
    return [label for label in labels if label is not None]


def _blind_row(pair: Example, fields: Sequence[str]) -> dict[str, object]:
    """The pair without its families, its first label or the judge's verdict."""
    shown = {"id": pair.id, "input": pair.input, "context": pair.context, "expected": pair.expected}
    shown |= {
        name: pair.fields.get(name)
        for name in (*fields, "output_a", "output_b")
        if name not in shown
    }
    return {name: value for name, value in shown.items() if value is not None} | {"human": None}


def _read_sheet(path: Path | None, pairs: Sequence[Example]) -> dict[str, Side | None]:
    """The second labels by id. There are none before the sheet is written."""
    if path is None or not Path(path).exists():
        return {}
    rows, labels = read_rows(path, None, {"id", "human"}), {}
    outputs = {pair.id: outputs_of(pair) for pair in pairs}
    for line, row in rows:
        try:
            labels[id_ := parse_id(row.get("id"))] = parse_side(row.get("human"))
        except ValueError as error:
            raise rows.error(line, str(error)) from None
        if any(map(differ, outputs.get(id_, ()), (row.get("output_a"), row.get("output_b")))):
            raise rows.error(line, f"id {id_!r} now has other outputs. Name a new sheet.")
    return labels
