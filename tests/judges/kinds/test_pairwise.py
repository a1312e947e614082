"""The pairwise judge, its card and the bake-off. Scripted judges test the harness only."""

import asyncio
import json
from pathlib import Path

import attrs
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import cohen_kappa_score

from judgekit_core import Example, Grade, Harness
from judgekit_core.api.calls import Completion
from judgekit_core.api.errors import CannotFinish, InputError, JudgeNotCalibrated, Unscored
from judgekit_core.engine.session import Session
from judgekit_judges import (
    Bar,
    Choice,
    Pairwise,
    bakeoff,
    calibrate_pairwise,
    load_card,
    require,
)
from judgekit_judges.bakeoffs.win_rates import Match, Tally
from judgekit_judges.judges.pairs import outputs_of
from judgekit_judges.kinds.base import bind
from judgekit_judges.kinds.pairwise import orders_of
from judgekit_judges.providers.scripted import NOTE
from judges.probe_worlds import RUBRIC, pairs, rows_of, scripted

SAMPLE = Path(__file__).parents[2] / "formats" / "pairwise-card-1.json"


def preferences(judge, items):
    bound = bind(judge)

    async def ask():
        async with Session() as session:
            return [await bound.ask(outputs_of(p), p, session) for p in items]

    return asyncio.run(ask())


def card_of(judge, rows=None, **settings):
    return calibrate_pairwise(judge, rows or rows_of(pairs(n=30)), store=None, **settings)


@attrs.frozen
class Says:
    """A third-party judge whose answers are written in the outputs: it repeats the first."""

    def prefer(self, first, second, example):
        return Choice(first.split()[0])


@attrs.define
class Replies:
    texts: list[str]

    async def complete(self, request, session):
        return Completion(self.texts[request.sample])


@pytest.mark.parametrize(
    ("a", "b", "winner"),
    [
        ("first", "second", "a"),
        ("second", "first", "b"),
        ("first 1", "first 2", "tie"),
        ("first", "tie", "tie"),
        ("first", "nonsense", None),
        ("nonsense", "tie", None),
    ],
)
def test_agreement_is_a_verdict_disagreement_a_tie_and_a_broken_reply_unscored(a, b, winner):
    [found] = preferences(Says(), [Example("1", fields={"output_a": a, "output_b": b})])
    assert found.label == winner


@pytest.mark.parametrize(
    ("votes", "ab"), [(["first", "?", "first"], "a"), (["first", "?", "second"], None)]
)
def test_a_majority_is_of_the_votes_asked_for(votes, ab):
    model = Replies([json.dumps({"verdict": vote}) for vote in votes])
    assert orders_of(preferences(Pairwise(RUBRIC, model, samples=3), pairs(n=1))[0])[0] == ab


def test_half_position_bias_gives_no_confidently_wrong_verdict():
    items = pairs(n=300)
    winners = [found.label for found in preferences(scripted(position=0.5), items)]
    assert all(w in ("tie", p.get("human")) for w, p in zip(winners, items, strict=True))
    assert 120 < winners.count("tie") < 180


def test_kappa_is_cohens_with_each_pair_also_mirrored():
    judge, items = scripted(accuracy=0.9), pairs(n=80, wrong_labels=0.05)
    people, said = [p.get("human") for p in items], [p.label for p in preferences(judge, items)]
    mirror = {"a": "b", "b": "a", "tie": "tie"}.get
    card = card_of(judge, rows_of(items))
    kappa = cohen_kappa_score([*people, *map(mirror, people)], [*said, *map(mirror, said)])
    assert (card.kappa, card.n) == (pytest.approx(kappa), 80)
    assert card.overall.kappa.low < kappa < card.overall.kappa.high


def test_a_file_that_always_puts_the_better_output_first_gets_the_same_card():
    rows = rows_of(pairs(n=40))
    swapped = [
        r | {"output_a": r["output_b"], "output_b": r["output_a"], "human": "a"}
        if r["human"] == "b"
        else r
        for r in rows
    ]
    judge = scripted(accuracy=0.95)
    card = card_of(judge, swapped)
    assert card.usable
    assert card.kappa == pytest.approx(card_of(judge, rows).kappa)


def test_position_bias_refuses_a_judge_whose_kappa_would_do():
    judge, rows = scripted(position=0.15), rows_of(pairs())
    card = card_of(judge, rows)
    assert card.kappa > 0.6 and card.findings["position"].flagged and not card.usable
    with pytest.raises(JudgeNotCalibrated, match="position probe"):
        require(card)
    assert card_of(judge, rows, bar=Bar(position=0.3)).usable


