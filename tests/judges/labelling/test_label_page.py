"""The page in a real browser, against servers that these tests start."""

import contextlib
import http.client
import json
import signal
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from judgekit_core.api.errors import InputError
from judgekit_judges.labelling.project import open_sitting
from judgekit_judges.labelling.queue import Mark
from judgekit_judges.labelling.server import serving
from judgekit_stats.labels import read_labels


def on_disk():
    return [item.label for item in read_labels("labels.jsonl")]


def ask(url, method="GET", body=None, **headers):
    address = urlsplit(url)
    with contextlib.closing(http.client.HTTPConnection(address.netloc)) as connection:
        connection.request(method, address.path, body, headers)
        response = connection.getresponse()
        return response.status, response.read()


def test_a_sitting_by_keyboard(project, page, rater):
    project()
    with serving(open_sitting(rater="ann", size=5)) as served:
        rater.visit(served.url)
        expect(page.locator("#rubric")).to_have_text("The sum\nis right.", use_inner_text=True)
        rater.press("p", "F", "s", "p", "u", "Control+f")
        assert on_disk() == [True, False, None, None, None]
        expect(page.locator("#count")).to_have_text("2 of 5 labelled, 1 skipped")
        rater.press("n", *"puff", "Enter", "f")
        assert read_labels("labels.jsonl").items[3].notes == {"ann": "puff"}

    rater.press("p")
    expect(page.locator("#problem")).to_contain_text("no longer serving")
    expect(page.locator("#place")).to_have_text("Item 5")

    with serving(open_sitting(rater="ann")) as served:
        rater.visit(served.url)
        expect(page.locator("#place")).to_have_text("Item 5")
        rater.press("ArrowLeft")
        expect(page.locator("#note")).to_have_value("puff")
        page.fill("#note", "a click saves this too")
        page.click("#choices .pass")
        rater.wait()
        page.keyboard.down("p")
        rater.wait()
        expect(page.locator("#end-title")).to_have_text("4 of 5 labelled, 1 skipped")
        rater.press("ArrowLeft", "ArrowLeft", "ArrowLeft")
        page.keyboard.down("p")  # still held down, so the skipped item stays so
        page.click("#finish")
        assert served.finished.wait(10)
    assert on_disk() == [True, False, None, True, True]
    assert read_labels("labels.jsonl").items[3].notes == {"ann": "a click saves this too"}


def test_the_key_for_a_pair_picks_the_output_that_stands_there(pairwise_project, page, rater):
    with serving(open_sitting(rater="ann", sources=["old.jsonl", "new.jsonl"], size=7)) as served:
        rater.visit(served.url)
        for _ in range(6):
            rater.press("2" if "No idea" in page.locator(".output").first.inner_text() else "1")
        rater.press("t")
    *picked, tied = read_labels("labels.jsonl")
    assert all(item.example.get(f"output_{item.label}") != "No idea." for item in picked)
    assert tied.label == "tie"


def test_text_stays_text(project, page, rater):
    project()
    markup = "<img src=x onerror=alert(1)></script><b>bold</b>"
    rows = [{"id": markup, "input": markup, "output": markup}]
    with serving(open_sitting(rater=markup, sources=[rows])) as served:
        rater.visit(served.url)
        expect(page.locator(".output .value")).to_have_text(markup)
        assert page.locator("img, b").count() == 0


@pytest.fixture
def opened(project, rater):
    """The page of a sample of six."""
    project()
    with serving(open_sitting(rater="ann", size=6)) as served:
        yield rater.visit(served.url)


def notes():
    return [item.notes.get("ann") for item in read_labels("labels.jsonl")]


def test_a_double_click_or_a_bouncing_key_labels_one_item(opened, rater):
    opened.hover("#choices .pass")
    for count in (1, 2):  # so slow that the next item is ready for the second click
        opened.mouse.down(click_count=count)
        opened.mouse.up(click_count=count)
        rater.wait()
    opened.evaluate(
        """new Promise((done) => {
          const press = () => document.body.dispatchEvent(
            new KeyboardEvent("keydown", {key: "f", code: "KeyF", bubbles: true}));
          new MutationObserver(() => done(press())).observe(item, {childList: true});
          press();
        })"""
    )
    assert on_disk()[:3] == [True, False, None]


