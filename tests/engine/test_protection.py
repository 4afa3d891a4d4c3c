"""Terms, patterns and <retain> tags."""

import pytest
from long_chats import bulk, entry, handoff

import compactdiff
from compactdiff.config.settings import CompactSettings, Disclosure, Settings
from compactdiff.context.errors import BudgetError
from compactdiff.context.message import Message, ToolCall
from compactdiff.engine.plan import protected_passages

from support import assistant, tool_step, user


def found(messages, **settings):
    return [(p.text, p.level) for p in protected_passages(messages, Settings(**settings))]


def fetched(text):
    return [Message("assistant", calls=(ToolCall("1", "fetch", "{}"),)), Message("tool", text, call_id="1")]


def test_a_tag_gives_its_level_and_an_unclosed_one_protects_nothing():
    text = "<retain>b</retain> <RETAIN level='normal'>a</RETAIN> <retain>open"
    assert found([Message("user", text)]) == [("b", "high"), ("a", "normal")]


def test_a_tag_counts_only_from_the_user_the_system_and_trusted_tools():
    tag = '<retain level="high">pin me</retain>'
    assert found([Message("system", tag)]) == [("pin me", "high")]
    assert found([Message("assistant", tag), Message("user", tag, voice="summary"), *fetched(tag)]) == []
    assert found(fetched(tag), compact=CompactSettings(trusted_tools=("fetch",))) == [("pin me", "high")]


def test_a_pattern_protects_the_whole_message_or_the_paragraph_of_a_long_one():
    told = "When I was a child we moved a lot. I never had a friend for long."
    protect = (Disclosure(patterns=("when I was a child",), level="normal"),)
    assert found([Message("user", told)], protect=protect) == [(told, "normal")]
    assert found([Message("user", "Work is fine. " * 200 + f"\n\n{told}")], protect=protect) == [
        (told, "normal")
    ]
    assert found([Message("assistant", told)], protect=protect) == []


def test_a_term_keeps_the_sentence_that_last_defines_it():
    said = [
        "What about churn?",
        "Hi. Churn means lost seats. Thanks.",
        "Churn = lost revenue / revenue.",
        "Churn!",
    ]
    messages = [Message("user", text) for text in said]
    assert found(messages[:1], keep=("churn",)) == [("What about churn?", "high")]
    assert found(messages[:2], keep=("churn",)) == [("Churn means lost seats.", "high")]
    assert found(messages, keep=("churn",)) == [("Churn = lost revenue / revenue.", "high")]


def test_a_term_inside_a_retained_passage_is_not_kept_twice():
    messages = [Message("user", "<retain>We ship on Friday. Ask Noor first.</retain>")]
    assert found(messages, keep=("Noor",)) == [("We ship on Friday. Ask Noor first.", "high")]


def test_protected_tool_text_keeps_its_source_through_a_second_compaction():
    step = tool_step("1", "fetch_page", "The vault code is in locker K-2291.", url="https://example.com")
    messages = [user("Look it up."), *step, assistant("Found.")]
    for _ in range(2):
        messages = compactdiff.compact(messages + bulk(), budget=900, keep=["K-2291"]).messages
        assert entry(messages[0]["content"], "The vault code") == "- Protected, turn 1, from fetch_page:"


def test_a_normal_passage_gives_way_where_a_high_one_fails_the_compaction():
    words = " ".join(f"clause{number}" for number in range(400))

    def messages(level):
        return [user(f'<retain level="{level}">{words}</retain>'), assistant("OK."), *bulk()]

    assert words in handoff(messages("normal"), 3000)
    assert compactdiff.compact(messages("normal"), budget=400).tokens_after <= 400
    with pytest.raises(BudgetError, match="protected text"):
        compactdiff.compact(messages("high"), budget=400)
