"""`judgekit drift`, from a production log to a void card and back. The judge is scripted."""

import csv
import json
import random
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from judgekit_core import InputError
from judgekit_core.tables.writer import write_sheet
from judgekit_judges import JudgeNotCalibrated, calibrate_project
from judgekit_judges.drift.check import check_drift
from judgekit_judges.drift.rejudging import rejudge
from judgekit_judges.drift.sampling import draw_regrades
from judgekit_stats.toolkit import Default

MONDAY = datetime(2025, 12, 1, tzinfo=UTC)
RECORD = Path(".judgekit/cards/kind.drift.json")
STEADY, FALLEN = [0.97] * 4, [0.97] * 4 + [0.6] * 3
CONFIG = """
dataset = "labels.jsonl"
[metrics.kind]
use = "pointwise"
rubric = "rubric.md"
labels = "labels.jsonl"
model = {{ use = "scripted", truth = "must", accuracy = 0.97, seed = {} }}
"""


@pytest.fixture(autouse=True)
def project(in_scratch_folder):
    Path("judgekit.toml").write_text(CONFIG.format(0))
    Path("rubric.md").write_text(
        "---\nname: kind\nversion: 1\nfields: [input, must]\n---\nBe kind."
    )
    labels = [
        {"id": n, "input": f"q{n}", "must": "please", "slice": "ab"[n // 30]}
        | ({"output": "please", "human": "pass"} if n % 3 else {"output": "no", "human": "fail"})
        for n in range(60)
    ]
    write_sheet("labels.jsonl", labels)
    assert calibrate_project().usable


def weeks_of(agreements, start=MONDAY, size=50):
    """A log and regrades of all of it. None is a week without rows."""
    dice, log, regrades = random.Random(0), [], []
    for week, agreement in enumerate(agreements):
        for n in range(size if agreement else 0):
            time, human = start + timedelta(weeks=week, minutes=n), n % 3 > 0
            id_, verdict = f"{time:%y%j}-{n}", human == (dice.random() < agreement)
            log.append({"id": id_, "time": str(time), "verdict": verdict, "slice": "ab"[n % 2]})
            log[-1] |= {"output": "=1+1", "must": "please", "reason": "it is kind"}
            regrades.append({"id": id_, "human": human})
    return log, regrades


def test_the_sample_is_stable_as_the_log_grows():
    log, _ = weeks_of(STEADY, size=1000)

    def ids(rows, **settings):
        return [row["id"] for row in draw_regrades(rows, **settings).rows()]

    whole = ids(log)
    assert 160 < len(whole) < 240
    assert ids(log[::-1]) == whole == ids(log, rate=0.1)[: len(whole)]
    assert ids(log[:1000]) == ids(log, until="2025-12-08")
    assert sorted(ids(log[:1000]) + ids(log, since="8 Dec 2025")) == sorted(whole)


def test_the_sheet_is_blind_and_reads_back(judgekit_cli):
    log, truth = weeks_of(STEADY)
    write_sheet("log.csv", log)
    command = "drift", "sample", "log.csv", "--out", "sheet.csv", "--rate", 0.5
    assert judgekit_cli(*command).exit_code == 0
    rows = list(csv.DictReader(Path("sheet.csv").read_text("utf-8-sig").splitlines()))
    assert list(rows[0]) == ["id", "slice", "must", "output", "human", "note"]
    assert not rows[0]["output"].startswith("=")
    human = {row["id"]: row["human"] for row in truth}
    write_sheet("sheet.csv", [row | {"human": human[row["id"]]} for row in rows[:80]] + rows[80:])
    filled = Path("sheet.csv").read_bytes()
    assert judgekit_cli(*command).exit_code == 2
    assert Path("sheet.csv").read_bytes() == filled
    assert sum(row["regraded"] for row in check_drift("log.csv", "sheet.csv").rows()) == 80
    with pytest.raises(InputError, match="would show people the verdict"):
        draw_regrades(log, keep=["verdict"])


def test_weeks_are_counted_across_gaps_new_year_and_spellings():
    times = ["2025-12-29", "Jan 4, 2026 23:59", "2026-01-05T00:30+01:00", "19.01.2026", 1768780800]
    log = [{"ID": n, "Timestamp": time, "judge": "PASS"} for n, time in enumerate(times)]
    log.append({"ID": 5, "Timestamp": "2026-01-20", "judge": None})
    regrades = [{"id": n, "human": n != 1} for n in range(6)]
    drift = check_drift(log, regrades)
    keys = "verdicts", "unscored", "regraded", "agreement", "catch_rate"
    assert {str(row["week"]): [row[key] for key in keys] for row in drift.rows()} == {
        "2025-12-29": [3, 0, 3, 2 / 3, 0],
        "2026-01-19": [3, 1, 2, 1, None],
    }
    assert "left 33% of the week of 2026-01-19 unscored" in drift.report().summary


@pytest.mark.parametrize("start", [MONDAY, MONDAY.replace(year=2092)], ids=["past", "future"])
def test_an_incident_voids_the_card_once(judgekit_cli, start):
    log, regrades = weeks_of(FALLEN, start)
    write_sheet("log.jsonl", log)
    write_sheet("regrades.xlsx", regrades)
    command = "drift", "check", "log.jsonl", "regrades.xlsx", "--json"
    for _ in range(2):
        result = judgekit_cli(*command)
        assert result.exit_code == 1
        found = json.loads(result.stdout)
        assert found["incidents"][0]["began"] == found["weeks"][4]["week"]
    assert "card is void" in judgekit_cli("run").stdout
    assert calibrate_project().usable
    for _ in range(2):
        assert judgekit_cli(*command).exit_code == 0
    assert judgekit_cli("run").exit_code == 0
    later = weeks_of(FALLEN, MONDAY.replace(year=2098))
    assert check_drift(log + later[0], regrades + later[1]).incidents[0].began.year >= 2098


def test_a_steady_judge_passes_and_one_bad_week_only_warns():
    assert check_drift(*weeks_of([0.97, None, 0.97, 0.97])).report().status == "pass"
    drift = check_drift(*weeks_of([*STEADY, 0.3]))
    assert (drift.report().status, drift.card.usable) == ("warn", True)
    assert not check_drift(*weeks_of([*STEADY, 0.3, *STEADY])).incidents


def test_an_old_incident_does_not_void_the_next_card_when_the_record_is_lost():
    assert check_drift(*weeks_of(FALLEN)).incidents
    calibrate_project()
    RECORD.unlink()
    drift = check_drift(*weeks_of(FALLEN))
    assert (drift.incidents, drift.card.usable) == ([], True)


@pytest.mark.parametrize("has_record", [True, False])
def test_an_earlier_judges_weeks_do_not_count_against_a_new_one(has_record):
    if has_record:
        check_drift(*weeks_of(STEADY))
    Path("judgekit.toml").write_text(CONFIG.format(1))
    with pytest.raises(JudgeNotCalibrated, match="has no card"):
        check_drift(*weeks_of(FALLEN))
    calibrate_project()
    assert not check_drift(*weeks_of(FALLEN)).incidents
    assert check_drift(*weeks_of(FALLEN), since="2025-01-01").incidents


def test_missing_regrades_are_not_good_news():
    log, regrades = weeks_of(STEADY)
    assert "Nothing has been regraded since" in check_drift(log, regrades[:100]).report().summary
    assert "log lacks 50 of the regraded ids" in check_drift(log[50:], regrades).report().summary


def test_several_files_of_regrades_are_one():
    log, regrades = weeks_of(STEADY)
    write_sheet("a.csv", regrades[:120])
    write_sheet("b.jsonl", [row | {"criterion": "kind", "rater": "b"} for row in regrades[100:]])
    assert check_drift(log, ["a.csv", "b.jsonl"]).rows() == check_drift(log, regrades).rows()


def test_the_slice_mix_shows_changed_inputs():
    log, regrades = weeks_of(FALLEN)
    assert not any(share.moved for share in check_drift(log, regrades).mix)
    for row in log[200::2]:
        row["slice"] = "<b>new"
    drift = check_drift(log, regrades)
    assert {share.slice for share in drift.mix if share.moved} == {"<b>new", "a"}
    assert "<b>new went from 0% to 50%" in str(drift)
    assert "<b>new" not in (page := drift.report().html())
    assert page.count('<figure class="chart">') == 2


def test_rejudging_sees_a_model_that_changed_behind_the_cache(judgekit_cli, monkeypatch):
    assert rejudge(dry_run=True).cost.calls == 120
    same = rejudge()
    assert (same.change, same.cost.calls, same.report().exit_code) == ("", 120, 0)
    with monkeypatch.context() as patch:
        patch.setattr("judgekit_judges.Scripted._rule", lambda *_: (True, "all is well"))
        result = judgekit_cli("drift", "rejudge")
    assert result.exit_code == 1
    assert "The model has changed" in result.stdout
    assert json.loads(next(RECORD.parent.glob("kind-*.json")).read_text())["void"]
    calibrate_project()
    assert not check_drift(*weeks_of(FALLEN)).incidents


def test_a_judge_that_does_not_answer_is_not_called_unchanged(monkeypatch):
    monkeypatch.setattr("judgekit_judges.Scripted._reply", lambda *_: "?")
    assert rejudge().report().exit_code == 3


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"time": "01/02/2026"}, "line 2: '01/02/2026' could be"),
        ({"time": None}, "line 2: the time is empty"),
        ({"verdict": 0.7}, "line 2: 0.7 is not a label"),
        ({"id": "25335-0"}, "line 2: the id '25335-0' is also on line 1"),
    ],
)
def test_a_bad_row_is_named(edit, message):
    log, regrades = weeks_of(STEADY)
    log[1] |= edit
    with pytest.raises(InputError, match=message):
        check_drift(log, regrades)


