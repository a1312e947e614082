import json
from pathlib import Path

import krippendorff
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa

from judgekit_core import InputError
from judgekit_stats import agreement
from judgekit_stats.labels import read_labels
from judgekit_stats.raters.coefficients import FLEISS, Tally, alpha
from judgekit_stats.raters.figures import SCALES
from judgekit_stats.raters.pairs import human_kappa

WORKED = [("yes", "yes")] * 4 + [("yes", "no")] * 2 + [("no", "yes")] + [("no", "no")] * 3


def long(table, prefix="", **fields):
    return [
        {"id": f"{prefix}{item}", "rater": "abcd"[rater], "label": label, **fields}
        for item, labels in enumerate(table)
        for rater, label in enumerate(labels)
    ]


def test_the_worked_kappa():
    result = agreement(long(WORKED))
    assert result.cohen_kappa.value == 0.4
    assert result.cohen_kappa == human_kappa(read_labels(long(WORKED)))
    assert [item.id for item in result.disputed] == ["4", "5", "6"]


@pytest.mark.parametrize("file", ["story_ratings", "explanation_flags"])
def test_hanna(data, file):
    expected = json.loads((data / "hanna/expected.json").read_text())[file]
    criteria = agreement(data / f"hanna/{file}.jsonl").criteria
    assert [criterion.name for criterion in criteria] == list(expected)
    for criterion in criteria:
        figures = criterion.overall
        found = {f"krippendorff_alpha_{s}": e.value for s, e in figures.alpha_by_scale.items()} | {
            "n": figures.items,
            "fleiss_kappa": figures.fleiss_kappa.value,
            "gwet_ac1": figures.gwet_ac1.value,
            "pairwise_agreement": figures.raw_agreement.value,
        }
        wanted = {k: v for k, v in expected[criterion.name].items() if "published" not in k}
        assert {key: found[key] for key in wanted} == pytest.approx(wanted, abs=1e-7)


def test_nq301_whose_third_rater_broke_ties(data):
    expected = json.loads((data / "nq301/expected.json").read_text())["human_vs_human"]
    result = agreement(data / "nq301/answers.jsonl")
    assert result.cohen_kappa.value == pytest.approx(expected["cohen_kappa"])
    assert result.fleiss_kappa.value == pytest.approx(expected["fleiss_kappa"])
    (pair,) = result.criteria[0].overall.pairs
    assert (pair.kappa.n, pair.disagreements) == (1058, 147)
    assert "Rater 3 saw mostly" in result.criteria[0].notes[0]


@given(st.lists(st.tuples(*[st.sampled_from([1, 2, 3, 7, None])] * 4), min_size=2, max_size=12))
def test_alpha_matches_the_reference_with_missing_ratings(table):
    pairable = [row for row in table if row.count(None) < 3]
    assume(len({label for row in pairable for label in row} - {None}) > 1)
    alphas = agreement(long(table), scale="interval").criteria[0].overall.alpha_by_scale
    for scale, found in alphas.items():
        reference = krippendorff.alpha(np.array(table, float).T, level_of_measurement=scale)
        assert found.value == pytest.approx(reference)
        assert len(pairable) < 2 or found.low < found.high


def test_fleiss_matches_statsmodels():
    table = np.random.default_rng(0).integers(0, 4, (30, 4))
    found = agreement(long(table.tolist())).fleiss_kappa.value
    assert found == pytest.approx(fleiss_kappa(aggregate_raters(table)[0]))


@pytest.mark.parametrize("n", [10, 60])
def test_intervals_cover(n):
    """Each rater gives an item's own label with a chance of 0.8, so every kappa is 0.64."""
    random, covered = np.random.default_rng(n), []
    for _ in range(120):
        labels = random.choice(4, (n, 4), p=[0.1, 0.2, 0.3, 0.4])
        given = np.where(random.random((n, 3)) < 0.8, labels[:, :1], labels[:, 1:])
        tally = Tally.of(given.tolist(), [1] * n, range(n), np.arange(4.0))
        found = (each.estimate(tally, 0.95) for each in (FLEISS, *map(alpha, SCALES)))
        covered.append([each.low <= 0.64 <= each.high for each in found])
    assert np.mean(covered, axis=0).min() >= 0.9


def test_copies_in_a_cluster_are_no_more_evidence():
    rows = [row | {"cluster": row["id"]} for row in long(WORKED * 3)]
    copies = [row | {"id": f"{row['id']}-{copy}"} for row in rows for copy in range(5)]
    once, copied = (agreement(r).fleiss_kappa for r in (rows, copies))
    assert (copied.low, copied.high) == pytest.approx((once.low, once.high))


