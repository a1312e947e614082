import json
import textwrap
from pathlib import Path

import pytest

from judgekit_core.engine.calls import retries


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr(retries, "FIRST_WAIT", 0.0005)


@pytest.fixture
def project(write_jsonl):
    """Writes `app.py` and a config whose items expect their input in upper case."""

    def write(source, inputs="abc", system='use = "python"\nfunction = "app:answer"', **settings):
        rows = [{"id": text, "input": text, "expected": text.upper()} for text in inputs]
        write_jsonl("golden.jsonl", rows)
        Path("app.py").write_text(textwrap.dedent(source))
        top = "".join(f"{name} = {json.dumps(value)}\n" for name, value in settings.items())
        Path("judgekit.toml").write_text(
            f'{top}dataset = "golden.jsonl"\n[system]\n{system}\n[metrics.m]\nuse = "exact"\n'
        )

    return write
