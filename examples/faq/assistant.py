"""A stand-in for a model, so that the example runs offline: it looks up the closest fact."""

import re
from pathlib import Path

PROMPTS = Path(__file__).parent / "prompts"


def stems(text: str) -> set[str]:
    return {word[:4] for word in re.findall(r"\w{4,}", text.lower())}


def answer(question: str) -> str:
    facts = re.findall(r"^- (.+)$", (PROMPTS / "facts.md").read_text(), re.MULTILINE)
    fact = max(facts, key=lambda each: len(stems(each) & stems(question)))
    forms = re.findall(r'"(.+)"', (PROMPTS / "system.md").read_text())
    # A second form in the prompt is for facts with a number.
    return forms[-1 if re.search(r"\d", fact) else 0].format(fact=fact)
