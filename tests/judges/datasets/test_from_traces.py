"""`dataset from-traces`, on files that each project's own libraries wrote (traces/record.py)."""

import csv
import json
from functools import reduce
from pathlib import Path

import pytest

from judgekit_core import Answer, Harness, load_dataset
from judgekit_core.toolkit import parse_messages, span_attributes
from judgekit_graders import Cost, Latency, Tokens, ToolCalls
from judgekit_judges import dataset_from_traces

TRACES = Path(__file__).parent / "traces"
LANGFUSE = ["langfuse.json", "langfuse-traces.jsonl"]
FULL = ["genai.jsonl", "openinference.jsonl", *LANGFUSE]
EVERY = [*FULL, "genai-bare.jsonl", "genai-older.jsonl"]


def cases(source, **settings):
    return dataset_from_traces(source, None, **settings).cases


def span(trace, *texts, start=0, **attributes):
    """A model's span in the older GenAI form. The texts alternate between user and assistant."""
    for n, text in enumerate(texts[:-1]):
        attributes[f"gen_ai.prompt.{n}.role"] = ("user", "assistant")[n % 2]
        attributes[f"gen_ai.prompt.{n}.content"] = text
    attributes["gen_ai.completion.0.content"] = texts[-1]
    times = {"startTimeUnixNano": (start + 1) * 10**9, "endTimeUnixNano": (start + 3) * 10**9}
    return {"traceId": trace, "spanId": f"{trace}-{start}", "attributes": attributes} | times


@pytest.mark.parametrize("name", EVERY)
def test_one_item_for_each_conversation(name):
    orders, policy, broken, outage = cases(TRACES / name)
    assert (orders["input"], orders["turns"]) == ("Where is my order?", ["It is 104."])
    messages = parse_messages(orders["messages"])
    assert [m.role[0] for m in messages] == list("suauaa")
    calls = [(c.name, c.arguments, c.result) for m in messages for c in m.tool_calls]
    assert calls == [("find_order", {"order": 104}, "shipped")]
    replies = ["Order 104 has shipped.", "Ten days.", "I cannot find order 999.", ""]
    assert [case["output"] for case in (orders, policy, broken, outage)] == replies


@pytest.mark.parametrize("name", FULL)
def test_context_failed_calls_and_slices(name):
    found = cases(TRACES / name, by="metadata.topic", expect_calls=True)
    assert [case["slice"] for case in found] == ["orders", "policy", "broken", "outage"]
    assert found[1]["context"] == [{"id": "refunds", "text": "Refunds take 10 days."}]
    assert parse_messages(found[2]["messages"])[2].tool_calls[0].is_error
    run = Harness({"tools": ToolCalls()}).run(found)
    assert [item.scores["tools"] for item in run] == [1, 1, 1, 0]  # the last gave no answer


@pytest.mark.parametrize("name", FULL[1:])
def test_the_input_is_what_the_user_typed_and_not_the_prompt(name):
    assert cases(TRACES / name)[1]["input"] == "How long do refunds take?"


@pytest.mark.parametrize("name", EVERY)
def test_latency_tokens_and_cost_reach_their_metrics(name):
    dataset_from_traces(TRACES / name)
    run = Harness({"s": Latency(), "tokens": Tokens(), "cost": Cost()}).run("draft.jsonl")
    assert [item.scores["tokens"] for item in run] == [330, 110, 220, None]
    costs = [0.003, 0.001, 0.002, None] if name in LANGFUSE else [None] * 4
    assert [item.scores["cost"] for item in run] == costs
    assert 0.15 < run.items[0].scores["s"] < 1  # three calls to a mock that took 50 ms for each


def test_a_new_version_gets_the_users_turns_and_nothing_of_the_recorded_answer():
    seen = []

    class Agent:
        def generate(self, example):
            seen.append(example)
            return Answer("No.", messages=[])

    orders = cases(TRACES / "langfuse.json", expect_calls=True)[:1]
    [item] = Harness({"tools": ToolCalls(), "cost": Cost()}).run(orders, Agent())
    assert item.scores == {"tools": 0, "cost": None}
    assert [m["content"] for m in seen[1].input] == ["Where is my order?", "No.", "It is 104."]
    assert not any(example.output or example.get("messages") for example in seen)


