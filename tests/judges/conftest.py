import pytest

from mock_provider import MockProvider


@pytest.fixture
def mock(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-real-key")
    with MockProvider() as provider:
        yield provider
