"""lm-evaluation-harness's `samples_<task>_<time>.jsonl`, which `--log_samples` writes."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs

from judgekit_core import InputError, Metric, Run, Scale, read_rows
from judgekit_core.toolkit import as_text, column_key, parse_number, reading
from judgekit_stats.workflow.importers.foreign import (
    Attempt,
    Grouping,
    answered,
    identity,
    load_json,
    start_of,
    written_by,
)

_PASS_FAIL = "acc|em|exact_match|math_verify|prompt_level"
_SHARES = r"f1|pass_at|pass@\d+"
_OTHER_GRADERS = "bleu|loglikelihood|rouge[12L]|[cwt]er"
_ERRORS = "[cwt]er|brier_score|mae|r?mse"
"""Lower is better for these, unless the results file says otherwise."""
_RENAMED = {"perplexity": "loglikelihood"}
"""What is logged for a document is not its perplexity, and a higher value is better."""


@attrs.frozen(kw_only=True)
class LmEval(Grouping):
    """One task's samples from lm-evaluation-harness. Slices come from each document's fields."""

    def recognises(self, path: Path) -> bool:
        start = start_of(path)
        is_summary = b'"n-shot"' in start and b'"results"' in start[:100]
        return is_summary or bool(re.match(rb'\W*"doc_id":\s*\d+,\s*"doc":', start))

    def read(self, path: Path) -> Run:
        if b'"doc_id"' not in start_of(path):
            raise InputError(
                f"{path}: has no scores for single documents. Run lm_eval with --log_samples, "
                "and import a task's samples_*.jsonl."
            )
        with written_by("lm-evaluation-harness", path):
            directions = _directions(path)
            sources: dict[str, str] = {}
            return self.run(
                path,
                _attempts(path, sources),
                lambda name: _metric(name, directions.get(sources[name])),
                system=identity("lm_eval", {}),
            )


def _directions(path: Path) -> Mapping[str, bool | None]:
    """Whether higher is better, by metric, from the results file written beside the samples."""
    task, _, time = path.stem.removeprefix("samples_").rpartition("_")
    results = path.with_name(f"results_{time}.json")
    if not results.is_file():
        return {}
    with reading(results) as file, written_by("lm-evaluation-harness", results):
        return load_json(results, file).get("higher_is_better", {}).get(task) or {}


def _attempts(path: Path, sources: dict[str, str]) -> Iterator[Attempt]:
    """One for each document, which has a line for each filter.

    Fills `sources` with the name that each metric has in the results file.
    """
    documents: dict[int, tuple[str, Attempt]] = {}
    seen = set()
    rows = read_rows(path)
    for line, row in rows:
        position, filter = row["doc_id"], row.get("filter", "none")
        if "metrics" not in row:
            raise rows.error(line, "it does not name its metrics. Upgrade lm_eval, and run again.")
        if (position, filter) in seen:
            raise rows.error(line, f"document {position} is here twice. Import one task's run.")
        seen.add((position, filter))
        if position not in documents:
            result = answered(_output(row))
            attempt = Attempt("", row["doc"], row["target"], row["doc"], result)
            documents[position] = row["doc_hash"], attempt
        for name in row["metrics"]:
            value = row[column_key(name)]
            # A list is an ingredient of a corpus metric such as BLEU, and has no mean.
            if name != "bypass" and not isinstance(value, list | dict):
                metric = _RENAMED.get(name, name) + ("" if filter == "none" else f"_{filter}")
                sources[metric] = _RENAMED.get(name, name)
                documents[position][1].result.scores[metric] = parse_number(value)
    # `doc_id` is a position, which would pair different documents after a shuffle or an edit.
    copies: Counter[str] = Counter()
    for _, (hash, attempt) in sorted(documents.items()):
        copies[hash] += 1
        suffix = f"-{copies[hash]}" if copies[hash] > 1 else ""
        yield attrs.evolve(attempt, id=f"doc-{hash[:12]}{suffix}")


def _output(row: Mapping[str, Any]) -> str:
    """The generated text, or for a multiple-choice task each choice's log-likelihood."""
    responses = row["resps"]
    while isinstance(responses, list) and len(responses) == 1:
        responses = responses[0]
    return as_text(responses)


def _metric(name: str, higher_is_better: bool | None) -> Metric:
    def is_one_of(names: str) -> bool:
        return bool(re.match(f"({names})(_|$)", name))

    scale = Scale("pass_fail") if is_one_of(_PASS_FAIL) else None
    scale = Scale("share") if is_one_of(_SHARES) else scale
    is_grader, is_error = bool(scale) or is_one_of(_OTHER_GRADERS), is_one_of(_ERRORS)
    return Metric(
        identity(f"lm_eval:{name}", {}),
        "grader" if is_grader else "imported",
        is_error if higher_is_better is None else not higher_is_better,
        scale=scale,
        direction_assumed=higher_is_better is None and not (is_grader or is_error),
    )