def test_a_note_typed_during_a_save_stays_a_note_on_that_item(opened, rater):
    held = []
    opened.route("**/items/0", lambda route: held.append(route), times=1)
    opened.keyboard.type("pnfa")
    expect(opened.locator("#note")).to_have_value("fa")
    held[0].continue_()
    rater.wait()
    rater.press(*"ps", "Enter")
    assert (on_disk()[:3], notes()[:2]) == ([True, None, None], ["faps", None])
    expect(opened.locator("#place")).to_have_text("Item 2")


def test_a_note_goes_on_after_a_stray_click_takes_the_focus(opened, rater):
    rater.press("n", "a")
    opened.click("#place")
    rater.press(*" fps", "Enter")
    assert (on_disk(), notes()[0]) == ([None] * 6, "a fps")


def test_words_typed_outside_the_note_are_no_labels(opened, rater):
    opened.keyboard.type("also fails")
    rater.wait()
    expect(opened.locator("#saved")).to_contain_text("Press N")
    assert open_sitting(rater="ann").marks == {}


def test_undo_takes_back_the_last_choice_after_a_reload_or_a_restart(opened, rater):
    rater.press("p", "p", "ArrowLeft", "ArrowLeft", "f")
    rater.visit(opened.url)
    rater.press("u")
    assert on_disk()[:2] == [True, True]
    restarted = open_sitting(rater="ann")
    restarted.undo(restarted.undoable)
    assert on_disk()[:2] == [True, None]
    with pytest.raises(InputError, match="nothing was undone"):
        restarted.undo(1)


def test_a_note_and_a_label_from_two_tabs_are_both_kept(opened, rater):
    other = open_sitting(rater="ann")
    other.change(0, "fail", {})
    rater.press("n", "x", "Enter")
    other.change(0, "pass", {})
    assert (on_disk()[0], notes()[0]) == (True, "x")


def test_a_note_is_confirmed_or_discarded_and_guards_the_page(opened, rater):
    def is_guarded():
        return not opened.evaluate("dispatchEvent(new Event('beforeunload', {cancelable: true}))")

    rater.press("n", "a")
    assert is_guarded()
    rater.press("Escape")
    assert (is_guarded(), notes()[0]) == (False, None)
    rater.press("n", "b", "Enter")
    expect(opened.locator("#saved")).to_have_text("Saved item 1: note.")
    assert (is_guarded(), notes()[0]) == (False, "b")


def test_the_page_stops_while_its_file_is_gone(opened, rater):
    rater.press("p")
    moved = Path("labels.jsonl").rename("moved.jsonl")
    expect(opened.locator("#problem")).to_contain_text("was moved", timeout=20_000)
    expect(opened.locator("#count")).to_be_empty()
    rater.press("f")
    assert not Path("labels.jsonl").exists()
    moved.rename("labels.jsonl")
    expect(opened.locator("#count")).to_have_text("1 of 6 labelled", timeout=20_000)


def test_keys_work_on_other_layouts_and_the_truth_is_hidden(opened, rater):
    assert opened.locator(".label").all_text_contents() == ["input", "output"]
    for key, code in (
        ("\u0437", "KeyP"),
        ("\u05db", "KeyF"),
        ("p", "KeyR"),
    ):  # Russian, Hebrew, Dvorak
        opened.dispatch_event("body", "keydown", {"key": key, "code": code})
        rater.wait()
    assert on_disk()[:3] == [True, False, True]


def test_ratings_take_number_keys(project, page, rater):
    project()
    levels = "\n".join(f"{level}: Level {level}." for level in range(1, 6))
    Path("rubric.md").write_text(f"---\nname: sums\nversion: 1\nscale: [1, 5]\n---\n{levels}\n")
    with serving(sitting := open_sitting(rater="ann", size=3)) as served:
        rater.visit(served.url)
        expect(page.locator("#rubric")).to_contain_text("5: Level 5.")
        rater.press("9", "1", "5")
    assert [row["label"] for row in sitting.rows()] == [1, 5, None]
    assert open_sitting(rater="ann").marks == sitting.marks


def test_each_side_of_a_pair_keeps_its_own_passages(pairwise_project, page, rater):
    Path("rubric.md").write_text("---\nname: sums\nversion: 1\n---\nWhich is better?\n")
    sides = [[{"id": "q", "output": f"{x} [1]", "context": [f"{x} text"]}] for x in ("old", "new")]
    with serving(open_sitting(rater="ann", sources=sides)) as served:
        rater.visit(served.url)
        for answer in page.locator(".answer").all():
            answer.locator("summary").click()
            name = answer.locator(".output").inner_text()[:3]
            expect(answer.locator(".passage")).to_have_text([f"[1]{name} text"])
        expect(page.locator(".passage")).to_have_count(2)


