import asyncio
import os
from pathlib import Path

import pytest

from judgekit_core import Example, Session, Store
from judgekit_core.engine.calls import retries
from judgekit_judges import Pointwise
from mock_provider import MockProvider

RUBRIC = "---\nname: right\nversion: 1\n---\nThe answer is right.\n"


@pytest.fixture(autouse=True)
def no_real_provider(monkeypatch, in_scratch_folder):
    """Without a key, a model at its provider's own address refuses before it connects."""
    for name in [name for name in os.environ if name.startswith(("OPENAI_", "ANTHROPIC_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(retries, "FIRST_WAIT", 0.001)
    Path("rubric.md").write_text(RUBRIC)


@pytest.fixture(params=["openai", "anthropic"])
def api(request):
    return request.param


@pytest.fixture
def mock():
    with MockProvider() as mock:
        yield mock


@pytest.fixture
def judge_once(registry):
    """The verdict of a pointwise judge on one output, in a session of its own."""

    def judge(table, output="an answer", **settings):
        async def work():
            async with Session(Store(), **settings) as session:
                judge = Pointwise("rubric.md", registry.model(table))
                return await session.verdict(judge, output, Example("1", "a question"))

        return asyncio.run(work())

    return judge


@pytest.fixture
def project(write_jsonl):
    """Writes a config with a draft judge. Every third output is one that the mock fails."""

    def write(model, count=6, top="", more=""):
        rows = [
            {"id": str(n), "input": f"q{n}", "output": f"answer {n}" + " WRONG" * (n % 3 == 0)}
            for n in range(count)
        ]
        write_jsonl("data.jsonl", rows)
        Path("judgekit.toml").write_text(
            f'dataset = "data.jsonl"\n{top}\n[metrics.right]\nuse = "pointwise"\n'
            f'rubric = "rubric.md"\ndraft = true\nmodel = {model}\n{more}'
        )
        return [float(n % 3 != 0) for n in range(count)]

    return write


@pytest.fixture
def scores(read_jsonl):
    return lambda path="run.jsonl": [row["scores"]["right"] for row in read_jsonl(path)[1:]]
