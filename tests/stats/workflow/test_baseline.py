"""Saving the baseline, and living with it in version control."""

import subprocess
from pathlib import Path

import attrs
import pytest

from judgekit_core import Header, Item, Metric, Run, Scale, load_run
from judgekit_stats import check
from judgekit_stats.comparing.scores import read_scores
from judgekit_stats.workflow.baseline import replacements, save_baseline


def test_saving_a_blocked_change_says_what_it_replaces(shop, judgekit_cli):
    shop.system(broken=range(7))
    done = judgekit_cli("check", "--save-baseline")
    said = " ".join(done.stdout.split())
    assert (done.exit_code, "Gate: WARN" in said) == (0, True)
    assert "right: 87.5% is replaced by 70.0%" in said
    assert "accepts a change that the gate blocks" in said
    assert check().status == "pass"


def test_saving_with_another_grader_still_says_what_it_replaces(shop):
    shop.config('[metrics.right]\nuse = "regex"\npattern = ".+"')
    assert "right: 87.5% is replaced by 100.0%." in check(save_baseline=True).notes


def test_saving_an_unchanged_baseline_changes_no_file(shop):
    before = shop.baseline.read_bytes(), shop.baseline.stat().st_mtime_ns
    assert "is kept" in check(save_baseline=True).notes[0]
    assert (shop.baseline.read_bytes(), shop.baseline.stat().st_mtime_ns) == before


def test_branches_that_change_different_items_merge(shop):
    versions = {"base": shop.baseline.read_bytes()}
    for branch, item in (("ours", 3), ("theirs", 20)):
        shop.baseline.write_bytes(versions["base"])
        shop.system(broken=[item])
        check(save_baseline=True)
        versions[branch] = shop.baseline.read_bytes()
    for name, content in versions.items():
        Path(name).write_bytes(content)
    subprocess.run(["git", "merge-file", "ours", "base", "theirs"], check=True)
    failed = [id for id, score in load_run("ours").scores("right").items() if not score]
    assert failed[:3] == ["q3", "q20", "q35"]


@pytest.mark.parametrize("line", [0, 5])
@pytest.mark.parametrize("named", [True, False])
def test_the_advice_on_a_merge_conflict_works(shop, judgekit_cli, line, named):
    if not named:
        config = Path("judgekit.toml")
        config.write_text(config.read_text().replace('baseline = "baseline.jsonl"', ""))
    lines = shop.baseline.read_text().splitlines(keepends=True)
    lines[line] = f"<<<<<<< HEAD\n{lines[line]}=======\n{lines[line]}>>>>>>> main\n"
    shop.baseline.write_text("".join(lines))
    for command in (["check"], ["gate", "baseline.jsonl", "baseline.jsonl"]):
        done = judgekit_cli(*command)
        assert done.exit_code == 2
        assert f"line {line + 1}: an unresolved merge conflict" in done.stderr
    assert judgekit_cli("check", "--save-baseline").exit_code == 0
    assert len(load_run(shop.baseline)) == 40


def test_a_conflicted_dataset_is_not_replaced(shop, judgekit_cli):
    Path("other.jsonl").write_text('<<<<<<< HEAD\n{"id": 1}\n')
    assert judgekit_cli("check", "--save-baseline", "--baseline", "other.jsonl").exit_code == 2


@pytest.mark.parametrize("down", [range(12), [3]], ids=["30%", "one item"])
def test_an_outage_never_enters_the_baseline(shop, judgekit_cli, monkeypatch, down):
    monkeypatch.setattr("judgekit_core.engine.calls.retries.FIRST_WAIT", 0.001)
    saved = shop.baseline.read_bytes()
    shop.system(down=list(down))
    done = judgekit_cli("check", "--save-baseline", "--max-unscored", "0.5")
    assert (done.exit_code, shop.baseline.read_bytes()) == (3, saved)
    assert "because of an outage" in " ".join(done.stdout.split())


def test_gated_timings_are_saved_only_when_they_have_moved(shop):
    shop.config('[metrics.right]\nuse = "exact"\n[metrics.speed]\nuse = "latency"')
    check(save_baseline=True, repeats=1)
    run = load_run(shop.baseline)

    def timed(factor):
        seconds = [factor * (1 + n % 5) for n in range(40)]
        items = [
            attrs.evolve(item, seconds=value, scores=item.scores | {"speed": value})
            for item, value in zip(run, seconds, strict=True)
        ]
        return read_scores(Run.of(run.header, items), "")

    assert not save_baseline(timed(1.01), timed(1), shop.baseline)
    for factor in (10, 0.1):
        assert save_baseline(timed(factor), timed(1), shop.baseline)
        assert load_run(shop.baseline).items[0].seconds == factor


def test_resume_is_an_option_of_check(shop, judgekit_cli):
    shop.system(broken=range(7))
    assert judgekit_cli("check", "--resume").exit_code == 1, "a finished run is not resumed"


def test_a_replaced_percentile_is_the_one_that_the_gate_uses():
    header = Header(metrics={"size": Metric({}, scale=Scale("quantity", "kB", percentile=95))})
    items = [Item(str(n), scores={"size": size}) for n, size in enumerate([1.0] * 9 + [100.0])]
    scores = read_scores(Run.of(header, items), "run")
    assert list(replacements(scores, scores)) == ["size: stays at 100 kB."]
