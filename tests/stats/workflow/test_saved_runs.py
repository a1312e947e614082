"""`gate` and `report` apply the project's config, as `check` does."""

from pathlib import Path

import pytest

from judgekit_stats import check, gate_runs


def said(done):
    return " ".join(done.stdout.split())


@pytest.mark.parametrize("floor", ["0.95", "{ right = 0.95 }"])
def test_the_config_applies_and_is_named(shop, judgekit_cli, floor):
    shop.config(gate=f"min = {floor}")
    assert check(out="run.jsonl").status == "fail"
    done = judgekit_cli("gate", "baseline.jsonl", "run.jsonl")
    assert (done.exit_code, "settings of judgekit.toml" in said(done)) == (1, True)
    judgekit_cli("report", "baseline.jsonl", "run.jsonl", "--out", "report.md")
    assert all(text in Path("report.md").read_text() for text in ("FAIL", "judgekit.toml"))
    assert judgekit_cli("gate", "baseline.jsonl", "run.jsonl", "--no-config").exit_code == 0
    assert judgekit_cli("gate", "baseline.jsonl", "run.jsonl", "--min", "0.8").exit_code == 0


def test_the_config_is_found_beside_the_files(shop, monkeypatch):
    shop.config(gate="min = 0.95")
    monkeypatch.chdir(shop.folder.parent)
    assert gate_runs(shop.baseline, shop.baseline).status == "fail"


def test_a_candidate_that_skipped_a_metric_gets_no_verdict(shop, judgekit_cli):
    shop.config('[metrics.right]\nuse = "exact"\n[metrics.any]\nuse = "regex"\npattern = ".+"')
    check(save_baseline=True)
    shop.system(broken=range(7))
    check(metrics=["any"], out="run.jsonl")
    assert judgekit_cli("gate", "baseline.jsonl", "run.jsonl").exit_code == 2
    assert judgekit_cli("gate", "baseline.jsonl", "run.jsonl", "--metric", "any").exit_code == 0


def test_a_table_takes_the_limits_that_name_no_metric(shop, judgekit_cli, write_jsonl):
    table = write_jsonl("scores.jsonl", [{"id": n, "score": n > 4} for n in range(40)])
    shop.config(gate="min = { right = 0.95 }")
    done = judgekit_cli("gate", table, table)
    assert (done.exit_code, "right are not among those compared" in said(done)) == (0, True)
    shop.config(gate="min = 0.95")
    assert judgekit_cli("gate", table, table).exit_code == 1
    assert judgekit_cli("gate", table, table, "--lower-is-better", "score").exit_code == 0
    assert gate_runs({"a": 1, "b": 0}, {"a": 1, "b": 0}).status == "pass"


def test_rows_missing_from_a_table_warn(judgekit_cli, write_jsonl):
    rows = [{"id": f"q{n}", "score": 1} for n in range(40)]
    old, new = write_jsonl("old.jsonl", rows), write_jsonl("new.jsonl", rows[2:])
    assert judgekit_cli("gate", old, new).exit_code == 2
    assert "WARN Removed since the baseline" in said(judgekit_cli("gate", old, new, "--shared"))


@pytest.mark.parametrize(("unit", "size"), [("s", 0.4), ("ms", 400)])
def test_a_declared_unit_gives_the_same_verdict_at_any_size(judgekit_cli, write_jsonl, unit, size):
    old, new = (
        write_jsonl(f"{factor}.jsonl", [{"id": n, "score": size * factor} for n in range(40)])
        for factor in (1, 1.25)
    )
    done = judgekit_cli("gate", old, new, "--unit", unit)
    assert (done.exit_code, "%" in done.stdout.split("\n\n")[0].replace("25%", "")) == (1, False)
    assert f" {unit}" in done.stdout
    for wrong in (["--kind", "time"], ["--percentile", "x"], ["--unit", "speed=s"]):
        assert judgekit_cli("gate", old, new, *wrong).exit_code == 2
