"""A card does not outlive a change to a file that the judge reads by itself."""

from pathlib import Path

import pytest

JUDGE = """
from pathlib import Path

class Judge:
    def __init__(self, seat: int = 0):
        self.seat = seat

    def judge(self, output, example):
        with open("calls", "a") as calls:
            calls.write(".")
        return Path("banned.txt").read_text() not in output
"""
FINGERPRINT = """
    def fingerprint(self):
        return Path("banned.txt").read_text()
"""
CONFIG = """
dataset = "golden.jsonl"
[metrics.polite]
labels = "labels.jsonl"
"""
ALONE = 'use = "manners:Judge"'
PANEL = f'use = "panel"\njudges = [{{ {ALONE}, seat = 1 }}, {{ {ALONE}, seat = 2 }}]'


@pytest.mark.parametrize(
    ("use", "declares", "calls"),
    [(ALONE, "", 60 + 20), (ALONE, FINGERPRINT, 0), (PANEL, "", 160), (PANEL, FINGERPRINT, 0)],
    ids=["alone", "fingerprint", "panel", "panel with fingerprints"],
)
def test_a_judge_whose_data_file_changes_cannot_pass_a_broken_change(
    judgekit_cli, write_jsonl, use, declares, calls
):
    def answer(text):
        write_jsonl("golden.jsonl", [{"id": n, "output": f"{text} {n}"} for n in range(20)])

    labels = [
        {"id": n, "output": f"{'go away' * (n % 2)} {n}", "human": not n % 2} for n in range(60)
    ]
    write_jsonl("labels.jsonl", labels)
    Path("manners.py").write_text(JUDGE + declares)
    Path("judgekit.toml").write_text(CONFIG + use)
    Path("banned.txt").write_text("go away")
    answer("Welcome")
    assert judgekit_cli("check", "--save-baseline").exit_code == 0
    Path("calls").write_text("")
    assert judgekit_cli("check").exit_code == 0
    assert len(Path("calls").read_text()) == calls

    answer("go away")
    Path("banned.txt").write_text("something else")
    refused = judgekit_cli("check")
    assert (refused.exit_code, "Judge refused" in refused.stdout) == (1, True)

    Path("banned.txt").write_text("go away")
    assert "polite fell by 100.0 points" in judgekit_cli("check").stdout
