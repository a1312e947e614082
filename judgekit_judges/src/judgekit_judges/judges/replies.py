"""The one reply parser. What it cannot read for certain is unscored, never guessed."""

import itertools
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import attrs

from judgekit_core import Completion, Model, Request, Session, Unscored, Verdict
from judgekit_core.toolkit import as_text
from judgekit_judges.judges.prompt import read_sections

Schema = Mapping[str, Any]
TEXT: Schema = {"type": "string"}

_END_OF_REASONING = re.compile(r"</(?:think|thinking|reasoning)>|\[/THINK\]", re.IGNORECASE)
_MOST_ENDS = 20
_ESCAPE = re.compile(r'\\(["\\/bfnrt]|u[0-9a-fA-F]{4})?')
_LAYOUT = re.compile(r"[\s\\\"']+")
_FENCE = re.compile(r"(```|~~~)(?:json)?(.*)\1", re.DOTALL | re.IGNORECASE)


def object_schema(**properties: Schema) -> Schema:
    """An object in the closed form that providers can enforce. Models write its keys in order."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def verdict_schema(*choices: str) -> Schema:
    """Evidence and reason first, so that the verdict follows from them."""
    return object_schema(evidence=TEXT, reason=TEXT, verdict={**TEXT, "enum": list(choices)})


def parse_reply(text: str, schema: Schema) -> dict[str, Any]:
    """The reply's fields. Raises Unscored, with the cause, for a reply that is not certain.

    The whole reply must be one JSON object: bare, fenced, or after the end of a reasoning block.
    An object amid prose may be one that the judge was quoting from the output, so none is searched
    for. The last key of each object in the schema is required; a text before it may be missing.
    """
    for start in _starts(text):
        if not (body := text[start:].strip()):
            raise Unscored("the reply is empty")
        try:
            value = _decoded(body)
        except (ValueError, RecursionError):
            continue
        fields: dict[str, Any] = _conformed(value, schema, "the reply")
        return fields
    raise Unscored("the reply is not a single JSON object")


def _starts(text: str) -> Iterator[int]:
    """Where the object may start. It and the reasoning may each quote a closing tag."""
    yield 0
    for end in itertools.islice(_END_OF_REASONING.finditer(text), _MOST_ENDS):
        yield end.end()


def _decoded(body: str) -> Any:
    if fenced := _FENCE.fullmatch(body):
        body = fenced[2]
    try:
        return _DECODER.decode(body)
    except ValueError:  # models quote LaTeX and paths without escaping the backslash
        return _DECODER.decode(_ESCAPE.sub(lambda found: found[0] if found[1] else "\\\\", body))


def _is_echo(text: str, fields: Mapping[str, Any], prompt: str) -> bool:
    """Whether the reply says nothing that the judged material does not already say."""
    if "{" not in prompt:
        return False
    sections = (part for name, part in read_sections(prompt).items() if name != "rubric")
    material = _squeezed("\0".join(sections))
    pairs = (f"{key}:{as_text(value)}" for key, value in fields.items() if value != "")
    return _squeezed(text) in material or all(_squeezed(pair) in material for pair in pairs)


def _squeezed(text: str) -> str:
    return _LAYOUT.sub("", text).casefold()


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        raise Unscored("the reply gives one key twice")
    return fields


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats, strict=False)


def _conformed(value: Any, schema: Schema, name: str) -> Any:
    if schema is TEXT and type(value) is str:
        return value
    if "enum" in schema:
        for choice in schema["enum"]:
            if type(value) in (str, int) and str(value).strip().casefold() == choice.casefold():
                return choice
        raise Unscored(f"{name} is {value!r:.60}, not {' or '.join(schema['enum'])}")
    if schema["type"] == "object":
        if not isinstance(value, dict):
            raise Unscored(f"{name} is not a JSON object")
        if value.get(last := list(schema["properties"])[-1]) is None:
            raise Unscored(f"{name} has no `{last}`")
        parts = schema["properties"].items()
        return {key: _conformed(value.get(key), part, f"`{key}`") for key, part in parts}
    if schema["type"] == "array":
        if not isinstance(value, list):
            raise Unscored(f"{name} is not a list")
        return [_conformed(part, schema["items"], f"an entry of {name}") for part in value]
    return "" if value is None else as_text(value)


@attrs.frozen
class Reply:
    """One answer from a judge's model: its fields, or else the problem."""

    completion: Completion
    fields: Mapping[str, Any] | None = None
    problem: str = ""

    def unusable(self, step: str = "") -> Verdict:
        """The verdict for a reply without fields. `step` says what was being asked."""
        return Verdict(None, step + self.problem, failed=not self.completion.text)


async def ask(
    session: Session,
    model: Model,
    request: Request,
    check: Callable[[dict[str, Any]], None] = lambda _: None,
) -> Reply:
    """Ask, and parse by the request's schema. Only a reply that parses is cached.

    `check` may refuse the parsed fields by raising Unscored.
    """

    readings: dict[str, tuple[dict[str, Any] | None, str]] = {}

    def read(text: str) -> tuple[dict[str, Any] | None, str]:
        if text not in readings:  # the cache asks too, and parsing is much of a cached run's time
            try:
                check(fields := parse_reply(text, request.schema or {}))
                if _is_echo(text, fields, request.prompt):
                    raise Unscored("the reply only repeats a verdict from the text being judged")
                readings[text] = fields, ""
            except Unscored as problem:
                readings[text] = None, str(problem)
        return readings[text]

    completion = await session.ask(model, request, lambda text: read(text)[0])
    if completion.problem is not None:
        return Reply(completion, problem=completion.problem)
    return Reply(completion, *read(completion.text))


def verdict_with(verdict: Verdict, replies: Sequence[Reply], **more: Any) -> Verdict:
    """The verdict with the models that answered, their raw replies and the parameters sent."""
    models, texts = set(), []
    sent: dict[str, Any] = {}
    for reply in replies:
        models.add(reply.completion.model)
        texts.append(reply.completion.text)
        sent.update(reply.completion.sent)
    details = {**(verdict.details or {}), **more, "replies": texts}
    return attrs.evolve(verdict, models=tuple(sorted(models - {""})), details=details, sent=sent)
