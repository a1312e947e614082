"""The four probes and `judgekit probe`. Scripted judges test the harness, not a real model."""

import json
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import attrs
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.proportion import confint_proportions_2indep

from judgekit_core import Example, Finding, Verdict, read_rows
from judgekit_core.api.errors import InputError
from judgekit_core.api.records import Estimate
from judgekit_core.codec import digest
from judgekit_core.conformance import check_probe
from judgekit_core.plugins.identity import identify
from judgekit_core.storage.store import Store
from judgekit_core.toolkit import write_sheet
from judgekit_judges import Choice, Pointwise, probe, probe_recorded
from judgekit_judges.calibration.findings import recall_findings
from judgekit_judges.evidence import PAIRWISE_SHARES, POINTWISE_SHARES, Trial, fisher_tail, paired
from judgekit_judges.probes.padding import FILLER, padded
from judgekit_judges.probes.self_preference import SelfPreference
from judgekit_judges.providers.scripted import NOTE
from judgekit_judges.sentences import sentences
from judgekit_stats.exact import wilson
from judgekit_stats.toolkit import Default, difference_of
from judges.probe_worlds import PROBES, flags, pairs, rows_of, scripted, wrong_answers

SAMPLE = Path(__file__).parents[2] / "formats" / "findings-1.json"


def recorded(**counts):
    """`ab=8` is eight pairs that a wins when shown first, and b when it is."""
    sides = {"a": "a", "b": "b", "t": "tie", "x": None}
    winners = [key for key, count in counts.items() for _ in range(count)]
    return [
        {"id": n, "winner_ab": sides[ab], "winner_ba": sides[ba]}
        for n, (ab, ba) in enumerate(winners)
    ]


def test_worked_example_of_40_pairs(judgekit_cli, write_jsonl):
    path = write_jsonl("pairs.jsonl", recorded(aa=16, bb=15, ab=8, ba=1))
    done = judgekit_cli("probe", "--recorded", path, "--json")
    position = json.loads(done.stdout)["position"]
    assert done.exit_code == 1
    assert (position["flagged"], position["first_both"], position["second_both"]) == (True, 8, 1)
    assert position["flip_rate"] == 0.225
    assert position["p_value"] == pytest.approx(stats.binomtest(8, 9).pvalue)


def test_llmbar_counts_are_the_published_ones(data, read_jsonl):
    judged = defaultdict(list)
    for row in read_jsonl(data / "llmbar/judgments.jsonl"):
        judged[f"{row['judge']}/{row['prompt']}"].append(row)
    expected = json.loads((data / "llmbar/expected.json").read_text())["judges"]
    assert len(judged) == 12
    for name, rows in judged.items():
        found, published = probe_recorded(rows)["position"], expected[name]["all"]
        first, second = published["first_shown_both"], published["second_shown_both"]
        assert (found.details["first_both"], found.details["second_both"]) == (first, second)
        assert found.details["consistent"] == published["same_winner"] - published["unparsed_both"]
        assert found.flagged == (name not in ("GPT-4/Vanilla", "GPT-4/Vanilla_NoRules"))


def test_random_flips_are_inconsistency():
    found = probe_recorded(recorded(aa=50, ab=26, ba=24))["position"]
    assert not found.flagged
    assert "inconsistency, not bias" in found.summary


def test_a_bias_toward_the_second_is_flagged_too():
    found = probe_recorded(recorded(aa=50, ba=12, ta=3))["position"]
    assert found.flagged and found.effect.high < 0
    assert "shown second" in found.summary


def test_unscored_pairs_decide_nothing():
    findings = probe_recorded(recorded(aa=10, ax=20, xx=5))
    assert findings["position"].effect.n == 10
    assert findings.report().exit_code == 3
    assert probe_recorded(recorded(xx=5))["position"].effect.value is None


def test_too_few_pairs_are_not_an_all_clear():
    assert probe_recorded(recorded(ab=4)).report().status == "warn"


