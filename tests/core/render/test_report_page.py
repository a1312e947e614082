from pathlib import Path

import pytest
from playwright.sync_api import expect

from judgekit_core import (
    Answer,
    Estimate,
    Grade,
    Harness,
    Intervals,
    Item,
    Message,
    Report,
    Scale,
    Scatter,
    Timeline,
    ToolCall,
    Traits,
    Try,
)
from judgekit_core.api.report import Chart, Items, Table
from judgekit_core.render import html
from judgekit_core.results import Pair
from judgekit_core.toolkit import side_by_side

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
    point = Estimate(0.5, 0.4, 0.6)
    scatter = Scatter(
        SCRIPT, "x", "y", [(SCRIPT, 1, point), ("b", 2, Estimate())], {SCRIPT}, SCRIPT
    )
    timeline = Timeline(SCRIPT, "y", [(SCRIPT, point), ("b", Estimate())], {0: SCRIPT})
    blocks = [
        Table(SCRIPT, ["id"], [[SCRIPT], ["same199"]]),
        chart,
        scatter,
        timeline,
        Items(lambda: PAIRS),
    ]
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


def test_a_link_keeps_the_list_and_its_filters(opened):
    before = ids(opened).all_inner_texts()
    link = ids(opened).nth(30)
    link.scroll_into_view_if_needed()
    place = link.bounding_box()
    link.click()
    assert (ids(opened).all_inner_texts(), link.bounding_box()) == (before, place)
    opened.locator("td").get_by_role("link", name="same199").click()
    expect(opened.locator(".linked .heading a")).to_have_text("same199")
    expect(opened.locator(".linked")).to_be_in_viewport()


@pytest.fixture
def show(page):
    def show(*blocks):
        page.set_content(Report("Run", blocks=blocks).html())
        return page

    return show


def alone(item):
    return Items(lambda: [Pair(None, item)])


def test_differences_are_marked_and_the_rest_is_folded(show):
    start = "def f(x):\n" + "".join(f"    x += {n}\n" for n in range(40))
    old, new = (Item("a", output=f"{start}    return x {sign} 1\n") for sign in "<>")
    page = show(Items(lambda: [Pair(old, new)]))
    expect(page.locator(".code del")).to_have_text(["<"])
    expect(page.locator(".code ins")).to_have_text([">"])
    expect(page.locator(".gap summary")).to_have_text(["39 unchanged lines"] * 2)
    page.locator(".gap summary").last.click()
    expect(page.locator(".gap .code")).to_be_visible()
    assert "".join(page.locator(".answer").last.locator(".code").all_text_contents()) == new.output


def test_each_try_has_its_own_output_and_reason(show):
    tries = Try("right", {"m": 1}), Try("wrong", {"m": 0}, {"m": "it is wrong"})
    page = show(alone(Item("a", None, "right", {"m": 0.5}, {"m": "it is wrong"}, tries=tries)))
    expect(page.locator(".try[open] .value")).to_have_text(["wrong", "it is wrong"])
    page.locator(".try summary").first.click()
    expect(page.locator(".try").first.locator(".value")).to_have_text(["right"])


@pytest.mark.parametrize(
    ("score", "lower", "scale", "text", "tone"),
    [
        (1, True, None, "m: fail", "fail"),
        (0, True, None, "m: pass", "pass"),
        (1, False, Scale("rating", bounds=(1, 5)), "m: 1 of 5", "plain"),
        (1231, True, None, "m: 1,231", "plain"),
        (1, True, Scale("quantity", "s"), "m: 1 s", "plain"),
    ],
)
def test_a_score_follows_its_scale_and_direction(show, score, lower, scale, text, tone):
    class Grader:
        __traits__ = Traits(lower_is_better=lower, scale=scale)

        def grade(self, output, example):
            return Grade(score=score)

    page = show(*Harness({"m": Grader()}).run([{"output": "x"}]).report().blocks)
    expect(page.locator(f".score .chip.{tone}")).to_have_text(text)
    expect(page.locator("button[value=failed]")).to_have_count(int(tone == "fail"))


