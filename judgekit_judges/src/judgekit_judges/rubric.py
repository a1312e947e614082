"""Rubrics: one criterion in a versioned file."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import attrs

from judgekit_core import Example, InputError, Traits, Unscored
from judgekit_core.toolkit import LABEL_FIELDS, as_text, digest, read_text, unknown
from judgekit_judges.conversations import conversation_of

STARTERS = Path(__file__).with_name("rubrics")
USUAL_FIELDS = ("input", "context", "expected")
"""What a judge sees beside the output when the rubric lists no fields."""

_FILE = re.compile(r"\s*---[ \t]*\n(.*?\n)---[ \t]*(?:\n|\Z)(.*)", re.DOTALL)
_LEVEL = re.compile(r"^\W*(\d{1,3})\b\W*(.*)", re.MULTILINE)
MAX_LEVEL = 10
_HOW = 'Start it with the four lines "---", "name: NAME", "version: 1", "---", then the criterion.'


def _stripped(text: str) -> str:
    return text.strip()


def _field_names(fields: Iterable[str] | str | None) -> tuple[str, ...] | None:
    if fields is None:
        return None
    listed = fields.split(",") if isinstance(fields, str) else fields
    names = tuple("_".join(str(name).lower().split()) for name in listed)
    for name in names:
        if name in LABEL_FIELDS:
            raise InputError(f"the field {name!r} holds people's labels, which no judge may see.")
        if name == "rubric" or not re.fullmatch(r"[\w.-]+", name):
            raise InputError(f"{name!r} cannot name a field. Write `fields: [input, context]`.")
    return names


def _scale(ends: Sequence[Any] | None) -> tuple[int, int] | None:
    if ends is None:
        return None
    if isinstance(ends, list | tuple) and len(ends) == 2 and all(str(x).isdecimal() for x in ends):
        low, high = map(int, ends)
        if low < high <= MAX_LEVEL:
            return low, high
    raise InputError(
        f"the scale is {ends!r:.40}. Give its lowest and highest level, whole numbers from 0 to "
        f"{MAX_LEVEL}, as in `scale: [1, 5]`."
    )


@attrs.frozen
class Rubric:
    """One criterion for a judge and for people, with a name and a version."""

    name: str
    version: str = attrs.field(converter=str)
    text: str = attrs.field(converter=_stripped)
    fields: tuple[str, ...] | None = attrs.field(default=None, converter=_field_names)
    """The item's fields that the judge sees. None means those of USUAL_FIELDS that it has."""
    scale: tuple[int, int] | None = attrs.field(default=None, converter=_scale)
    """The lowest and the highest level of a rating. None for pass or fail."""

    @property
    def __traits__(self) -> Traits:
        return Traits(revision=1, identity=self._identity)

    def __attrs_post_init__(self) -> None:
        if not self.text:
            raise InputError("the rubric has no criterion. Write it below the front matter.")
        numbers = set(re.findall(r"\d+", self.text))
        if missing := ", ".join(str(level) for level in self.levels if str(level) not in numbers):
            raise InputError(
                f"the rubric does not describe every level of its scale: it lacks {missing}. Give "
                'each a line, as in "3: partly right".'
            )

    @property
    def levels(self) -> dict[int, str]:
        """Each level of the scale, with the rest of the line that begins with its number."""
        if self.scale is None:
            return {}
        described = {int(number): text for number, text in _LEVEL.findall(self.text)}
        return {n: described.get(n, "") for n in range(self.scale[0], self.scale[1] + 1)}

    @property
    def hash(self) -> str:
        """A hash of everything that the judge is told."""
        return digest(self.name, self.version, self.text, self.fields, *(self.scale or ()))[:16]

    def _identity(self) -> dict[str, str]:
        return {"name": self.name, "version": self.version, "hash": self.hash}

    def shown(self, example: Example) -> dict[str, str]:
        """What the judge sees of an item apart from the output, as text by field name.

        Raises Unscored when the item lacks a field that the rubric lists.
        """
        shown = shown_fields(example, self.fields)
        for name in self.fields or ():
            if name not in ("output", "messages") and name not in shown:
                raise Unscored(f"the rubric asks for `{name}`, which this item lacks")
        return shown

    def fields_seen(self, example: Example) -> tuple[str, ...]:
        """The fields that the judge sees on this item and that the rubric does not require."""
        optional = USUAL_FIELDS if self.fields is None else ()
        seen = tuple(name for name in optional if example.get(name) is not None)
        return (*seen, "messages") if conversation_of(example) else seen


def shown_fields(example: Example, names: Iterable[str] | None = None) -> dict[str, str]:
    """Those of the named fields that an item has, as text, and then its conversation.

    By default, the usual fields.
    """
    shown = {}
    for name in USUAL_FIELDS if names is None else names:
        if name not in ("output", "messages") and (value := example.get(name)) is not None:
            shown[name] = as_passages(value) if name == "context" else as_text(value)
    if turns := conversation_of(example):
        shown["conversation"] = turns
    return shown


def as_passages(context: Any) -> str:
    """A context as text, each passage after its id in square brackets."""
    return "\n\n".join(f"[{p.id}] {p.text}" for p in Example("", context=context).passages)


def starters() -> list[str]:
    """The names of the rubrics that come with judgekit."""
    return sorted(path.stem for path in STARTERS.glob("*.md"))


def without_scale(_: Any, __: Any, rubric: Rubric) -> None:
    """An attrs validator for the rubric of a judge that cannot rate."""
    if rubric.scale:
        raise InputError(
            f'the rubric {rubric.name!r} has a `scale`, so it needs use = "pointwise".'
        )


def load_rubric(source: Rubric | Path | str) -> Rubric:
    """A rubric from its file, or a starter by name."""
    if isinstance(source, Rubric):
        return source
    path = Path(source)
    if not path.suffix and not path.is_file():
        if path.name not in starters():
            raise unknown("starter rubric", path.name, starters(), f"{path} is not a file")
        path = STARTERS / f"{path.name}.md"
    if not (parts := _FILE.fullmatch(read_text(path))):
        raise InputError(f"{path}, line 1: a rubric needs a name and a version. {_HOW}")
    front = _front_matter(path, parts[1])
    try:
        return Rubric(text=parts[2], **front)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _front_matter(path: Path, text: str) -> dict[str, Any]:
    import yaml

    try:
        # This loader makes only text, lists and dicts, so that version 1.10 is not 1.1.
        front = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        line = mark.line + 2 if (mark := getattr(error, "problem_mark", None)) else 2
        raise InputError(f"{path}, line {line}: the front matter is not YAML. {_HOW}") from None
    for key in ("name", "version"):
        if not (isinstance(front, dict) and isinstance(front.get(key), str) and front[key]):
            raise InputError(f"{path}: the front matter has no `{key}`. {_HOW}")
    for key in front:
        if key not in (valid := ("name", "version", "fields", "scale", "description")):
            raise unknown("key", key, valid, str(path))
    if not all(isinstance(name, str) for name in front.get("fields", ())):
        raise InputError(f"{path}: `fields` must list names, as in `fields: [input, context]`.")
    return {key: value for key, value in front.items() if key != "description"}
