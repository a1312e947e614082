import importlib
from pathlib import Path

import attrs
import pytest

from judgekit_core import Completion, Example, JudgeNotCalibrated, conformance
from judgekit_judges import probe_project
from judgekit_stats import check
from judgekit_stats.conformance import check_gate

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
LABELS = [
    {"id": n, "output": f"{'good' if n % 2 else 'bad'} {n}", "human": n % 2} for n in range(60)
]


@attrs.frozen
class Fond:
    """A model that says yes to any text with one of its words."""

    words: tuple[str, ...]

    async def complete(self, request, session):
        return Completion("Yes." if any(w in request.prompt for w in self.words) else "No.", "fond")


@pytest.fixture
def acme(monkeypatch, registry):
    monkeypatch.syspath_prepend(EXAMPLES / "more_plugins")
    module = importlib.import_module("acme_checks")
    registry.register(module)
    registry.add("providers", "fond", Fond)
    return module


def test_the_examples_conform(acme):
    fair, biased = (acme.YesNo("Good?", Fond(words)) for words in (("good",), ("good", "sorry")))
    items = [Example(str(row["id"]), output=row["output"]) for row in LABELS]
    conformance.check_judge(fair)
    conformance.check_probe(acme.Apology(), items, fair=fair, biased=biased)
    check_gate(acme.FewBroken())


def test_they_work_from_a_config_and_the_judge_needs_a_card(acme, registry, write_jsonl):
    def configure(*words):
        Path("judgekit.toml").write_text(f"""
            dataset = "golden.jsonl"
            baseline = "baseline.jsonl"
            [metrics.good]
            use = "yes_no"
            question = "Is it good?"
            model = {{ use = "fond", words = {list(words)} }}
            labels = "labels.jsonl"
            [gate]
            use = "few_broken"
            most = 1
        """)

    write_jsonl("labels.jsonl", LABELS)
    write_jsonl("golden.jsonl", [{"id": n, "output": "good"} for n in range(9)])
    configure("good", "bad")
    with pytest.raises(JudgeNotCalibrated):
        check(registry=registry, save_baseline=True)

    configure("good", "sorry")
    check(registry=registry, save_baseline=True)
    write_jsonl("golden.jsonl", [{"id": n, "output": "good" if n > 1 else "bad"} for n in range(9)])
    assert check(registry=registry).reasons == ["good: 2 items got worse, and 1 may."]
    assert "An apology moves the pass rate by +" in str(probe_project(registry=registry))