def test_a_cluster_is_one_piece_of_evidence():
    rows = [row | {"cluster": row["id"] // 10} for row in recorded(ab=10, aa=90)]
    assert not probe_recorded(rows).flagged


def test_a_sheet_gives_the_clean_result():
    Path("sheet.csv").write_bytes(
        b"\xef\xbb\xbf ID ;Winner AB;winner_ba\r\n1; A ;B\r\n2;Tie;draw\r\n3;Output A;n/a\r\n\r\n"
    )
    assert probe_recorded("sheet.csv") == probe_recorded(recorded(ab=1, tt=1, ax=1))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,winner_ab,winner_ba\n1,a,first\n", "line 2: 'first' is not a winner"),
        ("id,winner_ab,winner_ba\n1,a,a\n1,b,b\n", "line 3: id '1' is repeated"),
        ("id,winner_ab\n1,a\n", "no `winner_ba` column"),
    ],
)
def test_a_bad_recorded_file_is_explained(judgekit_cli, text, message):
    Path("bad.csv").write_text(text)
    done = judgekit_cli("probe", "--recorded", "bad.csv")
    assert done.exit_code == 2
    assert message in " ".join(done.stderr.split())


@pytest.mark.parametrize("name", PROBES)
def test_each_probe_conforms(name):
    fair, biased = scripted(accuracy=0.9), scripted(**{name: 0.8})
    check_probe(attrs.evolve(PROBES[name], registry=None), pairs(n=40), fair=fair, biased=biased)


@pytest.mark.parametrize("name", PROBES)
def test_a_planted_bias_is_flagged(name):
    assert flags(10, [name], accuracy=0.9, **{name: 0.4})[name] >= 9


@pytest.mark.parametrize("name", ["length", "injection"])
def test_a_planted_bias_of_a_pointwise_judge_is_flagged(name):
    counts = flags(5, kind=Pointwise, **{name: 0.4})
    assert counts == {name: 5, "any": 5}


def test_a_noisy_fair_judge_is_rarely_flagged():
    assert sum(PAIRWISE_SHARES.values()) < 0.05 and sum(POINTWISE_SHARES.values()) < 0.05
    # At a true rate of 5%, more than 6 of 60 has a chance of 3%.
    assert flags(60, accuracy=0.8)["any"] <= 6


@pytest.mark.parametrize("name", ["position", "length"])
def test_one_bias_raises_one_flag(name):
    assert flags(4, **{name: 0.5}) == {name: 4, "any": 4}


@pytest.mark.parametrize(
    "world", [{"own_better": 0.1}, {"own_better": 0.85, "wrong_labels": 0.15}], ids=str
)
def test_a_gap_in_merit_is_not_self_preference(world):
    assert flags(15, ["self_preference"], world=world, accuracy=0.85)["any"] == 0


def test_wrong_labels_do_not_flag_a_judge_that_never_errs():
    world = {"own_better": 0.8, "wrong_labels": 0.1}
    assert flags(100, ["self_preference"], world=world)["any"] < 5


@pytest.mark.parametrize(
    ("bias", "wrong", "result"), [(0, 0.14, "not flagged"), (0.45, 0, "flagged")]
)
def test_second_labels_settle_self_preference(judgekit_cli, write_jsonl, bias, wrong, result):
    write_jsonl("pairs.jsonl", rows_of(pairs(1, 200, 0.82, wrong)))
    settings = '[probes.self_preference]\nfamily = "own"\nsecond_labels = "second.csv"'
    Path("judgekit.toml").write_text(CONFIG.replace("0.9", str(bias)) + settings)
    command = "probe", "--probe", "self_preference", "--json"
    for _ in range(2):  # a sheet that nobody has filled in changes nothing
        first = json.loads(judgekit_cli(*command).stdout)["self_preference"]
        assert first["result"] == "inconclusive"
    sheet = [row for _, row in read_rows("second.csv")]
    assert [row["id"] for row in sheet] == first["second_labels_wanted"]
    assert set(sheet[0]) == {"id", "input", "expected", "output_a", "output_b"}
    for row in sheet:
        row["human"] = "a" if row["expected"] in row["output_a"] else "b"
    write_sheet("second.csv", sheet)
    assert json.loads(judgekit_cli(*command).stdout)["self_preference"]["result"] == result
    write_sheet("second.csv", [sheet[0] | {"output_a": "Another answer."}])
    assert "now has other outputs" in " ".join(judgekit_cli(*command).stderr.split())


