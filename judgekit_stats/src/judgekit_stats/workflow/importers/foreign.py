"""What the importers share: reading another tool's file, and building a run from it."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import attrs

from judgekit_core import (
    Answer,
    Example,
    Header,
    InputError,
    Item,
    Metric,
    Run,
    Scale,
    Try,
    Unscored,
)
from judgekit_core.toolkit import (
    MAX_DOCUMENT_BYTES,
    SECRET_NAME,
    Redactor,
    RunBuilder,
    as_text,
    describe,
    digest,
    encode_item,
    parse_answer,
    reading,
    unknown,
)

_START_BYTES = 2**20


@attrs.frozen
class Attempt:
    """One output for an item. Attempts that share an id are repeats."""

    id: str
    input: Any
    expected: Any
    labels: Mapping[str, Any]
    """Where the slice and the cluster are looked up."""
    result: Try


class SeveralSystems(InputError):
    """A file that holds more than one run. `choices` has each run's name and its settings."""

    def __init__(self, message: str, choices: Mapping[str, Mapping[str, Any]]) -> None:
        super().__init__(message)
        self.choices = choices


@attrs.frozen(kw_only=True)
class Grouping:
    """The settings that every built-in importer has."""

    revision = 1

    slice: str | None = None
    """The field that names an item's slice, when it is not `slice`."""
    cluster: str | None = None
    """The field that names an item's cluster, when it is not `cluster`."""

    def run(
        self,
        path: Path,
        attempts: Iterable[Attempt],
        metric: Callable[[str], Metric],
        *,
        system: Mapping[str, Any],
        created: str = "",
    ) -> Run:
        """Return a run of `attempts`. `metric` describes each metric, given its name."""
        repeats: dict[str, list[Attempt]] = {}
        names: dict[str, None] = {}
        fields: set[str] = set()
        for attempt in attempts:
            names |= dict.fromkeys(attempt.result.scores)
            fields.update(attempt.labels)
            wanted = {key: attempt.labels.get(key) for key in self._keys}
            repeats.setdefault(attempt.id, []).append(attrs.evolve(attempt, labels=wanted))
        if not names:
            raise InputError(
                f"{path}: holds no scores for single items. Run the evaluation again with a "
                "metric that scores each item, and with its samples logged."
            )
        for name in (self.slice, self.cluster):
            if name and name not in fields:
                raise unknown("field", name, fields, str(path))
        builder, redact = RunBuilder(names), Redactor()
        metrics = {name: _checked(metric(name), name, repeats.values()) for name in names}
        for alike in repeats.values():
            item = self._item(alike, names)
            builder.add(item, redact.json(encode_item(item)))
        return builder.build(
            Header(
                created=str(created),
                dataset=path.name,
                dataset_hash=digest(
                    sorted(digest(a.id, a.input, a.expected) for a, *_ in repeats.values())
                ),
                system=system,
                metrics=metrics,
                repeats=max(map(len, repeats.values())),
            )
        )

    @property
    def _keys(self) -> tuple[str, str]:
        return self.slice or "slice", self.cluster or "cluster"

    def _item(self, attempts: Sequence[Attempt], metrics: Iterable[str]) -> Item:
        first = attempts[0]
        tries = [_completed(attempt.result, metrics) for attempt in attempts]
        slice, cluster = (_text_or_none(first.labels[key]) for key in self._keys)
        example = Example(first.id, first.input, first.expected, slice=slice, cluster=cluster)
        return Item.of(example, tries)


def answered(output: Any, messages: Any = None) -> Try:
    """Return a try with no scores yet, with the output split into text, reasoning and messages."""
    if output is None:
        return Try(None, {})
    try:
        answer = parse_answer(Answer(output, messages=messages))
    except Unscored:  # the other tool has scored it already, so it is only shown
        return Try(as_text(output), {})
    return Try(answer.text, {}, reasoning=answer.reasoning or None, messages=answer.messages)


def _checked(metric: Metric, name: str, items: Iterable[Sequence[Attempt]]) -> Metric:
    """Tasks reuse names such as `acc` for other scores, so drop a scale that the values break."""
    values = {one.result.scores.get(name) or 0 for attempts in items for one in attempts}
    if metric.scale is None or metric.scale.kind == "quantity" or values <= {0, 1}:
        return metric
    in_range = all(0 <= value <= 1 for value in values)
    return attrs.evolve(metric, scale=Scale("share") if in_range else None)


def _completed(result: Try, metrics: Iterable[str]) -> Try:
    """Add each metric that the tool did not score, as unscored and with a reason."""
    scores = {name: result.scores.get(name) for name in metrics}
    why = result.error or "the file has no score for this item"
    reasons = {name: why for name, score in scores.items() if score is None}
    given = {name: reason for name, reason in result.reasons.items() if reason and name in scores}
    return attrs.evolve(result, scores=scores, reasons=reasons | given)


def identity(name: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return a component's identity. Nested settings are hashed, since they may hold keys."""
    kept = {
        key: f"hash {digest(value)[:12]}" if isinstance(value, dict | list) else value
        for key, value in settings.items()
        if value is not None and not SECRET_NAME.search(key)
    }
    return {"use": name, "version": "imported", "settings": kept}


def _text_or_none(value: Any) -> str | None:
    return None if value is None else as_text(value)


def start_of(path: Path) -> bytes:
    """Return the first mebibyte of a file, by which an importer recognises it."""
    with reading(path) as file:
        return file.read(_START_BYTES)


def load_json(path: Path, file: IO[bytes]) -> Any:
    """Return the parsed file. Uses the standard library's parser, because Inspect writes NaN."""
    content = file.read(MAX_DOCUMENT_BYTES + 1)
    if len(content) > MAX_DOCUMENT_BYTES:
        raise InputError(
            f"{path}: over the limit of 256 MiB for one JSON document. Have Inspect write .eval, "
            "or promptfoo .jsonl."
        )
    return json.loads(content)


@contextmanager
def written_by(tool: str, path: Path) -> Iterator[None]:
    """Turn the many errors that a damaged file can cause into one InputError."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"{path}: damaged, or not as {tool} writes its results ({describe(error)[:200]}). "
            "Export it again."
        ) from None