def test_a_weight_counts_as_so_many_items():
    agreed, split = [(1, 1), (0, 0)], [(1, 0)]
    weighted = agreement(long(agreed, weight=4) + long(split, "s", weight=1))
    repeated = agreement(long(agreed * 4 + split))
    for name in ("cohen_kappa", "fleiss_kappa", "gwet_ac1"):
        assert getattr(weighted, name).value == pytest.approx(getattr(repeated, name).value)


def test_words_in_an_order_are_ranks():
    ranks = np.random.default_rng(0).integers(0, 3, (20, 2))
    order = ["None", "minor", "major"]
    words = long(np.array(order)[ranks].tolist())
    numbers = agreement(long(ranks.tolist()), scale="ordinal")
    assert agreement(words, order=order).krippendorff_alpha == numbers.krippendorff_alpha
    with pytest.raises(InputError, match=r"line 1: the label .* is not a number"):
        agreement(words, scale="ordinal")
    with pytest.raises(InputError, match=r"'major' of id .* is not in --order"):
        agreement(words, order=order[:2])


def test_measurements_take_the_interval_scale():
    table = np.random.default_rng(0).normal(size=(300, 2)).cumsum(axis=1)
    found = agreement(long(table.tolist()), scale="interval").krippendorff_alpha.value
    assert found == pytest.approx(2 / 3, abs=0.1)
    with pytest.raises(InputError, match="--scale interval"):
        agreement(long(table.tolist()))


def test_one_label_is_not_estimable_and_does_not_pass():
    result = agreement(long([("pass", "pass")] * 12))
    assert result.fleiss_kappa.value is result.cohen_kappa.value is None
    assert (result.status, result.shortfalls) == ("warn", ["overall not estimable"])


def test_the_bar_holds_for_each_criterion_and_slice():
    good = [(1, 1), (0, 0)] * 20
    rows = long(good, slice="easy") + long(WORKED, "h", slice="overall")
    rows += long([(1, 0), (0, 1)], "t", slice="tiny")
    (short,) = agreement(rows).shortfalls
    assert short.startswith("slice 'overall' 0.394")
    assert agreement(rows, by="cohen_kappa", bar=0.4).status == "pass"
    both = long(good, criterion="tone") + long(WORKED, criterion="facts")
    assert agreement(both).cohen_kappa.value == 0.4
    assert agreement(both, criterion="tone").status == "pass"


def test_the_command(judgekit_cli, write_jsonl):
    file = write_jsonl("labels.jsonl", long(WORKED))
    result = judgekit_cli("agreement", file, "--json")
    found = json.loads(result.stdout)
    assert (result.exit_code, found["status"]) == (0, "warn")
    assert found["fleiss_kappa"] == pytest.approx(1 - 0.3 / 0.495)
    assert found["krippendorff_alpha"] == pytest.approx(1 - 0.3 / 0.495 * 19 / 20)
    assert judgekit_cli("agreement", file, "--bar", 0.6).exit_code == 1


def test_adjudication_settles_disputes_and_leaves_the_figures(judgekit_cli, write_jsonl):
    file, sheet = write_jsonl("labels.jsonl", long(WORKED)), Path("disputed.csv")
    judgekit_cli("agreement", file, "--disputed", sheet)
    sheet.write_bytes(filled := sheet.read_bytes().replace(b"adjudicated,", b"adjudicated,yes", 2))
    result = agreement(file, sheet)
    assert ([item.id for item in result.disputed], result.cohen_kappa.value) == (["6"], 0.4)
    assert judgekit_cli("agreement", file, "--disputed", sheet).exit_code == 2
    assert sheet.read_bytes() == filled


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        ([(1,), (0,)], {}, "no item has labels from two raters"),
        (WORKED, {"raters": ["a", "z"]}, "unknown rater 'z'"),
        (WORKED, {"criterion": "tone"}, "unknown criterion"),
        (WORKED, {"scale": "ratio"}, "unknown scale"),
        (WORKED, {"bar": 60}, "from -1 to 1"),
    ],
)
def test_bad_input(table, settings, message):
    with pytest.raises(InputError, match=message):
        agreement(long(table), **settings)


def test_cohens_kappa_of_one_pair_does_not_pass_for_everyones():
    rows = [{"id": n, "rater": rater, "label": n % 2} for n in range(9) for rater in "abc"]
    assert "Cohen's kappa, a and b only" in str(agreement(rows))
