"""What the server knows, as files and the store change."""

import json
import re
import shutil
import threading
from pathlib import Path

import pytest
from mock_model import MockModel
from msgspec.structs import replace
from page_browser import SAMPLE
from sample_session import Log, sample_log

from compactdiff import compact, diff
from compactdiff.audit.report import audit_session
from compactdiff.config.settings import Settings
from compactdiff.evaluate.scan import title_from
from compactdiff.formats.inputs import load_session
from compactdiff.render.digest import episodes
from compactdiff.render.html.story import conversation
from compactdiff.store import Store
from compactdiff.web import pages
from compactdiff.web.catalog import Catalog
from compactdiff.web.listing import PAGE_SIZE, Choice
from compactdiff.web.search import position_of, search

from support import assistant, run, tool_step, user, write_jsonl


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "logs").mkdir()
    return tmp_path / "logs"


@pytest.fixture
def catalog(folder, tmp_path, monkeypatch):
    monkeypatch.setattr("compactdiff.web.catalog._LOG_REST", 0)
    with Store(tmp_path / "store.db") as store:
        yield Catalog([folder], store, Settings(), "redact")


def refreshed(catalog):
    catalog.refresh()
    return catalog.listing.listed


def test_only_a_changed_file_is_read_again(catalog, folder):
    lines = SAMPLE.read_bytes().splitlines(keepends=True)
    shutil.copy(SAMPLE, folder / "finished.jsonl")
    (folder / "notes.txt").write_text("not a log")
    (growing := folder / "growing.jsonl").write_bytes(b"".join(lines[:25]))
    finished, early = refreshed(catalog)
    version = catalog.listing.version
    catalog.refresh()
    assert catalog.listing.version == version and not catalog.listing.warnings

    growing.write_bytes(b"".join(lines))
    catalog.refresh()
    entries = catalog.listing.entries
    assert entries[finished.address.key] is finished
    assert len(early.observations) == 1 and len(entries[early.address.key].observations) == 2
    assert len(catalog.report(early).report.compactions) == 2

    growing.unlink()
    assert refreshed(catalog) == [finished]


def test_the_list_is_there_while_a_first_scan_runs(catalog, folder, monkeypatch):
    reading, may_go_on = threading.Event(), threading.Event()

    def slow_audit(*arguments):
        reading.set()
        may_go_on.wait(30)
        return audit_session(*arguments)

    monkeypatch.setattr("compactdiff.web.catalog.audit_session", slow_audit)
    shutil.copy(SAMPLE, folder)
    catalog.start()
    assert reading.wait(30)
    assert "still reading 1 file" in pages.index_page(catalog.listing, [], Choice()).html()
    may_go_on.set()
    assert catalog.scanned.wait(30) and len(catalog.listing.entries) == 1
    catalog.stop()


def test_a_stored_conversation_is_followed_redacted_and_shown_with_its_originals(catalog):
    long = "The audit went well. " * 20 + "Results went to ana@example.org."
    session = load_session([user("Always write to bo@example.org."), assistant(long)], [user("Summary: hi.")])
    catalog.store.save("chat", session.compactions[0].before)
    for count in (1, 2):
        catalog.store.record("chat", audit_session(session, Settings()), source="engine")
        [entry] = refreshed(catalog)
        assert len(entry.observations) == count
    report = catalog.report(entry).report
    assert report.compactions[0].contexts.before[1].text.endswith("Results went to [email].")
    assert "example.org" not in str(report.to_dict())

    catalog.store.delete("chat")
    assert refreshed(catalog) == []


def alike(topic, numbers):
    """Results of one size that differ only far beyond their opening."""
    steps = [tool_step(f"c{n}", "fetch", "status ok, " * 150 + f"{topic} {n}") for n in numbers]
    return [
        user(f"Fetch each {topic}."),
        *(message for step in steps for message in step),
        assistant("Done."),
    ]


def texts_of(catalog, entry):
    report, rest, *_ = catalog.report(entry)
    return [row.message.text for row in conversation(episodes(report), rest) if not isinstance(row, int)]


def compact_into(catalog, tmp_path, messages):
    file = write_jsonl(tmp_path / "messages.json", [messages])
    options = [
        "--budget",
        900,
        "--strategy",
        "trim",
        "--store",
        catalog.store.location,
        "--conversation",
        "shop",
    ]
    return json.loads(run("compact", file, *options).stdout)


