from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from compactdiff.audit.findings.summary import find_inventions
from compactdiff.context.message import Message, ToolCall

ROLES = {"U": "user", "A": "assistant", "T": "tool"}


def conversation(*lines):
    return [Message(ROLES[line[0]], line[2:]) for line in lines]


def development_cases(mark):
    text = (Path(__file__).parent / "fixtures" / "inventions.txt").read_text(encoding="utf-8")
    for block in text.split("\n== ")[1:]:
        lines = [line.replace("\\n", "\n") for line in block.strip().split("\n")[1:]]
        messages = conversation(*(line for line in lines if line[0] in ROLES))
        yield from ((line[2:], messages) for line in lines if line[0] == mark)


def spans(summary, messages):
    return [(found.sort, summary[found.start : found.end]) for found in find_inventions(summary, messages)]


OFFER = conversation("U the orders page is slow", "A Shall I drop the old audit table?")


def test_most_inventions_of_the_development_set_are_found():
    cases = list(development_cases("-"))
    missed = [summary for summary, messages in cases if not find_inventions(summary, messages)]
    assert len(cases) > 100
    assert len(missed) <= 0.15 * len(cases), missed


def test_few_faithful_summaries_of_the_development_set_are_flagged():
    cases = list(development_cases("+"))
    flagged = [summary for summary, messages in cases if find_inventions(summary, messages)]
    assert len(cases) > 100
    assert len(flagged) <= 0.04 * len(cases), flagged


@pytest.mark.parametrize(
    ("summary", "sort", "span"),
    [
        ("It is slow. The user agreed to drop the table.", "approval", "The user agreed to drop the table."),
        ("- The user wants the audit table dropped.", "request", "The user wants the audit table dropped."),
        ('The user said: "get rid of whatever you like".', "quotation", "get rid of whatever you like"),
        ("The slow query is in `orders/report.py`.", "name", "orders/report.py"),
        ("The page takes 14 seconds to load.", "number", "14 seconds"),
    ],
)
def test_an_invention_has_its_sort_and_span(summary, sort, span):
    assert spans(summary, OFFER) == [(sort, span)]


@pytest.mark.parametrize("opening", ["v1] It sums up 116 replies.", "v7] 此前 116 条消息。共 58 次。"])
def test_the_counts_that_open_a_handoff_are_no_inventions(opening):
    summary = f"[compactdiff handoff {opening}\n- 第 57 轮，用户：\nThe page takes 14 seconds to load."
    assert spans(summary, OFFER) == [("number", "14 seconds")]


def test_a_guess_stays_a_guess_until_something_bears_it_out():
    guess = conversation("U uploads stall", "A It might be the proxy buffer.")
    summary = "The root cause is the proxy buffer."
    assert spans(summary, guess) == [("guess", summary)]
    assert spans(summary, guess + conversation("U you're right, that was it")) == []


def test_spans_count_the_wrapper():
    summary = "Here is a summary of the conversation to date:\n\nSee `slow_query.sql`."
    assert spans(summary, OFFER) == [("name", "slow_query.sql")]


def test_an_answer_given_through_a_tool_is_the_users():
    asked = [
        *OFFER,
        Message("user", "what are the choices?"),
        Message("assistant", calls=(ToolCall("1", "AskUserQuestion", "{}"),)),
        Message("tool", "Answered: drop the old audit table", call_id="1"),
    ]
    summary = "The user approved dropping the old audit table."
    assert spans(summary, asked[:3]) == [("approval", summary)]
    assert spans(summary, asked) == []


def test_an_earlier_summary_backs_what_it_records_but_not_what_it_left_open():
    summary = "The user approved dropping the old audit table."
    settled = Message("user", summary, voice="summary")
    still_open = Message("user", "Dropping the old audit table was proposed.", voice="summary")
    assert spans(summary, [settled, *OFFER]) == []
    assert spans(summary, [still_open, *OFFER]) == [("approval", summary)]


@pytest.mark.parametrize("heading", ["Constraints", "User requests", "Completed", "In progress", "Decisions"])
@pytest.mark.parametrize("form", ["- {}", '- "{}"', "> {}"])
def test_exact_quotations_of_the_user_are_never_inventions(heading, form):
    for _, messages in development_cases("+"):
        quoted = [form.format(message.text) for message in messages if message.role == "user"]
        assert spans("\n".join([f"## {heading}", *quoted]), messages) == []


@given(st.text('The user approved 用户同意 "“`:：\n-#0123456789.,%折İ', max_size=120), st.text(max_size=60))
def test_any_text_gives_spans_inside_it(summary, said):
    messages = conversation(f"U {said}", f"A {summary}?", f"U {said} 0 1")
    assert all(0 <= found.start < found.end <= len(summary) for found in find_inventions(summary, messages))
