"""The `json_schema` grader."""

import json
import re
from pathlib import Path
from typing import Any, ClassVar

import attrs

from judgekit_core import Example, Grade, InputError, Registry, Traits, Unscored
from judgekit_core.toolkit import read_text
from judgekit_graders.base import PASS, PASS_FAIL, TextGrader, fail
from judgekit_graders.validation import Schema
from judgekit_graders.values import parse_json

_FENCE = re.compile(r"(```++|~~~++)(?:json)?", re.IGNORECASE)
_OPENAI_WRAPPER = {"name", "schema", "description", "strict"}
_JSON_TEXT = re.compile(r"\s*(\{|(true|false)\s*$)")


@attrs.frozen(init=False)
class JsonSchema(TextGrader[Schema]):
    """Passes when the answer is JSON that is valid under `schema`, or else the item's `schema`."""

    __traits__: ClassVar[Traits] = Traits(revision=2, scale=PASS_FAIL, references=("schema",))

    schema: str | None
    """As JSON text, however it was given, so that a file's content is part of the identity."""
    strict: bool
    formats: bool

    def __init__(
        self,
        schema: Any = None,
        strict: bool = False,
        formats: bool = False,
        *,
        extract: str | None = None,
        registry: Registry | None = None,
    ) -> None:
        where = "setting 'schema'"
        if isinstance(schema, Path) or (isinstance(schema, str) and not _JSON_TEXT.match(schema)):
            path = (registry.root if registry else Path()) / schema
            where, schema = str(path), read_text(path)
        try:
            text = None if schema is None else Schema(_canonical(schema), strict, formats).text
        except ValueError as error:
            raise InputError(
                f"{where}: not a usable JSON Schema: {error}. Correct it, and put whatever it "
                "refers to under `$defs`."
            ) from None
        self.__attrs_init__(text, strict, formats, extract=extract)

    def reference(self, example: Example) -> Schema:
        if self.schema is None and example.get("schema") is None:
            raise Unscored("neither the item nor the grader has a `schema`")
        try:
            text = self.schema or _canonical(example.get("schema"))
            return Schema(text, self.strict, self.formats)
        except ValueError as error:
            raise Unscored(f"the item's `schema` is not usable: {error}") from None

    def check(self, answer: str, reference: Schema) -> Grade:
        try:
            value = parse_json(answer) if self.strict else _maybe_fenced(answer)
        except ValueError as error:
            return fail(f"not usable JSON: {error}")
        fault = reference.fault(value, len(answer))
        return PASS if fault is None else fail(fault)


def _maybe_fenced(answer: str) -> Any:
    """The answer as JSON, or else its one fenced block. Two blocks are not valid JSON together."""
    try:
        return parse_json(answer)
    except ValueError:
        fence = _FENCE.search(answer)
        if not fence or (end := answer.rfind(fence[1], fence.end())) < 0:
            raise
    return parse_json(answer[fence.end() : end])


def _canonical(schema: Any) -> str:
    value = parse_json(schema) if isinstance(schema, str) else schema
    if isinstance(value, dict) and {"name", "schema"} <= value.keys() <= _OPENAI_WRAPPER:
        value = value["schema"]  # the wrapper itself has no keyword, and would accept anything
    if not isinstance(value, dict | bool):
        raise ValueError("a schema is an object, true or false")
    try:
        return json.dumps(value, sort_keys=True, allow_nan=False, default=float)
    except TypeError:
        raise ValueError("it holds a value that JSON cannot") from None