def test_what_compact_stored_is_listed_and_each_result_is_read_whole_in_its_place(catalog, tmp_path):
    kept = compact_into(catalog, tmp_path, alike("order", range(5)))
    compact_into(catalog, tmp_path, kept + alike("refund", range(5, 9)))
    [entry] = refreshed(catalog)
    assert (entry.name, len(entry.observations)) == ("shop", 2)
    ends = [text.rpartition(", ")[2] for text in texts_of(catalog, entry) if text.startswith("status ok")]
    assert ends[:7] == [*(f"order {n}" for n in range(5)), "refund 5", "refund 6"] and len(ends) == 9


def test_a_name_that_is_used_again_shows_nothing_of_what_was_deleted(catalog, tmp_path):
    compact_into(catalog, tmp_path, alike("order", range(5)))
    [old] = refreshed(catalog)
    assert "Fetch each order." in texts_of(catalog, old)
    catalog.store.delete("shop")
    compact_into(catalog, tmp_path, alike("refund", range(5)))
    assert "order" not in str(texts_of(catalog, old))
    assert refreshed(catalog)[0].version != old.version


def test_originals_that_were_stored_with_no_report_are_listed_and_can_be_read(catalog):
    compact(alike("order", range(5)), 900, strategy="trim", store=catalog.store, conversation="shop")
    [entry] = refreshed(catalog)
    assert entry.tone == "doubt" and any(text.endswith("order 1") for text in texts_of(catalog, entry))
    assert "<h1>Its originals are stored" in pages.session_page(catalog.report(entry), entry).html()


def test_a_log_that_cannot_be_read_or_has_lost_its_compaction_to_damage_has_a_warning(catalog, folder):
    sample_log(folder / "whole.jsonl")
    lines = SAMPLE.read_text(encoding="utf-8").splitlines(keepends=True)[:12]
    (folder / "cut.jsonl").write_text("".join([lines[0][:60], "\n", *lines[1:]]), encoding="utf-8")
    (folder / "deep.jsonl").write_text('{"a":' * 100_000)
    (folder / "crashed.jsonl").write_bytes(b"\0\xff\xfe" * 200 + SAMPLE.read_bytes()[200:])
    warnings = {entry.address.path.name: entry.warnings for entry in refreshed(catalog)}
    assert "skipped line 1" in warnings["cut.jsonl"][0] and "too deeply" in warnings["deep.jsonl"][0]
    assert "start of the file" in warnings["crashed.jsonl"][0] and not warnings["whole.jsonl"]
    assert pages.index_page(catalog.listing, [], Choice()).html().count('class="damage"') == 3


@pytest.mark.parametrize(
    ("turns", "title"),
    [
        (["14", "https://example.com/acme/shop/pull/2", "Fix the invoice totals"], "Fix the invoice totals"),
        (["好的", "修复发票金额"], "修复发票金额"),
        (["hi", "ok"], "hi"),
        ([], None),
    ],
)
def test_an_untitled_log_is_known_by_its_first_telling_turn(turns, title):
    assert title_from(turns) == title


def test_a_title_hides_a_secret_that_only_a_later_message_labels(catalog, folder):
    text = SAMPLE.read_text(encoding="utf-8").replace("Move our", "With tr0ub4dor-9x7 move our")
    (folder / "a.jsonl").write_text(
        text.replace("41 tests passed", "password=tr0ub4dor-9x7"), encoding="utf-8"
    )
    assert refreshed(catalog)[0].name.startswith("With [secret] move our")


@pytest.mark.parametrize("query", [{"day": "x"}, {"day": "9999-12-31"}, {"zone": "../x", "start": "²"}])
def test_a_choice_that_makes_no_sense_hides_nothing(catalog, folder, query):
    sample_log(folder / "a.jsonl")
    assert refreshed(catalog) == catalog.listing.chosen(Choice.of(query))


