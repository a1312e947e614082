"""A component's working method and traits are read once, in every documented form."""

import functools

import attrs
import pytest

from judgekit_core import InputError, JudgeNotCalibrated, Traits, identify
from judgekit_core.toolkit import adapt_grader, adapt_judge, traits_of


@attrs.frozen
class Plain:
    workers: int = 4

    revision = 3
    references = ["tests"]  # noqa: RUF012

    def fingerprint(self):
        return "v1"

    def identity(self):
        return {"mode": "strict"}

    async def grade(self, output, example, session):
        return True


def test_plain_attributes_declare_traits():
    traits = traits_of(Plain())
    assert (traits.workers, traits.references, traits.fingerprint()) == (4, ("tests",), "v1")
    identity = dict(identify(Plain()))
    assert identity.pop("fingerprint")
    assert identity == {"use": "plain", "version": "3", "settings": {"mode": "strict"}}


def test_beside_declared_traits_no_setting_is_a_trait():
    @attrs.frozen
    class Staffing:
        workers: int = 500
        __traits__ = Traits(revision=1)

    assert traits_of(Staffing()) == Traits(revision=1)


def test_an_adapter_knows_how_to_call_and_keeps_the_identity():
    def short(output, example, limit=3):
        return len(output) <= limit

    bound = functools.partial(short, limit=1)
    for grader, flags in ((Plain(), (True, True)), (bound, (False, False))):
        adapter = adapt_grader(grader)
        assert (adapter.is_async, adapter.takes_session) == flags
        assert adapt_grader(adapter) is adapter
        assert identify(adapter) == identify(grader)
    assert adapt_grader(bound).call("ab", None) is False


def test_a_pairwise_judge_is_no_grader():
    class Longer:
        def prefer(self, first, second, example):
            raise NotImplementedError

    assert adapt_judge(Longer()).traits.kind == "pairwise"
    with pytest.raises(JudgeNotCalibrated):
        adapt_grader(Longer())


@pytest.mark.parametrize(("value", "message"), [(42, "not a grader"), (Plain, "Give an instance")])
def test_what_is_no_grader_is_refused(value, message):
    with pytest.raises(InputError, match=message):
        adapt_grader(value)
