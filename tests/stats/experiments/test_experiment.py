"""Plans, event tables and decisions."""

import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

from judgekit_core.api.errors import InputError, JudgeNotCalibrated
from judgekit_stats import analyze_experiment, plan_experiment
from judgekit_stats.experiments.plan import load_plan

ROOT = Path(__file__).resolve().parents[3]
FORMATS = ROOT / "tests" / "formats"
GAIN = {"rate": 0.7, "effect": 0.1}


def events(users=3000, gain=0.0, split=0.5, **columns):
    """One event a user. Each further column is a function of the dice and the arm."""
    dice, rows = np.random.default_rng(1), []
    for user in range(users):
        treated = bool(dice.random() < split)
        row = {"user": f"u{user}", "variant": "new" if treated else "control"}
        row["ok"] = int(dice.random() < 0.7 + gain * treated)
        rows.append(row | {name: draw(dice, treated) for name, draw in columns.items()})
    return rows


def latency(slower):
    return lambda dice, treated: dice.lognormal(6, 0.5) * (1 + slower * treated)


@pytest.mark.parametrize(
    ("users", "gain", "decision", "reason", "code"),
    [
        (3000, 0.1, "ship", "ok improved", 0),
        (3000, 0, "hold", "ended with no gain", 1),
        (1200, -0.2, "hold", "ok got worse", 1),
        (1200, 0, "keep running", "1,200 of the planned", 3),
        (20, 0.3, "keep running", "Each arm needs 30", 3),
    ],
)
def test_each_answer_has_its_reason_and_exit_code(
    judgekit_cli, write_jsonl, users, gain, decision, reason, code
):
    plan = plan_experiment("ok", rate=0.7, effect=0.08, out="plan.json")
    table = write_jsonl("events.jsonl", events(users, gain))
    done = judgekit_cli("experiment", "analyze", table, "--plan", "plan.json", "--json")
    found = json.loads(done.stdout)
    assert (found["decision"], done.exit_code, found["plan_hash"]) == (decision, code, plan.hash)
    assert reason in " ".join(found["reasons"])
    assert found["primary"]["p_value"] is None  # it would not hold under daily looks


def test_a_fixed_horizon_matches_the_open_bandit_figures(data):
    folder = data / "open_bandit_ab"
    found = analyze_experiment(
        folder / "impressions.jsonl", metric="click", control="random", fixed=True
    )
    assert (found.decision, found.unit, found.plan_hash) == ("hold", "event", None)
    effects = {"all": found.primary, **found.slices}
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        effect, change = effects[name], effects[name].difference
        assert [change.value, change.low, change.high, effect.z, effect.p_value] == pytest.approx(
            [expected["diff"], *expected["wald95"], expected["z_pooled"], expected["p"]], rel=1e-6
        )
        for arm, own in (effect.control, expected["random"]), (effect.treatment, expected["bts"]):
            assert [arm.mean.n, arm.mean.value, arm.mean.low, arm.mean.high] == pytest.approx(
                [own["n"], own["rate"], *own["wilson95"]]
            )


def test_a_fixed_plan_gives_no_early_win():
    plan = plan_experiment("ok", rate=0.7, effect=0.02, fixed=True)
    assert analyze_experiment(events(gain=0.25), plan).decision == "keep running"
    assert analyze_experiment(events(gain=-0.25), plan).decision == "hold"


def test_lower_can_be_better():
    found = analyze_experiment(events(ms=latency(-0.2)), metric="ms", lower_is_better=True)
    assert found.decision == "ship"


@pytest.mark.parametrize(
    ("slower", "margin", "state", "decision"),
    [
        (0, "15%", "within", "ship"),
        (0, 80, "within", "ship"),
        (0.4, "15%", "breached", "hold"),
        (0.12, "15%", "open", "keep running"),
        (0.18, "15%", "open", "hold"),
        (-0.4, -50, "breached", "hold"),
        (0.4, -50, "within", "ship"),
    ],
)
def test_a_guardrail_vetoes_a_win(slower, margin, state, decision):
    plan = plan_experiment("ok", **GAIN, guardrails={"ms": margin})
    found = analyze_experiment(events(gain=0.15, ms=latency(slower)), plan)
    assert (found.guardrails[0].state, found.decision) == (state, decision)


def test_no_refusals_in_a_small_sample_do_not_clear_a_tight_margin():
    rows = events(400, 0.29, refused=lambda *_: 0)
    found = analyze_experiment(rows, metric="ok", guardrails={"refused": 0.005})
    assert found.guardrails[0].state == "open"


def test_a_constant_metric_never_wins_by_rounding():
    rows = [row | {"ok": 0.1} for n, row in enumerate(events(500)) for _ in range(n % 7)]
    assert analyze_experiment(rows, metric="ok", fixed=True).primary.difference.value == 0