def test_search_does_not_say_nothing_while_logs_are_unread(catalog, folder):
    def headline(words):
        chosen = Choice(q=words)
        page = pages.search_page(catalog.listing, chosen, search(catalog, chosen), "")
        return re.search("<h1>(.*?) for", page.html())[1]

    sample_log(folder / "a.jsonl")
    catalog.refresh()
    assert headline("truncated") == "0 passages so far"
    catalog.refresh_index()
    assert (headline("truncated"), headline("zebra")) == ("1 passage", "Nothing")


def test_search_shows_a_tool_call_without_the_escapes_of_json(catalog, folder):
    content, prose = 'print("wombat")\npassword = "hunter2hunter2"', r"Split the wombat at \n."
    log = Log()
    log.user(prose)
    log.tool("Write", "Done.", content=content)
    write_jsonl(folder / "a.jsonl", log.records)
    stored = load_session(tool_step("c", "write", "Done.", content=content), [user("Hi.")])
    catalog.store.save("chat", stored.compactions[0].before)
    catalog.refresh()
    catalog.refresh_index()
    texts = [found.passage.text for found in search(catalog, Choice(q="wombat")).found]
    assert len(texts) == 3 and prose in texts
    assert sum('print("wombat")\npassword = "[secret]"' in text for text in texts) == 2


def test_every_hit_leads_to_its_own_message_across_pages_of_results(catalog, folder, tmp_path):
    compact_into(catalog, tmp_path, alike("invoice", range(5)))
    for day in range(1, 6):
        sample_log(folder / f"{day}.jsonl", day, lines={1: 9, 2: 25}.get(day))
    catalog.refresh()
    catalog.refresh_index()
    count = search(catalog, Choice(q="invoice")).count
    hits = [
        f for at in range(0, count, PAGE_SIZE) for f in search(catalog, Choice("invoice", start=at)).found
    ]
    places = set()
    for found in hits:
        shown = catalog.report(found.entry)
        position = position_of(found.spot, shown)
        message = conversation(episodes(shown.report), shown.rest)[position - 1].message
        assert found.passage.text.strip("… ")[:30] in message.text
        assert message.line == getattr(found.passage, "line", None)
        places.add((found.entry.address, position))
    assert PAGE_SIZE < count == len(places) and len({address for address, _ in places}) == 6
    assert [position_of(spot, shown) for spot in ("", "9.before.0", "0.sideways.0", "m0")] == [None] * 4


def test_what_a_hook_stored_of_a_log_is_listed_once(catalog, folder):
    shutil.copy(SAMPLE, folder)
    report = audit_session(load_session(SAMPLE), Settings())
    catalog.store.record(report.session, replace(report, compactions=report.compactions[:1]), source="hook")
    [entry] = refreshed(catalog)
    assert entry.address.path
    assert sorted(seen.source for seen in catalog.listing.observations) == ["hook", "log", "log"]


def test_a_broken_store_is_reported_and_hides_no_log(catalog, folder, tmp_path):
    (tmp_path / "store.db").write_text("not a database, " * 100)
    shutil.copy(SAMPLE, folder)
    assert len(refreshed(catalog)) == 1
    assert "store.db" in catalog.listing.warnings[0]


def test_the_list_and_scan_use_a_models_reading_once_it_exists_and_call_none(catalog, folder):
    log, remark = shutil.copy(SAMPLE, folder), "I'd rather leave refunds out until we have the rest working."

    def shown():
        refreshed(catalog)
        return remark in repr(catalog.listing.listed), remark in run("scan", folder).stdout

    assert shown() == (False, False)
    statement = {"quote": remark, "kind": "rule", "odds": 9, "fate": "lost"}
    with MockModel(json.dumps({"statements": [statement]})) as mock:
        diff(log, config=Settings(judge="chat", model=mock.settings()))
        assert (shown(), len(mock.requests)) == ((True, True), 2)


def test_the_list_is_not_headed_as_harmless_when_turns_are_gone(catalog, folder):
    log = Path(SAMPLE).read_text(encoding="utf-8")
    for rule in (
        "Never touch billing.sql",
        "never touch billing.sql",
        "Always keep the nightly dumps for 35 days",
    ):
        log = log.replace(rule, "Hello")
    (folder / "log.jsonl").write_text(log, encoding="utf-8")
    entries = list(refreshed(catalog))
    assert (
        pages._headline(catalog.listing, entries, entries)
        == "1 of 1 compacted session lost some of what you said."
    )
