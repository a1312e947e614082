"""lm-evaluation-harness's `samples_<task>_<time>.jsonl`, which `--log_samples` writes."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs

from judgekit_core import InputError, Metric, Run, Try, read_rows
from judgekit_core.toolkit import as_text, column_key, parse_number
from judgekit_stats.workflow.importers.foreign import (
    Attempt,
    Grouping,
    identity,
    start_of,
    written_by,
)

_DETERMINISTIC = re.compile(
    r"(acc|bleu|em|exact_match|f1|loglikelihood|math_verify|pass_at|prompt_level|rouge[12L])(_|$)"
)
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
            return self.run(path, _attempts(path), _metric, system=identity("lm_eval", {}))


def _attempts(path: Path) -> Iterator[Attempt]:
    """One for each document, from its lines: it has one for each filter."""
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
            result = Try(_output(row), {})
            attempt = Attempt("", row["doc"], row["target"], row["doc"], result)
            documents[position] = row["doc_hash"], attempt
        for name in row["metrics"]:
            value = row[column_key(name)]
            # A list is an ingredient of a corpus metric such as BLEU, and has no mean.
            if name != "bypass" and not isinstance(value, list | dict):
                metric = _RENAMED.get(name, name) + ("" if filter == "none" else f"_{filter}")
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


def _metric(name: str) -> Metric:
    trusted = _DETERMINISTIC.match(name)
    return Metric(identity(f"lm_eval:{name}", {}), "grader" if trusted else "imported")
