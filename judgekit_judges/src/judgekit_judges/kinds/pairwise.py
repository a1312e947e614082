"""Judges that say which of two outputs is better. Each pair is asked in both orders."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import attrs

from judgekit_core import Answer, Example, Finding, Session, StatsBackend, Verdict
from judgekit_core.toolkit import Adapter, blind, counted, parse_answer, parse_messages
from judgekit_judges.conversations import turns_before_output
from judgekit_judges.evidence import PAIRWISE_SHARES, Trial, paired, unit_of
from judgekit_judges.judges.pairs import PAIR_FIELDS, Side, is_pair, outputs_of, parse_side, share
from judgekit_judges.judges.pairwise import Choice
from judgekit_judges.kinds.bar import Bar, Shortfall
from judgekit_judges.kinds.base import BoundJudge, Kind, Scores
from judgekit_judges.kinds.figures import Figures, Judged, Label

Orders = tuple[Side | None, Side | None]
"""The winner with a shown first, and the winner with b shown first."""

POSITION_ALPHA = PAIRWISE_SHARES["position"]
_PER_SIDE_FIELDS = frozenset({"context_a", "context_b", "messages_a", "messages_b"})
_MIRROR: dict[Label, Side] = {"a": "b", "b": "a", "tie": "tie"}
_AB: dict[str | None, Side] = {"first": "a", "second": "b", "tie": "tie"}
_BA: dict[str | None, Side] = {"first": "b", "second": "a", "tie": "tie"}


class Preference(Kind):
    """An output wins when it wins in both orders. A usable judge shows no position bias."""

    labels = ("a", "b", "tie")
    outputs = ("output_a", "output_b")
    compares = True
    bar_settings = ("position",)
    false_flags = PAIRWISE_SHARES
    note = "Each pair was asked in both orders."

    def parse(self, value: Any) -> Side | None:
        return parse_side(value)

    def parsed(self, example: Example) -> Example:
        fields, context = dict(example.fields), example.context
        for side in "ab":
            output, messages = example.get(f"output_{side}"), example.get(f"messages_{side}")
            if messages is not None or isinstance(output, str):
                response = parse_answer(Answer(output, messages=messages))
                fields[f"output_{side}"] = response.text
                fields |= {f"messages_{side}": response.messages} if response.messages else {}
        if own := [example.get(f"context_{side}") for side in "ab" if f"context_{side}" in fields]:
            context = joined_contexts(own)
        return attrs.evolve(example, fields=fields, context=context)

    def texts(self, example: Example) -> tuple[str, ...] | None:
        return outputs_of(example) if is_pair(example) else None

    def unit(self, example: Example) -> Hashable:
        return unit_of(example, *outputs_of(example))

    async def ask(
        self, judge: Adapter[object], texts: Sequence[str], example: Example, session: Session
    ) -> Verdict:
        a, b = texts
        if a == b:
            return _combined(*[Choice("tie", "The two outputs are the same.")] * 2)
        shown = _blinded(example)
        ab, ba = [
            await session.consult(
                judge.component,
                judge.call,
                (*order, _placed(shown, example, order)),
                Choice,
                _as_choice,
            )
            for order in ((a, b), (b, a))
        ]
        return _combined(ab, ba)

    def outcome(self, human: Label, judge: Label) -> str:
        if human == judge:
            return "agreements"
        return "disputed_ties" if "tie" in (human, judge) else "reversed_winners"

    def for_kappa(self, scored: Sequence[Judged]) -> Sequence[Judged]:
        # Each pair counts once more with its sides renamed, in the same unit. Otherwise a file that
        # always calls the better output a would give every judge a kappa of 0.
        mirrored = (
            attrs.evolve(x, human=_MIRROR[x.human], verdict=Verdict(label=_MIRROR[x.cell[1]]))
            for x in scored
        )
        return [*scored, *mirrored]

    def findings(self, items: Sequence[Judged], backend: StatsBackend) -> dict[str, Finding]:
        orders, units = [orders_of(item.verdict) for item in items], [item.unit for item in items]
        return {"position": position_bias(orders, units, POSITION_ALPHA, backend)}

    def shortfalls(
        self, overall: Figures, findings: Mapping[str, Finding], bar: Bar
    ) -> Iterator[Shortfall]:
        if (found := findings["position"]).flagged and abs(found.effect.value or 0) > bar.position:
            yield Shortfall("judge", f"The position probe flags. {found.summary}")

    def flawed(self, example: Example, label: Label | None) -> tuple[str, ...] | None:
        if label == "tie" or (texts := self.texts(example)) is None:
            return None
        return texts if label == "b" else texts[::-1]

    async def contrast(
        self,
        judge: BoundJudge,
        versions: tuple[str, str],
        rivals: Sequence[str],
        example: Example,
        session: Session,
    ) -> Scores:
        """Each version's share of the wins against the rival, or without one against the other."""
        if not rivals:
            winner = (await judge.ask(versions, example, session)).value
            return (None, None) if winner is None else (winner == "a", winner == "b")
        scores = []
        for text in versions:
            verdict = await judge.ask([text, *rivals], example, session)
            first, second = (share(side, "a") for side in orders_of(verdict))
            scores.append(None if first is None or second is None else (first + second) / 2)
        return scores[0], scores[1]


