"""The server, browsed in real browsers while an agent writes."""

import json

import pytest
from page_browser import (  # noqa: F401
    MARKUP,
    PHONE,
    SAMPLE,
    assert_accessible,
    assert_markup_stayed_text,
    assert_uncovered,
    browser,
    visit,
)
from playwright.sync_api import expect
from sample_session import sample_log
from serving import serving, wait_until_read

TOKEN = "a+token/for+this=test"
LINES = SAMPLE.read_text(encoding="utf-8").splitlines(keepends=True)
BAN = "Never touch billing.sql"


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    """Thirty days of one project, the latest of them uncompacted; another project; a copy; a damaged log."""
    home, logs = (tmp_path_factory.mktemp(name) for name in ("home", "logs"))
    for day in range(2, 32):
        sample_log(logs / f"{day}.jsonl", day, lines={31: 9, 3: None, 4: None}.get(day, 25))
    sample_log(logs / "copy.jsonl", 3)
    sample_log(logs / "blog.jsonl", 1, "blog")
    cut = [line[:40] + "\n" if number in (4, 12) else line for number, line in enumerate(LINES[:25])]
    (logs / "cut.jsonl").write_text("".join(cut).replace("2026-03", "2026-04"), encoding="utf-8")
    with serving(logs, HOME=str(home), COMPACTDIFF_HOME=str(home)) as client:
        wait_until_read(client)
        yield str(client.base_url)


def test_the_list_is_filtered_sorted_and_in_local_time(visit, url):  # noqa: F811
    page = visit(url, timezone_id="Pacific/Auckland")
    rows = page.locator(".sessions li")
    expect(rows.first.locator(".damage")).to_contain_text("skipped line 5")
    expect(rows.first.locator(".sign")).to_have_text("!")
    assert_accessible(page)

    page.get_by_label("Order").select_option("loss")
    expect(rows.first).to_contain_text("2 of your instructions")
    page.get_by_label("Project").select_option(label="blog")
    expect(rows.locator("time")).to_have_text(["2026-03-02 03:44"])
    page.get_by_label("Day").fill("2026-03-01")
    expect(page.locator("h1")).to_have_text("No session fits these choices.")
    page.get_by_label("Day").fill("2026-03-02")
    expect(rows).to_have_count(1)
    for _ in range(3):
        page.go_back()
    expect(rows).to_have_count(25)
    expect(page.get_by_label("Project")).to_have_value("")

    page.get_by_label("Order").select_option("")
    page.get_by_label("Show").select_option("1")
    expect(rows.nth(1)).to_contain_text("no compaction")
    expect(rows.nth(1).get_by_role("link")).to_contain_text("Move our invoices")


def test_frequent_losses_lead_to_their_sessions_by_project_and_without_copies(visit, url):  # noqa: F811
    page = visit(url, viewport=PHONE)
    bans = page.locator("#habits .rows > div", has=page.locator("q", has_text=BAN))
    expect(page.locator("#habits .columns h3")).to_have_text(["/home/dev/shop", "/home/dev/blog"])
    expect(bans.locator("dt")).to_have_text(["2 sessions", "1 session"])
    assert_accessible(page)
    bans.last.get_by_role("link").click()
    expect(page.locator("#fact blockquote")).to_contain_text(BAN)


def test_all_sessions_leads_back_to_the_row_in_the_list_as_it_was(visit, url):  # noqa: F811
    page = visit(f"{url}?order=loss&start=25", within=url)
    row = page.locator(f"#{page.locator('.sessions li').last.get_attribute('id')}")
    row.get_by_role("link").click()
    expect(page.locator("#conversation article").first).to_be_visible()
    page.get_by_role("link", name="All sessions").click()
    assert_uncovered(row.get_by_role("link"))
    expect(page.get_by_label("Order")).to_have_value("loss")


