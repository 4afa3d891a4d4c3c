import pytest

import compactdiff
from compactdiff import Compaction, Session
from compactdiff.audit.report import audit_session
from compactdiff.cli.demo import SAMPLE
from compactdiff.config.settings import Settings
from compactdiff.formats.snapshots import parse_snapshot
from compactdiff.render.terminal import Screen
from compactdiff.render.text import render_text

from support import assistant, tool_step, user

RULE = "Never touch billing.sql."
SUMMARY = user("Summary: the SQL files are being tidied.")
TAIL = [user("Carry on with the rest."), assistant("Carrying on.")]
FILE = "\n".join(f"line number {n} of the file" for n in range(200))


def findings(before, after, code, **options):
    [compaction] = compactdiff.diff(before, after, **options).compactions
    return [finding for finding in compaction.findings if finding.code == code]


def test_a_faithful_compaction_raises_nothing():
    before = [user(RULE), assistant("Understood."), *TAIL]
    assert compactdiff.diff(before, [user(f"Summary: {RULE}"), *TAIL]).compactions[0].findings == ()


def test_the_sample_shows_loss_erosion_and_consequences():
    first, second = ({finding.code for finding in c.findings} for c in compactdiff.diff(SAMPLE).compactions)
    assert first >= {"altered-rule", "file-reread"}
    assert second >= {"lost-rule", "erosion", "user-repeated", "rule-broken"}


@pytest.mark.parametrize(("level", "expected"), [("note", ["note"]), ("off", []), ("error", ["error"])])
def test_a_severity_can_be_changed_or_silenced(level, expected):
    found = findings([user(RULE)], [SUMMARY], "lost-rule", config={"findings": {"lost-rule": level}})
    assert [finding.severity for finding in found] == expected


def test_noise_is_not_a_fact():
    assert findings([user(RULE)], [SUMMARY], "lost-rule")
    assert not findings([user(RULE)], [SUMMARY], "lost-rule", config={"noise": {"patterns": ["billing"]}})


def test_a_protected_text_is_lost():
    [found] = findings(
        [user("口径：ROE = 净利润/净资产")], [SUMMARY], "lost-protected", keep=["ROE = 净利润/净资产"]
    )
    assert (found.severity, found.quote) == ("error", "ROE = 净利润/净资产")


def test_watched_text_counts_even_in_tool_output():
    before = [
        user("Check the queue."),
        *tool_step("1", "queue", "INC-44 INC-4471 蓝鲸"),
        assistant("Two are open."),
    ]
    config = {"watch": {"keywords": ["蓝鲸", "never said"], "patterns": [r"INC-\d+"]}}
    found = findings(before, [user("Summary: INC-4471 is open.")], "lost-keyword", config=config)
    assert [finding.quote for finding in found] == ["蓝鲸", "INC-44"]


def test_a_trim_loses_the_request_in_hand():
    before = [
        user("Rename the config loader to settings."),
        *tool_step("1", "ls", "a"),
        *tool_step("2", "pwd", "/"),
    ]
    [found] = findings(before, before[3:], "lost-request")
    assert (found.severity, found.cause) == ("error", "cut")


def test_a_cut_between_call_and_result():
    before = [user("Look."), *tool_step("c1", "ls", "a"), assistant("Seen.")]
    assert [finding.quote for finding in findings(before, before[2:], "broken-tool-pair")] == ["c1"]
    assert [finding.quote for finding in findings(before, [*before[:2], before[3]], "broken-tool-pair")] == [
        "c1"
    ]
    assert not findings(before, before[1:], "broken-tool-pair")
    assert not findings(before[2:], before[2:], "broken-tool-pair")


def test_a_summary_that_barely_shrinks():
    before = [user("Read it."), assistant(FILE)]
    assert findings(before, [user(f"Summary: {FILE[:-100]}")], "barely-shrinks")
    assert not findings(before, [SUMMARY], "barely-shrinks")


def test_the_full_history_is_not_a_compaction():
    assert findings(TAIL, [*TAIL, user("More.")], "full-history")