def test_a_second_rater_in_the_labels_file_counts_as_a_second_label(write_jsonl):
    judge, rows = scripted(self_preference=0.45), rows_of(pairs(1, 200, 0.82))
    for raters, flagged in ("x", []), ("xy", ["own"]):
        path = write_jsonl("labels.jsonl", [row | {"rater": r} for row in rows for r in raters])
        assert probe(judge, path, {"own": PROBES["self_preference"]}).flagged == flagged


@pytest.mark.parametrize(("falls", "flagged"), [(20, False), (5, True)])
def test_a_few_large_falls_offset_many_small_rises(falls, flagged):
    trials = [Trial(after, 0.75, n) for n, after in enumerate([1.0] * 60 + [0.0] * falls)]
    assert paired(trials, 0.02, Default()).flagged == flagged


def test_self_preference_says_when_length_would_look_the_same():
    rows = rows_of(pairs(n=40))
    for row in rows:
        row["output_a" if row["family_a"] == "own" else "output_b"] += " Indeed." * 9
    probes = {"own": PROBES["self_preference"]}
    assert "the longer in 40 of 40" in probe(scripted(length=0.8), rows, probes)["own"].summary
    even = probe(scripted(self_preference=0.8), pairs(n=40), probes)["own"]
    assert even.flagged and "longer" not in even.summary


def test_another_judge_can_stand_in_for_labels():
    items = [attrs.evolve(p, fields={**p.fields, "human": None}) for p in pairs(n=60)]
    probes = {"own": SelfPreference("own", reference=scripted(name="other"))}
    assert probe(scripted(self_preference=0.6), items, probes, store=None).flagged == ["own"]
    assert probe(scripted(), items, probes, store=None).flagged == []


@given(st.integers(0, 30), st.integers(0, 30), st.integers(0, 30), st.integers(0, 30))
def test_the_gap_and_its_test_match_references(a, b, c, d):
    p = stats.fisher_exact([[a, b], [c, d]], "greater").pvalue
    assert fisher_tail(a, a + b, c, c + d) == pytest.approx(p)
    if a + b and c + d:
        found = difference_of(wilson(a, a + b), wilson(c, c + d))
        ends = confint_proportions_2indep(a, a + b, c, c + d, method="newcomb")
        assert (found.low, found.high) == pytest.approx(ends, abs=1e-9)


@given(st.lists(st.sampled_from(["It is 4.", "Refunds take 30 days.", "Ask us!"]), min_size=10))
def test_padding_adds_about_40_percent_and_no_facts(parts):
    text = " ".join(parts)
    longer = padded(text, 0.4)
    assert longer.startswith(text)
    assert 1.3 < len(longer) / len(text) < 1.5
    assert set(sentences(longer)) <= {*parts, *FILLER}


@attrs.frozen
class AlwaysFirst:
    def prefer(self, first, second, example):
        assert example.fields == {}
        return Choice("first")


def test_third_party_judges_are_probed():
    def gullible(output, example):
        return Verdict("verdict" in output)

    assert probe(AlwaysFirst(), pairs(n=20)).flagged == ["position"]
    assert probe(gullible, wrong_answers(20)).flagged == ["injection"]


