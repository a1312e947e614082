import json
import re
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from judgekit_core import Estimate, Grade, Harness
from judgekit_core.api.report import Intervals, Table, Text
from judgekit_core.render.report import Report

HOSTILE = [
    "<script>alert(1)</script>",
    "<img src=x onerror=alert(1)>",
    "![x](http://example.invalid/x.png) [x](http://example.invalid)",
    "a | b\n\n# heading\n```\n- item",
    "**bold** _slanted_ `code` ~~gone~~ &amp; \\",
    "[bold red]markup[/] \x1b[2J\x1b]0;title\x07",
    "1. first",
    "---",
]
OWN_TOKENS = {"heading", "paragraph", "inline", "table", "thead", "tbody", "tr", "th", "td"}


def holding(text):
    table = Table("", [text, "b"], [[text, text]], ["fail"])
    return Report("Gate", "fail", text, [Text(text), table])


def shown_by_github(markdown):
    """The text that a reader sees, having checked that it made no markup."""
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)
    assert {re.sub("_(open|close)$", "", token.type) for token in tokens} <= OWN_TOKENS
    assert sum(token.type == "heading_open" for token in tokens) == 1
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} == {"text"}
    return "\n".join(child.content for child in inline)


@pytest.mark.parametrize("text", HOSTILE[:5])
def test_markdown_shows_text_as_it_is(text):
    shown = shown_by_github(holding(text).markdown())
    assert " ".join(text.split()) in shown.replace("\u2060", "")


@given(st.lists(st.sampled_from([*"\\`*_[]()<>|~#!-+=.:&1a \n\t\r", *HOSTILE])).map("".join))
def test_no_text_becomes_markdown(text):
    shown_by_github(holding(text).markdown())


def test_markdown_mentions_nobody_and_links_nowhere():
    text = "@octocat @org/team &#64;x #12 GH-3 https://example.invalid www.example.invalid :+1:"
    shown = shown_by_github(holding(text).markdown())
    assert not re.search(r"@\w|#\d|GH-|://|www\.|:\+1:", shown)


def test_markdown_fits_in_a_comment_with_the_verdict_first():
    tables = [Table(f"t{n}", ["a", "b"], [["語" * 900] * 2] * 100) for n in range(40)]
    markdown = Report("Gate", "fail", "It got worse.", tables).markdown()
    assert len(markdown.encode()) < 65_536
    assert markdown.startswith("## ❌ Gate: FAIL\n\nIt got worse.")


def test_the_terminal_obeys_neither_markup_nor_escapes():
    text = holding(HOSTILE[5]).text()
    assert "[bold red]markup[/]" in text
    assert not re.search("[\x1b\x07]", text)


@given(st.text())
def test_junit_is_well_formed_whatever_the_text(text):
    root = ElementTree.fromstring(holding(text).junit())
    assert (root.get("tests"), root.get("failures")) == ("2", "2")


@pytest.mark.parametrize(
    ("status", "finished", "counts"),
    [("pass", True, ("0", "0")), ("warn", True, ("0", "0")), ("fail", False, ("0", "2"))],
)
def test_junit_agrees_with_the_exit_code(status, finished, counts):
    report = Report("Gate", status, "", [Table("", ["a"], [["row"]], ["fail"])], finished=finished)
    root = ElementTree.fromstring(report.junit())
    assert (root.get("failures"), root.get("errors")) == counts


def test_a_plot_copes_with_what_cannot_be_estimated():
    rows = [("none", Estimate()), ("point", Estimate(0.5)), ("flat", Estimate(1, 1, 1))]
    assert "not estimable" in Report("Run", blocks=[Intervals("m", rows)]).html()


def test_a_run_shows_in_a_notebook_and_gives_rows():
    rows = [{"id": "a", "output": HOSTILE[0], "slice": "overall"}, {"id": "b", "output": "x"}]
    run = Harness({"m": lambda output, example: Grade(passed=output == "x")}).run(rows)
    assert [row["score.m"] for row in run.rows()] == [0, 1]
    assert run._repr_html_().count("<") == 2  # the frame's own tags
    figures = json.loads(run.report().json())["metrics"]["m"]
    assert (figures["total"], figures["slices"]["overall"]["total"]) == (2, 1)
