"""Times how long Chromium takes to show the items of a report of 10,000.

.venv/bin/python benchmarks/report_page.py
"""

import shutil
import statistics
import tempfile
import time
from pathlib import Path

from command_inputs import Folder, judged
from commands import words
from playwright.sync_api import sync_playwright
from timing import JUDGEKIT, timed

ITEMS, ROUNDS = 10_000, 5


def seconds_to_open(browser, path):
    with browser.new_context() as context:
        page, started = context.new_page(), time.perf_counter()
        page.goto(path.as_uri())
        page.get_by_text("It comes to").first.wait_for()
        return time.perf_counter() - started


with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    for step in judged(Folder(Path(folder), ITEMS, seed=0)):
        timed(words(step, JUDGEKIT), folder)
    timed([JUDGEKIT, "report", "a.jsonl", "b.jsonl"], folder)
    report = Path(folder, "report.html")
    chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    seconds = statistics.median(seconds_to_open(chromium, report) for _ in range(ROUNDS))
    print(f"{ITEMS:,} items, {report.stat().st_size / 2**20:.0f} MB: open in {seconds:.2f} s")