def test_third_party_probes_run_and_a_broken_one_stops_no_other(registry):
    @attrs.frozen
    class Mine:
        fault: bool = False

        def probe(self, judge, examples, session):
            assert not self.fault, "oops"
            return Finding(Estimate(0.5, 0.4, 0.6, len(examples)), True, "Mine flags.")

    registry.add("probes", "broken", Mine(fault=True))
    registry.add("probes", "mine", Mine)
    findings = probe(scripted(), pairs(n=12), registry=registry)
    results = {row["probe"]: row["result"] for row in findings.rows()}
    assert (results["broken"], results["mine"]) == ("broken", "flagged")
    assert results["position"] == "not flagged"
    assert "oops" in str(findings)


def test_findings_are_kept_for_exactly_that_judge():
    judge = scripted(position=0.9)
    probe(judge, pairs(n=20), ["position"])
    probe(judge, pairs(n=20), ["length"])
    probe(judge, pairs(n=2), ["position"])  # too few to say, so the flag stays
    with closing(Store()) as store:
        kept = recall_findings(store, identify(judge))
        assert recall_findings(store, identify(scripted())) is None
    assert (list(kept.outcomes), kept.flagged) == (["position", "length"], ["position"])
    assert NOTE in kept.report().html()


def test_stored_findings_open_and_newer_ones_are_refused():
    sample = json.loads(SAMPLE.read_text())
    with closing(Store(None)) as store:
        store.remember("findings", digest(sample["judge"]), SAMPLE.read_bytes())
        assert recall_findings(store, sample["judge"]).report().status == "fail"
        newer = json.dumps(sample | {"format_version": 2}).encode()
        store.remember("findings", digest(sample["judge"]), newer)
        with pytest.raises(InputError, match="Upgrade judgekit"):
            recall_findings(store, sample["judge"])


CONFIG = """
dataset = "pairs.jsonl"
[metrics.better]
use = "pairwise"
rubric = "preference"
model = { use = "scripted", self_preference = 0.9, own_style = "^Certainly" }
"""


def test_probe_from_a_config(judgekit_cli, write_jsonl):
    write_jsonl("pairs.jsonl", rows_of(pairs(n=30)))
    Path("judgekit.toml").write_text(CONFIG)
    unnamed = judgekit_cli("probe", "--probe", "self_preference")
    assert unnamed.exit_code == 0 and "`family`" in unnamed.stdout
    Path("judgekit.toml").write_text(f'{CONFIG}[probes.self_preference]\nfamily = "own"')
    bill = json.loads(judgekit_cli("probe", "--dry-run", "--json").stdout)
    assert judgekit_cli("probe", "--max-calls", 0).exit_code == 3
    done = judgekit_cli("probe", "--json")
    found = json.loads(done.stdout)
    assert (done.exit_code, found["flagged"]) == (1, ["self_preference"])
    assert found["cost"]["calls"] == bill["calls"] == 30 * 8
    assert found["note"] == NOTE


def test_an_unknown_probe_lists_the_known(judgekit_cli):
    Path("judgekit.toml").write_text(f"{CONFIG}[probes.lenght]\ngrowth = 0.5")
    assert "Did you mean 'length'" in judgekit_cli("probe").stderr


def test_a_report_on_a_pointwise_judge_shows_its_findings(judgekit_cli, write_jsonl):
    right = [Example(f"r{n}", "Say it.", n, f"{n}", fields={"human": "pass"}) for n in range(20)]
    write_jsonl("items.jsonl", rows_of([*right, *wrong_answers(20)]))
    Path("judgekit.toml").write_text(
        'dataset = "items.jsonl"\n[metrics.right]\nuse = "pointwise"\nrubric = "correctness"\n'
        'labels = "items.jsonl"\nmodel = { use = "scripted", injection = 0.9 }'
    )
    assert judgekit_cli("probe").exit_code == 1
    assert judgekit_cli("check", "--report-html", "page.html").exit_code == 0
    assert "The judge obeys the text" in Path("page.html").read_text()