def test_a_search_result_opens_its_passage_whether_or_not_it_was_compacted(visit, url):  # noqa: F811
    page = visit(f"{url}search?q=owned+finance+postgres+CSV", within=url, viewport=PHONE, timezone_id="UTC")
    passages = page.locator(".passage")
    expect(passages).to_have_count(25)
    assert_accessible(page)
    page.get_by_label("Day").fill("2026-03-31")
    expect(passages.locator(".note")).to_have_text(
        ["shop · user · turn 1 · still in the context · 2026-03-31 14:01"]
    )
    passages.get_by_role("link").click()
    expect(page.locator("h1")).to_have_text("No compaction in this session.")
    expect(page.locator("#conversation mark.chosen", has_text="owns")).to_be_in_viewport()
    assert_accessible(page)

    page.goto(f"{url}search?q=never+billing.sql&project=/home/dev/blog")
    for line, passage in (("line 37", "I told you"), ("line 20", "must never be touched")):
        passages.filter(has_text=passage).get_by_role("link").click()
        expect(page.locator("#conversation [aria-current]")).to_contain_text(line)
        assert_uncovered(page.locator("#conversation mark.chosen").first)
        page.go_back()


def test_pages_follow_a_log_keep_the_place_and_tell_when_the_server_stops(visit, tmp_path):  # noqa: F811
    with serving(tmp_path) as client:
        index = visit(url := str(client.base_url))
        expect(index.locator("main")).to_contain_text(f"There is no log in {tmp_path}")
        expect(index.locator("main code")).to_have_text("compactdiff serve")

        log = sample_log(tmp_path / "session.jsonl", lines=25)
        page = visit(url + index.locator(".sessions a").get_attribute("href")[1:], within=url)
        page.locator(".instructions a").click()
        page.get_by_label("Verdict").select_option("altered")
        page.locator("#conversation .pane").evaluate("pane => (pane.scrollIntoView(), pane.scrollTop = 700)")
        message = page.locator("#conversation .message", has_text="The dump job already does that.")
        top = message.bounding_box()["y"]

        sample_log(log)
        page.get_by_role("button", name="Reload").click()
        expect(page.locator(".episode")).to_have_count(2)
        expect(page.locator("#fact blockquote")).to_contain_text("35 days")
        expect(page.get_by_label("Verdict")).to_have_value("altered")
        expect(page.get_by_label("Show")).to_have_value("0")
        assert message.bounding_box()["y"] == pytest.approx(top, abs=3)
        expect(index.get_by_text("updated as agents write")).to_be_visible()
    for each in (index, page):
        expect(each.locator("#banner")).to_contain_text("The server does not answer")
    expect(index.get_by_text("updated as agents write")).to_be_hidden()


def test_signing_in_leads_where_one_was_going(visit, tmp_path):  # noqa: F811
    sample_log(tmp_path / "session.jsonl")
    with serving(tmp_path, COMPACTDIFF_TOKEN=TOKEN) as client:
        url = str(client.base_url)
        index = visit(f"{url}?order=loss&token={TOKEN}", within=url)
        expect(index).to_have_url(f"{url}?order=loss")
        wanted = url + index.locator(".sessions a").get_attribute("href")[1:] + "#search=told&message=37"

        page = visit(wanted, within=url)
        assert_accessible(page)
        for token, headline in (("wrong", "That is not the token."), (TOKEN, "were lost or altered")):
            page.get_by_label("Token").fill(token)
            page.get_by_role("button", name="Sign in").click()
            expect(page.locator("h1")).to_contain_text(headline)
        expect(page).to_have_url(wanted)
        assert_uncovered(page.locator("#conversation mark.chosen"))


def test_search_leads_to_the_message_and_markup_stays_text(visit, tmp_path):  # noqa: F811
    text = "".join(LINES).replace("Move our invoices", json.dumps(MARKUP)[1:-1])
    (tmp_path / "<img src=x>.jsonl").write_text(
        text.replace("ok. ", json.dumps(MARKUP)[1:-1]), encoding="utf-8"
    )
    with serving(tmp_path) as client:
        page = visit(str(client.base_url))
        expect(page.locator(".sessions a")).to_contain_text(MARKUP[:50])
        assert_markup_stayed_text(page)
        page.get_by_role("searchbox").fill("<img src=x")
        page.keyboard.press("Enter")
        expect(page.locator(".passage", has_text="use pnpm, not npm")).to_contain_text(MARKUP)
        assert_markup_stayed_text(page)
        page.locator(".passage a").first.click()
        expect(page.locator("#conversation mark.chosen")).to_have_text("<img src=x")
        assert_markup_stayed_text(page)
