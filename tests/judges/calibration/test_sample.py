"""Which labels a card is measured on."""

import pytest

from judgekit_core import InputError
from judgekit_judges import Pointwise, Rubric, Scripted
from judgekit_judges.kinds.base import bind

JUDGE = Pointwise(Rubric("politeness", "1", "It is polite."), Scripted())


@pytest.mark.parametrize("criterion", [None, "polite", "politeness"])
def test_labels_may_name_the_metric_the_rubric_or_nothing(criterion):
    rows = [{"id": 1, "criterion": criterion, "label": "pass"}]
    assert len(bind(JUDGE).read_labels(rows, metric="polite")) == 1


def test_labels_for_another_metric_are_refused():
    rows = [{"id": 1, "criterion": "correct", "label": "pass"}]
    with pytest.raises(InputError, match="are for 'correct', and cannot calibrate 'polite'"):
        bind(JUDGE).read_labels(rows, metric="polite")
