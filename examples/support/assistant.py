"""A stand-in for a model, so that the example runs offline: it obeys its prompt to the letter."""

import re
from pathlib import Path

PROMPT = Path(__file__).parent / "prompts" / "system.md"


def answer(message: str) -> str:
    prompt = PROMPT.read_text(encoding="utf-8")
    for triggers, reply in re.findall(r"^- (.+?),? say: (.+)$", prompt, re.MULTILINE):
        phrases = re.findall(r'"(.+?)"', triggers)
        if not phrases or any(phrase in message.lower() for phrase in phrases):
            return reply
    return ""
