"""A stand-in for your system: it answers with the fact that best matches the question."""

import re
from pathlib import Path

FACTS = Path(__file__).parent / "prompts" / "facts.md"


def answer(question: str) -> str:
    lines = FACTS.read_text(encoding="utf-8").splitlines()
    best = max(lines, key=lambda fact: len(keywords(fact) & keywords(question)), default="")
    return best if keywords(best) & keywords(question) else "Sorry, I don't know."


def keywords(text: str) -> set[str]:
    return {word[:5] for word in re.findall(r"[a-z]{4,}", text.lower())}