def test_conversations_json_and_reasoning_are_laid_out(show):
    call = ToolCall("find", {"id": SCRIPT}, result='{"n":12345678901234567890,"a":[1.0]}')
    messages = Message("assistant", tool_calls=(call,)), Message("assistant", "Done.")
    chat = [{"role": "user", "content": "Find it."}]
    page = show(alone(Item("a", output="Done.", input=chat, messages=messages, reasoning="Hmm.")))
    expect(page.locator(".turn > .label")).to_have_text(["user", "assistant"])
    result = page.locator(".result .code").text_content()
    assert result == '{\n  "n": 12345678901234567890,\n  "a": [\n    1.0\n  ]\n}'
    expect(page.locator("img")).to_have_count(0)
    expect(page.get_by_text("Hmm.")).to_have_count(0)
    page.click(".reasoning summary")
    expect(page.get_by_text("Hmm.")).to_be_visible()


def test_each_paragraph_has_its_own_direction_and_font(show):
    text = "Answer: שלום עולם\nIn English, مرحبا is hello.\n[doc-1] مرحبا\n| a |\n```\nx\n```\nEnd"
    runs = show(alone(Item("a", output=text))).locator(".output .value > div")
    assert runs.evaluate_all("(runs) => runs.map((run) => `${run.className} ${run.dir}`)") == [
        *("prose rtl", "prose ltr", "prose rtl", "code table ltr", "code ltr", "prose ltr"),
    ]


def test_every_unsupported_claim_has_its_reason_and_any_other_details_show_as_json(show):
    claims = [{"claim": f"c{n}", "supported": False, "reason": f"why {n}"} for n in range(2)]
    details = {"m": {"claims": claims, "passages": {"p": "The source."}}}
    details["own"] = {"claims": [{"text": "x"}], "evidence": {"line": 3}}
    page = show(alone(Item("a", output="x", scores={"m": 0, "own": 0}, details=details)))
    expect(page.locator(".claim .muted")).to_have_text(["why 0", "why 1"])
    page.click(".context summary")
    page.click(".raw summary")
    expect(page.locator(".passage")).to_contain_text("The source.")
    expect(page.locator(".raw")).to_contain_text('"line": 3')


def test_runs_side_by_side_start_with_the_items_that_they_score_differently(show):
    harness = Harness({"m": lambda output, example: output == "x"})
    runs = {n: harness.run([{"id": "a", "output": "x"}, {"id": "b", "output": n}]) for n in "xyz"}
    page = show(side_by_side(runs))
    expect(ids(page)).to_have_text(["b", "a"])
    expect(page.locator(".item").first.locator(".output")).to_have_text([*"xyz"])


def test_a_page_that_is_full_says_so_and_keeps_what_got_worse(show, monkeypatch):
    monkeypatch.setattr(html, "MAX_BYTES", 2000)
    page = show(Items(lambda: PAIRS))
    expect(ids(page).first).to_have_text(SCRIPT)
    expect(page.locator(".count")).to_contain_text("do not fit on this page")


def test_a_long_plot_keeps_flagged_rows_and_names_its_colours(show):
    rows = [(f"s{n}", Estimate(0, -0.1, 0.1)) for n in range(300)]
    rows += [("slower", Estimate(0.2, 0.1, 0.3)), ("faster", Estimate(-0.2, -0.3, -0.1))]
    page = show(Intervals("m", rows, 0, lower_is_better=True, flagged={"s299"}))
    expect(page.locator(".name").nth(-3)).to_have_text("s299")
    expect(page.locator(".figure.worse")).to_have_text("+20.0 (+10.0 to +30.0)")
    for text in ("percentage points", "clearly worse", "clearly better", "200 of 302 rows"):
        expect(page.locator("figure")).to_contain_text(text)
    assert "%" not in page.locator("svg").last.text_content()


@pytest.mark.parametrize("repeats", [1, 2])
def test_an_item_shows_the_context_that_it_was_graded_on(show, repeats):
    rows = [{"id": id_, "input": id_, "context": ["[7] Given.", "Also."]} for id_ in "ab"]

    def system(question):
        return Answer("x", context=["Retrieved."] if question == "b" else None)

    harness = Harness({"m": lambda output, example: True}, repeats=repeats)
    page = show(side_by_side({"run": harness.run(rows, system)}))
    for summary in page.locator(".context summary").all():
        summary.click()
    expect(page.locator(".passage")).to_have_text(["[7] Given.", "[2]Also.", "[1]Retrieved."])


def test_a_direction_override_cannot_reverse_text(show):
    page = show(alone(Item("a", output="Pay \u202e001")))
    expect(page.locator(".output")).to_have_text("Pay \ufffd001")


def test_a_context_that_is_an_object_shows_as_json(show):
    page = show(alone(Item("a", output="x", dataset_context={"tier": 3})))
    page.click(".context summary")
    assert page.locator(".passage .code").text_content() == '{\n  "tier": 3\n}'
