"""The RAG example does what its README says."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from judgekit_stats import check

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "rag"


@pytest.fixture(autouse=True)
def project(tmp_path):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))


def run_its_test():
    return subprocess.run([sys.executable, "-m", "pytest"], capture_output=True, text=True)


def test_the_questions_name_passages_of_the_corpus(read_jsonl):
    ids = {passage["id"] for passage in read_jsonl("corpus.jsonl")}
    for question in read_jsonl("questions.jsonl"):
        assert set(question["relevant"]) <= ids
        assert question["answerable"] == bool(question["relevant"])


def test_only_the_gain_in_recall_is_beyond_noise():
    result = check("judgekit.toml")
    assert result.status == "pass"
    assert result.comparison.change("recall").difference.low > 0
    for metric in ("abstention", "citations"):
        change = result.comparison.change(metric)
        assert change.difference.value > 0
        assert change.p_value > 0.05


def test_the_html_report_shows_the_metrics_and_answers(judgekit_cli):
    result = judgekit_cli("check", "--report-html", "report.html")
    assert result.exit_code == 0, result.stderr
    page = Path("report.html").read_text(encoding="utf-8")
    for text in ("recall", "abstention", "citations", "Is there a locker?", "[luggage]"):
        assert text in page


def test_its_test_passes_and_fails_when_the_retrievers_are_swapped():
    assert run_its_test().returncode == 0
    config = Path("judgekit.toml")
    before, between, after = config.read_text().partition("[system]")
    config.write_text(
        before.replace("overlap", "bm25") + between + after.replace("bm25", "overlap")
    )
    blocked = run_its_test()
    assert blocked.returncode == 1
    assert "recall fell" in blocked.stdout
