"""The litellm provider, in a process that can reach nothing but the mock."""

import json
import os
import subprocess
import sys
from pathlib import Path

from mock_provider import Reply, Status, verdict

KEY = "sk-planted-0123456789abcdef"
GUARDED = """
import atexit, json, sys

port, blocked = int(sys.argv.pop(1)), []

def guard(event, arguments):
    if event in ("socket.connect", "socket.sendto"):
        target = arguments[1]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        target = arguments[:2]
    else:
        return
    if target != ("127.0.0.1", port):
        blocked.append(str(target))
        raise OSError("blocked")

sys.addaudithook(guard)
atexit.register(lambda: open("blocked.json", "w").write(json.dumps(blocked)))
from judgekit_core.cli import main
main()
"""


def test_calls_reach_the_model_and_nothing_else(mock, project, read_jsonl):
    """Three of LiteLLM's providers, with a retry, a dropped parameter and an echoed key."""
    faults = {"second": [Status(503), Status(400, "temperature is not supported")]}

    def answer(seen):
        if pending := faults.get(seen.body["model"]):
            return pending.pop(0)
        text = verdict("WRONG" not in str(seen.body["messages"]), KEY)
        return Reply(text, tokens=(1000, 100))

    def model(name, api="openai", **settings):
        url = mock.base_url(api)
        return mock.toml("litellm", name, base_url=url, api_key_env="TEAM_CREDENTIAL", **settings)

    mock.answer = answer
    judge = 'use = "pointwise"\nrubric = "rubric.md"\ndraft = true\nmodel = '
    more = f"[metrics.second]\n{judge}{model('hosted_vllm/second')}\n"
    more += f"[metrics.third]\n{judge}{model('anthropic/claude-haiku-4-5', 'anthropic')}\n"
    keyless = mock.toml("litellm", "openai/fourth", base_url=mock.base_url("openai"))
    more += f"[metrics.fourth]\n{judge}{keyless}\n"
    expected = project(model("openai/first"), 3, top="concurrency = 1", more=more)
    Path(".env").write_text("LITELLM_LOG=DEBUG\n")
    env = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
    done = subprocess.run(
        [sys.executable, "-c", GUARDED, mock.url.rpartition(":")[2], "run", "--json", "--out", "r"],
        env=env | {"TEAM_CREDENTIAL": KEY, "OPENAI_API_KEY": "sk-only-for-the-vendor"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(Path("blocked.json").read_text()) == []
    header, *items = read_jsonl("r")
    for metric in ("right", "second", "third", "fourth"):
        assert [item["scores"][metric] for item in items] == expected
    assert "temperature" not in items[0]["details"]["second"]["sent"]
    assert (header["cost"]["calls"], len(mock.seen)) == (14, 14)
    assert header["cost"]["input_tokens"] == 12000
    assert mock.seen[0].headers["Authorization"] == f"Bearer {KEY}"
    assert not any("only-for-the-vendor" in str(seen.headers) for seen in mock.seen)
    assert KEY not in done.stdout + done.stderr + Path("r").read_text()
    assert json.loads(done.stdout) and done.stderr == ""
