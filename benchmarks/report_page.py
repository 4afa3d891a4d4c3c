"""The report page of a 20,000-message session in Chromium, against the same messages as plain HTML."""

import shutil
import statistics
import tempfile
import time
from html import escape
from itertools import cycle
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.timing import LOGS, compare, run
from compactdiff.audit.report import audit_session
from compactdiff.config.settings import Settings
from compactdiff.context.message import Message
from compactdiff.context.session import Compaction, Session
from compactdiff.formats.logs import read_log
from compactdiff.render.html.report import report_page

MESSAGES = 20_000
SCROLL = """async (pane) => {
  const times = [];
  for (let frame = 0; frame < 300; frame++) {
    pane.scrollTop += 200;
    times.push(await new Promise(requestAnimationFrame));
  }
  return times.slice(1).map((time, n) => time - times[n]);
}"""


def page_of(session):
    return report_page(audit_session(session, Settings(), with_contexts=True)).html()


def long_session(logs):
    """The public logs' messages, over and over. Each is numbered, so that none is a copy of another."""
    real = [m for log in logs for compaction in read_log(log).compactions for m in compaction.before]
    before = [
        Message(old.role, f"{n} {old.full_text[:1000]}", voice="own" if old.voice == "summary" else old.voice)
        for n, old in zip(range(MESSAGES), cycle(real))
    ]
    summary = Message("user", "Much was done.", voice="summary")
    compaction = Compaction(before=tuple(before), after=(summary,), kind="summary")
    return Session(id="long", format="pi", compactions=(compaction,))


def browse(browser, path, last, pane):
    """The seconds until `last` is laid out, and the milliseconds of each frame while `pane` scrolls."""
    page = browser.new_page()
    start = time.perf_counter()
    page.goto(path.as_uri(), timeout=0)
    page.wait_for_selector(last, timeout=0)
    seconds = time.perf_counter() - start
    page.locator(pane).scroll_into_view_if_needed()
    frames = page.locator(pane).evaluate(SCROLL)
    page.close()
    return seconds, frames


def main():
    if not LOGS.is_dir():
        print("skipped, as it needs the public logs in ../shared")
        return
    logs = sorted(LOGS.glob("*/*.jsonl"))
    for log in (log for log in logs if log.stat().st_size > 2_500_000):
        size, page = log.stat().st_size, len(page_of(read_log(log)).encode())
        print(f"{log.name}: {size / 1e6:.1f} MB; its page: {page / 1e6:.2f} MB ({page / size:.0%})")

    session = long_session(logs)
    plain = "".join(f"<pre>{escape(message.text)}</pre>" for message in session.compactions[0].before)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        ours, theirs = Path(folder, "report.html"), Path(folder, "plain.html")
        ours.write_text(page_of(session), encoding="utf-8")
        theirs.write_text(f"<!doctype html><meta charset=utf-8>{plain}<p>End", encoding="utf-8")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        seconds, frames = browse(browser, ours, "#before .message", "#before .pane")
        plain_seconds, plain_frames = browse(browser, theirs, "p", "html")
    compare(f"open {MESSAGES:,} messages", seconds, "plain HTML", plain_seconds, 1)
    slow, plain_slow = (statistics.quantiles(times, n=20)[-1] / 1000 for times in (frames, plain_frames))
    compare("a frame while scrolling, 95th percentile", slow, "plain HTML", plain_slow, 1.5)


if __name__ == "__main__":
    run(main)
