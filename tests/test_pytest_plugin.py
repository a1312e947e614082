import subprocess
import sys
from pathlib import Path

TESTS = """
import sys

def test_nothing_is_loaded_until_it_is_used():
    assert not {"numpy", "judgekit_core"} & set(sys.modules)

def test_passing(judgekit):
    assert judgekit.gate({1: 1, 2: 0}, {1: 1, 2: 0}).status == "pass"

def test_blocked(judgekit):
    judgekit.gate(dict.fromkeys(range(42), 1), {n: n >= 6 for n in range(42)})

def test_refused(judgekit):
    from judgekit_judges import calibrate

    judgekit.require(calibrate(dict.fromkeys(range(99), 1), {n: n % 2 for n in range(99)}))

def test_no_verdict(judgekit):
    from judgekit_stats import compare

    judgekit.require(compare({1: 1}, {1: 0}))

def test_warned(judgekit):
    judgekit.gate({1: 1, 2: 1, 3: 0}, {1: 1, 3: 0}, shared=True)

def test_misconfigured(judgekit):
    judgekit.check("absent.toml")
"""


def test_gates_and_cards_fail_as_tests_with_their_report_and_no_traceback():
    Path("test_evals.py").write_text(TESTS)
    done = subprocess.run([sys.executable, "-m", "pytest", "-q"], capture_output=True, text=True)
    assert "4 failed, 3 passed" in done.stdout
    assert "JudgekitWarning: Removed since the baseline" in done.stdout
    for words in ("fell by 14.3 points", "Kappa is 0.000", "absent.toml: no such config"):
        assert words in done.stdout
    assert "def test_" not in done.stdout
