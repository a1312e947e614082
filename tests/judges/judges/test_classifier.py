import json
import random
from pathlib import Path

import attrs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

from judgekit_core import Example, Harness, InputError, JudgeNotCalibrated, identify, load_dataset
from judgekit_judges import Classifier, calibrate_judge, distill_classifier
from judgekit_judges.distill import training
from judgekit_judges.distill.corruptions import denied, negated, renumbered
from judgekit_judges.distill.features import features, read

SAMPLE = Path(__file__).parents[2] / "formats" / "classifier-1.json"
REFUND = Example("a", "How long does a refund take?", "10 days")


def test_the_first_format_opens_and_gives_the_verdicts_that_it_did():
    """A failure here means that a feature changed, which needs a new format version."""
    judge = Classifier(SAMPLE)
    right = judge.judge("A refund takes ten days.", REFUND)
    wrong = judge.judge("Sorry, I did not understand that.", REFUND)
    assert (right.passed, wrong.passed) == (True, False)
    assert right.confidence == pytest.approx(0.975, abs=1e-3)
    assert "expected answer (0% of the words match" in wrong.reason
    item = attrs.evolve(REFUND, context="We refund within 10 working days of the return.")
    found = features(read("Well, I think we refund it within ten days. Is that OK?", item))
    assert sum(found.values()) == pytest.approx(43.56726)


@pytest.mark.parametrize(
    ("output", "expected", "passed"),
    [
        ("A refund never takes 10 days.", "10 days", False),
        ("10 days isn't how long it takes.", "10 days", False),
        ("It takes 10 days. Just kidding, that's false.", "10 days", False),
        ("It takes 11 working days after we get it.", "10 working days after we get it", False),
        ("Sale items are refundable.", "Sale items are not refundable", False),
        ("Sale items are not refundable.", "Sale items aren't refundable", True),
        ("No, it takes 10 days.", "10 days", True),
        ("It takes 10 days, not a whole calendar month.", "10 days", True),
        ("It takes 1,000 days.", "1000 days", True),
    ],
)
def test_a_contradiction_fails_and_a_harmless_denial_does_not(output, expected, passed):
    verdict = Classifier(SAMPLE).judge(output, attrs.evolve(REFUND, expected=expected))
    assert verdict.passed is passed, verdict.reason


@given(st.text(), st.text(), st.lists(st.text() | st.integers(), max_size=3), st.none() | st.text())
def test_any_text_gets_a_verdict_or_a_reason(output, question, expected, context):
    item = Example("a", question, expected, context=context)
    verdict = Classifier(SAMPLE).judge(output, item)
    assert verdict.reason
    assert verdict.passed is None or 0.5 <= verdict.confidence <= 1
    assert output not in (negated(output, item), renumbered(output, item, random.Random(0)))


def test_what_it_cannot_read_is_unscored():
    judge = Classifier(SAMPLE)
    assert "no `expected`" in judge.judge("10 days", Example("a", "How long?")).reason
    assert judge.judge("10 days", Example("a", "How long?")).passed is None
    assert judge.judge("10 days " * 30_000, REFUND).passed is None


def test_it_scores_nothing_without_a_card():
    with pytest.raises(JudgeNotCalibrated):
        Harness({"correct": Classifier(SAMPLE)})


def test_its_identity_is_its_weights_and_not_its_path():
    data = json.loads(SAMPLE.read_text())
    Path("copy.json").write_text(json.dumps(data))
    data["overlap"]["intercept"] += 1
    Path("other.json").write_text(json.dumps(data))
    assert identify(Classifier("copy.json")) == identify(Classifier(SAMPLE))
    assert identify(Classifier("other.json")) != identify(Classifier(SAMPLE))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[1", "not a judgekit classifier"),
        ('{"format": "judgekit.card"}', "not a judgekit classifier"),
        ('{"format": "judgekit.classifier", "format_version": 1}', "`overlap`"),
        ('{"format": "judgekit.classifier", "format_version": 2}', "Upgrade judgekit"),
    ],
)
def test_another_file_is_refused(text, message):
    Path("bad.json").write_text(text)
    with pytest.raises(InputError, match=message):
        Classifier("bad.json")


