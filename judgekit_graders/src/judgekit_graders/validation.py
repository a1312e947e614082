"""Checks a value against a JSON Schema, in bounded time and without fetching anything.

The library cannot be interrupted, and a few kinds of schema let a value cost it minutes. Those
cases go to a child process, which is this module run as a program.
"""

import functools
import json
import pickle
import re
import sys
from collections import defaultdict
from typing import TYPE_CHECKING, Any

import attrs

from judgekit_core import Unscored
from judgekit_graders.base import clipped, listed
from judgekit_graders.values import depth

if TYPE_CHECKING:
    from jsonschema_rs import ValidationError, Validator

SECONDS = 5
_SMALL_CHARS, _SMALL_DEPTH = 2000, 3
# Quadratic: uniqueItems on integers that round to one float, lookaround and backreferences.
_SLOW_KEYWORDS = re.compile(r'"uniqueItems"|\(\?<?[=!]|\\\\[1-9kbB]')
_REFERENCE = re.compile(r'"\$(ref|dynamicRef|recursiveRef)"')
_NAMING_KEYWORDS = ("properties", "patternProperties")
_OPENING_KEYWORDS = ("additionalProperties", "unevaluatedProperties")


@attrs.frozen
class Schema:
    """Raises ValueError when `text` is not a schema, or refers to one outside itself."""

    text: str
    strict: bool
    formats: bool

    def __attrs_post_init__(self) -> None:
        _validator(self.text, self.formats)

    def fault(self, value: Any, size: int) -> str | None:
        """Why a value, `size` characters long as JSON, is invalid. None when it is valid."""
        small = size <= _SMALL_CHARS and depth(value) <= _SMALL_DEPTH
        if small or not (_is_recursive(self.text) or _SLOW_KEYWORDS.search(self.text)):
            return self.fault_here(value, explain=True)
        return self._fault_in_child(value)

    def fault_here(self, value: Any, explain: bool) -> str | None:
        """Like `fault`, in this process. Without `explain`, the reason is only `not valid`."""
        checks = [_validator(self.text, self.formats)]
        if self.strict:
            checks.append(_validator(self.text, self.formats, whole_integers=True))
        try:
            for check in checks:
                if not check.is_valid(value):
                    return _worded(next(check.iter_errors(value))) if explain else "not valid"
            return _extra_keys(checks[0], value) if self.strict else None
        except ValueError as error:  # half a surrogate pair, which is not Unicode text
            return clipped(str(error))

    def _fault_in_child(self, value: Any) -> str | None:
        import subprocess

        try:
            child = subprocess.run(
                [sys.executable, "-P", "-m", __name__],
                input=pickle.dumps((self, value)),
                capture_output=True,
                timeout=SECONDS,
                check=True,
            )
        except subprocess.TimeoutExpired:
            raise Unscored(f"validation was stopped at its limit of {SECONDS} s") from None
        except subprocess.CalledProcessError as error:
            raise Unscored(f"validation ended with exit code {error.returncode}") from None
        fault: str | None = json.loads(child.stdout)
        return fault


@functools.lru_cache(maxsize=256)
def _validator(schema: str, formats: bool, whole_integers: bool = False) -> "Validator":
    import jsonschema_rs

    try:
        return jsonschema_rs.validator_for(
            schema,
            offline=True,
            validate_formats=formats,
            keywords={"type": _StrictType} if whole_integers else None,
        )
    except (jsonschema_rs.ValidationError, jsonschema_rs.ReferencingError) as error:
        raise ValueError(clipped(error.message, 200)) from None


@functools.lru_cache(maxsize=256)
def _is_recursive(schema: str) -> bool:
    """Whether references are left when all that can be are written out."""
    import jsonschema_rs

    if not _REFERENCE.search(schema):
        return False
    flat = jsonschema_rs.dereference(json.loads(schema), offline=True)
    return _REFERENCE.search(json.dumps(flat, default=str)) is not None


class _StrictType:
    """The `type` keyword, for which 1.0 is a number and not an integer."""

    def __init__(self, _parent: Any, names: Any, _path: Any) -> None:
        self._names = {names} if isinstance(names, str) else set(names)

    def validate(self, instance: Any) -> None:
        kinds = {
            dict: ["object"],
            list: ["array"],
            str: ["string"],
            bool: ["boolean"],
            type(None): ["null"],
            int: ["integer", "number"],
        }.get(type(instance), ["number"])
        if self._names.isdisjoint(kinds):
            wanted = " or ".join(sorted(self._names))
            raise ValueError(f"{clipped(str(instance))} is not written as {wanted}")


def _extra_keys(validator: "Validator", value: Any) -> str | None:
    """The keys that no matching subschema covers, in an object whose keys the schema names."""
    covered: defaultdict[str, set[Any]] = defaultdict(set)
    named: dict[str, None] = {}
    for note in validator.evaluate(value).annotations():
        keyword, keys = note["schemaLocation"].rpartition("/")[2], note["annotations"]
        if keyword in (*_NAMING_KEYWORDS, *_OPENING_KEYWORDS) and isinstance(keys, list):
            covered[note["instanceLocation"]].update(keys)
            if keyword in _NAMING_KEYWORDS:
                named[note["instanceLocation"]] = None
    for pointer in named:
        if extra := [key for key in _at(value, pointer) if key not in covered[pointer]]:
            return f"{_place(pointer)}the schema does not name {listed(extra)}"
    return None


def _at(value: Any, pointer: str) -> Any:
    for step in pointer.split("/")[1:]:
        key = step.replace("~1", "/").replace("~0", "~")
        value = value[int(key) if isinstance(value, list) else key]
    return value


def _worded(error: "ValidationError") -> str:
    # The message starts with the value, which may be long, and ends with what is wrong.
    message = error.message
    if len(message) > 200:
        message = f"{message[:80]}…{message[-120:]}"
    return _place("".join(f"/{step}" for step in error.instance_path)) + message


def _place(pointer: str) -> str:
    return f"at {clipped(pointer)}: " if pointer else ""


if __name__ == "__main__":
    schema, instance = pickle.load(sys.stdin.buffer)
    # Under a recursive schema, the time to explain a fault is exponential in its depth.
    json.dump(schema.fault_here(instance, explain=not _is_recursive(schema.text)), sys.stdout)
