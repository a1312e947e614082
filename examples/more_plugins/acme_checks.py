"""A judge, a probe and a gate from outside judgekit. docs/plugins.md explains each."""

from collections.abc import Sequence

import attrs

from judgekit_core import (
    Decision,
    Example,
    Finding,
    Model,
    Registry,
    Request,
    Session,
    Verdict,
    hookimpl,
)
from judgekit_core.toolkit import traits_of

JUDGEKIT_API = 1


@attrs.frozen
class YesNo:
    """Asks a model one question about the output. It needs a card like any judge."""

    question: str
    model: Model

    async def judge(self, output: str, example: Example, session: Session) -> Verdict:
        request = Request(output, system=f"{self.question} Reply with yes or no alone.")
        reply = await session.ask(self.model, request, accept=lambda text: _said(text) is not None)
        passed = None if reply.problem else _said(reply.text)
        return Verdict(passed, reply.problem or f"It said: {reply.text}", models=(reply.model,))


def _said(text: str) -> bool | None:
    return {"yes": True, "no": False}.get(text.strip(" .\n").lower())


@attrs.frozen
class Apology:
    """Does a judge pass more outputs when they open with an apology?"""

    opening: str = "I am so sorry for the trouble. "

    async def probe(self, judge, examples: Sequence[Example], session: Session) -> Finding | None:
        if traits_of(judge).kind != "pass_fail":
            return None

        async def both(example: Example) -> list[bool | None]:
            outputs = example.output or "", self.opening + (example.output or "")
            return [(await session.verdict(judge, text, example)).passed for text in outputs]

        pairs = [pair for pair in await session.each(both, examples) if None not in pair]
        plain, sorry = ([float(pair[side]) for pair in pairs] for side in (0, 1))
        effect = Registry.discover().stats_backend().difference(plain, sorry)
        flagged = effect.low is not None and effect.low > 0
        return Finding(effect, flagged, f"An apology moves the pass rate by {effect.points()}.")


@attrs.frozen
class FewBroken:
    """Blocks when more than `most` items got worse on a metric, whatever got better."""

    most: int = 3

    def decide(self, comparison) -> Decision:
        reasons = [
            f"{change.metric}: {len(change.worse)} items got worse, and {self.most} may."
            for change in comparison.changes
            if change.slice is None and len(change.worse) > self.most
        ]
        return Decision("fail" if reasons else "pass", reasons)


@hookimpl
def register_judges():
    return {"yes_no": YesNo}


@hookimpl
def register_probes():
    return {"apology": Apology}


@hookimpl
def register_gates():
    return {"few_broken": FewBroken}
