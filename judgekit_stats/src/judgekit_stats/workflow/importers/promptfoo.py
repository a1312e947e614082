"""promptfoo's results, as `promptfoo eval -o` writes them to .json or .jsonl."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from judgekit_core import InputError, Metric, Run, Scale, Try, read_rows
from judgekit_core.toolkit import (
    as_text,
    check_format,
    digest,
    parse_id,
    parse_number,
    reading,
    unknown,
)
from judgekit_stats.workflow.importers.foreign import (
    Attempt,
    Grouping,
    SeveralSystems,
    answered,
    identity,
    load_json,
    start_of,
    written_by,
)

Row = Mapping[str, Any]
"""One test, prompt, provider and repeat. The table reader spells its keys in lower case."""

_RESULTS_VERSION = 3
_ERROR = 2  # promptfoo's ResultFailureReason.ERROR
_DETERMINISTIC = (
    "assert-set", "bleu", "contains", "cost", "equals", "finish-reason", "gleu", "icontains", "is-",
    "latency", "levenshtein", "meteor", "regex", "rouge-n", "starts-with", "tool-call-f1",
    "trace-", "trajectory:step-count", "trajectory:tool-", "word-count",
)  # fmt: skip
"""Prefixes of the assertion types that cannot call a model."""
_ABSOLUTE_FILE = re.compile(r"file://(/|[A-Za-z]:[\\/])")


@attrs.frozen(kw_only=True)
class Promptfoo(Grouping):
    """One prompt and provider of a promptfoo evaluation. Slices come from metadata or vars."""

    prompt: str | None = None
    """The prompt's label, when the file has several."""
    provider: str | None = None
    """The provider's label or id, when the file has several."""
    column: int | None = None
    """The prompt and provider by position, from 1, when their labels are long or alike."""
    id: str = "id"
    """The variable that names a test. A test without it is named by a hash."""
    metric: str = "pass"
    """`pass`, `score`, or an assertion's named metric."""

    def recognises(self, path: Path) -> bool:
        start = start_of(path)
        return b'"promptIdx"' in start or b'"evalId"' in start[:100]

    def read(self, path: Path) -> Run:
        with written_by("promptfoo", path):
            rows = self._scored(path, self._one_system(path, _rows(path)))
            rows = _with_portable_paths(rows)
            prompt, provider = _system(min(rows, key=_has_own_provider))
            return self.run(
                path,
                self._attempts(path, rows),
                lambda _: self._metric(rows),
                system=identity("promptfoo", {"prompt": prompt, "provider": provider}),
            )

    def _one_system(self, path: Path, rows: Iterable[Row]) -> list[Row]:
        columns: dict[int, list[Row]] = defaultdict(list)
        for row in rows:
            columns[row["promptidx"] + 1].append(row)
        systems, chosen = {}, []
        for column, results in columns.items():
            usual = min(results, key=_has_own_provider)
            prompt, provider = systems[column] = _system(usual)
            if (
                self.column in (None, column)
                and self.prompt in (None, prompt)
                and self.provider in (None, provider, usual["provider"]["id"])
            ):
                chosen += results
        if not systems:
            raise InputError(f"{path}: holds no results. Run `promptfoo eval` again.")
        matching = {n: systems[n] for n in sorted({row["promptidx"] + 1 for row in chosen})}
        if (count := len(matching)) != 1:
            listed = "".join(
                f"\n  column={column}: prompt={prompt!r:.60}, provider={provider!r:.60}"
                for column, (prompt, provider) in sorted(systems.items())
            )
            message = (
                f"{path}: a run is one prompt with one provider, and {count} match. Choose one "
                f"with --set prompt=LABEL, --set provider=LABEL or --set column=NUMBER:{listed}"
            )
            raise SeveralSystems(message, _choices(matching)) if count else InputError(message)
        return sorted(chosen, key=lambda row: row["testidx"])

    def _scored(self, path: Path, rows: list[Row]) -> list[Row]:
        """A named metric concerns only the tests that have it, and errors, which name none."""
        if self.metric in ("pass", "score"):
            return rows
        named = {name for row in rows for name in row.get("namedscores") or ()}
        if self.metric not in named:
            raise unknown("metric", self.metric, {"pass", "score", *named}, str(path))
        return [row for row in rows if self.metric in (row.get("namedscores") or ()) or _error(row)]

    def _attempts(self, path: Path, rows: Sequence[Row]) -> Iterator[Attempt]:
        tests: dict[str, str] = {}
        if self.id not in ("", "id") and not any(self.id in _variables(row) for row in rows):
            raise unknown("variable", self.id, _variables(rows[0]), str(path))
        variants = defaultdict(set)
        for row in rows:
            variants[digest(_variables(row), _checks(row))].add(_setup(row))
        for row in rows:
            variables, checks = _variables(row), _checks(row)
            content, given = digest(variables, checks), variables.get(self.id)
            if len(variants[content]) > 1:  # only then, so that editing a transform keeps the id
                content = digest(content, _setup(row))
            id = f"item-{content[:12]}" if given is None else parse_id(given)
            if tests.setdefault(id, content) != content:
                raise InputError(
                    f"{path}: two different tests have the {self.id} {id!r}. Name a variable that "
                    "tells them apart with --set id=NAME, or none with --set id=."
                )
            labels = variables | (row["testcase"].get("metadata") or {})
            yield Attempt(id, variables, checks, labels, self._result(row))

    def _result(self, row: Row) -> Try:
        response = row.get("response") or {}
        result = answered(response.get("output"))
        if error := _error(row):
            score, reason = None, f"promptfoo recorded an error: {error}"
        else:
            scores = {
                **(row.get("namedscores") or {}),
                "pass": row["success"],
                "score": row["score"],
            }
            score = parse_number(scores[self.metric])
            reason = as_text((row.get("gradingresult") or {}).get("reason") or "")
        if row.get("latencyms") is not None and response and not response.get("cached"):
            result = attrs.evolve(result, seconds=row["latencyms"] / 1000)
        return attrs.evolve(result, scores={self.metric: score}, reasons={self.metric: reason})

    def _metric(self, rows: Sequence[Row]) -> Metric:
        judged = [
            assertion.get("provider") or (row["testcase"].get("options") or {}).get("provider")
            for row in rows
            for assertion in _assertions(row)
            if not assertion["type"].removeprefix("not-").startswith(_DETERMINISTIC)
        ]
        judges = ", ".join(sorted({_judge(provider) for provider in judged if provider}))
        described = identity(f"promptfoo:{self.metric}", {"judge": judges or None})
        scale = Scale("pass_fail") if self.metric == "pass" else None
        return Metric(described, "imported" if judged else "grader", scale=scale)