@pytest.mark.parametrize(
    ("settings", "n", "cause"),
    [({"accuracy": 0.5}, 60, "judge"), ({}, 4, "labels"), ({"gibberish": 0.2}, 40, "unscored")],
)
def test_a_refusal_names_its_cause(settings, n, cause):
    card = card_of(scripted(**settings), rows_of(pairs(n=n)))
    assert (card.usable, card.cause) == (False, cause)
    assert NOTE in card.report().markdown()


def test_a_weak_slice_is_named():
    rows = [row | {"slice": "sums"} for row in rows_of(pairs())]
    rows[:10] = [row | {"slice": "odd", "human": "tie"} for row in rows[:5]] + rows[5:10]
    rows[5:10] = [row | {"slice": "odd"} for row in rows[5:10]]
    card = card_of(scripted(), rows)
    assert card.kappa > 0.6 and "'odd'" in card.refusal


def test_an_outage_makes_no_card():
    class Down:
        async def complete(self, request, session):
            return Completion(problem="the call failed")

    with pytest.raises(CannotFinish, match="no card was made"):
        card_of(Pairwise(RUBRIC, Down()))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"output_a": "x", "output_b": "y", "human": "pass"}, "'pass' is not a winner"),
        ({"output": "x", "human": "a"}, "no `output_a`"),
        ({"output_a": "x", "output_b": "y", "human": ""}, "Write a, b or tie"),
    ],
)
def test_bad_labels_are_explained(row, message):
    with pytest.raises(InputError, match=message):
        card_of(scripted(), [row])


def test_the_stored_format_opens():
    card = load_card(SAMPLE)
    assert (card.usable, card.n, card.findings["position"].flagged) == (True, 30, False)
    assert card.report().data["kappa"] == card.kappa
    assert card.kind == "pairwise"


def answers(right, n=40, extra=""):
    """A system that gets the items in `right` right."""
    return [
        {"id": k, "input": f"Echo {k}.", "expected": f"x{k}"}
        | {"output": f"{'x' if k in right else 'y'}{k}{extra}"}
        for k in range(n)
    ]


@pytest.fixture(scope="module")
def judge_and_card():
    return scripted(), card_of(scripted())


def test_a_bakeoff_counts_wins_and_ties(judge_and_card):
    a, b = answers(range(12)), answers(range(2, 30))
    result, mirrored = bakeoff(a, b, *judge_and_card), bakeoff(b, a, *judge_and_card)
    tally = result.overall
    assert (tally.wins_a, tally.wins_b, tally.ties, result.winner) == (2, 18, 20, "b")
    assert tally.p_value == pytest.approx(stats.binomtest(2, 20).pvalue)
    assert result.win_rate.value == pytest.approx(0.7)
    assert mirrored.winner == "a"
    assert mirrored.win_rate.low == pytest.approx(1 - result.win_rate.high)
    assert result.longer is None
    assert len(result.rows()) == 40


def test_a_small_lead_is_no_win(judge_and_card):
    assert bakeoff(answers([]), answers(range(4)), *judge_and_card).winner is None


@pytest.mark.parametrize(("extra", "longer"), [(", I would say", True), ("", False)])
def test_a_longer_winner_is_called_out(judge_and_card, extra, longer):
    a, b = answers([], extra="" if extra else ", I would say"), answers(range(20), extra=extra)
    report = bakeoff(a, b, *judge_and_card).report()
    assert report.data["winner_is_longer"] is longer
    assert ("systematically longer" in report.summary) is longer


@given(st.lists(st.sampled_from(["a", "b", "tie", None]), max_size=40))
def test_the_win_rate_is_of_the_scored_items(winners):
    tally = Tally.of([Match(str(n), None, n, winner, "") for n, winner in enumerate(winners)])
    rate, scored = tally.win_rate, [winner for winner in winners if winner]
    if not scored:
        assert rate.value is None
        return
    assert rate.value == pytest.approx((scored.count("b") + scored.count("tie") / 2) / len(scored))
    assert 0 <= rate.low <= rate.value <= rate.high <= 1


def test_a_bakeoff_needs_this_judges_usable_card(judge_and_card):
    a, b, noisy = answers([]), answers(range(30)), scripted(accuracy=0.5)
    for card in (None, judge_and_card[1], card_of(noisy)):
        with pytest.raises(JudgeNotCalibrated):
            bakeoff(a, b, noisy, card)
    trial = bakeoff(a, b, scripted(), draft=True)
    assert (trial.overall.wins_b, trial.winner) == (30, None)


