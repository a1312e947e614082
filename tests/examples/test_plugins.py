import importlib
from pathlib import Path

import attrs
import pytest

from judgekit_core import Completion, Example, JudgeNotCalibrated, conformance, load_config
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


@attrs.frozen
class FirstWord:
    """A model that repeats the first word of the prompt, or always gives one answer."""

    always: str = ""

    async def complete(self, request, session):
        return Completion(self.always or request.prompt.split()[0], "first-word")


def test_a_new_kind_of_judge_gets_calibration_caching_and_reports(acme, registry, write_jsonl):
    tone = importlib.import_module("acme_tone")
    registry.register(tone)
    registry.add("providers", "first_word", FirstWord)
    tones = tone.TONES * 40
    write_jsonl("labels.jsonl", [{"output": f"{t} {n}", "human": t} for n, t in enumerate(tones)])
    write_jsonl("golden.jsonl", [{"id": t, "output": f"{t} reply"} for t in tone.TONES])

    def run(always):
        Path("judgekit.toml").write_text(f"""
            dataset = "golden.jsonl"
            [metrics.tone]
            use = "tone"
            model = {{ use = "first_word", always = "{always}" }}
            labels = "labels.jsonl"
        """)
        config = load_config(registry=registry)
        return config.harness().run(config.load_dataset())

    with pytest.raises(JudgeNotCalibrated):
        run("warm")
    first, again = run(""), run("")
    assert first.scores("tone") == {"rude": 0, "neutral": 0.5, "warm": 1}
    assert (first.header.cost.calls, again.header.cost.calls) == (123, 0)
    assert "kappa 1.000" in again.report(registry).text()
