"""What goes back after a compaction is a record of the originals, less what the context already says."""

import pytest
from long_chats import small_talk

from compactdiff.config.loading import load_settings
from compactdiff.context.message import Message
from compactdiff.context.session import Session
from compactdiff.context.tokens import count_text
from compactdiff.engine.session import put_back, steering
from compactdiff.formats.snapshots import parse_snapshot

from support import assistant, tool_step, user

RULE = "Never touch billing.sql."
CAUSE = "The totals drift because each line is rounded before the tax is added."
QUESTION = "Should shared folders be read-only, or may recipients edit them?"
TALK = [
    user(RULE),
    assistant("Understood."),
    user("Why do the totals drift?"),
    *tool_step("1", "bash", "Switched to a new branch 'fix/totals'", command="git switch -c fix/totals"),
    assistant(CAUSE),
    user("Plan the sharing feature."),
    assistant(QUESTION),
    user("Read-only only"),
    assistant("Planned."),
]
ORIGINALS = parse_snapshot(TALK).messages


def after(*summaries):
    return [Message("user", text, voice="summary") for text in summaries]


def added(context, originals=ORIGINALS, config=None, **options):
    return put_back(originals, context, load_settings(config or {}), **options).text


@pytest.mark.parametrize("context", [after("Some work was done."), after()], ids=["poor", "unreadable"])
def test_only_a_rule_is_worded_as_standing_and_the_rest_is_what_was_said(context):
    text = added(context, recall="the recall tool")
    constraints, _, story = text.partition("## Constraints\n")[2].partition("\n\n")
    assert constraints == f"- User, turn 1: “{RULE}”"
    assert f"“{QUESTION}”\n- Turn 4, user: “Read-only only”" in story
    assert CAUSE in story
    assert "fix/totals" in story
    assert "use the recall tool" in text


def test_what_the_summary_says_is_left_out_and_a_good_one_gets_nothing():
    told = "Totals drift: every line is rounded before tax is added. We are on fix/totals."
    text = added(after(told))
    assert RULE in text
    assert CAUSE not in text
    assert "fix/totals" not in text
    quoted = "\n".join(
        message["content"] for message in TALK if message["role"] != "tool" and message["content"]
    )
    assert added(after(f"{told}\n{quoted}")) == ""


def test_the_kept_tail_and_an_earlier_reminder_are_not_told_again():
    summary = after("Some work was done.")
    assert "Read-only only" not in added([*summary, *ORIGINALS[-4:]])
    assert added([*summary, Message("user", added(summary), voice="injected")]) == ""


def test_a_pin_goes_back_though_nobody_said_it():
    config = {"keep": ["Deploy only from the release branch."]}
    assert "- Pinned by the user: “Deploy only from the release branch.”" in added(
        after("Work."), config=config
    )
    assert "Pinned" not in added(after("Deploy only from the release branch."), config=config)
    assert "Pinned" in added(after(), originals=[], config=config)


@pytest.mark.parametrize("language", ["en", "zh"])
def test_it_keeps_to_the_budget_and_to_an_agents_limit(language):
    originals = parse_snapshot(small_talk(300, language)).messages
    assert 1500 < count_text(added(after(), originals)) <= 2000
    assert 500 < len(added(after(), originals, most=1000)) <= 1000
    assert ("上下文已被压缩" in added(after(), originals)) == (language == "zh")


def test_a_summariser_is_given_the_rules_and_the_turns_that_it_no_longer_sees():
    text = steering(ORIGINALS, [*after("Some work was done."), *ORIGINALS[-4:]], load_settings({}))
    assert RULE in text
    assert "Why do the totals drift?" in text
    assert CAUSE not in text
    assert "Read-only only" not in text


def test_protected_text_that_exceeds_an_agents_limit_gives_way():
    said = [Message("user", f"The heliotrope in bed {n} needs water on day {n * 3}.") for n in range(60)]
    text = added(after("Gardening."), said, {"keep": ["heliotrope"]}, most=900)
    assert "heliotrope" in text and len(text) <= 900


def test_what_a_model_found_in_force_comes_first(monkeypatch):
    remark = "is the row of the table in that column?"
    said = [f"Look at the {n}th row of table t{n}, column c{n * 7}." for n in range(40)]
    talk = [Message("user", text) for text in (*said[:20], remark, *said[20:])]
    options = {"config": {"hook": {"budget": 150}}, "session": Session(id="s", format="test")}
    assert remark not in added(after("Work."), talk, **options)
    monkeypatch.setattr("compactdiff.engine.session.last_in_force", lambda session: [remark])
    assert f"Turn 21, user: “{remark}”" in added(after("Work."), talk, **options)


def test_a_request_whose_reply_is_left_out_is_marked_as_answered():
    talk = [Message("user", "Write a limerick about invoices."), Message("assistant", CAUSE)]
    assert "user (answered): “Write a limerick about invoices.”" in added(after(CAUSE), talk)
