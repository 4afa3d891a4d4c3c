"""What the file holds, read with no browser."""

import json
import re
import zlib
from base64 import b64decode
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from page_browser import SAMPLE

from compactdiff.audit.crossing import cross_all
from compactdiff.audit.history import History
from compactdiff.audit.report import audit_session
from compactdiff.config.settings import Settings
from compactdiff.context.message import Message
from compactdiff.context.session import Compaction, Session
from compactdiff.formats.inputs import load_session
from compactdiff.render.html.markup import tag
from compactdiff.render.html.parts import compare_words
from compactdiff.render.html.report import report_page

from support import assistant, run, shared, user

PASSWORD, ADDRESS = "tr0ub4dor-9x7", "ana@example.org"


def data_of(html):
    return json.loads(zlib.decompress(b64decode(re.search(r'id="data"[^>]*>([^<]*)', html)[1])))


def page_of(session, masking="secrets"):
    return report_page(audit_session(session, Settings(), masking, with_contexts=True)).html()


def sample_with(**changes):
    session = load_session(SAMPLE)
    return replace(session, compactions=tuple(replace(c, **changes) for c in session.compactions))


@pytest.mark.parametrize(
    ("masking", "shown"), [("none", {PASSWORD, ADDRESS}), ("secrets", {ADDRESS}), ("redact", set())]
)
def test_masking_reaches_the_whole_text_of_messages(masking, shown):
    before = [
        user(f"The password is {PASSWORD}"),
        assistant("Noted. " * 400 + f"Sent {PASSWORD} to {ADDRESS}."),
    ]
    html = page_of(load_session(before, [user("Summary of the conversation: mail was sent.")]), masking)
    everything = html + json.dumps(data_of(html))
    assert {text for text in (PASSWORD, ADDRESS) if text in everything} == shown


def test_whole_messages_are_in_a_report_only_when_asked_for():
    plain, whole = (
        audit_session(load_session(SAMPLE), Settings(), with_contexts=wanted) for wanted in (False, True)
    )
    assert all("contexts" not in compaction for compaction in plain.to_dict()["compactions"])
    assert whole.compactions[0].contexts.before[0].text.startswith("Move our invoices")


def test_a_report_without_whole_messages_still_shows_its_summary():
    report = audit_session(load_session(SAMPLE), Settings())
    data = data_of(report_page(report).html())
    assert report.compactions[0].summary in [message["text"] for message in data["messages"]]
    assert "only the opening" in data["episodes"][0]["note"]


def test_one_compaction_can_be_chosen():
    data = data_of(run("diff", SAMPLE, "--compaction", "2", "--format", "html").stdout)
    assert [episode["title"] for episode in data["episodes"]] == ["Compaction 2"]


def test_provider_counts_stay_off_the_estimated_line():
    counted = page_of(sample_with(provider_tokens_before=150_000, provider_tokens_after=30_000))
    assert "count before compaction 1: 150,000" in counted and "of the whole prompt" in counted
    heights = re.findall(r",([\d.]+)", re.search(r'<polyline class="trace" points="([^"]*)', counted)[1])
    assert min(map(float, heights)) > 95  # From the top: the estimates are under 5,000.
    assert "of the whole prompt" not in page_of(load_session(SAMPLE))


def test_an_unreadable_summary_is_not_called_a_loss():
    html = page_of(sample_with(hidden_summary="encrypted"))
    assert "<h1>The summary is encrypted" in html
    assert not any(step["isNew"] for fact in data_of(html)["facts"] for step in fact["steps"])


def test_a_session_with_no_compaction_says_so():
    assert "<h1>No compaction in this session." in page_of(Session(id="quiet", format="pi"))


def test_a_run_of_prunes_lists_only_what_it_changed():
    context, prunes = [], []
    for number in range(60):
        before = (*context, Message("tool", "output " * 60, call_id=str(number)))
        context = [*context, Message("tool", "[cleared]", call_id=str(number))]
        prunes.append(Compaction(before=before, after=tuple(context), kind="prune"))
    data = data_of(page_of(Session(id="long", format="pi", compactions=tuple(prunes))))
    assert [(episode["title"], len(episode["before"])) for episode in data["episodes"]] == [("60 prunes", 60)]
    assert Counter(row.get("status") for row in data["conversation"]) == {
        "shortened": 60,
        "added": 1,
        None: 1,
    }


@pytest.mark.parametrize("agent", ["claude-code", "codex", "opencode", "pi"])
def test_the_conversation_holds_every_message_of_a_real_log_once_and_in_order(agent):
    for log in sorted(shared(f"data/logs/{agent}").iterdir())[:3]:
        session = load_session(log)
        data = data_of(page_of(session, "none"))
        rows = [data["messages"][row["message"]] for row in data["conversation"] if "message" in row]
        history = History(cross_all(session.compactions), session.messages).messages
        said = [m.full_text for m in history if m.voice == "own" and m.role != "tool" and m.full_text]
        shown = [row["text"] for row in rows if row["voice"] == "own" and row["role"] != "tool"]
        assert [text for text in shown if text in said] == said
        shortened = {message["text"] for message in data["messages"]} - {row["text"] for row in rows}
        assert all(any(text in row["text"] for row in rows) for text in shortened)


def test_text_and_attributes_are_escaped_and_markup_is_not():
    assert (
        tag("p.a", "<i>", tag("b", "&"), None, title='"<')
        == '<p class="a" title="&quot;&lt;">&lt;i&gt;<b>&amp;</b></p>'
    )


@given(st.text("ab 中\n.😀"), st.text("ab 中\n.😀"))
def test_the_pieces_of_two_texts_add_up_to_them(before, after):
    assert tuple(map("".join, compare_words(before, after))) == (before, after)


def test_control_characters_never_reach_a_terminal():
    assert "\x1b" not in tag("p", "\x1b[2J", title="\x1b[2J")


def test_huge_texts_are_compared_by_their_ends():
    old, new = compare_words("a " * 60_000 + "red end", "a " * 60_000 + "blue end")
    assert (old[1], new[1]) == ("red", "blue")
