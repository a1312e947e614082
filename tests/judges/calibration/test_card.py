"""The card's figures, its bar, and its file."""

import json
import random
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score, recall_score

from judgekit_core import Grade, InputError, Verdict
from judgekit_judges import (
    Bar,
    JudgeNotCalibrated,
    calibrate,
    calibrate_recorded,
    load_card,
    require,
)

SAMPLE = Path(__file__).parents[2] / "formats" / "card-1.json"
CELLS = [(True, True), (True, False), (False, True), (False, False)]


def table(*counts, slice=None):
    """Rows by the counts of: both pass, only people pass, only the judge passes, both fail."""
    pairs = [cell for cell, count in zip(CELLS, counts, strict=True) for _ in range(count)]
    return [
        {"id": f"{slice}{n}", "human": human, "judge": judge, "slice": slice}
        for n, (human, judge) in enumerate(pairs)
    ]


def card_of(rows, **settings):
    columns = ({row["id"]: row[name] for row in rows} for name in ("judge", "human", "slice"))
    return calibrate(*columns, **settings)


def test_kappa_of_two_raters():
    assert card_of(table(4, 2, 1, 3)).kappa == pytest.approx(0.4)


def test_a_judge_that_passes_everything_is_refused():
    card = card_of(table(95, 0, 5, 0))
    assert (card.agreement, card.kappa, card.catch_rate, card.usable) == (0.95, 0, 0, False)
    assert card.cause == "judge"


def test_high_agreement_is_not_enough():
    card = card_of(table(62, 12, 8, 18))
    assert (card.agreement, card.catch_rate, card.false_alarm_rate) == (0.8, 18 / 26, 12 / 74)
    assert card.kappa == pytest.approx(0.505, abs=5e-4)
    assert len(card.missed) == 8
    with pytest.raises(JudgeNotCalibrated, match=r"Kappa is 0\.505.*catch rate is 69\.2%"):
        require(card)


def test_a_value_on_the_bar_passes():
    card = card_of(table(19, 1, 1, 19, slice="a") + table(8, 2, 2, 8, slice="b"))
    assert [figures.kappa.value for figures in card.slices.values()] == pytest.approx([0.9, 0.6])
    assert card.catch_rate == 0.9
    assert require(card).usable is True


@pytest.mark.parametrize(("counts", "usable"), [((3, 2, 2, 3), False), ((3, 2, 2, 2), True)])
def test_a_slice_of_ten_is_held_to_the_bar(counts, usable):
    card = card_of(table(50, 0, 0, 50, slice="en") + table(*counts, slice="hindi"))
    assert card.kappa > 0.9
    assert card.usable is usable
    assert ("'hindi'" in card.refusal) is not usable


def test_a_slice_with_one_label_is_not_estimable_and_no_refusal():
    card = card_of(table(20, 0, 0, 20, slice="overall") + table(15, 0, 0, 0, slice="easy"))
    assert card.usable
    assert card.slices["easy"].kappa.value is None
    assert "not estimable" in str(card)
    assert [row["slice"] for row in card.rows()] == [None, "easy", "overall"]


@pytest.mark.parametrize(
    ("counts", "cause", "words"),
    [
        ((40, 0, 0, 9), "labels", "People failed 9"),
        ((30, 0, 0, 0), "labels", "not estimable"),
        ((8, 2, 2, 8), "labels", "lower end must reach 0.4"),
        ((300, 200, 200, 300), "judge", "more labels are unlikely"),
        ((23, 7, 6, 24), "judge_or_labels", "add labels to narrow the interval"),
    ],
)
def test_a_refusal_says_whether_the_judge_is_bad_or_the_labels_too_few(counts, cause, words):
    card = card_of(table(*counts))
    assert (card.usable, card.cause) == (False, cause)
    assert words in card.refusal


def test_every_part_of_the_bar_is_a_setting():
    rows = table(62, 12, 8, 18)
    assert card_of(rows, bar=Bar(kappa=0.5, kappa_low=0.3, catch_rate=0.6)).usable
    assert not card_of(rows, bar=Bar(kappa=0.5, kappa_low=0.3, catch_rate=0.6, failures=27)).usable
    with pytest.raises(InputError, match="catch_rate is 80"):
        Bar(catch_rate=80)