@pytest.mark.parametrize("name", ["id", "time", "verdict"])
def test_a_column_can_be_mapped(name):
    log, regrades = weeks_of(STEADY)
    log = [{"mine" if key == name else key: value for key, value in row.items()} for row in log]
    with pytest.raises(InputError, match=f"--column {name}=YOURS"):
        check_drift(log, regrades)
    assert len(check_drift(log, regrades, columns={name: "mine"}).weeks) == 4


def test_regrades_of_other_outputs_are_refused():
    log, regrades = weeks_of(FALLEN)
    with pytest.raises(InputError, match="another output"):
        check_drift([r | {"output": "a"} for r in log], [r | {"output": "b"} for r in regrades])


def test_the_stored_record_opens_and_a_newer_one_is_refused():
    shutil.copy(Path(__file__).parents[2] / "formats" / "drift-1.json", RECORD)
    assert not check_drift(*weeks_of(FALLEN)).weeks
    for text, message in (('{"format_version": 2}', "Upgrade judgekit"), ("[", "damaged")):
        RECORD.write_text(text)
        with pytest.raises(InputError, match=message):
            check_drift(*weeks_of(FALLEN))


def test_a_moderate_fall_from_week_one_is_found_by_pooling(judgekit_cli):
    labels = [json.loads(line) for line in Path("labels.jsonl").read_text().splitlines()]
    for row in labels[1:60:15]:  # a card of about 90%, too small to show the fall by itself
        row["output"] = "no"
    write_sheet("labels.jsonl", [row | {"slice": None} for row in labels])
    assert calibrate_project().usable
    log, regrades = weeks_of([1] * 12)
    for n, row in enumerate(log):
        row["verdict"] ^= n % 5 == 0
    drift = check_drift(log, regrades)
    assert [incident.figure for incident in drift.incidents] == ["kappa"]
    assert "which is under the bar" in drift.card.void


