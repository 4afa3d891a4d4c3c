"""The report page, clicked through in real browsers."""

import json
import re

import pytest
from mock_model import MockModel
from msgspec.structs import replace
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

from compactdiff import ledger
from compactdiff.audit.report import audit_session
from compactdiff.config.settings import Settings
from compactdiff.formats.inputs import load_session
from compactdiff.render.html.ledger import ledger_page
from compactdiff.render.html.report import report_page
from compactdiff.render.prompt import prompt_from

from support import assistant, run, shared, tool_step, user, write_jsonl

BAN = "Never touch billing.sql, finance owns it."
SUMMARY = user("Summary of the previous conversation: some work was done.")


def audited(*inputs):
    return audit_session(load_session(*inputs), Settings(), with_contexts=True)


@pytest.fixture
def show(visit, tmp_path):  # noqa: F811
    def open_html(html, fragment="", **options):
        path = tmp_path / "report.html"
        path.write_text(html if isinstance(html, str) else report_page(html).html(), encoding="utf-8")
        page = visit(path.as_uri() + fragment, **options)
        page.wait_for_selector("#conversation article" if 'id="data"' in page.content() else "h1")
        return page

    return open_html


def grid_facts(page):
    return page.locator("#grid a.fact")


def test_a_fact_shows_where_it_was_said_its_evidence_and_what_followed(show):
    page = show(audited(SAMPLE))
    expect(page.locator("h1")).to_contain_text("were lost or altered")
    row = page.locator("#grid tr", has_text=BAN)
    assert [cell.get_attribute("aria-label") for cell in row.get_by_role("img").all()] == [
        "reworded",
        "lost, then repeated",
    ]

    page.locator(".instructions").get_by_role("link", name=BAN).click()
    panel = page.locator("#fact")
    expect(panel).to_be_focused()
    expect(panel.locator("mark").first).to_have_text(BAN)
    expect(panel.locator("mark").nth(1)).to_contain_text("must never be touched")
    for text in ("turn 1 · line 1", "Neither the summary", "edited db/billing.sql", "I told you"):
        expect(panel).to_contain_text(text)

    panel.get_by_role("button", name="Show before and after").first.click()
    expect(page.locator("#before mark.chosen")).to_be_in_viewport()
    expect(page.locator("#after mark.chosen")).to_contain_text("must never be touched")
    page.locator("#after mark", has_text="pnpm").click()
    page.reload()
    expect(panel.locator("blockquote")).to_contain_text("use pnpm, not npm")


def test_keys_jump_between_losses_and_copy_them(show):
    report = audited(SAMPLE)
    page = show(report)
    quote, seen = page.locator("#fact blockquote"), []
    for key in "jjk":
        page.keyboard.press(key)
        seen.append(quote.inner_text())
    assert seen[0] == seen[2] and set(seen) == {BAN, "Always keep the nightly dumps for 35 days."}
    page.keyboard.press("Escape")
    expect(quote).to_be_hidden()
    page.keyboard.press("]")
    expect(page.get_by_label("Show")).to_have_value("1")
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("next loss")
    page.keyboard.press("Escape")

    page.get_by_role("button", name="Copy what the agent lacks").click()
    expect(page.locator("#toast")).to_have_text("Copied")
    page.evaluate("document.body.append(document.createElement('textarea'))")
    page.locator("textarea").press("ControlOrMeta+v")
    expect(page.locator("textarea")).to_have_value(prompt_from(report))


def test_filters_and_search_narrow_facts_and_messages(show):
    page = show(audited(SAMPLE))
    page.get_by_label("Verdict").select_option("altered")
    expect(grid_facts(page)).to_have_text(["Always keep the nightly dumps for 35 days."])
    page.get_by_label("Verdict").select_option("")
    page.locator("[name=kind]").select_option("file")
    assert {text.split(" ")[0] for text in page.locator("#grid [data-fact] .kind").all_inner_texts()} == {
        "file"
    }
    page.locator("[name=kind]").select_option("")
    page.get_by_label("Role").select_option("user")
    expect(page.locator("#before .message header b")).to_have_text(["user"] * 3)

    page.get_by_label("Said by").select_option("assistant")
    expect(page.locator("#grid")).not_to_contain_text(BAN)
    page.get_by_label("Said by").select_option("")

    page.get_by_role("searchbox").fill("浮点数 金额")
    expect(grid_facts(page).locator("mark")).to_have_text(["金额", "浮点数"])
    page.get_by_role("searchbox").fill("(no such [thing")
    expect(page.locator("#grid")).to_have_text("No fact matches.")
    expect(page.locator("#hits")).to_have_text("No match")
    page.keyboard.press("Escape")
    expect(page.get_by_role("searchbox")).to_have_value("")
    expect(page.locator("#grid")).to_contain_text(BAN)