def _rows(path: Path) -> Iterator[Row]:
    source: Any = path
    if path.suffix.lower() != ".jsonl":
        with reading(path) as file:
            results = load_json(path, file)["results"]
        check_format(path, "promptfoo result", results["version"], _RESULTS_VERSION)
        source = results["results"]
    return (row for _, row in read_rows(source))


def _with_portable_paths(rows: Sequence[Row]) -> list[Row]:
    """promptfoo writes `file://` paths in full, and they differ between machines.

    Each becomes the file's name, with only the folders that tell files of one name apart.
    """
    by_name = defaultdict(set)

    def collect(path: str) -> str:
        by_name[posixpath.basename(path)].add(posixpath.dirname(path))
        return path

    def shorten(path: str) -> str:
        return posixpath.relpath(path, posixpath.commonpath(by_name[posixpath.basename(path)]))

    for row in rows:
        _map_paths(row["testcase"], collect)
    return [{**row, "testcase": _map_paths(row["testcase"], shorten)} for row in rows]


def _map_paths(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _map_paths(part, change) for key, part in value.items() if key != "basePath"}
    if isinstance(value, list):
        return [_map_paths(part, change) for part in value]
    if isinstance(value, str) and _ABSOLUTE_FILE.match(value):
        return "file://" + change("/" + value[len("file://") :].replace("\\", "/").lstrip("/"))
    return value


def _has_own_provider(row: Row) -> bool:
    return bool(row["testcase"].get("provider"))


def _checks(row: Row) -> list[dict[str, Any]]:
    return [{key: check.get(key) for key in ("type", "value")} for check in _assertions(row)]


def _setup(row: Row) -> str:
    """A hash of what else can set two tests apart, such as a provider or a transform."""
    keys = ("provider", "providerOutput", "options", "assert", "threshold")
    return digest([row["testcase"].get(key) or None for key in keys])


def _system(row: Row) -> tuple[str, str]:
    return row["prompt"]["label"], row["provider"].get("label") or row["provider"]["id"]


def _choices(systems: Mapping[int, tuple[str, str]]) -> dict[str, dict[str, int]]:
    """Name each system by its prompt or provider if that makes a distinct file name."""
    for labels in zip(*systems.values(), strict=True):
        plain = {label.casefold() for label in labels if re.fullmatch(r"[\w.-]{1,40}", label)}
        if len(plain) == len(systems):
            return {label: {"column": n} for label, n in zip(labels, systems, strict=True)}
    return {str(n): {"column": n} for n in systems}


def _variables(row: Row) -> dict[str, Any]:
    """Without promptfoo's own, such as `_conversation`, which differ between repeats."""
    given = row["testcase"].get("vars") or {}
    return {name: given[name] for name in given if name[:1] != "_" and name != "sessionId"}


def _assertions(row: Row) -> list[Row]:
    listed = row["testcase"].get("assert") or ()
    return [inner for outer in listed for inner in outer.get("assert") or [outer]]


def _judge(provider: Any) -> str:
    """A provider's name without its config, which may hold a key."""
    if not isinstance(provider, dict):
        return str(provider)
    return _judge(provider.get("id") or provider.get("text") or provider.get("modelName", "custom"))


def _error(row: Row) -> str | None:
    """`error` alone does not tell: promptfoo also sets it on ordinary failures."""
    grading = row.get("gradingresult") or {}
    for result in (*(grading.get("componentResults") or ()), grading):
        if (result.get("metadata") or {}).get("graderError"):
            return as_text(result.get("reason") or "the judge failed")
    if row.get("failurereason") == _ERROR or (row.get("error") and not grading):
        return as_text(row.get("error") or "no cause given")
    return None
