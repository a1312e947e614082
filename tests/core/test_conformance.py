import random

import attrs
import pytest

from judgekit_core import Estimate, Grade, Verdict, conformance


@attrs.frozen
class Faulty:
    fault: str

    def grade(self, output, example):
        if self.fault == "raises":
            return Grade(passed=float(output) > 0)
        if self.fault == "text":
            return "yes"
        return Grade(score=random.random())


@pytest.mark.parametrize(
    ("fault", "promise"),
    [("raises", "made it raise"), ("text", "must return a Grade"), ("random", "same score twice")],
)
def test_the_kit_catches_a_faulty_grader(fault, promise):
    with pytest.raises(AssertionError, match=promise):
        conformance.check_grader(Faulty(fault))


class Overconfident:
    def rate(self, scores, clusters=None):
        mean = sum(scores) / len(scores) if scores else None
        return Estimate(mean, mean and mean - 0.01, mean and mean + 0.01)


class Silent:
    def judge(self, output, example):
        return Verdict(None)


def test_the_kit_catches_a_narrow_interval_and_a_silent_judge():
    with pytest.raises(AssertionError, match="covered the truth only"):
        conformance.check_stats_backend(Overconfident())
    with pytest.raises(AssertionError, match="with a reason"):
        conformance.check_judge(Silent())