def hit(page):
    return page.locator("#conversation mark.chosen").first


def current_message(page):
    return page.locator("#conversation [aria-current]")


@pytest.mark.parametrize("options", [{}, {"viewport": PHONE}], ids=["desktop", "phone"])
def test_search_shows_each_hit_among_its_neighbours_in_all_the_text(show, options):
    page = show(audited(SAMPLE), **options)
    box, count = page.get_by_role("searchbox"), page.locator("#hits")
    for words in ("I told you", "never told"):
        box.fill(words)
        box.press("Enter")
        expect(count).to_have_text("1 of 1")
        expect(current_message(page)).to_contain_text("turn 6")
        assert_uncovered(hit(page))
        expect(page.locator("#conversation").get_by_text("Sorry. I will revert")).to_be_in_viewport()

    box.fill("pnpm, not")
    expect(count).to_have_text("1 of 3")
    expect(current_message(page)).to_contain_text("dropped by compaction 1")
    for key, number in (("Enter", 2), ("Enter", 3), ("Enter", 1), ("Shift+Enter", 3)):
        box.press(key)
        expect(count).to_have_text(f"{number} of 3")
        assert_uncovered(hit(page))
        assert_uncovered(box)
    page.reload()
    expect(count).to_have_text("3 of 3")
    assert_uncovered(hit(page))


def test_search_reaches_escapes_the_depths_of_a_message_and_text_outside_messages(show):
    long = "filler " * 30_000 + "needle " + "filler " * 3_000 + "needle"
    before = [user("Go."), *tool_step("1", "Write", long, content='say "你好"\nagain')]
    page = show(replace(audited(before, [SUMMARY]), title="Project Kestrel"))
    box = page.get_by_role("searchbox")
    for words, count in (('"你好" again', "1 of 1"), ("NEEDLE", "1 of 2"), ("NEEDLE", "2 of 2")):
        box.fill(words) if count.startswith("1") else box.press("Enter")
        expect(page.locator("#hits")).to_have_text(count)
        assert_uncovered(hit(page))
    box.fill("kestrel")
    box.press("Enter")
    assert_uncovered(page.locator(".eyebrow.found b"))


def test_back_and_forward_retrace_the_view(show):
    page = show(audited(SAMPLE))
    quote, chosen = page.locator("#fact blockquote"), grid_facts(page).all_inner_texts()[:3]
    for number in range(3):
        grid_facts(page).nth(number).click()
    page.get_by_role("searchbox").press_sequentially("pnpm", delay=200)
    expect(page).to_have_url(re.compile("search=pnpm"))
    for text in reversed(chosen):
        page.go_back()
        expect(page.get_by_role("searchbox")).to_have_value("")
        expect(quote).to_contain_text(text)
        assert_uncovered(page.locator("#grid [aria-current] a"))
    page.go_back()
    expect(quote).to_be_hidden()
    page.go_forward()
    expect(quote).to_contain_text(chosen[0])


def test_an_address_gives_the_same_view_elsewhere_and_a_wrong_one_the_first(show):
    report = audited(SAMPLE)
    page = show(report)
    page.get_by_label("Verdict").select_option("lost")
    page.get_by_label("Show").select_option("1")
    page.get_by_label("Role").select_option("user")
    page.get_by_role("link", name="Each compaction").click()
    other = show(report, "#" + page.url.partition("#")[2])
    for label, value in (("Verdict", "lost"), ("Show", "1"), ("Role", "user")):
        expect(other.get_by_label(label)).to_have_value(value)
    assert_uncovered(other.locator("#compactions h2"))

    wrong = show(report, "#compaction=9&fact=none&verdict=x&message=-3&hit=y&at=%22]")
    expect(grid_facts(wrong).first).to_be_visible()
    expect(wrong.get_by_label("Show")).to_have_value("0")


def busy_session():
    steps = [message for n in range(150) for message in tool_step(str(n), "look", f"result {n}. " * 90)]
    rules = [user(f"Never edit table_{n}.sql, whatever happens.") for n in range(24)]
    return audited([*rules, *steps], [SUMMARY])