def test_another_model_behind_the_name_voids_the_card(judge_and_card):
    judge, card = judge_and_card
    attrs.evolve(card, models=("last year's",)).save("card.json")
    with pytest.raises(JudgeNotCalibrated, match="now answers in its place"):
        bakeoff(answers([]), answers(range(9)), judge, "card.json")
    assert load_card("card.json").void


def test_different_items_are_refused(judge_and_card):
    a, b = answers([]), answers(range(30), n=35)
    b[0]["input"] = "Another question."
    with pytest.raises(InputError, match=r"differ in 6 .* the 34 that they share"):
        bakeoff(a, b, *judge_and_card)
    assert len(bakeoff(a, b, *judge_and_card, shared=True).matches) == 34


@pytest.mark.parametrize(("error", "wins_a", "exit_code"), [(KeyError, 10, 0), (Unscored, 0, 3)])
def test_a_crash_loses_and_an_outage_is_unscored(judge_and_card, error, wins_a, exit_code):
    def system(question):
        if question.endswith(("0.", "1.")):
            raise error("down")
        return "y"

    harness = Harness({"any": lambda output, example: Grade(True)}, store=None)
    a, b = (harness.run(answers([], n=50), run) for run in (lambda question: "y", system))
    result = bakeoff(a, b, *judge_and_card)
    assert (result.overall.wins_a, result.report().exit_code) == (wins_a, exit_code)


def test_the_judge_sees_the_datasets_fields_and_both_contexts_in_one_order():
    seen = []

    class Spy:
        def prefer(self, first, second, example):
            seen.append((example.get("policy"), [p.text for p in example.passages], example.output))
            return Choice("tie")

    a, b = ([{"id": 1, "output": side, "context": f"found by {side}"}] for side in "ab")
    dataset = [{"id": 1, "input": "?", "policy": "be kind"}]
    for runs in ((a, b), (b, a)):
        bakeoff(*runs, Spy(), dataset=dataset, draft=True, store=None)
    assert seen == [("be kind", ["found by a", "found by b"], None)] * 4


@pytest.fixture
def project(write_jsonl):
    write_jsonl("a.jsonl", answers(range(5)))
    write_jsonl("b.jsonl", answers(range(25)))
    write_jsonl("preferences.jsonl", rows_of(pairs(n=30)))

    def configure(model='"scripted"', more='labels = "preferences.jsonl"'):
        Path("judgekit.toml").write_text(
            'dataset = "a.jsonl"\n[metrics.exact]\nuse = "exact"\n'
            f'[metrics.better]\nuse = "pairwise"\nrubric = "preference"\nmodel = {model}\n{more}'
        )

    return configure


def test_the_command_calibrates_once_and_bills_first(project, judgekit_cli):
    project()
    assert list(
        json.loads(judgekit_cli("run", "--out", "run.jsonl", "--json").stdout)["metrics"]
    ) == ["exact"]
    words = "bakeoff", "run.jsonl", "b.jsonl", "--json"
    bill, first, again = (
        json.loads(judgekit_cli(*words, *more).stdout) for more in (["--dry-run"], [], [])
    )
    assert bill["calls"] == first["cost"]["calls"] == 2 * 30 + 2 * 20
    assert (first["winner"], first["wins_b"], first["note"]) == ("b", 20, NOTE)
    assert (again["cost"]["calls"], again["cost"]["cached"]) == (0, 40)


def test_a_committed_card_needs_no_labels(project, judgekit_cli):
    project(more='labels = "preferences.jsonl"\ncard = "card.json"')
    assert json.loads(judgekit_cli("calibrate", "--json").stdout)["usable"]
    project(more='card = "card.json"')
    assert judgekit_cli("bakeoff", "a.jsonl", "b.jsonl").exit_code == 0
    project('"scripted:other"', 'card = "card.json"')
    assert judgekit_cli("bakeoff", "a.jsonl", "b.jsonl").exit_code == 1


def test_the_command_refuses_a_biased_judge(project, judgekit_cli):
    project('{ use = "scripted", position = 0.6 }')
    done = judgekit_cli("bakeoff", "a.jsonl", "b.jsonl", "--json")
    assert done.exit_code == 1
    assert json.loads(done.stdout)["card"]["position"]["flagged"]
