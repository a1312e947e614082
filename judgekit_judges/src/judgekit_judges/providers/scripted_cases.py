"""How the scripted model drafts a test case: it blanks one word of a sentence."""

import random
import re
from collections.abc import Mapping

from judgekit_judges.sentences import sentences


def cloze_case(shown: Mapping[str, str], dice: random.Random) -> dict[str, str]:
    """A case of any kind. The blank is a sentence's first number, or else its longest word."""
    quotes, questions, answers = [], [], []
    for passage in filter(None, (shown["passage"], shown.get("second_passage"))):
        lines = sentences(passage)
        quote = dice.choice([line for line in lines if line[-1] in ".。"] or lines)
        words = re.findall(r"\d+", quote)[:1] or re.findall(r"\w+", quote) or [quote]
        quotes.append(quote)
        answers.append(max(words, key=len))
        questions.append(quote.replace(answers[-1], "___", 1))
    case = dict(zip(("quote", "second_quote"), quotes, strict=False))
    return case | {"question": " ".join(questions), "answer": " and ".join(answers)}
