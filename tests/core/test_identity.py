"""Whatever can change a plugin's results changes its identity, and its working state does not."""

import importlib
import logging
import sys
from pathlib import Path

import attrs
import openai
import pytest

from judgekit_core import identify

MODULE = """
from pathlib import Path

WORDS = ["good"]
PROMPT = Path("prompt.txt").read_text()
SEEN = []
UNUSED = 1


def has_word(text):
    return any(word in text for word in WORDS)


class Judge:
    def judge(self, output, example):
        SEEN.append(output)
        return has_word(PROMPT + output)
"""


@pytest.fixture
def judge_of(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)

    def load(name, source=MODULE, prompt="Is it?"):
        Path("prompt.txt").write_text(prompt)
        Path(f"{name}.py").write_text(source)
        importlib.invalidate_caches()
        monkeypatch.delitem(sys.modules, name, raising=False)
        return importlib.import_module(name).Judge()

    return load


@pytest.mark.parametrize(
    ("change", "same"),
    [
        ({"source": MODULE.replace('"good"', '"bad"')}, False),
        ({"source": MODULE.replace("any(", "all(")}, False),
        ({"prompt": "Is it not?"}, False),
        ({"source": MODULE.replace("UNUSED = 1", "UNUSED = 2")}, True),
    ],
)
def test_what_a_class_uses_from_its_module_is_part_of_it(judge_of, change, same):
    before = judge_of("judge_before")
    before.judge("An output", None)
    assert (identify(before) == identify(judge_of("judge_after", **change))) is same


class Private:
    def __init__(self, word):
        self._word, self._calls = word, 0

    def judge(self, output, example):
        self._calls += 1


class Slotted:
    __slots__ = ("word",)

    def __init__(self, word):
        self.word = word


@attrs.frozen
class Stopping:
    stop_token: str
    access_token: str = "made-up-credential"


@pytest.mark.parametrize("kind", [Private, Slotted, Stopping])
def test_a_setting_counts_however_it_is_kept(kind):
    assert identify(kind("<|endoftext|>")) != identify(kind("Yes")) == identify(kind("Yes"))
    assert "made-up" not in str(identify(kind("Yes")))


def test_a_counter_is_no_setting():
    used = Private("a")
    used.judge("An output", None)
    assert identify(used) == identify(Private("a"))


def test_a_private_value_is_not_shown():
    assert "made-up" not in str(identify(Private("made-up-credential")))


def test_an_sdk_client_counts_by_its_address_and_stays_small():
    def holding(port, key):
        client = openai.OpenAI(api_key=key, base_url=f"http://127.0.0.1:{port}/v1")
        return identify(Slotted([client, logging.getLogger("judge")]))

    assert holding(1, "one key") == holding(1, "another") != holding(2, "one key")
    assert len(str(holding(1, "one key"))) < 300