def test_a_csv_export_and_spans_in_any_order_or_repeated():
    rows = json.loads((TRACES / "langfuse.json").read_text())["data"]
    with Path("export.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, sorted({key for row in rows for key in row}))
        writer.writeheader()
        for row in rows[::-1] + rows:
            writer.writerow({k: json.dumps(v) if type(v) is dict else v for k, v in row.items()})
    assert cases("export.csv") == cases(TRACES / "langfuse.json")


def test_the_console_exporters_indented_spans():
    lines = (TRACES / "genai-bare.jsonl").read_text().splitlines()
    Path("out.txt").write_text("\n".join(json.dumps(json.loads(one), indent=4) for one in lines))
    assert cases("out.txt") == cases(TRACES / "genai-bare.jsonl")


def test_nested_openinference_attributes(write_jsonl):
    [export] = map(json.loads, (TRACES / "openinference.jsonl").read_text().splitlines())
    spans = [one for scope in export["resourceSpans"][0]["scopeSpans"] for one in scope["spans"]]
    for one in spans:
        flat, one["attributes"] = span_attributes(one), {}
        for key, value in flat.items():
            *path, last = key.split(".")
            reduce(lambda at, name: at.setdefault(name, {}), path, one["attributes"])[last] = value
    assert cases(write_jsonl("t.jsonl", spans)) == cases(TRACES / "openinference.jsonl")


def test_real_agent_conversations_are_rebuilt_from_their_model_calls(data, read_jsonl, write_jsonl):
    chats = [row["messages"] for row in read_jsonl(data / "tau_airline/conversations.jsonl")][:30]
    calls = [
        {"id": "g", "traceId": f"{n}-{at}", "type": "GENERATION", "startTime": at + 1}
        | {"input": chat[:at], "output": message}
        for n, chat in enumerate(chats)
        for at, message in enumerate(chat)
        if message["role"] == "assistant"
    ]

    def made(chat):
        return str([(c.name, c.arguments) for m in parse_messages(chat) for c in m.tool_calls])

    found = cases(write_jsonl("t.jsonl", calls))
    assert sorted(made(case["messages"]) for case in found) == sorted(map(made, chats))


def test_two_users_who_start_alike_stay_apart(write_jsonl):
    spans = [span("a", "Hi", "Hello"), span("b", "Hi", "Hello", start=1)]
    spans += [span(id, "Hi", "Hello", id, "Bye", start=60) for id in "cd"]
    found = cases(write_jsonl("t.jsonl", spans))
    assert sorted((case["turns"], case["latency"]) for case in found) == [(["c"], 4), (["d"], 4)]


def test_a_session_is_joined_when_the_server_keeps_the_history(write_jsonl):
    priced = {"session.id": "s", "llm.cost.total": 0.5}
    spans = [span("a", "Yes", "Sure?", **priced), span("b", "Yes", "Done", start=9, **priced)]
    [case] = cases(write_jsonl("t.jsonl", spans))
    assert [m["content"] for m in case["messages"]] == ["Yes", "Sure?", "Yes", "Done"]
    assert case["cost"] == 1


def test_a_repeat_is_dropped_but_another_answer_is_kept_in_one_cluster(write_jsonl):
    spans = [span("a", "Hi", "Hello"), span("b", " hi", "Hello"), span("c", "Hi", "Go away")]
    draft = dataset_from_traces(write_jsonl("t.jsonl", spans))
    assert draft.reasons() == {"it is a duplicate": 1}
    first, second = load_dataset("draft.jsonl")
    assert (second.output, second.cluster) == ("Go away", first.cluster)


def test_a_sample_keeps_rare_slices_and_follows_its_seed(write_jsonl):
    spans = [span(str(n), f"Q{n}", "A", tier="rare" if n < 3 else "usual") for n in range(100)]
    path = write_jsonl("t.jsonl", spans)
    first, again, other = (cases(path, by="tier", sample=10, seed=seed) for seed in (0, 0, 1))
    assert [case["slice"] for case in first] == ["rare"] * 3 + ["usual"] * 7
    assert first == again != other


def test_no_secret_reaches_the_draft_or_the_report(judgekit_cli):
    key = "sk-" + "Ab3" * 12
    text = (TRACES / "openinference.jsonl").read_text()
    for word in ("shipped", "bookshop", "10 days", "my order"):
        text = text.replace(word, f"{word} {key} ")
    Path("t.jsonl").write_text(text)
    done = judgekit_cli("dataset", "from-traces", "t.jsonl", "--sample", 3)
    assert done.exit_code == 0
    assert key not in done.output + Path("draft.jsonl").read_text()


def test_traces_without_content_are_counted_with_the_remedy(judgekit_cli, write_jsonl):
    bare = {"traceId": "a", "spanId": "b", "attributes": {"gen_ai.request.model": "m"}}
    done = judgekit_cli("dataset", "from-traces", write_jsonl("t.jsonl", [bare]))
    assert (done.exit_code, Path("draft.jsonl").exists()) == (3, False)
    assert "CAPTURE_MESSAGE_CONTENT" in done.stdout


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ('{"input": "Hi"}', [], "has no spans"),
        ('{}\n{"resourceSpans": [', [], "line 2: not JSON"),
        ("[" * 5000 + "]" * 5000, [], "nested too deeply"),
        (json.dumps(span("a", "Hi", "Hello", tier="x")), ["--by", "teir"], "tier"),
        ("{}", ["--sample", "0"], "1 or more"),
    ],
    ids=range(5),
)
def test_bad_input_is_refused(judgekit_cli, content, options, message):
    Path("t.json").write_text(content)
    done = judgekit_cli("dataset", "from-traces", "t.json", *options)
    assert (done.exit_code, message in done.stderr) == (2, True), done.stderr
