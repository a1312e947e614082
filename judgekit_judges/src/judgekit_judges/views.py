"""Turns the items that judges and raters see into the views that pages draw."""

from collections.abc import Iterable, Mapping

import attrs

from judgekit_core import Answer, Example, Try, Unscored
from judgekit_core.toolkit import ItemView, as_text, parse_answer


def example_view(example: Example, fields: Iterable[str], outputs: Mapping[str, str]) -> ItemView:
    """Return the view of an item with the named `fields`.

    `outputs` maps each answer's heading to its field, such as `output_a`. An answer keeps its own
    conversation and passages, as in `messages_a` and `context_a`, so its citations stay right.
    """
    answers = {heading: _answer(example, name) for heading, name in outputs.items()}
    shown = {name: example.get(name) for name in fields}
    if any(answer.context is not None for answer in answers.values()):
        shown.pop("context", None)
    return ItemView(example.id, shown, answers, example.slice)


def _answer(example: Example, field: str) -> Try:
    """The answer in a field, without its reasoning, which no judge sees either."""
    side = field.removeprefix("output")
    output, context = example.get(field), example.get(f"context{side}") if side else None
    try:
        parsed = parse_answer(Answer(output, messages=example.get(f"messages{side}")))
    except Unscored:
        return Try(as_text("" if output is None else output), {}, context=context)
    messages = tuple(attrs.evolve(message, reasoning="") for message in parsed.messages)
    return Try(parsed.text, {}, context=context, messages=messages)
