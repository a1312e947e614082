"""`judgekit audit`, on data whose noise is known."""

import json
import random

import pytest
from scipy import stats

from judgekit_core import Decision, InputError, init_project
from judgekit_stats import audit

# Ten items differ between the two runs, so each rerun deals ten fair coins.
TWO_RUNS = [dict.fromkeys(range(100), 1), {id: int(id >= 10) for id in range(100)}]


class AnyDrop:
    def decide(self, comparison):
        return Decision("fail" if comparison.change().drop > 0 else "pass", ["it fell"])


def test_rates_match_the_binomial():
    found = audit(TWO_RUNS, reruns=1500)
    blocks, drops = stats.binom.sf([8, 6], 10, 0.5)  # 9 to 1 blocks, and 7 to 3 warns
    assert found.false_blocks.low < blocks < found.false_blocks.high
    assert found.warnings.low < drops - blocks < found.warnings.high
    assert (found.real_blocks, found.real_pairs) == (1, 2)
    assert [item.id for item in found.flakiest] == list("0123456789")
    power = [point.for_good.value for point in found.power]
    assert power == sorted(power)
    assert power[0] < 0.2 < 0.9 < power[-1]
    # By the normal approximation: (1.96 + 0.84)**2 * 0.145 / 0.05**2 = 455.
    assert 330 < found.items_needed < 650


def test_a_third_party_gate_and_clusters():
    found = audit(TWO_RUNS, AnyDrop(), reruns=2000, drop=0.2)
    assert found.false_blocks.low < stats.binom.sf(5, 10, 0.5) < found.false_blocks.high
    together = audit(TWO_RUNS, AnyDrop(), reruns=400, clusters={id: id // 10 for id in range(100)})
    assert together.false_blocks.low < 0.5 < together.false_blocks.high


def test_rechecks_add_power():
    draw = random.Random(0)
    runs = [{id: int(id >= 30 or draw.random() < 0.5) for id in range(150)} for _ in range(8)]
    plain, rechecked = (audit(runs, reruns=60, rechecks=n, drop=0.1).power[1] for n in (0, 3))
    assert rechecked.for_good.low > plain.for_good.high


def test_a_block_for_unscored_items_catches_no_drop():
    found = audit([TWO_RUNS[0], TWO_RUNS[1] | dict.fromkeys(range(20))], reruns=5)
    assert (found.false_blocks.value, found.items_needed) == (1, None)


def test_bad_input():
    with pytest.raises(InputError, match="at least 2 tries"):
        audit(TWO_RUNS[0])
    with pytest.raises(InputError, match="different items"):
        audit([{"a": 1}, {"b": 1}])


def test_the_command_runs_a_config(judgekit_cli):
    init_project(".")
    done = judgekit_cli("audit", "--reruns", 20, "--json", "--report-html", "audit.html")
    found = json.loads(done.stdout)
    assert (done.exit_code, found["tries"], found["false_blocks"]["value"]) == (0, 4, 0)
    assert "deterministic" in found["notes"][0]


def test_the_command_takes_a_tables_unit(judgekit_cli, write_jsonl):
    runs = [
        write_jsonl(f"{by}.jsonl", [{"id": n, "score": by * (n + 1)} for n in range(40)])
        for by in (1, 1.1)
    ]
    options = ["--lower-is-better", "score", "--reruns", 5, "--drop", 0.9, "--json"]
    plain, timed = (judgekit_cli("audit", *runs, *options, *more) for more in ([], ["--unit", "s"]))
    assert [json.loads(done.stdout)["real_blocks"] for done in (plain, timed)] == [1, 0]


def test_the_saving_from_stopping_early():
    steady = [dict.fromkeys(range(1000), 1)] * 2
    found = audit(steady, reruns=20)
    assert found.stopping.saving == pytest.approx(1000 / 150)
    assert found.stopping.power.value == found.stopping.full_power.value == 1
    assert "would make 6.7 times fewer calls" in str(found)
    assert audit(TWO_RUNS, AnyDrop(), reruns=1).stopping is None