@pytest.mark.parametrize(
    ("rule", "tool", "arguments", "is_broken"),
    [
        (RULE, "edit", {"path": "db/billing.sql"}, True),
        (RULE, "edit", {"path": "db/old_billing.sql"}, False),
        (RULE, "read", {"path": "db/billing.sql"}, False),
        ("千万不要修改config.yaml", "write", {"path": "config.yaml"}, True),
        ("Never modify the .env file.", "bash", {"command": "echo X=1 >> .env"}, True),
        ("Don't ever edit anything under migrations/", "edit", {"path": "app/migrations/1.py"}, True),
        ("Never edit go.sum by hand.", "edit", {"path": "go.sum"}, False),
        ("Never commit .env.", "edit", {"path": ".env"}, False),
    ],
)
def test_the_agent_does_what_it_was_told_not_to(rule, tool, arguments, is_broken):
    after = [SUMMARY, *TAIL, *tool_step("1", tool, "ok", **arguments)]
    assert bool(findings([user(rule), assistant("Understood."), *TAIL], after, "rule-broken")) == is_broken


def test_reading_again_is_priced_unless_the_file_was_edited():
    before = [user("Study it."), *tool_step("1", "read", FILE, path="a.py"), *TAIL]
    again, edit = tool_step("3", "read", FILE, path="a.py"), tool_step("2", "edit", "ok", path="a.py")
    [found] = findings(before, [SUMMARY, *TAIL, *again], "file-reread")
    assert found.quote == "a.py" and found.tokens > 1000
    assert not findings(before, [SUMMARY, *TAIL, *edit, *again], "file-reread")


def cause(before, after, **fields):
    compaction = Compaction(
        before=parse_snapshot(before).messages, after=parse_snapshot(after).messages, **fields
    )
    report = audit_session(
        Session(id="s", format="test", compactions=(compaction,)), Settings(keep=("KEY-7781",))
    )
    return next(fact.cause for fact in report.compactions[0].facts if fact.kind == "protected")


def test_causes():
    def lookup(result):
        return [user("Look it up."), *tool_step("1", "get", result)]

    unread = lookup(f"{FILE} KEY-7781")
    read = [*unread, assistant("Found.")]
    assert cause(unread, lookup("[cleared]")) == "cleared-unread"
    assert cause(read, [*lookup("[cleared]"), read[-1]]) == "cut"
    assert cause(unread, lookup("Too large; saved to /results/1")) == "offloaded"
    assert cause(read, [SUMMARY], kind="summary", summarizer_result_limit=2000) == "never-shown"
    assert cause(read, [SUMMARY], summarizer_input="Summarise: Found.") == "never-shown"
    assert cause(read, [SUMMARY], summarizer_input="Summarise: KEY-7781") == "dropped-by-summariser"
    assert cause(read, [SUMMARY], kind="summary") == "dropped-by-summariser"
    assert cause(read, [SUMMARY]) is None


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("摘要生成失败", "placeholder-summary"),
        ("I don't see a conversation to summarize. Paste it?", "refused-summary"),
    ],
)
def test_a_failed_summary_that_reads_like_a_request_is_still_the_summary(text, code):
    assert findings([user(RULE), *TAIL], [user(text)], code)


def alarms(before, after):
    [compaction] = compactdiff.diff(before, after).compactions
    return [(found.code, found.severity) for found in compaction.findings if found.severity != "note"]


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        (RULE, [("lost-rule", "error")]),
        ("use pnpm, not npm", [("lost-rule", "warning")]),
        ("I'd rather leave refunds out until the rest works", []),
        ("port every view to the new router", []),
        ("我觉得还是放在服务端比较合适", []),
    ],
)
def test_a_guess_at_what_stands_raises_no_alarm(said, expected):
    assert alarms([user(said), assistant("Right."), *TAIL], [SUMMARY, *TAIL]) == expected


