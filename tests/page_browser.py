"""Real Chromium and Firefox for the tests of pages. Any console error or outside request fails the test."""

import shutil

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from support import ROOT, require

SAMPLE = ROOT / "src/compactdiff/cli/sample-session.jsonl"
MARKUP = """</script><script>window.ran = 1</script><img src=x onerror="window.ran = 1"><b id='made'>"""
PHONE = {"width": 390, "height": 750}
PROGRAMS = {"chromium": ("chromium", "chromium-browser"), "firefox": ("firefox-esr", "firefox")}
# Whether the middle of an element is what a pointer there would touch: on screen, and under no bar.
IS_UNCOVERED = """node => {
  const [box] = node.getClientRects();
  const hit = box && document.elementFromPoint(box.x + box.width / 2, box.y + Math.min(box.height / 2, 9));
  return node.contains(hit ?? null);
}"""

expect.set_options(timeout=15_000)


@pytest.fixture(scope="module", params=PROGRAMS)
def browser(request):
    """For one module only: while Playwright is open, no other event loop can run on its thread."""
    program = next(filter(None, map(shutil.which, PROGRAMS[request.param])), None)
    require(program, f"needs {request.param} on PATH")
    with sync_playwright() as playwright:
        # The channel is how Playwright drives a Firefox that it did not build itself.
        channel = "moz-firefox" if request.param == "firefox" else None
        yield getattr(playwright, request.param).launch(executable_path=program, channel=channel)


@pytest.fixture
def visit(browser):
    """Opens a URL. The page may ask for nothing that does not start with `within`."""
    contexts, problems = [], []

    def open_page(url, within=None, **options):
        contexts.append(browser.new_context(**options))
        page, allowed = contexts[-1].new_page(), (within or url.partition("#")[0], "data:")
        # A refusal is logged too, and some tests ask for one.
        page.on("console", lambda told: "Failed to load resource" in told.text or problems.append(told.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("request", lambda sent: sent.url.startswith(allowed) or problems.append(sent.url))
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not problems, problems


def assert_markup_stayed_text(page):
    assert page.evaluate("window.ran") is None
    assert page.locator("img, #made").count() == 0


def assert_uncovered(locator):
    expect(locator).to_be_in_viewport()
    locator.evaluate("() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    assert locator.evaluate(IS_UNCOVERED), locator.evaluate("node => node.outerHTML.slice(0, 200)")


def assert_accessible(page):
    """By all of axe-core's default rules, and with nothing wider than the screen."""
    page.evaluate(Axe().axe_script)
    violations = page.evaluate(
        "axe.run({preload: false, resultTypes: ['violations']}).then(r => r.violations)"
    )
    assert [(each["id"], [node["html"][:200] for node in each["nodes"][:3]]) for each in violations] == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
