"""Inspect's logs, as .eval (a ZIP of JSON files) or .json."""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import Any

import attrs

from judgekit_core import InputError, Metric, Run, Try
from judgekit_core.toolkit import as_text, check_format, parse_id, parse_number, reading
from judgekit_stats.workflow.importers.foreign import (
    Attempt,
    Grouping,
    identity,
    load_json,
    start_of,
    written_by,
)

if sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile

_LOG_VERSION = 2
_ZIP = b"PK\x03\x04"
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_DETERMINISTIC = {"answer", "choice", "exact", "f1", "includes", "match", "math", "pattern"}


@attrs.frozen(kw_only=True)
class Inspect(Grouping):
    """An Inspect log. Slices and clusters come from each sample's metadata."""

    def recognises(self, path: Path) -> bool:
        start = start_of(path)
        if start.startswith(_ZIP):
            return path.suffix == ".eval" or b"_journal/" in start
        return bool(re.search(rb'"eval":\s*\{', start[:4096]))

    def read(self, path: Path) -> Run:
        with reading(path) as file, written_by("Inspect", path):
            if not start_of(path).startswith(_ZIP):
                log = load_json(path, file)
                return self._run(path, log, log.get("samples") or ())
            archive = zipfile.ZipFile(file)
            names = dict.fromkeys(archive.namelist())  # a retried sample is in the ZIP twice
            header = "header.json" if "header.json" in names else "_journal/start.json"
            samples = (
                load_json(path, archive.open(name))
                for name in names
                if name.startswith("samples/") and name.endswith(".json")
            )
            return self._run(path, load_json(path, archive.open(header)), samples)

    def _run(self, path: Path, log: Mapping[str, Any], samples: Iterable[Any]) -> Run:
        check_format(path, "Inspect log", log["version"], _LOG_VERSION)
        if (status := log.get("status", "started")) != "success":
            raise InputError(
                f"{path}: the evaluation did not finish (its status is {status!r}), so items may "
                "be missing. Finish it with `inspect eval-retry`, and import the new log."
            )
        spec = log["eval"]
        scorers: dict[str, str] = {}
        # Samples are logged as they finish. The dataset's order gives files that diff well.
        place = {parse_id(id): n for n, id in enumerate(spec["dataset"].get("sample_ids") or ())}
        attempts = sorted(
            ((sample["epoch"], _attempt(sample, scorers)) for sample in samples),
            key=lambda pair: (place.get(pair[1].id, len(place)), pair[0]),
        )
        for scorer in {scorer for name, scorer in scorers.items() if name != scorer}:
            for _, attempt in attempts:  # a NaN in place of a scorer's dict is no metric of its own
                attempt.result.scores.pop(scorer, None)
        system = {key: spec.get(key) for key in ("task", "task_version", "task_args", "model")}
        return self.run(
            path,
            (attempt for _, attempt in attempts),
            lambda name: _metric(scorers[name], spec),
            system=identity("inspect", system),
            created=spec["created"],
        )


def _attempt(sample: Mapping[str, Any], scorers: dict[str, str]) -> Attempt:
    """Also notes, in `scorers`, the scorer of each metric."""
    error = None
    if sample.get("error"):
        error = f"Inspect recorded an error: {sample['error']['message']}"
    elif sample.get("invalidation"):
        error = "the sample was invalidated in Inspect"
    scores: dict[str, float | None] = {}
    reasons = {}
    for scorer, score in (sample.get("scores") or {}).items():
        why = error or as_text(score.get("explanation") or score.get("reason") or "")
        for name, value in _values(scorer, score["value"]):
            scorers[name], reasons[name] = scorer, why
            try:
                scores[name] = None if error else _number(value)
            except ValueError:
                scores[name], reasons[name] = None, f"the score {value!r:.80} is not a number"
    asked = sample["input"]
    if isinstance(asked, list):  # without the messages' ids, which differ from run to run
        asked = [{"role": message["role"], "content": _text(message)} for message in asked]
    choices = (sample.get("output") or {}).get("choices")
    output = _text(choices[0]["message"]) if choices else None
    return Attempt(
        parse_id(sample["id"]),
        asked,
        sample["target"],
        sample.get("metadata") or {},
        Try(output, scores, reasons, error=error),
    )


def _values(scorer: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        yield from ((f"{scorer}_{key}", part) for key, part in value.items())
    else:
        yield scorer, value


def _number(value: Any) -> float | None:
    return _GRADES[value] if isinstance(value, str) and value in _GRADES else parse_number(value)


def _text(message: Mapping[str, Any]) -> str:
    content = message["content"]
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content if part["type"] == "text")


def _metric(scorer: str, spec: Mapping[str, Any]) -> Metric:
    listed: dict[str, Any] = {}
    for entry in spec.get("scorers") or ():  # a second `match` scores as `match1`
        names = (f"{entry['name']}{number or ''}" for number in count())
        listed[next(name for name in names if name not in listed)] = entry
    entry = listed.get(scorer, {"name": scorer})
    kind, options = entry["name"], dict(entry.get("options") or {})
    if kind.startswith("model_graded_"):
        # With no model of its own, the judge is the grader role's, or else the model under test.
        role = (spec.get("model_roles") or {}).get(options.get("model_role", "grader"))
        judge = options.get("model") or role or spec["model"]
        options["judge"] = judge.get("model", judge) if isinstance(judge, dict) else judge
    trusted = kind in _DETERMINISTIC
    return Metric(identity(f"inspect:{kind}", options), "grader" if trusted else "imported")
