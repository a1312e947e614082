"""A stand-in for a model, so that the example runs offline: it obeys its prompt to the letter."""

import re
from functools import partial
from pathlib import Path

from judgekit_core import Answer

DOLLARS_PER_WORD = 0.000002  # an invented price


def answer(message: str, prompt_file: str = "prompts/system.md") -> Answer:
    prompt = (Path(__file__).parent / prompt_file).read_text(encoding="utf-8")
    reply = obey(prompt, message)
    return Answer(reply, cost=DOLLARS_PER_WORD * len(f"{prompt} {message} {reply}".split()))


def obey(prompt: str, message: str) -> str:
    for triggers, reply in re.findall(r"^- (.+?),? say: (.+)$", prompt, re.MULTILINE):
        phrases = re.findall(r'"(.+?)"', triggers)
        if not phrases or any(phrase in message.lower() for phrase in phrases):
            return reply
    return ""


# The other prompts, for `judgekit rank`.
friendlier = partial(answer, prompt_file="changes/friendlier.md")
shorter = partial(answer, prompt_file="changes/shorter.md")
terse = partial(answer, prompt_file="changes/terse.md")