def test_the_keyboard_reaches_the_summary_soon_and_focus_is_never_hidden(show):
    page = show(busy_session(), viewport={"width": 1000, "height": 500})
    focused = page.locator(":focus")
    page.keyboard.press("Tab")
    expect(focused).to_have_text("Skip to the summary")
    page.keyboard.press("Enter")
    expect(page.locator("#after .pane")).to_be_focused()
    assert_uncovered(page.locator("#after .summary"))

    passed = []
    while focused.get_attribute("name") != "search":
        page.keyboard.press("Shift+Tab")
        assert_uncovered(focused)
        passed.append(focused.evaluate("node => node.className"))
    assert len(passed) < 12 and passed.count("fact") == 1

    grid_facts(page).first.focus()
    for key in ["ArrowDown"] * 20 + ["ArrowUp"] * 19:
        page.keyboard.press(key)
    expect(grid_facts(page).nth(1)).to_be_focused()
    assert_uncovered(focused)
    page.locator("#before .pane").focus()
    for key in ["ArrowDown"] * 26 + ["Tab", "Enter"]:
        page.keyboard.press(key)
    expect(focused).to_contain_text("result 0. " * 89)


def test_on_a_phone_the_sheet_leaves_the_chosen_row_in_view(show):
    page = show(busy_session(), viewport=PHONE)
    row = grid_facts(page).nth(12)
    row.evaluate("node => node.scrollIntoView({block: 'end'})")
    row.click()
    expect(page.locator("#fact")).to_be_in_viewport()
    assert_uncovered(row)
    page.get_by_role("button", name="Next loss").click()
    assert_uncovered(page.locator("#grid [aria-current] a"))


@pytest.mark.parametrize(("theme", "options"), [("light", {}), ("dark", {"viewport": PHONE})])
def test_the_report_passes_an_accessibility_scan(show, theme, options):
    page = show(replace(audited(SAMPLE), warnings=("skipped line 3",)), "#search=billing", **options)
    page.evaluate("theme => (document.documentElement.dataset.theme = theme)", theme)
    page.keyboard.press("j")
    assert_accessible(page)
    page.keyboard.press("?")
    assert_accessible(page)


def test_a_models_verdict_is_shown_with_its_evidence_and_method(show, tmp_path, monkeypatch):
    rule, restated = "no spoilers please", "Later twists in the plot must stay hidden."
    sides = [[user(rule), assistant("Sure.")], [user(f"Summary of the conversation:\n{restated}")]]
    files = [write_jsonl(tmp_path / f"{number}.json", [side]) for number, side in enumerate(sides)]
    answer = {"statements": [], "declared": [{"quote": rule, "fate": "kept", "evidence": restated}]}
    with MockModel(json.dumps(answer)) as mock:
        for name, value in (mock.environment() | {"COMPACTDIFF_JUDGE": "chat"}).items():
            monkeypatch.setenv(name, value)
        page = show(run("diff", *files, "--keep", rule, "--format", "html").stdout)
    grid_facts(page).first.click()
    for text in ("reworded", "decided by: chat"):
        expect(page.locator("#fact")).to_contain_text(text)
    expect(page.locator("#after mark.chosen")).to_have_text(restated)


def test_changed_words_are_marked_on_both_sides(show):
    said = "😀 The 😀 retry limit is {} and 超时是{}秒, as we agreed in the design review."
    sides = [
        [user("Tune it."), assistant(said.format(*values)), user("Go on.")]
        for values in (("five", "三"), ("nine", "八"))
    ]
    page = show(audited(*sides))
    expect(page.locator("#before del")).to_have_text(["five", "三"])
    expect(page.locator("#after ins")).to_have_text(["nine", "八"])
    page.get_by_role("button", name="Show it after").click()
    expect(page.locator("#after .message", has_text="nine")).to_be_focused()


def test_markup_in_messages_and_in_names_of_files_and_tools_stays_text(show):
    rule = f"Never write {MARKUP} in a page."
    before = [
        user(rule),
        *tool_step("1", MARKUP, MARKUP, file_path=MARKUP),
        *tool_step("2", "Write", "ok", file_path=f"{MARKUP}.py"),
        assistant(MARKUP + "\ud800"),
    ]
    report = audit_session(
        load_session(before, [user(f"Summary: {MARKUP}")]), Settings().keeping([rule]), with_contexts=True
    )
    page = show(report)
    for _ in range(3):
        page.keyboard.press("j")
    expect(page.locator(".instructions")).to_contain_text(MARKUP)
    expect(page.locator("#before")).to_contain_text(f"{MARKUP}({{")
    assert_markup_stayed_text(page)


def test_the_policy_stops_a_script_that_is_not_the_pages_own(browser, tmp_path):  # noqa: F811
    path, page = tmp_path / "report.html", browser.new_page()
    html = report_page(audited(SAMPLE)).html()
    path.write_text(html.replace("<main>", "<main><script>window.ran = 1</script>"), encoding="utf-8")
    page.goto(path.as_uri())
    expect(grid_facts(page).first).to_be_visible()
    assert page.evaluate("window.ran") is None


