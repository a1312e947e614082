"""Cards and bake-offs show their items as reports and the labelling page do."""

from playwright.sync_api import expect

from judgekit_core import Verdict
from judgekit_judges import Choice, bakeoff, calibrate_judge

LONG = "word " * 200 + "end"
CHAT = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]


class Lenient:
    async def judge(self, output, example, session):
        return Verdict(True, "It looks fine.")


class Shorter:
    async def prefer(self, first, second, example, session):
        return Choice("first" if len(first) < len(second) else "second", "It is shorter.")


def test_a_card_shows_every_mistake_in_full(page):
    chat = [*CHAT, {"role": "user", "content": "More"}, {"role": "assistant", "content": LONG}]
    rows = [{"id": n, "messages": chat, "expected": f"e{n}", "human": False} for n in range(15)]
    page.set_content(calibrate_judge(Lenient(), rows).report().html())
    expect(page.locator(".output")).to_have_text([LONG] * 15)
    first = page.locator(".item").first
    expect(first.locator(".turn .value")).to_have_text(["Hi", "Hello", "More"])
    expect(first.locator(".field .value")).to_have_text(
        ["e0", "people: fail; judge: pass", "It looks fine."]
    )


def test_a_pairwise_card_and_a_bake_off_show_their_pairs(page):
    pair = {"id": "q", "output_a": "It is not 4.", "output_b": "It is 4.", "human": "a"}
    sides = ([{"id": "q", "output": pair[f"output_{side}"]}] for side in "ab")
    for result in calibrate_judge(Shorter(), [pair]), bakeoff(*sides, Shorter(), draft=True):
        page.goto("about:blank")
        page.set_content(result.report().html())
        expect(page.locator(".output")).to_have_text(["It is not 4.", "It is 4."])
        expect(page.locator("del")).to_have_text("not")
        expect(page.locator(".remarks")).to_contain_text("It is shorter.")
