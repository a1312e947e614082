import pytest

from judgekit_core import Example, InputError, Response, Scale, Usage
from judgekit_core.toolkit import traits_of

ITEM = Example("1", response=Response("ok", seconds=0.25, usage=Usage(30, 12), cost=0.0))


@pytest.mark.parametrize(
    ("name", "settings", "score", "unit"),
    [
        ("latency", {}, 0.25, "s"),
        ("tokens", {}, 42, "tokens"),
        ("tokens", {"count": "output"}, 12, "tokens"),
        ("cost", {}, 0, "USD"),
    ],
)
def test_scores_the_figure_in_its_unit(registry, name, settings, score, unit):
    grader = registry.grader(name, percentile=95, **settings)
    assert grader.grade("ok", ITEM).value == score
    assert traits_of(grader).scale == Scale("quantity", unit, percentile=95)
    assert traits_of(grader).lower_is_better


@pytest.mark.parametrize("name", ["latency", "tokens", "cost"])
def test_a_missing_figure_is_unscored_and_not_zero(registry, name):
    for response in None, Response("ok"):
        grade = registry.grader(name).grade("ok", Example("1", response=response))
        assert grade.value is None and grade.reason


@pytest.mark.parametrize("percentile", [0.95, 100])
def test_a_bad_percentile_is_refused(registry, percentile):
    with pytest.raises(InputError, match="such as 95"):
        registry.grader("latency", percentile=percentile)
