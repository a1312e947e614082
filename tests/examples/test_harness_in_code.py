import runpy
from pathlib import Path

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "harness_in_code.py"


def test_the_rounding_change_is_blocked_and_nothing_is_written(capsys):
    assert runpy.run_path(str(EXAMPLE))["result"].status == "fail"
    assert "total in slice large fell by 65.0 points" in capsys.readouterr().out
    assert list(Path().iterdir()) == []
