"""The real agents, against a model whose summaries lose everything, send the record after each compaction."""

import re

import pytest
from agent_runs import AGENTS, FILED, PINNED, PROMPTS, RULE, SUMMARY, WITHDRAWN, isolated

from compactdiff import Store, diff
from compactdiff.engine.handoff.format import MARK as HANDOFF_MARK
from compactdiff.facts.reading import originals
from compactdiff.formats.agents.resumption import REMINDER_MARK, is_reminder
from compactdiff.formats.discovery import default_logs
from compactdiff.formats.logs import read_log
from compactdiff.integrations.hooks import state

from support import run

pytestmark = pytest.mark.live

REPLACED = ("claude-code", "pi", "opencode", "openclaw", "hermes")
RUNS = [(agent, mode) for agent in AGENTS for mode in ("amend", "released", "replace")]
STEERED = {
    "amend": ("claude-code", "pi", "opencode", "hermes"),
    "released": ("claude-code", "pi", "opencode"),
}
LOGGED = {"amend": ("claude-code", "codex", "pi", "opencode"), "released": ("claude-code", "codex", "pi")}
CONSTRAINTS = f"## Constraints\n- Pinned by the user: “{PINNED}”\n- User, turn 1: “{RULE}”\n\n"


@pytest.mark.parametrize(
    ("agent", "mode"), [each for each in RUNS if each[0] in REPLACED or each[1] != "replace"]
)
def test_the_request_after_each_compaction_holds_the_record(agent, mode, home):
    requests = isolated(agent, mode, home)
    assert state.last_failure() is None
    replies = [request for request in requests if not request["is_summary"]]
    summaries = [request["text"] for request in requests if request["is_summary"]]
    # Two turns call a tool. OpenCode also tells the model to go on after compacting a finished turn.
    assert len(replies) == len(PROMPTS) + 2 + (agent == "opencode"), "the hook must cause no call of its own"

    mark = HANDOFF_MARK if mode == "replace" else REMINDER_MARK
    compacted = replies[5 if agent == "openclaw" else 4 :]  # It compacts only when a turn is over.
    for request in compacted:
        before, _, record = request["text"].partition(mark)
        assert RULE not in before and CONSTRAINTS in record
        assert record.index(WITHDRAWN) < record.index(PROMPTS[1]), "later words correct earlier ones"
        assert HANDOFF_MARK not in record and REMINDER_MARK not in record
        assert (SUMMARY in request["text"]) == (mode != "replace")
        assert agent != "claude-code" or FILED in request["text"]
    if agent == "openclaw" and mode == "amend":  # Nothing may change ahead of the model's signed thinking.
        [ahead] = {request["text"].partition(mark)[0] for request in compacted[:-1]}
        assert SUMMARY in ahead
    if mode == "replace":
        assert all(len(text) < 2000 for text in summaries) and bool(summaries) == (agent == "opencode")
    elif agent in STEERED[mode]:
        assert PINNED in summaries[0] and any(PROMPTS[1] in text and SUMMARY in text for text in summaries)

    [log] = default_logs()
    session = read_log(log)
    assert [message.user_words for message in originals(session) if message.user_words][:2] == PROMPTS[:2]
    compactions = [compaction for compaction in diff(log).compactions if compaction.index]
    assert len(compactions) == 2 and Store().events()
    is_logged = mode == "replace" or agent in LOGGED[mode]
    for compaction in compactions:
        [fact] = [fact for fact in compaction.facts if fact.text == RULE]
        assert fact.repeats == () and (fact.verdict == "kept") == is_logged
    if agent in LOGGED.get(mode, ()):
        assert all(any(map(is_reminder, compaction.after)) for compaction in session.compactions)
    [session_id] = re.findall(r"compactdiff recall WORDS --session ([\w-]+)`", compacted[-1]["text"])
    assert RULE in run("recall", "loans table", "--session", session_id).stdout
    if mode == "amend":
        assert run("hook", "preview", log, cwd=home / "project").stdout.count(CONSTRAINTS) == 1


def test_codex_gets_the_full_record_after_an_encrypted_summary(home):
    replies = [
        request["text"] for request in isolated("codex", "encrypted", home) if not request["is_summary"]
    ]
    assert [text.count(REMINDER_MARK) for text in replies] == [0] * 4 + [1] * 5
    # Codex keeps the user's messages itself, and drops its replies.
    assert all(PINNED in text and "“Done (3).”" in text and text.count(RULE) == 1 for text in replies[4:])
    [log] = default_logs()
    assert [compaction.hidden_summary for compaction in read_log(log).compactions] == ["encrypted"] * 2
