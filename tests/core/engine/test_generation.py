"""Each answer is parsed once, with its latency, tokens and cost."""

import asyncio
import sys

import pytest
from openai.types.chat import ChatCompletionChunk

from judgekit_core import Answer, Completion, Harness, Request, Traits, Usage, load_run
from judgekit_core.engine.systems.command import split_command
from judgekit_core.toolkit import Replay

THINKING = "<think>Maybe Oslo?</think>It is Bergen."
CALL = {"id": "1", "type": "function", "function": {"name": "look", "arguments": "{}"}}
CHAT = [
    {"role": "user", "content": "Oslo?"},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "1", "content": "Oslo"},
    {"role": "assistant", "content": "It is Bergen."},
]


def graded(rows, system=None, **settings):
    """The saved run, and what a grader was given for each item."""
    seen = []

    def grader(output, example):
        seen.append((output, example.response))
        return True

    return load_run(Harness({"m": grader}, **settings).run(rows, system).path), seen


@pytest.mark.parametrize(
    ("row", "system", "reasoning", "tools"),
    [
        ({"output": THINKING}, None, "Maybe Oslo?", []),
        ({"messages": CHAT}, None, "", ["look"]),
        ({"input": "q"}, lambda q: THINKING, "Maybe Oslo?", []),
        ({"input": "q"}, lambda q: Answer(None, messages=CHAT), "", ["look"]),
        ({"input": "q"}, lambda q: iter(["<think>Maybe", " Oslo?</think>It is Bergen.", None]),
         "Maybe Oslo?", []),
    ],
)  # fmt: skip
def test_graders_get_the_final_text_and_the_parts_also_in_a_replay(row, system, reasoning, tools):
    run, [(output, response)] = graded([{"id": "a", **row}], system)
    assert (output, response.reasoning) == ("It is Bergen.", reasoning)
    assert [call.name for call in response.tool_calls] == tools
    assert (response.seconds is None) == (system is None)
    assert graded([{"id": "a", **row}], Replay.of(run))[1] == [(output, response)]


def test_a_column_called_messages_that_is_no_conversation_is_left_alone():
    [item], _ = graded([{"output": "text", "messages": 3}])
    assert (item.output, item.messages) == ("text", ())


def test_an_sdk_stream_keeps_its_usage_and_the_answers_context():
    def chunk(delta, **more):
        choice = {"index": 0, "delta": delta, "finish_reason": None if delta else "stop"}
        kind = "chat.completion.chunk"
        return ChatCompletionChunk(
            id="1", created=0, model="m", object=kind, choices=[choice], **more
        )

    async def stream():
        yield chunk({"role": "assistant", "content": "Ber"})
        yield chunk({"content": "gen"})
        yield chunk({}, usage={"prompt_tokens": 7, "completion_tokens": 2, "total_tokens": 9})

    [item], _ = graded([{"input": "q"}], lambda q: Answer(stream(), ["passage"], cost=0.5))
    assert (item.output, item.context, item.usage, item.cost) == (
        "Bergen", ["passage"], Usage(7, 2), 0.5,
    )  # fmt: skip


@pytest.mark.parametrize("returns_everything", [False, True])
def test_a_script_is_answered_turn_by_turn_with_the_history(returns_everything):
    def system(history):
        reply = {"role": "assistant", "content": "/".join(turn["content"] for turn in history)}
        return Answer([*history, reply] if returns_everything else reply["content"], cost=1)

    [item], _ = graded([{"id": "a", "turns": ["x", "y"]}], system)
    assert [(message.role, message.text) for message in item.messages] == [
        ("user", "x"), ("assistant", "x"), ("user", "y"), ("assistant", "x/x/y"),
    ]  # fmt: skip
    assert (item.output, item.cost, list(item.references)) == ("x/x/y", 2, ["turns"])


class Model:
    __traits__ = Traits(revision=1, price=lambda usage: usage.output, requests_per_minute=120)

    async def complete(self, request, session):
        await asyncio.sleep(0.02)
        return Completion("text", usage=Usage(10, 3))


class Asking:
    model = Model()

    async def generate(self, example, session):
        return (await session.ask(self.model, Request(example.id))).text


def test_session_calls_give_tokens_cost_and_a_latency_without_queueing():
    rows = [{"id": n} for n in range(3)]
    first, _ = graded(rows, Asking(), timeout=0.7)  # the third waits a second for the rate limit
    assert all(0.02 <= seconds < 0.7 for seconds in first.columns.seconds)
    cached, _ = graded(rows, Asking())
    assert (len(first.columns.seconds), cached.columns.seconds, cached.header.reused) == (3, [], 3)
    for run in (first, cached):
        assert (run.columns.tokens, run.columns.dollars) == ([13] * 3, [3] * 3)


def test_a_system_sees_weight_and_note_but_no_label():
    row = {"input": "q", "weight": 2, "note": "fragile", "human": "pass"}
    [item], _ = graded([row], lambda example: " ".join(example.fields))
    assert item.output == "weight note"


def test_a_windows_command_line_keeps_its_backslashes():
    line = r'python tools\run.py "C:\Program Files\x" #1'
    words = ["python", r"tools\run.py", r"C:\Program Files\x", "#1"]
    assert split_command(line, windows=True) == words
    assert split_command(r"python my\ file.py", windows=False) == ["python", "my file.py"]


@pytest.mark.parametrize(
    ("text", "written", "setting"),
    [("café – 5 €", "cp1252", None), ("café 東京", "utf-8", None), ("да", "cp1251", "cp1251")],
)
def test_a_commands_output_is_read_in_its_encoding(registry, text, written, setting):
    code = f"import sys; sys.stdout.buffer.write({text.encode(written)!r})"
    system = registry.system("command", command=[sys.executable, "-Sc", code], encoding=setting)
    assert graded([{"input": ""}], system)[0].items[0].output == text
