"""Requests and replies, checked against the official SDKs."""

import anthropic
import openai
import pydantic
import pytest
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from openai.types.chat import ChatCompletion
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming

from judgekit_core import Message, Request, ToolCall, Usage
from judgekit_judges import Anthropic, OpenAI
from mock_provider import Reply, verdict

TOOL = {"name": "find", "description": "Finds an order.", "parameters": {"type": "object"}}
CALLS = (ToolCall("find", {"order": 7}, result="shipped"), ToolCall("find", {"order": 8}))
HISTORY = (Message("user", "Where are 7 and 8?"), Message("assistant", "", "", CALLS))
KEY = "sk-planted-0123456789abcdef"


def consumed(value):
    """Pydantic validates an iterable only as it is read."""
    if isinstance(value, dict):
        return {key: consumed(part) for key, part in value.items()}
    return value if isinstance(value, str | int | float) else [consumed(part) for part in value]


@pytest.mark.parametrize(
    ("model", "params"),
    [
        (OpenAI("m"), CompletionCreateParamsNonStreaming),
        (Anthropic("m"), MessageCreateParamsNonStreaming),
    ],
)
def test_a_request_has_only_fields_that_the_sdk_knows(model, params):
    request = Request("Thanks", "Be brief.", {"type": "object"}, messages=HISTORY, tools=(TOOL,))
    body, _ = model.body(request, ())
    adapter = pydantic.TypeAdapter(params)
    assert consumed(adapter.validate_python(body)) == body
    assert "shipped" in str(body) and "not run" in str(body)


def test_the_headers_are_those_of_the_sdk(api, mock, judge_once, monkeypatch):
    for name, value in {"API_KEY": KEY, "BASE_URL": mock.base_url(api), "ORG_ID": "org-1"}.items():
        monkeypatch.setenv(f"{api.upper()}_{name}", value)
    judge_once(f"{api}:m")
    [ours] = mock.seen
    if api == "openai":
        with openai.OpenAI() as client:
            client.chat.completions.create(**ours.body)
    else:
        with anthropic.Anthropic() as client:
            client.messages.create(**ours.body)
    theirs = mock.seen[1]
    names = ("Authorization", "Content-Type", "anthropic-version", "OpenAI-Organization")
    assert [ours.headers.get(n) for n in names] == [theirs.headers.get(n) for n in names]
    assert ours.body == theirs.body


def test_tool_calls_are_read_from_openais_type():
    def call(id, arguments):
        return {"id": id, "type": "function", "function": {"name": "f", "arguments": arguments}}

    custom = {"id": "c", "type": "custom", "custom": {"name": "sql", "input": "select 1"}}
    message = {"role": "assistant", "tool_calls": [call("a", '{"n": 7}'), call("b", "{n"), custom]}
    choice = {"index": 0, "finish_reason": "tool_calls", "message": message}
    reply = ChatCompletion(id="1", created=1, model="m", object="chat.completion", choices=[choice])
    completion = OpenAI("m").completion(reply.model_dump(), {})
    assert completion.problem is None
    assert completion.tool_calls == (
        ToolCall("f", {"n": 7}, "a"),
        ToolCall("f", "{n", "b"),
        ToolCall("sql", "select 1", "c"),
    )


def test_tool_calls_and_thinking_are_read_from_anthropics_type():
    reply = anthropic.types.Message(
        id="1",
        type="message",
        role="assistant",
        model="m",
        stop_reason="tool_use",
        usage={"input_tokens": 5, "output_tokens": 9},
        content=[
            {"type": "thinking", "thinking": "Look it up.", "signature": "s"},
            {"type": "tool_use", "id": "a", "name": "find", "input": {"order": 7}},
        ],
    )
    read = Anthropic("m").completion(reply.model_dump(), {})
    assert (read.problem, read.reasoning, read.usage) == (None, "Look it up.", Usage(5, 9))
    assert read.tool_calls == (ToolCall("find", {"order": 7}, "a"),)


@pytest.mark.parametrize("thinking", [verdict(True), [{"type": "text", "text": verdict(True)}]])
def test_content_as_a_list_of_parts_is_read_without_its_reasoning(mock, judge_once, thinking):
    texts = [{"type": "text", "text": half} for half in (verdict(False)[:9], verdict(False)[9:])]
    message = {"content": [{"type": "thinking", "thinking": thinking}, *texts]}
    mock.script += [Reply(None, merge={"choices": [{"message": message}]})]
    assert judge_once(mock.table()).passed is False
