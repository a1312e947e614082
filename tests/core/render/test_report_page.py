from pathlib import Path

import pytest
from playwright.sync_api import expect

from judgekit_core import Item, Report
from judgekit_core.api.report import Chart, Items, Table
from judgekit_core.results import Pair

SCRIPT = "</script><script>alert(1)</script><img src=x onerror=alert(2)><!--"
CLAIMS = {
    "passages": {"p": "🙂 The shop opens at nine."},
    "claims": [
        {"claim": "It opens at 9.", "supported": True, "passage": "p", "start": 11, "end": 24}
    ],
}


def pair(id, before, after, slice="plain", output="text", **fields):
    old, new = (Item(id, slice, output, {"m": score}, **fields) for score in (before, after))
    return Pair(old, new, worse=(before, after) == (1, 0), better=(before, after) == (0, 1))


PAIRS = [
    *(pair(f"same{n}", 1, 1) for n in range(200)),
    pair("fixed", 0, 1, details={"m": CLAIMS}),
    pair("a b&c#d", 1, None, reasons={"m": "the judge was cut off"}),
    pair(SCRIPT, 1, 0, SCRIPT, SCRIPT, reasons={"m": SCRIPT}),
    pair("always wrong", 0, 0),
]


@pytest.fixture
def report():
    chart = Chart(SCRIPT, "x", "y", {SCRIPT: [(0, 0.1), (1, 0.9)]}, {SCRIPT: 0.8})
    blocks = [Table(SCRIPT, [SCRIPT], [[SCRIPT]]), chart, Items(lambda: PAIRS)]
    return Report("Gate", "fail", SCRIPT, blocks)


@pytest.fixture
def opened(page, report):
    Path("report.html").write_text(report.html())
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(Path("report.html").resolve().as_uri())
    yield page
    assert {url.partition(":")[0] for url in requests} == {"file"}


def ids(page):
    return page.locator(".item .heading a")


def test_the_verdict_comes_first_and_text_stays_text(opened):
    assert opened.inner_text("main").startswith(f"FAIL Gate\n\n{SCRIPT}")
    expect(opened.locator(".item .output .value").first).to_have_text(SCRIPT)
    expect(opened.locator("img")).to_have_count(0)


def test_items_are_filtered_and_searched(opened):
    for name, shown in {
        "worse": [SCRIPT],
        "better": ["fixed"],
        "failed": [SCRIPT, "always wrong"],
        "unscored": ["a b&c#d"],
    }.items():
        opened.click(f"button[value={name}]")
        expect(ids(opened)).to_have_text(shown)
    opened.click("button[value=all]")
    opened.fill("input", "CUT OFF")
    expect(ids(opened)).to_have_text(["a b&c#d"])
    opened.fill("input", "")
    opened.select_option("select", SCRIPT)
    expect(ids(opened)).to_have_text([SCRIPT])


def test_every_item_has_a_link_that_opens_it(opened):
    opened.get_by_role("link", name="a b&c#d").click()
    opened.reload()
    expect(opened.locator(".linked .heading a")).to_have_text("a b&c#d")
    opened.goto(opened.url.partition("#")[0] + "#item=same199")
    expect(opened.locator(".linked .heading a")).to_have_text("same199")


def test_a_claim_shows_its_span(opened):
    expect(opened.locator("mark").first).to_have_text("opens at nine")


def test_it_follows_the_colour_scheme_and_can_be_switched(opened):
    def background():
        return opened.evaluate("getComputedStyle(document.body).backgroundColor")

    light = background()
    opened.emulate_media(color_scheme="dark")
    assert background() != light
    opened.click("#theme")
    assert background() == light


def test_it_works_inside_a_notebooks_page(page, report):
    from judgekit_core.render.html import to_notebook

    page.set_content(to_notebook(report))
    expect(page.frame_locator("iframe").locator(".item")).to_have_count(50)
