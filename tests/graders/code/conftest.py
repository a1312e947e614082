import textwrap

import pytest

from judgekit_core import Example
from judgekit_graders import Python


@pytest.fixture(scope="session")
def confined():
    return Python()


@pytest.fixture(scope="session")
def grade(confined):
    def grade(code, tests, grader=confined, **fields):
        fields["tests"] = textwrap.dedent(tests)
        return grader.grade(code, Example("1", fields.pop("input", None), fields=fields))

    return grade
