"""Whatever can change a plugin's results changes its identity, and its working state does not."""

import dataclasses
import importlib
import logging
import re
import sys
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path

import attrs
import numpy as np
import openai
import pytest

from judgekit_core import Traits, Verdict, identify
from judgekit_core.toolkit import traits_of
from judgekit_judges import Panel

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


@attrs.frozen
class Matches:
    pattern: str
    invert: bool = False

    def judge(self, output, example):
        return Verdict(bool(re.search(self.pattern, output)) != self.invert)


class Named:
    def __init__(self, word):
        self.word = word

    def __str__(self):
        return "a judge"

    def judge(self, output, example):
        return Verdict(self.word in output)


@pytest.mark.parametrize(
    ("one", "other"), [(Matches("a"), Matches("a", invert=True)), (Named("a"), Named("b"))]
)
def test_a_panel_counts_every_setting_of_its_judges(one, other):
    assert identify(Panel((one, Matches("z")))) != identify(Panel((other, Matches("z"))))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (re.compile("a"), re.compile("a", re.I)),
        (np.zeros(2000), np.eye(1, 2000, 1000)[0]),
        (Decimal("0.1"), Decimal("0.2")),
    ],
)
def test_a_librarys_value_counts_in_full(one, other):
    assert identify(Slotted(one)) != identify(Slotted(other))


class Reads:
    def __init__(self, path):
        self._path = path


@pytest.mark.parametrize("kind", [Slotted, Reads])
@pytest.mark.parametrize("setting", ["", "words.txt"])
def test_a_path_counts_by_its_content_and_not_by_its_place(kind, setting, tmp_path):
    def holding(folder, text):
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / "words.txt").write_text(text)
        return identify(kind(tmp_path / folder / setting))

    assert holding("laptop", "good") == holding("ci", "good") != holding("ci", "poor")


def test_settings_named_like_traits_are_only_settings():
    @dataclasses.dataclass
    class Colliding:
        wraps: bool = True
        references: int = 3
        revision: str = "main"
        identity: Callable = dict
        prepare: Callable = str.strip

    assert traits_of(Colliding()) == Traits()
    assert identify(Colliding())["version"].startswith("source")
    assert identify(Colliding()) != identify(Colliding(references=4))


def test_a_subclass_can_raise_the_revision_that_its_base_declares():
    class Base:
        __traits__ = Traits(revision=1, workers=2)

    class Changed(Base):
        revision = 2

    assert traits_of(Changed()) == Traits(revision=2, workers=2)


USES = """
import words
from helpers import clean

LIMIT = 3


class Judge:
    limit = LIMIT

    @staticmethod
    def known(text):
        return text in words.KNOWN

    def judge(self, output, example):
        return self.known(clean(output))
"""
PROJECT = {
    "uses.py": USES,
    "words.py": "KNOWN = ['yes']",
    "helpers.py": "def clean(text):\n    return text.strip()\n\ndef other():\n    return 1\n",
}


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("'yes'", "'maybe'", False),
        ("strip", "lower", False),
        ("LIMIT = 3", "LIMIT = 4", False),
        ("return 1", "return 2", True),
    ],
)
def test_what_a_class_imports_from_its_project_is_part_of_it(registry, old, new, same):
    def written(folder, change):
        Path(folder).mkdir()
        for name, text in PROJECT.items():
            Path(folder, name).write_text(change(text))
        return registry.at(folder).judge("uses:Judge")

    before, after = written("a", str), written("b", lambda text: text.replace(old, new))
    assert (identify(before) == identify(after)) is same


def test_code_without_source_still_has_an_identity():
    def typed(word):
        exec(f"class Judge:\n    def judge(self, o, e):\n        return {word!r} in o", space := {})
        return identify(space["Judge"]())

    assert typed("a") == typed("a") != typed("b")


def test_an_unchanged_plugin_keeps_the_identity_that_its_stored_cards_have(judge_of):
    assert identify(judge_of("stored"))["version"] == "source 8fdb556863f0"