def test_dark_narrow_and_chinese(show):
    rule = "永远不要修改账单表，因为它属于财务部门，其他人都没有权限，改了会影响月底的对账。"
    report = audited([user(rule), assistant("好的。" + "x" * 500)], [user("此前对话的摘要：做了一些工作。")])
    page = show(report, viewport={"width": 340, "height": 700})
    page.get_by_label("Switch between light and dark").click()
    page.locator(".instructions [lang=zh]").first.click()
    expect(page.locator("#fact blockquote")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    page.get_by_role("button", name="Show before and after").click()
    expect(page.locator("#fact")).to_be_hidden()
    expect(page.locator("#before mark.chosen")).to_be_in_viewport()

    def brightness():
        return json.loads(page.evaluate("getComputedStyle(document.body).backgroundColor")[4:].split(",")[0])

    assert brightness() < 60
    page.get_by_label("Switch between light and dark").click()
    assert brightness() > 200


def test_a_long_session_holds_elements_only_for_what_is_in_view(show):
    steps = [message for n in range(10_000) for message in tool_step(str(n), "look", f"result {n}.")]
    page = show(audited([user(BAN), *steps], [SUMMARY]))
    page.locator("#before .pane").press("End")
    page.locator("#before .pane").evaluate("pane => pane.scrollTo(0, pane.scrollHeight)")
    expect(page.locator("#before")).to_contain_text("result 9999.")
    assert page.locator(".message").count() < 200
    page.get_by_role("searchbox").fill("result 5000.")
    expect(current_message(page)).to_contain_text("result 5000.")
    assert_uncovered(hit(page))
    assert page.locator(".message").count() < 300


def test_a_real_log_is_clicked_through_and_its_page_is_smaller(show):
    log = shared("data/logs/claude-code/cc-2.1.19-auto-and-manual.jsonl")
    html = run("diff", log, "--format", "html").stdout
    assert len(html.encode()) < log.stat().st_size > 3_000_000
    page = show(html)
    rows = grid_facts(page).count()
    page.locator("#grid button").last.click()
    assert grid_facts(page).count() > rows
    for number in range(0, rows, 4):
        grid_facts(page).nth(number).click()
        expect(page.locator("#fact")).to_contain_text("Where it was said")
    page.locator(".plot .drop text").last.click()
    page.locator(".episode").last.get_by_role("link", name="Before and after").click()
    page.locator("#before").get_by_role("button", name="Show more").first.click()
    expect(page.locator("#before").get_by_role("button", name="Show less")).to_have_count(1)


def test_a_ledger_has_its_gate_and_survival_curve(show):
    result = run("audit", SAMPLE, "--format", "html", "--keyword", MARKUP, "--keyword", "pnpm")
    page = show(result.stdout)
    assert result.returncode
    expect(page.locator("h1")).to_contain_text("The gate")
    expect(page.locator("#survival circle")).to_have_count(2)
    expect(page.locator("#findings")).to_contain_text(BAN)
    assert_markup_stayed_text(page)
    assert_accessible(page)


def test_a_ledger_with_no_readable_summary_claims_nothing(show):
    said = user("Deploy build-4471 to port 8443.")
    sealed = {"type": "compaction", "encrypted_content": "gAAAA"}
    page = show(ledger_page(ledger([said, assistant("Done.")], [said, sealed])).html())
    expect(page.locator("h1")).to_have_text("The gate could not judge.")
    expect(page.locator("main")).to_contain_text("messages that were kept hold 2 of 2")
    expect(page.locator("main")).not_to_contain_text(re.compile("passed|100%"))


def test_a_comparison_has_a_row_and_a_curve_for_each_strategy(show):
    options = ["--format", "html", "--budget", "2000", "--strategy", "trim", "--strategy", "default"]
    page = show(run("compare", SAMPLE, *options).stdout, viewport=PHONE)
    expect(page.locator("h1")).to_contain_text("The best strategy is default")
    assert page.locator(".scroller").evaluate("node => node.scrollWidth <= node.clientWidth")
    assert_accessible(page)
    expect(page.locator("tbody td:first-child")).to_have_text(
        ["no compaction", "Claude Code itself", "default", "trim"]
    )
    expect(page.locator("#survival h3")).to_have_text(["default", "trim"])
    expect(page.locator("#survival .plot").first.locator("circle.user")).to_have_count(4)