def test_nothing_that_is_sent_depends_on_a_verdict_or_on_anothers_label(project, draft_run):
    project(12)
    draft_run()
    open_sitting(rater="ann", sources=["run.jsonl"], stratify=True, size=8)

    def sent():
        with serving(open_sitting(rater="bob")) as served:
            return [
                ask(served.url + path)
                for path in ["queue", "state", *(f"items/{n}" for n in range(8))]
            ]

    before = sent()
    assert {status for status, _ in before} == {200}
    rows = map(json.loads, Path("labels.jsonl").read_text().splitlines())
    changed = [json.dumps(row | {"weight": 77, "verdict": "fail"}) + "\n" for row in rows]
    Path("labels.jsonl").write_text("".join(changed))
    open_sitting(rater="ann").record({n: Mark("fail", "plainly wrong") for n in range(8)})
    assert sent() == before


def test_requests_need_the_right_host_origin_token_and_label(project):
    project()
    with serving(open_sitting(rater="ann", size=2)) as served:
        address, mark = urlsplit(served.url), '{"choice": "pass"}'
        assert address.hostname == "127.0.0.1"
        item = served.url + "items/0"
        assert ask(item, Host=f"rebound.example:{address.port}")[0] == 400
        assert ask(item, "PUT", mark, Host=f"rebound.example:{address.port}")[0] == 400
        assert ask(item, "PUT", mark, Origin="null")[0] == 403
        for path in ("", "queue", "wrong/items/0"):
            assert ask(f"http://{address.netloc}/{path}")[0] == 404
        assert ask(served.url + "items/2", "PUT", mark)[0] == 404
        for body in ("", "[]", '{"choice": "a"}', json.dumps({"note": "x" * 10_001})):
            assert ask(item, "PUT", body)[0] == 400
        assert on_disk() == [None, None]
        assert ask(item, "PUT", mark, Host="localhost:9000")[0] == 200  # as through `ssh -L`
        with (
            pytest.raises(InputError, match="Choose another --port"),
            serving(open_sitting(rater="bob"), address.port),
        ):
            pass
    assert on_disk() == [True, None]


@pytest.fixture
def other_site():
    class Blank(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(b"<body>another site")

    with ThreadingHTTPServer(("127.0.0.1", 0), Blank) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_another_site_can_neither_read_nor_post_even_with_the_address(project, page, other_site):
    project()
    with serving(open_sitting(rater="ann", size=2)) as served:
        page.goto(other_site)
        outcomes = page.evaluate(
            """async (url) => {
              const body = '{"choice": "pass"}';
              const added = (tag, src) => new Promise((onload, onerror) => document.body.append(
                Object.assign(document.createElement(tag), {src, onload, onerror})));
              const tries = await Promise.allSettled([
                fetch("/"),
                fetch(url + "queue"),
                fetch(url + "items/0", {mode: "no-cors"}),
                fetch(url + "items/0", {method: "PUT", body}),
                fetch(url + "finish", {method: "POST", mode: "no-cors", body}),
                added("script", url + "queue"),
              ]);
              await added("iframe", url);
              return tries.map((one) => one.status);
            }""",
            served.url,
        )
        assert outcomes == ["fulfilled", *["rejected"] * 5]
        assert page.frames[1].url.startswith("chrome-error:")
        assert not served.finished.is_set()
    assert on_disk() == [None, None]


@pytest.mark.parametrize("ending", ["finish", "interrupt"])
def test_the_command_serves_until_it_is_stopped_and_then_reports(project, ending):
    project()
    script = (  # a test run in the background inherits an ignored SIGINT
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from judgekit_core.cli import main; main()"
    )
    words = [sys.executable, "-c", script, "label", "--rater", "ann", "--no-browser", "--json"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as tool:
        try:
            url = tool.stderr.readline().split()[-1]
            assert ask(url + "items/0", "PUT", '{"choice": "fail"}')[0] == 200
            if ending == "finish":
                assert ask(url + "finish", "POST")[0] == 200
            else:
                tool.send_signal(signal.SIGINT)
            report = json.loads(tool.communicate(timeout=20)[0])
        finally:
            tool.kill()
    assert (tool.returncode, report["labels"]) == (0, {"fail": 1})