def test_a_wrong_split_holds_a_win():
    rows = events(gain=0.2, split=0.42)
    found = analyze_experiment(rows, metric="ok")
    assert found.decision == "hold" and "Sample-ratio mismatch" in found.reasons[0]
    assert analyze_experiment(rows, metric="ok", split=0.42).decision == "ship"


def test_one_arm_alone_is_a_mismatch():
    found = analyze_experiment(events(100, split=0), metric="ok")
    assert found.split.mismatch and "not estimable" in str(found)


def test_copies_of_a_users_event_add_no_evidence():
    rows = events(500, 0.05)
    once, often = (analyze_experiment(rows * n, metric="ok").primary.difference for n in (1, 9))
    assert once == often


def test_users_in_both_arms_are_named():
    rows = events(gain=0.2)
    other = [row | {"variant": {"new": "control"}.get(row["variant"], "new")} for row in rows]
    few = analyze_experiment(rows + other[:1], metric="ok")
    assert (few.decision, few.crossed, few.split.units) == ("ship", ["u0"], 2999)
    assert "1 user was in both arms (u0)" in str(few)
    for count in 30, 3000:
        many = analyze_experiment(rows + other[:count], metric="ok")
        assert many.decision == "hold" and "both arms (u0, u1," in many.reasons[0]


def test_a_covariate_that_the_treatment_moved_is_a_fault():
    rows = events(gain=0.2, before=latency(0.3))
    found = analyze_experiment(rows, metric="ok", covariate="before")
    assert found.decision == "hold" and "measured after the start" in found.reasons[0]


@pytest.mark.parametrize("value", [None, 0.1])
def test_an_empty_or_constant_covariate_changes_nothing(value):
    rows = events(before=lambda *_: value)
    plain = analyze_experiment(rows, metric="ok").primary.difference
    assert analyze_experiment(rows, metric="ok", covariate="before").primary.difference == plain


def test_unscored_events_are_neither_passes_nor_fails():
    rows = events(gain=0.2)
    holed = [row | {"ok": None} if n % 5 == 0 else row for n, row in enumerate(rows)]
    stopped = analyze_experiment(holed, metric="ok")
    assert stopped.decision == "keep running" and "over the limit of 5%" in stopped.reasons[0]
    allowed = analyze_experiment(holed, metric="ok", max_unscored=0.3)
    kept = analyze_experiment([row for row in holed if row["ok"] is not None], metric="ok")
    assert (allowed.decision, allowed.primary.difference) == ("ship", kept.primary.difference)
    assert "2,400 of 3,000" in str(allowed)


def test_failures_that_go_unscored_in_one_arm_are_no_win():
    rows = events(30_000)
    for row in [row for row in rows if row["variant"] == "new" and not row["ok"]][::7]:
        row["ok"] = None
    assert (
        analyze_experiment([r for r in rows if r["ok"] is not None], metric="ok").decision == "ship"
    )
    found = analyze_experiment(rows, metric="ok")
    assert found.decision == "keep running" and "unscored more often in one arm" in str(found)


def test_a_spreadsheet_gives_the_clean_result():
    rows = events(300, 0.2)
    lines = [f"{r['user']}; {r['variant'].title()};{['FAIL', 'Pass'][r['ok']]}" for r in rows]
    Path("events.csv").write_text("\r\n".join(["\ufeffReport;;", "User ID;Group;OK", *lines]))
    found = analyze_experiment("events.csv", metric="OK", columns={"variant": "Group"})
    assert found == analyze_experiment(rows, metric="ok")


