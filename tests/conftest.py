import json
import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from judgekit_core import Registry
from judgekit_core.cli.shell import cli

SHARED = Path(__file__).resolve().parents[2] / "shared"

settings.register_profile("quick", max_examples=60, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI a skipped test is a failed one, unless it needs `../shared` and there is none."""
    report = yield
    if report.skipped and os.environ.get("JUDGEKIT_NO_SKIPS"):
        if not SHARED.is_dir() and "../shared" in str(report.longrepr):
            return report
        report.outcome = "failed"
        report.longrepr = f"no test may skip in CI: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    """Each test runs in its own folder, and so has its own store."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def data():
    """The folder of public data with known answers."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the public data sets are not beside the checkout, in ../shared/data")
    return SHARED / "data"


@pytest.fixture
def registry():
    return Registry.discover()


@pytest.fixture
def judgekit_cli():
    """Runs a command in this process. The result has `exit_code`, `stdout` and `stderr`."""
    return lambda *words: CliRunner().invoke(cli, [str(word) for word in words])


@pytest.fixture(scope="session")
def read_jsonl():
    return lambda path: [json.loads(line) for line in Path(path).read_bytes().splitlines()]


@pytest.fixture
def write_jsonl(tmp_path):
    def write(name, rows):
        path = tmp_path / name
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        return path

    return write


@pytest.fixture(scope="module")
def browser():
    """Module-wide, not session-wide: while it is open, an event loop runs in this thread."""
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """A browser tab. An uncaught error or a dialog in it fails the test."""
    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        tab, problems = context.new_page(), []
        tab.on("pageerror", problems.append)
        tab.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        yield tab
    assert problems == []