def test_a_judge_cannot_earn_a_card_by_skipping_the_failures():
    rows = table(300, 0, 0, 20)
    for row in rows[-10:]:
        row["judge"] = None
    card = card_of(rows)
    assert (card.kappa, card.n, card.usable, card.cause) == (1, 310, False, "unscored")
    assert "310 of 320" in str(card)


def test_verdicts_and_labels_come_in_any_usual_form():
    verdicts = {7: Verdict(True), "b": Grade(False), "c": 1.0, "d": Grade.unscored("broke")}
    card = calibrate(verdicts, {"7": "PASS", "b": "no", "c": 0, "d": "Yes", "e": ""})
    assert card.verdicts == {"7": True, "b": False, "c": True, "d": None}


@pytest.mark.parametrize(
    ("verdicts", "human", "message"),
    [
        ([True], {"a": True}, "must be a mapping"),
        ({"a": True}, {"b": True}, "no id has both"),
        ({"a": 0.7}, {"a": True}, "verdicts, id 'a': 0.7 is not a label"),
        ({7: True, "7": False}, {7: True}, "twice"),
    ],
)
def test_bad_mappings_are_named(verdicts, human, message):
    with pytest.raises(InputError, match=message):
        calibrate(verdicts, human)


@given(st.lists(st.integers(1, 30), min_size=4, max_size=4), st.randoms(), st.booleans())
def test_figures_match_scikit_learn(counts, dice, weighted):
    rows = table(*counts)
    weights = {row["id"]: dice.choice([1, 2.5, 9]) if weighted else 1 for row in rows}
    card = card_of(rows, weights=weights)
    columns = [row["human"] for row in rows], [row["judge"] for row in rows]
    by_row = list(weights.values())
    assert card.kappa == pytest.approx(cohen_kappa_score(*columns, sample_weight=by_row), abs=1e-9)
    caught = recall_score(*columns, pos_label=False, sample_weight=by_row)
    assert card.catch_rate == pytest.approx(caught)
    assert card.overall.kappa.low <= card.kappa <= card.overall.kappa.high


def test_weights_undo_a_sample_that_favours_the_judges_failures():
    """Of all items: both pass 76%, false alarms 4%, missed 6%, both fail 14%."""
    dice, covered, kappas, plain = random.Random(0), 0, 0, []
    for _ in range(200):
        rows = []
        for judge, share, failed in ((True, 0.82, 6 / 82), (False, 0.18, 14 / 18)):
            rows += [
                {"id": f"{judge}{n}", "judge": judge, "human": dice.random() >= failed}
                | {"slice": None, "weight": share}
                for n in range(50)
            ]
        figures = card_of(rows, weights={r["id"]: r["weight"] for r in rows}).overall
        covered += figures.catch_rate.low <= 0.7 <= figures.catch_rate.high
        kappas += figures.kappa.low <= 1 - 0.1 / 0.308 <= figures.kappa.high
        plain.append(card_of(rows).catch_rate)
    assert min(covered, kappas) >= 184
    assert sum(plain) / len(plain) > 0.9


def simulated(catch_rate, false_alarm_rate, size, trials, **settings):
    """The share of cards that are usable, when people fail 30% of the items."""
    dice, usable = random.Random(size), 0
    for _ in range(trials):
        human = {n: dice.random() >= 0.3 for n in range(size)}
        said = {n: dice.random() >= (false_alarm_rate if human[n] else catch_rate) for n in human}
        usable += calibrate(said, human, **settings).usable
    return usable / trials


def test_error_rates_by_simulation():
    """The poor judge has kappa 0.4, and the good one 0.8."""
    assert simulated(0.8, 0.338, 20, 300, bar=Bar(kappa_low=-1, catch_rate=0, failures=0)) > 0.1
    assert simulated(0.8, 0.338, 20, 300) < 0.03
    assert simulated(0.8, 0.338, 50, 300) < 0.05
    assert simulated(0.9, 0.08, 100, 200) > 0.9


def test_copies_within_a_cluster_are_no_more_evidence():
    rows = [row | {"id": f"{row['id']}-{n}"} for row in table(8, 2, 2, 8) for n in range(10)]
    assert card_of(rows).usable
    assert not card_of(rows, clusters={r["id"]: r["id"].split("-")[0] for r in rows}).usable