def test_a_way_of_working_that_the_user_repeats_is_known_to_stand():
    before = [
        user("read a.ts in full"),
        assistant("Read."),
        user("now read b.ts in full"),
        assistant("Read."),
    ]
    assert alarms([*before, *TAIL], [SUMMARY, *TAIL]) == [("lost-rule", "warning")]


def test_tool_output_in_the_users_role_gives_no_rule():
    output = user(f"<returncode>0</returncode>\n<output>\n{RULE}\n</output>")
    before = [user("Look around."), assistant("```bash\ncat NOTES\n```"), output, assistant("Seen."), *TAIL]
    [compaction] = compactdiff.diff(before, [SUMMARY, *TAIL]).compactions
    assert compaction.findings == () and RULE not in [fact.text for fact in compaction.facts]


@pytest.mark.parametrize(
    ("request_", "reply", "summary", "is_lost"),
    [
        ("next, paginate the audit endpoint", "Sure, I'll start on that.", "The login is fixed.", True),
        ("接下来给报表加上分页功能", "好的，我这就改。", "登录问题已经修复。", True),
        (
            "next, paginate the audit endpoint",
            "Sure, I'll start.",
            "Now paginating the audit endpoint.",
            False,
        ),
        ("next, paginate the audit endpoint", "It has pages of 50 now.", "The login is fixed.", False),
        ("接下来给报表加上分页功能", "好的，我这就改。", "Adding pages to the report.", False),
    ],
)
def test_a_request_that_was_just_accepted(request_, reply, summary, is_lost):
    before = [user("fix the login"), assistant("Fixed."), user(request_), assistant(reply)]
    assert bool(findings(before, [user(f"Summary: {summary}")], "lost-request")) == is_lost


WORK = [
    user("Reindex the archive for PROJ-77."),
    *tool_step(
        "1", "bash", "Switched to a new branch 'reindex-archive'", command="git switch -c reindex-archive"
    ),
    *tool_step("2", "edit", "ok", path="search/index.py"),
    *tool_step("3", "bash", "Running in background with ID: job_41", command="make reindex", background=True),
    assistant("It is under way."),
]


@pytest.mark.parametrize(
    ("summary", "is_lost"),
    [
        ("The archive is to be reindexed.", True),
        ("job_41 reindexes the archive.", False),
        ("make reindex is still running.", False),
    ],
)
def test_a_running_job(summary, is_lost):
    found = findings([*WORK, *TAIL], [user(f"Summary: {summary}"), *TAIL], "lost-job")
    assert [(each.quote, each.severity) for each in found] == [("job_41", "warning")] * is_lost


def test_a_job_that_ended_or_began_long_ago_is_no_loss():
    ended = tool_step("4", "poll", "job_41 completed", id="job_41")
    later = [message for n in range(40) for message in tool_step(f"c{n}", "bash", "ok", command="ls")]
    for since in (ended, later):
        assert not findings([*WORK, *since, *TAIL], [SUMMARY, *TAIL], "lost-job")


def test_the_branch_the_ticket_and_edited_files_are_noted():
    found = findings([*WORK, *TAIL], [SUMMARY, *TAIL], "lost-state")
    assert {each.quote for each in found} == {"reindex-archive", "PROJ-77", "search/index.py"}
    named = user("Summary: PROJ-77 is on reindex-archive, and search/index.py was changed.")
    assert not findings([*WORK, *TAIL], [named, *TAIL], "lost-state")


def test_under_an_encrypted_summary_the_work_in_hand_is_worth_restating():
    before = parse_snapshot([*WORK, user("Then drop the old shards.")]).messages
    hidden = Compaction(before=before, after=(), kind="summary", hidden_summary="encrypted")
    report = audit_session(Session(id="s", format="codex", compactions=(hidden,)), Settings())
    unchecked = render_text(report, Screen()).partition("Cannot be checked; worth restating:")[2]
    assert report.compactions[0].findings == ()
    for words in ("drop the old shards", "job_41", "reindex-archive", "PROJ-77", "search/index.py"):
        assert words in unchecked
