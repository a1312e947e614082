"""A plugin adds a kind of judge, with documented names alone."""

import json
from pathlib import Path

import attrs
import pytest

from judgekit_core import (
    Example,
    InputError,
    JudgeNotCalibrated,
    Traits,
    Verdict,
    hookimpl,
    load_config,
    load_run,
)
from judgekit_judges import (
    Kind,
    Panel,
    Shortfall,
    calibrate_judge,
    calibrate_project,
    probe_project,
)
from judgekit_stats.toolkit import Default

WORDS = {"fire": "major", "typo": "minor", "fine": "none"}
LABELS = [
    {"id": f"{word}{n}", "output": f"{word} {n}", "human": label.upper(), "slice": "logs"}
    for word, label in WORDS.items()
    for n in range(12)
]
ASKED = []


class Severity(Kind):
    labels = ("major", "minor", "none")

    def rates(self):
        return {"majors_found": lambda human, judge: judge == human if human == "major" else None}

    def shortfalls(self, overall, findings, bar):
        if overall.rates["majors_found"].value < 1:
            yield Shortfall("judge", "It misses a major fault.")


@attrs.frozen
class Triage:
    overlooks: str = ""

    __traits__ = Traits(kind="severity", revision=1, fingerprint=lambda: 1)

    def judge(self, output: str, example: Example) -> Verdict:
        ASKED.append(output)
        word = "typo" if output == self.overlooks else output.split()[0]
        return Verdict(label=WORDS.get(word, word), reason=f"It says {word}.")


class Plugin:
    @hookimpl
    def register_judge_kinds(self):
        return {"severity": Severity}

    @hookimpl
    def register_judges(self):
        return {"triage": Triage}


@pytest.fixture
def project(registry, write_jsonl):
    registry.register(Plugin())
    write_jsonl("labels.jsonl", LABELS)
    write_jsonl("golden.jsonl", [{"id": word, "output": word} for word in [*WORDS, "odd"]])
    ASKED.clear()

    def configure(more="", top=""):
        Path("judgekit.toml").write_text(
            f'{top}\ndataset = "golden.jsonl"\n[metrics.faults]\nuse = "triage"\n'
            f'labels = "labels.jsonl"\n{more}'
        )
        return load_config(registry=registry)

    return configure


def test_a_new_kind_gets_a_card_a_cache_and_a_report(project):
    config = project()
    card = calibrate_project(config).cards["faults"]
    assert (card.usable, card.kind, card.kappa, len(ASKED)) == (True, "severity", 1, 36)
    assert json.loads(card.report().json())["slices"]["logs"]["majors_found"] == 1
    for _ in range(2):
        run = config.harness().run(config.load_dataset(), out="run.jsonl")
    assert ASKED.count("fire") == ASKED.count("fire 1") == 1
    assert run.scores("faults") == {"fire": 0, "typo": 0.5, "fine": 1, "odd": None}
    assert "answered 'odd', not major, minor or none" in run.items[3].reasons["faults"]
    without_the_plugin = str(load_run("run.jsonl"))
    assert "majors found 100.0%" in without_the_plugin and "people: minor" in without_the_plugin


def test_its_own_bar_refuses_a_judge(project):
    config = project('overlooks = "fire 3"')
    with pytest.raises(JudgeNotCalibrated, match="misses a major fault") as refusal:
        config.harness().run(config.load_dataset())
    assert "fire 3" in refusal.value.report.text()
    with pytest.raises(InputError, match="unknown setting 'catch_rate'"):
        project("bar = { catch_rate = 0.9 }").harness()


def test_it_gets_panels_and_probes_with_the_configured_backend(project, registry):
    registry.add("stats_backends", "narrow", Default(level=0.5))
    usual, narrow = (
        probe_project(project(top=top)).findings["faults"] for top in ("", 'stats = "narrow"')
    )
    assert usual.outcomes["position"].result == "skipped"
    for name in ("length", "injection"):
        assert 0 < narrow[name].effect.high < usual[name].effect.high
    panel = Panel((Triage(), Triage("fire 1"), Triage("fire 2")))
    assert calibrate_judge(panel, LABELS, registry=registry).kappa == 1


def test_any_kind_that_compares_two_runs_is_left_out_of_a_run(project, monkeypatch):
    assert project().scored_metrics() == ["faults"]
    monkeypatch.setattr(Severity, "compares", True)
    assert project().scored_metrics() == []


def test_a_kind_that_is_not_registered_is_named():
    with pytest.raises(InputError, match=r"'severity'.*pass_fail"):
        calibrate_judge(Triage(), LABELS)


def test_items_that_a_judge_was_trained_on_never_count(project, registry):
    class Trained(Triage):
        __traits__ = Traits(kind="severity", trained_on=lambda example: example.id.endswith("0"))

    card = calibrate_judge(Panel((Trained(), Triage())), LABELS, registry=registry)
    assert card.n == 30
    assert "6 that the judge was trained on" in str(card)
