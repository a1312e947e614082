"""No gate accepts a generated case until a person has reviewed it."""

from pathlib import Path

import pytest

from judgekit_core import Example
from judgekit_core.toolkit import blind

CONFIG = """
dataset = "golden.jsonl"
[system]
use = "python"
function = "string:capwords"
[metrics.same]
use = "exact"
[variants.a]
[variants.b]
"""


def cases(reviewer):
    rows = [{"id": n, "input": "hi", "expected": "Hi", "generated_by": "m"} for n in range(30)]
    return [row | {"reviewed_by": "r" if row["id"] else reviewer} for row in rows]


@pytest.mark.parametrize(
    "command",
    [
        "check",
        "check --save-baseline",
        "check --stop-early",
        "rank",
        "gate good.jsonl run.jsonl",
        "gate run.jsonl good.jsonl",
        "report good.jsonl run.jsonl",
        "rank good.jsonl run.jsonl",
    ],
)
def test_one_unreviewed_case_is_refused(command, judgekit_cli, write_jsonl):
    Path("judgekit.toml").write_text(CONFIG)
    write_jsonl("golden.jsonl", cases("r"))
    assert judgekit_cli("run", "--out", "good.jsonl").exit_code == 0
    write_jsonl("golden.jsonl", cases(" "))
    assert "not yet reviewed: 1." in judgekit_cli("run", "--out", "run.jsonl").stdout
    done = judgekit_cli(*command.split())
    assert done.exit_code == 2
    assert "1 generated case that no person has reviewed" in done.stderr
    assert not Path("baseline.jsonl").exists()


def test_a_judge_is_not_shown_where_a_case_came_from():
    fields = {"quote": "q", "source": "a.md", "tone": "dry", "reviewed_by": "r"}
    assert blind(Example("1", fields=fields | {"generated_by": "m"})).fields == {"tone": "dry"}
    assert blind(Example("1", fields=fields)).fields.keys() == {"quote", "source", "tone"}