def orders_of(verdict: Verdict) -> Orders:
    """The winner in each order, from a verdict of this kind."""
    orders: Orders = (verdict.details or {}).get("orders", (None, None))
    return orders


def position_bias(
    orders: Sequence[Orders], units: Sequence[Hashable], alpha: float, backend: StatsBackend
) -> Finding:
    """The share of pairs that lean to the output shown first, minus those to the second."""
    leans = [_lean(*pair) for pair in orders]
    scored = [(lean, unit) for lean, unit in zip(leans, units, strict=True) if lean is not None]
    trials = [
        Trial(None, None, unit) if lean is None else Trial(lean > 0, lean < 0, unit)
        for lean, unit in zip(leans, units, strict=True)
    ]
    count = Counter(leans)
    first, second = count[1] + count[0.5], count[-1] + count[-0.5]
    rate = backend.rate([lean != 0 for lean, _ in scored], [unit for _, unit in scored])
    return paired(trials, alpha, backend, two_sided=True).finding(
        f"The order flips {first + second:,} of {counted(len(scored), 'pair')}, "
        f"{rate.percent()}: {first:,} toward the first shown and {second:,} toward the second.",
        f"The judge favours the output shown {'first' if first > second else 'second'}.",
        "With no clear direction, that is inconsistency, not bias." if first + second else "",
        flips=first + second,
        flip_rate=rate.value,
        flip_rate_interval=(rate.low, rate.high),
        first_both=count[1],
        second_both=count[-1],
        first_once=count[0.5],
        second_once=count[-0.5],
        consistent=count[0],
        unscored=count[None],
    )


def joined_contexts(contexts: Sequence[Any]) -> list[dict[str, str]]:
    """The passages of several contexts under their own ids, in an order that favours none."""
    each = sorted([(p.id, p.text) for p in Example("", context=c).passages] for c in contexts)
    return [{"id": id_, "text": text} for id_, text in dict.fromkeys(chain(*each))]


def _blinded(pair: Example) -> Example:
    """The pair without its labels, and without anything that tells which side is which."""
    shown = {name: v for name, v in blind(pair).fields.items() if name not in PAIR_FIELDS}
    return Example(
        pair.id, pair.input, pair.expected, None, pair.context, pair.slice, pair.cluster, shown
    )


def _placed(blinded: Example, pair: Example, order: Sequence[str]) -> Example:
    """The blinded pair with each side's own context and conversation, by its place in `order`."""
    if _PER_SIDE_FIELDS.isdisjoint(pair.fields):
        return blinded
    shown = dict(blinded.fields)
    outputs = dict(zip("ab", outputs_of(pair), strict=True))
    for place, text in zip(("first", "second"), order, strict=True):
        # A probe adds to an output, so its side is that of the longest output that it begins with.
        side = max(outputs, key=lambda s: len(outputs[s]) if text.startswith(outputs[s]) else -1)
        if {"context_a", "context_b"} & pair.fields.keys():
            shown[f"{place}_context"] = pair.get(f"context_{side}", [])
        if messages := pair.get(f"messages_{side}"):
            shown[f"{place}_conversation"] = turns_before_output(
                parse_messages(messages), pair.input
            )
    return attrs.evolve(blinded, fields=shown)


def _lean(ab: Side | None, ba: Side | None) -> float | None:
    """What output a gains by being first: 1 when the first wins twice, 0.5 for a win and a tie."""
    leading, trailing = share(ab, "a"), share(ba, "a")
    return None if leading is None or trailing is None else leading - trailing


def _as_choice(answer: object) -> Choice | None:
    return answer if isinstance(answer, Choice) else None


def _combined(ab: Choice, ba: Choice) -> Verdict:
    """Agreement is a verdict, disagreement a tie, and an unusable answer leaves it unscored."""
    orders = _AB.get(ab.pick), _BA.get(ba.pick)
    details = {"orders": orders}
    if unusable := [choice for choice in (ab, ba) if choice.pick is None]:
        failed = any(choice.failed for choice in unusable)
        return Verdict(None, unusable[0].reason, details=details, failed=failed)
    models = ab.models if ab.models == ba.models else tuple(sorted({*ab.models, *ba.models}))
    winner, reason = orders[0], ab.reason
    if orders[0] != orders[1]:
        winner, reason = "tie", "The answer changed with the order."
    return Verdict(None, reason, "", models, details, label=winner, sent=ab.sent)
