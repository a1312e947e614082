"""A model with a prompt template as the system under test."""

from pathlib import Path

import pytest

from judgekit_core import Example, Harness, InputError
from mock_provider import Reply, Status

ITEMS = [Example("1", "2+2", "4"), Example("2", "3+3", "6")]


@pytest.fixture
def system(mock, registry):
    return lambda **settings: registry.system("model", model=mock.table(), **settings)


@pytest.fixture
def harness(registry):
    return Harness({"exact": registry.grader("exact")}, concurrency=1)


def test_fields_fill_the_prompt_once(mock, system, harness):
    Path("system.md").write_text("Reply in {{ language }}.")
    template = system(
        prompt='{{context}}\n{{input}} {"a": {"b": 1}}', system_prompt_file="system.md"
    )
    item = Example("1", "{{language}}", "4", context=["one", "two"], fields={"language": "Welsh"})
    harness.run([item], template)
    assert [message["content"] for message in mock.seen[0].body["messages"]] == [
        "Reply in Welsh.",
        '[1] one\n\n[2] two\n{{language}} {"a": {"b": 1}}',
    ]


def test_outputs_are_cached_until_the_prompt_changes(mock, system, harness):
    for text, calls in [("A {{input}}", 2), ("A {{input}}", 2), ("B {{input}}", 4)]:
        Path("prompt.md").write_text(text)
        run = harness.run(ITEMS, system(prompt_file="prompt.md"))
        assert len(mock.seen) == calls
        assert run.header.system["settings"]["prompt"] == text


def test_a_dry_run_bills_the_system(mock, system, harness):
    assert harness.dry_run(ITEMS, system()).cost.calls == 2
    assert not mock.seen


def test_a_refusal_is_graded_and_a_failed_call_is_not(mock, system, harness):
    mock.script += [Reply("I cannot help.", "refusal"), Status(400, "too long")]
    refused, failed = harness.run(ITEMS, system()).items
    assert (refused.output, refused.scores["exact"]) == ("I cannot help.", 0)
    assert failed.scores["exact"] is None


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"prompt": "Answer {input}"}, "double braces"),
        ({"prompt": "{{inptu}}"}, "Did you mean 'input'"),
        ({"prompt": "{{expected}}"}, "unknown field"),
        ({"prompt": "{{human}}"}, "unknown field"),
        ({"prompt": "{{slice}}"}, "has no `slice`"),
        ({"prompt": "{{input}}", "prompt_file": "rubric.md"}, "not both"),
    ],
)
def test_a_bad_template_is_refused_before_any_call(mock, system, harness, settings, words):
    with pytest.raises(InputError, match=words):
        harness.run([Example("1", "q", "a", fields={"human": "pass"})], system(**settings))
    assert not mock.seen
