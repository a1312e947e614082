import shutil
from pathlib import Path

import pytest

from mock_provider import MockProvider


@pytest.fixture
def mock(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-real-key")
    with MockProvider() as provider:
        yield provider


@pytest.fixture
def faq(tmp_path):
    """The FAQ example, with its labels and its trained classifier, in the test's folder."""
    faq = Path(__file__).resolve().parents[2] / "examples" / "faq"
    shutil.copytree(faq, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".judgekit"))
    return tmp_path
