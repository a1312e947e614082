"""The made-up items and judges of the probes' evaluation, for its quick versions here."""

import runpy
from pathlib import Path

_evaluation = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/evaluation/probes.py"))
RUBRIC, PROBES, flags, pairs, rows_of, scripted, wrong_answers = (
    _evaluation[name]
    for name in ("RUBRIC", "PROBES", "flags", "pairs", "rows_of", "scripted", "wrong_answers")
)
