"""Both pages on real outputs, in Chromium and Firefox, at laptop and phone widths.

Set JUDGEKIT_SCREENSHOTS to a folder to keep a picture of each.
"""

import os
import shutil
from pathlib import Path

import pytest

import firefox
from judgekit_core import Grade, Harness
from judgekit_judges import open_sitting, serving
from judgekit_stats import compare

SIZES = {"laptop": {"width": 1366, "height": 768}, "phone": {"width": 390, "height": 720}}
CONFIG = """\
dataset = "items.jsonl"
[metrics.good]
use = "pointwise"
rubric = "{}"
model = {{ use = "scripted" }}
"""
SETTLED = """new Promise(function poll(done) {
  document.body.ariaBusy === "true" ? setTimeout(poll, 20, done) : done();
})"""


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def tab(request, tmp_path_factory):
    if request.param == "chromium":
        yield request.getfixturevalue("browser").new_page()
    elif program := shutil.which("firefox-esr") or shutil.which("firefox"):
        with firefox.launch(program, tmp_path_factory.mktemp("profile")) as opened:
            yield opened
    else:
        pytest.skip("Firefox is not installed")


@pytest.fixture(params=["tau_airline", "humaneval", "expertqa"])
def sides(request, data, read_jsonl):
    """The data set's name, and a few of its items with two real answers each."""
    folder = data / request.param
    if request.param == "tau_airline":
        rows = read_jsonl(folder / "conversations.jsonl")
        old, new = ([row for row in rows if row["trial"] == trial][:4] for trial in (0, 1))
    elif request.param == "humaneval":
        outputs = {row["id"]: row["output"] for row in read_jsonl(folder / "outputs.jsonl")}
        rows = read_jsonl(folder / "items.jsonl")[:4]
        old = [row | {"output": row["input"] + row["expected"]} for row in rows]
        new = [row | {"output": outputs[row["id"]]} for row in rows]
    else:
        new = sorted(read_jsonl(folder / "items.jsonl"), key=lambda row: -len(row["context"]))[:4]
        old = [row | {"output": row["output"].rpartition(". ")[0]} for row in new]
    return request.param, old, new


@pytest.fixture
def at_each_size(tab, request):
    def visit(url):
        for name, size in SIZES.items():
            tab.set_viewport_size(size)
            tab.goto("about:blank")
            tab.goto(url)
            tab.evaluate(SETTLED)
            if folder := os.environ.get("JUDGEKIT_SCREENSHOTS"):
                tab.screenshot(path=Path(folder, f"{request.node.name}-{name}.png"))
            assert tab.evaluate("document.documentElement.scrollWidth") <= size["width"]
            yield size

    return visit


def box(tab, selector):
    return tab.evaluate(f"document.querySelector('{selector}').getBoundingClientRect().toJSON()")


def test_report(tab, sides, at_each_size):
    name, old, new = sides
    harness = Harness({"m": lambda output, example: Grade(True)})
    baseline, candidate = harness.run(old), harness.run(new)
    Path("report.html").write_text(compare(baseline, candidate).report().html())
    for size in at_each_size(Path("report.html").resolve().as_uri() + f"#item={new[1]['id']}"):
        assert 0 <= box(tab, ".linked")["top"] < size["height"] / 2
        assert box(tab, ".controls")["bottom"] <= box(tab, ".linked")["top"]
        assert tab.evaluate("document.querySelectorAll('.linked :is(ins, del)').length")
        wanted = {"tau_airline": ".turn .call", "humaneval": ".output .code", "expertqa": ".gap"}
        assert tab.evaluate(f"document.querySelectorAll('{wanted[name]}').length")


def test_labelling(tab, sides, at_each_size, write_jsonl):
    rubric = "faithfulness" if sides[0] == "expertqa" else "correctness"
    write_jsonl("items.jsonl", sides[2])
    Path("judgekit.toml").write_text(CONFIG.format(rubric))
    with serving(sitting := open_sitting(rater="first")) as served:
        for size in at_each_size(served.url):
            item = box(tab, "#item")
            assert item["height"] > 0.6 * size["height"]
            assert box(tab, ".output")["top"] < item["bottom"] - 60
        for key in ("n", "f", "Enter", "p"):
            tab.keyboard.press(key)
            tab.evaluate(SETTLED)
    assert [(mark.choice, mark.note) for mark in sitting.marks.values()] == [("pass", "f")]
