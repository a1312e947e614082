"""Inspect's logs, as .eval (a ZIP of JSON files) or .json."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import attrs

from judgekit_core import InputError, Metric, Run, Scale
from judgekit_core.toolkit import as_text, check_format, parse_id, parse_number, reading
from judgekit_stats.workflow.importers.foreign import (
    Attempt,
    Grouping,
    answered,
    identity,
    load_json,
    start_of,
    written_by,
)
from judgekit_stats.workflow.importers.inspect_archive import read_archive

_LOG_VERSION = 3
_ZIP = b"PK\x03\x04"
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_PASS_FAIL = {"answer", "choice", "exact", "includes", "match", "math", "pattern"}
_Scorers = dict[str, tuple[str, str | None]]
"""The scorer and the epoch reducer behind each metric."""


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
            load = read_archive if start_of(path).startswith(_ZIP) else load_json
            return self._run(path, load(path, file))

    def _run(self, path: Path, log: Mapping[str, Any]) -> Run:
        check_format(path, "Inspect log", log["version"], _LOG_VERSION)
        if (status := log.get("status", "started")) != "success":
            raise InputError(
                f"{path}: the evaluation did not finish (its status is {status!r}), so items may "
                "be missing. Finish it with `inspect eval-retry`, and import the new log."
            )
        spec = log["eval"]
        scorers: _Scorers = {}
        # Samples are logged as they finish. The dataset's order gives files that diff well.
        place = {parse_id(id): n for n, id in enumerate(spec["dataset"].get("sample_ids") or ())}
        ordered = sorted(
            ((sample["epoch"], _attempt(sample, scorers)) for sample in log.get("samples") or ()),
            key=lambda pair: (place.get(pair[1].id, len(place)), pair[0]),
        )
        attempts = [attempt for _, attempt in ordered]
        if {*((spec.get("config") or {}).get("epochs_reducer") or ())} - {"mean"}:
            attempts = _reduced(path, attempts, log.get("reductions"), scorers)
        for scorer in {scorer for name, (scorer, _) in scorers.items() if name != scorer}:
            for attempt in attempts:  # a NaN in place of a scorer's dict is not a metric
                attempt.result.scores.pop(scorer, None)
        system = {key: spec.get(key) for key in ("task", "task_version", "task_args", "model")}
        return self.run(
            path,
            attempts,
            lambda name: _metric(*scorers[name], spec),
            system=identity("inspect", system),
            created=spec["created"],
        )


def _attempt(sample: Mapping[str, Any], scorers: _Scorers) -> Attempt:
    """Also adds the sample's metrics to `scorers`."""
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
            scorers[name], reasons[name] = (scorer, None), why
            try:
                scores[name] = None if error else _number(value)
            except ValueError:
                scores[name], reasons[name] = None, f"the score {value!r:.80} is not a number"
    choices = (sample.get("output") or {}).get("choices") or ()
    asked, replies, messages = _resolved(
        [sample["input"], [choice["message"] for choice in choices], sample.get("messages") or []],
        sample.get("attachments") or {},
    )
    if isinstance(asked, list):  # without the messages' ids, which differ from run to run
        asked = [{"role": message["role"], "content": _text(message)} for message in asked]
    result = answered(
        _text(replies[0]) if replies else None, [*map(_chat, messages or replies[:1])]
    )
    return Attempt(
        parse_id(sample["id"]),
        asked,
        sample["target"],
        sample.get("metadata") or {},
        attrs.evolve(result, scores=scores, reasons=reasons, error=error),
    )


def _reduced(
    path: Path, attempts: Sequence[Attempt], reductions: Any, scorers: _Scorers
) -> list[Attempt]:
    """One attempt for each sample, with the scores that the task's reducers gave its epochs."""
    if not reductions:
        raise InputError(
            f"{path}: the task reduces its epochs by something other than their mean, but the log "
            "does not have the reduced scores. Score it again with `inspect score`."
        )
    samples: dict[str, Attempt] = {}
    for attempt in attempts:  # the first epoch stands for the sample, unless one had an error
        if attempt.id not in samples or attempt.result.error:
            result = attrs.evolve(attempt.result, scores={}, reasons={})
            samples[attempt.id] = attrs.evolve(attempt, result=result)
    several = len({reduction.get("reducer") for reduction in reductions}) > 1
    for reduction in reductions:
        scorer, reducer = reduction["scorer"], reduction.get("reducer") or "mean"
        for score in reduction["samples"]:
            result = samples[parse_id(score["sample_id"])].result
            for name, value in _values(scorer, score["value"]):
                metric = f"{name}_{reducer}" if several else name
                scorers[metric], result.scores[metric] = (scorer, reducer), None
                with suppress(ValueError):
                    result.scores[metric] = None if result.error else _number(value)
    return list(samples.values())


def _resolved(value: Any, attachments: Mapping[str, str]) -> Any:
    """Inspect stores a long text once, and refers to it as `attachment://KEY`."""
    if not attachments:
        return value
    if isinstance(value, dict):
        return {key: _resolved(part, attachments) for key, part in value.items()}
    if isinstance(value, list):
        return [_resolved(part, attachments) for part in value]
    if isinstance(value, str) and value.startswith("attachment://"):
        return attachments.get(value.removeprefix("attachment://"), value)
    return value


def _chat(message: Mapping[str, Any]) -> dict[str, Any]:
    """One of Inspect's messages in OpenAI's chat format."""
    chat = {"role": message.get("role", "assistant"), "content": _text(message)}
    if chat["role"] == "tool":
        error = message.get("error")
        chat |= {"tool_call_id": message.get("tool_call_id"), "is_error": bool(error)}
        return chat | ({"content": error["message"]} if error else {})
    calls = [
        {"id": c["id"], "function": {"name": c["function"], "arguments": c["arguments"]}}
        for c in message.get("tool_calls") or ()
    ]
    return chat | {"reasoning_content": _text(message, "reasoning"), "tool_calls": calls}


def _values(scorer: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        yield from ((f"{scorer}_{key}", part) for key, part in value.items())
    else:
        yield scorer, value


def _number(value: Any) -> float | None:
    return _GRADES[value] if isinstance(value, str) and value in _GRADES else parse_number(value)


def _text(message: Mapping[str, Any], kind: str = "text") -> str:
    content = message["content"]
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return "\n".join(p[kind] for p in parts if p["type"] == kind and not p.get("redacted"))


def _metric(scorer: str, reducer: str | None, spec: Mapping[str, Any]) -> Metric:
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
    scale = None
    if kind == "f1" or options.get("partial_credit"):
        scale = Scale("share")
    elif kind in _PASS_FAIL or kind.startswith("model_graded_"):
        scale = Scale("share" if reducer else "pass_fail")
    return Metric(
        identity(f"inspect:{kind}", options | {"reducer": reducer}),
        "grader" if kind in _PASS_FAIL or kind == "f1" else "imported",
        scale=scale,
    )