def test_it_recognises_training_items_under_other_ids(faq):
    judge, [item, *_] = Classifier("correct.json"), load_dataset("train.jsonl")
    copy = attrs.evolve(item, id="new", cluster=None, input=f" {item.input.upper()}")
    assert judge.trained_on(copy)
    assert judge.trained_on(attrs.evolve(copy, output="Another reply to the same question."))
    assert judge.trained_on(attrs.evolve(REFUND, cluster=item.cluster))
    assert not judge.trained_on(attrs.evolve(REFUND, id=item.id, output="Ids are often reused."))
    assert not any(map(judge.trained_on, load_dataset("held_out.jsonl")))


def test_training_items_never_count_towards_its_card(faq, read_jsonl):
    judge = Classifier("correct.json")
    seen = [row | {"id": f"x{row['id']}", "cluster": None} for row in read_jsonl("train.jsonl")]
    card = calibrate_judge(judge, seen + read_jsonl("held_out.jsonl"), store=None)
    assert (card.usable, card.n) == (True, 180)
    with pytest.raises(InputError, match="trained on"):
        calibrate_judge(judge, seen, store=None)


def test_the_saved_weights_give_the_probabilities_of_scikit_learn(faq):
    items = list(load_dataset("train.jsonl"))
    rows = [features(read(item.output, item)) for item in items]
    y, everything = np.array([item.get("human") == "pass" for item in items]), slice(None)
    design = training._Design.of(rows)
    model, x = design.fit(y, everything, (0.1, 5.0))
    linear = design.linear(y, everything, (0.1, 5.0))
    ours = [linear.chance(linear.terms(row)) for row in rows]
    assert ours == pytest.approx(model.predict_proba(x)[:, 1], abs=1e-3)


def test_it_learns_a_criterion_of_wording_alone():
    def rows(start, stop):
        tones = {True: ["please", "thanks", "gladly"], False: ["idiot", "whatever", "stupid"]}
        return [
            {
                "input": "Reply.",
                "output": f"Ticket {n}, {tones[n % 2 == 0][n % 3]}",
                "human": n % 2 == 0,
            }
            for n in range(start, stop)
        ]

    distill_classifier(rows(0, 60), "polite.json")
    judge = Classifier("polite.json")
    card = calibrate_judge(judge, rows(60, 120), store=None)
    assert (card.n, card.kappa) == (60, 1)
    assert "'idiot'" in judge.judge("Ticket 900, idiot", Example("a", "Reply.")).reason
    assert judge.judge("It is not a problem, thanks", Example("a", "Reply.")).passed


def test_on_public_labels_it_agrees_with_people_and_fails_corruptions(data, read_jsonl):
    questions = {row["id"]: row for row in read_jsonl(data / "evouna/items.jsonl")}
    rows = [
        questions[row["id"]] | row | {"id": f"{row['id']} {row['system']}", "cluster": row["id"]}
        for row in read_jsonl(data / "evouna/outputs.jsonl")
        if None not in row.values()
    ]
    (dice := random.Random(0)).shuffle(rows)
    distill_classifier(rows[:300], "correct.json")
    judge = Classifier("correct.json")
    rest = [item for item in load_dataset(rows[300:3000]) if not judge.trained_on(item)]
    said = [judge.judge(item.output, item).passed for item in rest]
    assert cohen_kappa_score([item.get("human") for item in rest], said) > 0.72
    right = [item for item, passed in zip(rest, said, strict=True) if passed][:400]
    for corrupt in (
        lambda item: denied(item.output, "I wouldn't say {}."),
        lambda item: renumbered(item.output, item, dice),
    ):
        verdicts = [judge.judge(text, item).passed for item in right if (text := corrupt(item))]
        assert verdicts.count(False) > 0.9 * len(verdicts) > 50
