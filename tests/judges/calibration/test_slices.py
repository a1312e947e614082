"""A slice under the bar is accepted, refused, or asks for more labels."""

import random

import numpy as np
import pytest

from judgekit_core import Example, Verdict
from judgekit_judges import calibrate, load_card
from judgekit_judges.calibration.slices import adjusted_kappa
from judgekit_judges.kinds.figures import Judged
from judgekit_judges.kinds.pass_fail import PassFail

CELLS = [(True, True), (True, False), (False, True), (False, False)]
STRONG = (66, 4, 2, 28)


def rows_of(**slices):
    """By the counts of: both pass, only people pass, only the judge passes, both fail."""
    return [
        (judge, human, name)
        for name, counts in slices.items()
        for (human, judge), count in zip(CELLS, counts, strict=True)
        for _ in range(count)
    ]


def card_of(rows, **settings):
    return calibrate(*(dict(enumerate(column)) for column in zip(*rows, strict=True)), **settings)


def test_a_low_kappa_that_rare_failures_explain_is_accepted():
    card = card_of(rows_of(usual=STRONG, easy=(72, 5, 0, 3)))
    assert card.slices["easy"].kappa.value < 0.6
    assert (card.usable, card.labels_wanted) == (True, {})
    assert "which is enough" in str(card)


def test_an_undecided_slice_asks_for_labels_and_the_file_keeps_that():
    card = card_of(rows_of(usual=STRONG, odd=(12, 2, 2, 4)))
    assert (card.usable, list(card.labels_wanted), card.cause) == (False, ["odd"], "labels")
    assert f"More labels needed: {card.labels_wanted['odd']} in odd." in str(card)
    assert card.report().data["labels_wanted"] == card.labels_wanted
    card.save("card.json")
    assert load_card("card.json").labels_wanted == card.labels_wanted


@pytest.mark.parametrize("poor", [(20, 10, 10, 5), (80, 20, 12, 28)])
def test_a_poor_slice_is_refused_and_wants_nothing(poor):
    card = card_of(rows_of(usual=[9 * n for n in STRONG], poor=poor, odd=(12, 2, 2, 4)))
    assert (card.usable, card.labels_wanted) == (False, {})
    assert "'poor'" in card.refusal


def test_failures_that_are_rare_elsewhere_do_not_excuse_a_slice_that_has_many():
    card = card_of(rows_of(usual=(3000, 0, 0, 150), hard=(30, 0, 15, 15)))
    assert card.slices["hard"].kappa.value == pytest.approx(0.5)
    assert (card.usable, card.weak_slices) == (False, ("hard",))


def test_near_the_bar_a_small_slice_that_passes_is_doubted_too():
    rows = rows_of(usual=(40, 6, 3, 18), lucky=(6, 1, 0, 3))
    assert card_of(rows).usable
    assert "lucky" in card_of(rows + rows_of(odd=(12, 2, 2, 4))).labels_wanted


def test_a_slice_with_no_caught_failure_cannot_borrow_its_catch_rate():
    card = card_of(rows_of(usual=STRONG, easy=(39, 1, 0, 0)))
    assert list(card.labels_wanted) == ["easy"]


def test_too_few_labels_overall_are_asked_for_in_proportion():
    assert card_of(rows_of(a=(30, 0, 0, 6), b=(10, 0, 0, 2))).labels_wanted == {"a": 38, "b": 13}
    assert card_of(rows_of(a=(62, 12, 8, 18))).labels_wanted == {}


def test_copies_within_a_cluster_do_not_settle_a_slice():
    rows = rows_of(usual=STRONG, easy=(72, 5, 0, 3))
    clusters = {n: f"{row}" if row[2] == "easy" else n for n, row in enumerate(rows)}
    assert card_of(rows).usable
    assert list(card_of(rows, clusters=clusters).labels_wanted) == ["easy"]


def test_slices_that_differ_only_in_spelling_are_one():
    card = card_of(rows_of(Café=(5, 0, 0, 5), café=(5, 0, 0, 5)))
    assert [figures.n for figures in card.slices.values()] == [20]


def test_the_chance_matches_draws_from_the_posterior():
    rows = rows_of(usual=STRONG, odd=(39, 5, 3, 12))
    items = [Judged(Example(str(n), slice=s), h, Verdict(j)) for n, (j, h, s) in enumerate(rows)]
    value, chance = adjusted_kappa(items[100:], items, PassFail(), 0.6)
    dice, fails, caught, alarms = np.random.default_rng(0), 45 / 159, 40.5 / 46, 9.5 / 115
    catch = dice.beta(12 + 2 * caught, 3 + 2 * (1 - caught), 100_000)
    alarm = dice.beta(5 + 2 * alarms, 39 + 2 * (1 - alarms), 100_000)
    says = fails * catch + (1 - fails) * alarm
    kappa = 1 - (fails + says - 2 * fails * catch) / (fails + says - 2 * fails * says)
    assert value == pytest.approx(kappa.mean(), abs=0.01)
    assert chance == pytest.approx((kappa >= 0.6).mean(), abs=0.03)


def teams(slices, trials=150):
    """The share of teams whose card ends usable, and their mean number of labels."""
    dice, usable, labels = random.Random(0), 0, 0
    for _ in range(trials):
        rows, wanted = [], dict.fromkeys(map(str, range(len(slices))), 100 // len(slices))
        while wanted:
            for name in (name for name, count in wanted.items() for _ in range(count)):
                fails, catches, alarms = slices[int(name)]
                human = dice.random() >= fails
                rows.append((dice.random() >= (alarms if human else catches), human, name))
            wanted = (card := card_of(rows)).labels_wanted
        usable, labels = usable + card.usable, labels + card.n
    return usable / trials, labels / trials


def test_error_rates_by_simulation():
    usable, labels = teams([(fails, 0.9, 0.075) for fails in (0.05, 0.15, 0.4, 0.6)])
    assert usable > 0.92 and labels < 150
    assert teams([(0.3, 0.87, 0.133)] * 5)[0] > 0.7
    assert teams([(0.3, 0.6, 0.25), *[(0.3, 0.9, 0.075)] * 3])[0] < 0.15