def test_recorded_weights_are_used_and_disagreements_left_out():
    rows = [r | {"weight": 1 if not r["judge"] else 5} for r in table(20, 2, 2, 20)]
    hard = [r | {"sampling": "disagreements"} for r in table(0, 9, 9, 0, slice="hard")]
    card = calibrate_recorded(rows + hard)
    assert (card.n, card.catch_rate) == (44, pytest.approx(20 / 30))
    assert "Left out: 18 picked as disagreements" in str(card)


def test_the_report_shows_the_confusion_matrix():
    text = " ".join(str(card_of(table(62, 12, 8, 18))).split())
    assert "people: fail 18 8 0 people: pass 12 62 0" in text


def test_gpt4_on_nq301(data, read_jsonl, write_jsonl, judgekit_cli):
    rows = [r | {"judge": r["judges"]["gpt-4"]} for r in read_jsonl(data / "nq301/answers.jsonl")]
    result = judgekit_cli("calibrate", "--recorded", write_jsonl("nq.jsonl", rows), "--json")
    card, known = json.loads(result.stdout), json.loads((data / "nq301/expected.json").read_text())
    assert (result.exit_code, card["usable"], round(card["kappa"], 3)) == (1, False, 0.695)
    assert ["'where'" in reason for reason in card["reasons"]] == [True]
    gpt4 = known["judges"]["gpt-4"]
    for ours, theirs in [
        (card, gpt4),
        *((card["slices"][s], f) for s, f in gpt4["by_slice"].items()),
    ]:
        for name in ("n", "agreement", "kappa", "catch_rate", "false_alarm_rate"):
            assert ours[name] == pytest.approx(theirs[name])
    assert card["human_kappa"]["value"] == pytest.approx(known["human_vs_human"]["cohen_kappa"])


def test_a_spreadsheet_of_recorded_verdicts(judgekit_cli):
    lines = [f"{n:03};{'PASS;Yes' if n % 2 else 'no;0'}" for n in range(40)] + ["x;;pass"]
    Path("v.csv").write_bytes("\r\n".join(["\ufeff ID ;Human;GPT", *lines]).encode())
    assert "--column judge=YOURS" in judgekit_cli("calibrate", "--recorded", "v.csv").stderr
    command = "calibrate", "--recorded", "v.csv", "--column", "judge=GPT", "--json"
    result = judgekit_cli(*command)
    card = json.loads(result.stdout)
    assert (result.exit_code, card["kappa"], card["catch_rate"], card["n"]) == (0, 1, 1, 40)
    assert judgekit_cli(*command, "--bar", "failures=21").exit_code == 1
    assert "Did you mean 'kappa'" in judgekit_cli(*command, "--bar", "kapa=1").stderr


def test_a_bad_recorded_verdict_has_its_line(judgekit_cli):
    Path("v.csv").write_text("id,human,judge\na,pass,pass\nb,fail,maybe\n")
    result = judgekit_cli("calibrate", "--recorded", "v.csv")
    assert result.exit_code == 2
    assert "v.csv, line 3: in `judge`, 'maybe' is not a label" in result.stderr


def test_the_first_format_still_opens():
    card = load_card(SAMPLE)
    assert (card.usable, card.n, card.catch_rate, card.models) == (True, 24, 1, ("scripted:judge",))
    card.save("copy.json")
    assert load_card("copy.json") == card


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text.replace('"format_version": 1', '"format_version": 9'), "Upgrade"),
        (lambda text: text[:300], "damaged"),
        (lambda text: text.replace('"overall"', '"other"'), "damaged"),
        (lambda text: "[]", "not a judgekit card"),
    ],
)
def test_a_card_that_cannot_be_read_says_why(edit, message):
    Path("card.json").write_text(edit(SAMPLE.read_text()))
    with pytest.raises(InputError, match=message):
        load_card("card.json")


def test_the_second_format_opens():
    card = load_card(SAMPLE.with_name("card-2.json"))
    assert (card.usable, card.kind, card.n, card.verdicts["2"]) == (True, "rating", 24, 3)
    assert [(m.outcome, m.human, m.texts["level"]) for m in card.mistakes] == [
        ("rated_too_low", "2", "1")
    ]
