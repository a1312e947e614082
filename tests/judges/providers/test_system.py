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
        ({"tools": [{"description": "Adds."}]}, "no `name`"),
        ({"tools_file": "rubric.md"}, "not JSON"),
    ],
)
def test_a_bad_template_is_refused_before_any_call(mock, system, harness, settings, words):
    with pytest.raises(InputError, match=words):
        harness.run([Example("1", "q", "a", fields={"human": "pass"})], system(**settings))
    assert not mock.seen


@pytest.mark.parametrize(
    "reply", [Reply(None, "length"), Reply("<think>It is 4, or", "length"), Status(503)]
)
def test_unfinished_reasoning_and_outages_are_unscored(api, mock, registry, harness, reply):
    mock.answer = lambda seen: reply if seen.prompt == "2+2" else "6"
    broken, fine = harness.run(ITEMS, registry.system("model", model=mock.table(api))).items
    assert (broken.scores["exact"], fine.scores["exact"]) == (None, 1)
    assert ("503" if reply == Status(503) else "reasoning used up") in broken.error


def test_a_truncated_answer_is_graded(mock, system, harness):
    mock.answer = lambda _: Reply("It is", "length")
    assert harness.run(ITEMS, system()).scores("exact") == {"1": 0, "2": 0}


def test_messages_are_sent_as_messages(api, mock, registry, harness):
    chat = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Hello"},
        {"role": "assistant", "content": "Hi"},
        {"role": "user", "content": [{"type": "text", "text": "2+2 {{id}}"}]},
    ]
    system = registry.system("model", model=mock.table(api), prompt="Q: {{input}}")
    harness.run([Example("1", chat, "4")], system)
    body = mock.seen[0].body
    assert body["messages"][-3:] == [*chat[1:3], {"role": "user", "content": "Q: 2+2 {{id}}"}]
    assert body.get("system", body["messages"][0]["content"]) == "Be brief."


def test_an_image_is_not_dropped_silently(mock, system, harness):
    content = [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}]
    [item] = harness.run(
        [Example("1", [{"role": "user", "content": content}], "4")], system()
    ).items
    assert (item.scores["exact"], mock.seen) == (None, [])
    assert "only text" in item.error


def test_a_script_keeps_tool_calls_reasoning_tokens_and_cost(api, mock, registry, harness):
    Path("tools.json").write_text('[{"name": "add", "input_schema": {"type": "object"}}]')
    mock.script += [
        Reply(None, calls={"add": {"a": 2}}, tokens=(100, 10)),
        Reply("4", reasoning="Perhaps 5.", tokens=(200, 20)),
    ]
    model = mock.table(api, input_price=1, output_price=10)
    system = registry.system("model", model=model, tools_file="tools.json")
    script = [{"id": "1", "turns": ["Add 2 and 2.", "Well?"], "expected": "4"}]
    [item] = harness.run(script, system).items
    assert (item.output, item.reasoning, item.scores["exact"]) == ("4", "Perhaps 5.", 1)
    assert [(c.name, c.arguments) for m in item.messages for c in m.tool_calls] == [
        ("add", {"a": 2})
    ]
    assert (item.usage.input, item.usage.output, item.cost) == (300, 30, pytest.approx(0.0006))
    second = mock.seen[1].body
    assert "add" in str(second["tools"]) and "call_add" in str(second["messages"][1:3])
    [again] = harness.run(script, system).items
    assert (again.messages, len(mock.seen)) == (item.messages, 2)
