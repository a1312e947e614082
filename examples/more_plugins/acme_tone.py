"""A new kind of judge from outside judgekit: it labels a tone as rude, neutral or warm."""

import attrs

from judgekit_core import Example, Model, Request, Session, Traits, Verdict, hookimpl
from judgekit_judges import Kind

JUDGEKIT_API = 1
TONES = ("rude", "neutral", "warm")


class Tone(Kind):
    labels = TONES  # worst first, so they score 0, 0.5 and 1


@attrs.frozen
class ToneJudge:
    model: Model

    __traits__ = Traits(kind="tone")

    async def judge(self, output: str, example: Example, session: Session) -> Verdict:
        request = Request(output, system="Is this rude, neutral or warm? Reply with one word.")
        reply = await session.ask(self.model, request, accept=lambda text: text in TONES)
        if reply.problem or reply.text not in TONES:
            return Verdict(reason=reply.problem or f"It said: {reply.text}")
        return Verdict(label=reply.text, models=(reply.model,))


@hookimpl
def register_judge_kinds():
    return {"tone": Tone}


@hookimpl
def register_judges():
    return {"tone": ToneJudge}