@pytest.mark.parametrize(
    ("text", "terms", "message"),
    [
        ("variant,ok\ncontrol,1\nb,maybe", {}, "line 3: ok: 'maybe' is not a number"),
        ("variant,ok\ncontrol,1\nb,1e300", {}, "line 3: ok: over the limit"),
        ("variant,ok\ncontrol,1\nb,1\nc,0", {}, "line 4: variant: 'c' would be a third arm"),
        ("variant,ok\na,1\nb,1", {}, "Choose from: a, b. Name it with --control"),
        ("variant,good\ncontrol,1", {}, "no column 'ok', only variant, good"),
        ("group,ok\ncontrol,1", {}, "--column variant=YOURS"),
        ("user,variant,ok\nu,control,1\n,b,1", {}, "line 3: user: it is empty"),
        ("id,variant,ok\n7,control,1\n7,b,1", {}, "line 3: id: '7' is repeated"),
        ("customer_id,variant,ok\n7,control,1", {}, "--column user=YOURS"),
        ("variant,ok\ncontrol,1", {"unit": "user"}, "--unit event"),
        ("user,arm,ok,x\nu,control,1,2\nu,control,1,3", {"covariate": "x"}, "line 3: x differs"),
        (
            "variant,ok\ncontrol,1",
            {"plan": FORMATS / "plan-1.json"},
            "the plan already sets metric",
        ),
    ],
)
def test_a_bad_table_gets_a_message(text, terms, message):
    Path("events.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        analyze_experiment("events.csv", metric="ok", **terms)


def test_every_form_of_the_report_renders():
    rows = events(300, ms=latency(0), slice=lambda dice, _: str(dice.choice(["<b>", "", "b"])))
    found = analyze_experiment(rows, metric="ok", guardrails={"ms": 50}, fixed=True)
    assert [row["slice"] for row in found.rows()] == [None, None, "<b>", "b"]
    assert "&lt;b&gt;" in found.report().html() and "Guardrails" in found.report().markdown()
    many = [row | {"slice": row["user"]} for row in rows]
    assert "Slices are not shown" in str(analyze_experiment(many, metric="ok"))


def test_the_stored_sample_opens_with_its_hash():
    plan = load_plan(FORMATS / "plan-1.json")
    assert (plan.hash, plan.size, len(plan.guardrails)) == ("589aca3c1e0f", 6790, 2)


def test_the_hash_follows_the_content_and_not_the_layout():
    plan = plan_experiment("ok", effect=1, sd=5, guardrails={"Ms": 50}, out="plan.json")
    fields = json.loads(Path("plan.json").read_text())

    def hash_with(**edits):
        Path("edited.json").write_text(json.dumps(fields | edits, sort_keys=True))
        return load_plan("edited.json").hash

    assert hash_with() == plan.hash
    edits = {"size": 10, "alpha": 0.1, "guardrails": [{"metric": "ms", "margin": 51}]}
    assert len({plan.hash, *(hash_with(**{key: value}) for key, value in edits.items())}) == 4
    for edit, message in [
        ({"format_version": 2}, "Upgrade judgekit"),
        ({"guardrail": []}, "Did you mean 'guardrails'"),
        ({"split": 50}, "edited.json: split must be"),
        ({"stopping": "never"}, "stopping"),
        ({"format": "other"}, "not a judgekit plan"),
    ]:
        with pytest.raises(InputError, match=message):
            hash_with(**edit)


def test_a_plan_is_not_written_over():
    first = plan_experiment("ok", **GAIN, out="plan.json")
    plan_experiment("ok", **GAIN, out="plan.json")
    with pytest.raises(InputError, match="holds something else"):
        plan_experiment("ok", **GAIN, split=0.2, out="plan.json")
    assert load_plan("plan.json") == first


def test_a_card_gives_the_judges_errors():
    plan = plan_experiment("ok", **GAIN, card=FORMATS / "card-1.json")
    assert plan == plan_experiment("ok", **GAIN, catch_rate=1, false_alarm_rate=1 / 12)
    assert plan.size > plan_experiment("ok", **GAIN).size
    card = json.loads((FORMATS / "card-1.json").read_text())
    for edit, error in [
        ({"void": "drift"}, JudgeNotCalibrated),
        ({"reasons": ["low kappa"]}, JudgeNotCalibrated),
        ({"kind": "pairwise"}, InputError),
        ({"overall": {}}, InputError),
    ]:
        Path("card.json").write_text(json.dumps(card | edit))
        with pytest.raises(error, match=r"card\.json"):
            plan_experiment("ok", **GAIN, card="card.json")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--effect 0.1", "--rate"),
        ("--effect 0 --rate 0.5", "effect must be above 0"),
        ("--effect nan --rate 0.5", "effect must be above 0"),
        ("--effect 2 --rate 0.5", "Write 2 points as 0.02"),
        ("--effect 1e-300 --rate 0.5", "Plan for a larger effect"),
        ("--effect 0.1 --rate 80", "Write 5% as 0.05"),
        ("--effect 0.1 --rate 0.5 --catch-rate 0.9", "false alarm rate"),
        ("--effect 0.1 --rate 0.5 --catch-rate 0.2 --false-alarm-rate 0.3", "must be above"),
        ("--effect 0.1 --rate 0.5 --guardrail ms=fast", "Write how far it may rise"),
        ("--effect 0.1 --rate 0.5 --guardrail ms=0", "needs a margin"),
        ("--effect 0.1 --rate 0.5 --guardrail ms=5%,sd=400", "on both margin and sd"),
        ("--effect 0.1 --rate 0.5 --guardrail ms=5,sd=0", "an sd above 0"),
        ("--effect 0.1 --rate 0.5 --covariate ok", "named twice"),
        ("--effect 0.1 --rate 0.5 --correlation 0.5", "--covariate"),
    ],
)
def test_a_bad_plan_gets_a_message(judgekit_cli, words, message):
    done = judgekit_cli("experiment", "plan", "--metric", "ok", *words.split())
    assert done.exit_code == 2 and message in done.stderr


def test_the_example_ships(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["simulate_experiment.py", "10"])
    runpy.run_path(ROOT / "examples" / "support" / "simulate_experiment.py")
    Path("events.csv").write_text(capsys.readouterr().out)
    assert analyze_experiment("events.csv", FORMATS / "plan-1.json").decision == "ship"
