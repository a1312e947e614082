import json
from pathlib import Path

import pytest

APP = """
import json, time
from pathlib import Path

from judgekit_core import Answer

HERE = Path(__file__).parent


def answer(question):
    state = json.loads((HERE / "state.json").read_text())
    number = int(question)
    if number in state.get("down", ()):
        raise ConnectionError("connection reset")
    time.sleep(state.get("seconds", 0))
    return state.get("wrong", "no") if number in state["broken"] else "yes"
"""
CONFIG = """
dataset = "golden.jsonl"
baseline = "baseline.jsonl"
[system]
use = "python"
function = "shop_app:answer"
in_process = true
{metrics}
[gate]
{gate}
"""
EXACT = '[metrics.right]\nuse = "exact"'


class Shop:
    """A project of 40 items whose system fails the last five, so that it scores 87.5%."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.baseline = folder / "baseline.jsonl"
        folder.mkdir(exist_ok=True)
        (folder / "shop_app.py").write_text(APP)
        self.items()
        self.config()
        self.system()

    def items(self, numbers=range(40), **edits):
        """`edits` maps a field to its new values by item number."""
        rows = [
            {"id": f"q{n}", "input": str(n), "expected": "yes"}
            | {field: values[n] for field, values in edits.items() if n in values}
            for n in numbers
        ]
        (self.folder / "golden.jsonl").write_text("".join(json.dumps(r) + "\n" for r in rows))

    def config(self, metrics=EXACT, gate=""):
        (self.folder / "judgekit.toml").write_text(CONFIG.format(metrics=metrics, gate=gate))

    def system(self, broken=(), **state):
        state["broken"] = [*broken, *range(35, 40)]
        (self.folder / "state.json").write_text(json.dumps(state))


@pytest.fixture
def shop(tmp_path, judgekit_cli):
    """The project in the current folder, with a saved baseline."""
    project = Shop(tmp_path)
    assert judgekit_cli("check", "--save-baseline").exit_code == 0
    return project
