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


def settle(page):
    page.wait_for_selector("body[aria-busy=false]")


def visit(page, url):
    page.goto(url)
    settle(page)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        settle(page)


def on_disk():
    return [item.label for item in read_labels("labels.jsonl")]


def ask(url, method="GET", body=None, **headers):
    address = urlsplit(url)
    with contextlib.closing(http.client.HTTPConnection(address.netloc)) as connection:
        connection.request(method, address.path, body, headers)
        response = connection.getresponse()
        return response.status, response.read()


def test_a_sitting_by_keyboard(project, page):
    project()
    with serving(open_sitting(rater="ann", size=5)) as served:
        visit(page, served.url)
        expect(page.locator("#rubric")).to_have_text("The sum\nis right.", use_inner_text=True)
        press(page, "p", "F", "s", "p", "u", "Control+f")
        assert on_disk() == [True, False, None, None, None]
        expect(page.locator("#count")).to_have_text("2 of 5 labelled, 1 skipped")
        press(page, "n", *"puff", "Enter", "f")
        assert read_labels("labels.jsonl").items[3].notes == {"ann": "puff"}

    press(page, "p")
    expect(page.locator("#problem")).to_contain_text("no longer serving")
    expect(page.locator("#place")).to_have_text("Item 5")

    with serving(open_sitting(rater="ann")) as served:
        visit(page, served.url)
        expect(page.locator("#place")).to_have_text("Item 5")
        press(page, "ArrowLeft")
        expect(page.locator("#note")).to_have_value("puff")
        page.fill("#note", "a click saves this too")
        page.click("#choices .pass")
        settle(page)
        page.keyboard.down("p")
        settle(page)
        expect(page.locator("#end-title")).to_have_text("4 of 5 labelled, 1 skipped")
        press(page, "ArrowLeft", "ArrowLeft", "ArrowLeft")
        page.keyboard.down("p")  # still held down, so the skipped item stays so
        page.click("#finish")
        assert served.finished.wait(10)
    assert on_disk() == [True, False, None, True, True]
    assert read_labels("labels.jsonl").items[3].notes == {"ann": "a click saves this too"}


def test_the_key_for_a_pair_picks_the_output_that_stands_there(pairwise_project, page):
    with serving(open_sitting(rater="ann", sources=["old.jsonl", "new.jsonl"], size=7)) as served:
        visit(page, served.url)
        for _ in range(6):
            press(page, "2" if "No idea" in page.locator(".output").first.inner_text() else "1")
        press(page, "t")
    *picked, tied = read_labels("labels.jsonl")
    assert all(item.example.get(f"output_{item.label}") != "No idea." for item in picked)
    assert tied.label == "tie"


def test_text_stays_text(project, page):
    project()
    markup = "<img src=x onerror=alert(1)></script><b>bold</b>"
    rows = [{"id": markup, "input": markup, "output": markup}]
    with serving(open_sitting(rater=markup, sources=[rows])) as served:
        visit(page, served.url)
        expect(page.locator(".output .value")).to_have_text(markup)
        assert page.locator("img, b").count() == 0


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