def test_intervals_come_from_the_configured_backend_and_the_rule_does_not(registry):
    registry.add("stats_backends", "wide", lambda: Default(0.999999))
    usual = check_drift(*weeks_of(FALLEN))
    Path("judgekit.toml").write_text('stats = "wide"' + CONFIG.format(0))
    wide = check_drift(*weeks_of(FALLEN), registry=registry)
    assert wide.rows()[0]["agreement_low"] < usual.rows()[0]["agreement_low"] - 0.1
    assert wide.mix[0].agreement.low < usual.mix[0].agreement.low - 0.1
    assert wide.incidents == usual.incidents


def test_a_rating_judge_is_refused_with_a_remedy(judgekit_cli):
    levels = "".join(f"{n}: level {n}\n" for n in range(1, 4))
    Path("rubric.md").write_text(f"---\nname: kind\nversion: 1\nscale: [1, 3]\n---\n{levels}")
    for command in ("sample", "a.csv", "--out", "b.csv"), ("check", "a.csv", "b.csv"), ("rejudge",):
        done = judgekit_cli("drift", *command)
        assert done.exit_code == 2
        assert "is a rating judge. To check it again" in " ".join(done.stderr.split())


CLASSIFIER = 'use = "classifier"\nfile = "correct.json"'
CASCADE = """use = "cascade"
first = { use = "classifier", file = "correct.json" }
[metrics.right.then]
use = "pointwise"
rubric = "correctness"
model = { use = "scripted", fail_if = "fool|myth| not |n't" }"""


@pytest.mark.parametrize("judge", [CLASSIFIER, CASCADE], ids=["classifier", "cascade"])
def test_trained_judges_are_monitored_too(judge):
    for name in "correct.json", "held_out.jsonl":
        shutil.copy(Path(__file__).parents[3] / "examples" / "faq" / name, name)
    Path("judgekit.toml").write_text(
        f'dataset = "held_out.jsonl"\n[metrics.right]\nlabels = "held_out.jsonl"\n{judge}'
    )
    assert calibrate_project().usable
    assert rejudge().report().status == "pass"
    assert draw_regrades(weeks_of(STEADY)[0]).rows()
    assert check_drift(*weeks_of(STEADY)).card.usable
    assert check_drift(*weeks_of(FALLEN)).card.void


def test_copies_of_an_item_are_rejudged_once():
    labels = [json.loads(line) for line in Path("labels.jsonl").read_text().splitlines()]
    write_sheet("labels.jsonl", labels + [labels[1] | {"id": f"copy {n}"} for n in range(20)])
    calibrate_project()
    assert rejudge().shift.n == 60
