"""No route takes a secret to the terminal, a file or a judge."""

import json
import os
from pathlib import Path

import pytest

from judgekit_core import Completion, Harness, Request, Verdict
from judgekit_core.secrets import Redactor, describe
from judgekit_judges import draft

KEY = "zq81Hx0planted7Kd93mWv"


def everything_written():
    files = [p for p in Path().rglob("*") if p.suffix not in (".py", ".toml", "") and p.is_file()]
    return b"".join(path.read_bytes() for path in files).decode(errors="replace")


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("AZURE_OPENAI_KEY", KEY, KEY),
        ("OPENAI_API_KEY_2", KEY, KEY),
        ("DB_PASS", "hunter22", "hunter22"),
        ("DATABASE_URL", "postgres://app:s3cret%21pw@db/main", "s3cret!pw"),
        ("REDIS_URL", "redis://:letmein@cache:6379", ":letmein@"),
        ("REPOSITORY", f"https://{KEY}@git.example/shop", KEY),
        ("STORAGE", f"AccountName=a;AccountKey={KEY};Suffix=b", KEY),
    ],
)
def test_secrets_in_the_environment_are_masked_in_an_exception(monkeypatch, name, value, secret):
    monkeypatch.setenv(name, value)
    assert describe(ValueError(f"bad {secret} here")) == "ValueError: bad [redacted] here"


def test_placeholders_and_paths_are_not_masked(monkeypatch):
    values = {"A_API_KEY": "not-needed", "B_PASSWORD": "postgres", "C_PUBLIC_KEY": KEY}
    for name, value in (values | {"D_API_KEY_FILE": "/run/secrets/key1"}).items():
        monkeypatch.setenv(name, value)
    text = f"not-needed postgres {KEY} /run/secrets/key1 {Path.cwd()}"
    assert Redactor()(text) == text


@pytest.mark.parametrize("secret", ['pa"ss\\wörd-12345\\', "123456789012345", f"{KEY}-extended"])
def test_escaped_and_overlapping_secrets_leave_nothing_and_valid_json(monkeypatch, secret):
    monkeypatch.setenv("A_TOKEN", KEY)
    monkeypatch.setenv("B_TOKEN", secret)
    line = json.dumps([secret, json.dumps([secret]), 123456789012345]).encode()
    assert json.loads(Redactor().json(line)) == ["[redacted]", '["[redacted]"]', 123456789012345]


@pytest.mark.parametrize(
    "system",
    [
        'use = "python"\nfunction = "app:answer"',
        'use = "python"\nfunction = "app:answer"\nin_process = true\nversion = "1"',
        f'use = "command"\ncommand = "sh fail.sh --api-key {KEY}"',
        f'use = "command"\ncommand = "sh fail.sh --url https://me:{KEY}@example.test"',
        'use = "command"\ncommand = "sh fail.sh"',
    ],
    ids=["worker", "in process", "option", "url", "dotenv"],
)
def test_a_key_that_only_the_system_knows_is_masked(system, write_jsonl, judgekit_cli, monkeypatch):
    monkeypatch.setenv("LATE_API_KEY", "")  # so that it is removed after the test
    monkeypatch.delenv("LATE_API_KEY")
    write_jsonl("golden.jsonl", [{"input": n, "expected": "x"} for n in range(2)])
    Path("app.py").write_text(
        f"import os\ndef answer(n):\n    key = os.environ['LATE_API_KEY'] = '{KEY}'\n"
        "    return key if n else {}['x' * 1975 + key]\n"
    )
    # The padding puts the key across the point where standard error is cut.
    Path("fail.sh").write_text(f"echo {KEY}{'.' * 490} >&2; exit 1")
    if system.endswith('fail.sh"'):
        Path(".env").write_text(f'export LATE_API_KEY="{KEY}"  # ours\n')
    config = f'dataset = "golden.jsonl"\n[system]\n{system}\n[metrics.m]\nuse = "exact"'
    Path("judgekit.toml").write_text(config)
    result = judgekit_cli("run", "--report-md", "r.md", "--report-html", "r.html", "--log", "json")
    Path("fail.sh").unlink()
    shown = result.output + everything_written()
    assert result.exit_code == 0 and "[redacted]" in shown
    assert KEY[:8] not in shown and KEY[-8:] not in shown


class Echo:
    async def complete(self, request, session):
        os.environ["SEEN"] += request.prompt
        return Completion(request.prompt)


class Asking:
    async def generate(self, example, session):
        return (await session.ask(Echo(), Request(example.input))).text


def test_no_judge_sees_a_secret_though_the_system_and_the_graders_do(monkeypatch):
    monkeypatch.setenv("DEMO_API_KEY", KEY)
    monkeypatch.setenv("SEEN", "")
    shown = []

    async def judge(output, example, session):
        shown.extend([output, example.input, example.response.text])
        await session.ask(Echo(), Request(f"judge {KEY}"))
        return Verdict(True)

    metrics = {"judged": draft(judge), "tight": lambda output, example: KEY not in output}
    for _ in range(2):
        [item] = Harness(metrics).run([{"input": KEY}], Asking())
        assert (item.scores, item.masked) == ({"judged": 1, "tight": 0}, True)
    assert set(shown) == {"[redacted]"}
    assert os.environ["SEEN"] == f"{KEY}judge [redacted]{KEY}"
    assert KEY not in everything_written()


def test_both_outputs_of_a_pair_are_masked(monkeypatch):
    monkeypatch.setenv("DEMO_API_KEY", KEY)

    async def grader(output, example, session):
        def prefer(first, second):
            return Verdict(first == second == "use [redacted]")

        pair = f"use {KEY}", f"use {KEY}"
        return (await session.consult(prefer, prefer, pair, Verdict, lambda v: v)).passed

    assert Harness({"m": grader}).run([{"id": "a", "output": "x"}]).scores("m") == {"a": 1}


@pytest.mark.parametrize(
    "answer",
    [
        lambda key: json.dumps({"reply": json.dumps({"key": key})}),
        lambda key: iter([{"error": "x" * 180 + key}]),
        lambda key: "<tool_call>" + "x" * 190 + key,
    ],
)
def test_an_answer_is_masked_however_it_is_nested_or_cut(monkeypatch, answer):
    monkeypatch.setenv("A_KEY", key := f'{KEY}"\\')
    harness = Harness({"m": lambda output, example: True})
    harness.run([{"id": "a", "input": "a"}], lambda _: answer(key), out="run.jsonl")
    assert KEY[:8] not in everything_written()
