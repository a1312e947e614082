"""`[variants]` laid over `[system]`."""

from pathlib import Path

import pytest

from judgekit_core import InputError, load_config
from judgekit_stats.workflow.variants import build_variants

MODEL = """
[system]
use = "model"
prompt = "Answer: {{input}}"
model = { use = "openai:large", input_price = 2, output_price = 8, max_tokens = 50 }
[variants.current]
"""


def build(text):
    Path("judgekit.toml").write_text(f'dataset = "items.jsonl"\n[metrics.m]\nuse = "exact"\n{text}')
    return build_variants(load_config())


def test_lists_give_their_combinations():
    for name in "ab":
        Path(f"{name}.md").write_text(name + " {{input}}")
    systems = build(
        MODEL + '[variants.grid]\nprompt_file = ["a.md", "b.md"]\nmodel.temperature = [0, 0.7]'
    )
    assert len(systems) == 5
    system = systems["grid(prompt_file=b.md, temperature=0.7)"]
    assert (system.prompt, system.prompt_file.name) == (None, "b.md")
    assert (system.model.temperature, system.model.input_price) == (0.7, 2)


def test_another_model_keeps_the_settings_but_not_the_prices():
    systems = build(MODEL + '[variants.v]\nmodel = ["openai:small", "scripted:other"]')
    small = systems["v(model=openai:small)"].model
    assert (small.name, small.max_tokens, small.input_price) == ("small", 50, None)
    assert systems["v(model=scripted:other)"].model.name == "other"


def test_a_setting_that_takes_a_list_needs_a_list_of_lists():
    systems = build(
        MODEL
        + '[variants.one]\nuse = "command"\ncommand = ["echo", "a"]\nwatch = ["*.toml"]\n'
        + '[variants.two]\nuse = "command"\ncommand = [["echo", "a"], ["echo", "b"]]\n'
        + '[variants.web]\nuse = "http"\nurl = "http://127.0.0.1/"\n'
        + 'body = { q = "{{input}}", stop = ["a", "b"] }'
    )
    assert list(systems) == ["current", "one", "two(command=#1)", "two(command=#2)", "web"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "two or more variants"),
        ("[variants.v]\npromt = 'x'", r"\[variants.v\].*promt"),
        ("[variants.v]\nprompt = []", "prompt is an empty list"),
        ("[variants.v]\nmodel.temperature = [1, 1]", "two variants are called"),
        (f"[variants.v]\nmodel.max_tokens = {list(range(1, 200))}", "over 100 variants"),
        ("[variants.v]\nuse = ['model', 'python']", "one kind of system"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(InputError, match=message):
        build(MODEL + text)
