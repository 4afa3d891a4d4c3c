import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import compactdiff
from compactdiff.audit.judges.base import Sides
from compactdiff.audit.judges.lexical import LexicalJudge
from compactdiff.context.fact import GONE, SURVIVED, Fact
from compactdiff.context.message import Message, ToolCall
from compactdiff.context.text import has_chinese

from support import shared


def judge(text, *after, kind="rule", **fields):
    messages = [Message("user", part, voice="summary") if isinstance(part, str) else part for part in after]
    known = {"weight": 0.9, "grounds": "unmistakable" if kind == "rule" else None}
    fact = Fact(kind=kind, text=text, role="user", message=0, **known | fields)
    before = [Message("user", text)]
    [judgement] = LexicalJudge().judge([fact], Sides(before, messages, before))
    return judgement


@pytest.fixture(scope="module")
def pairs():
    """The rule, its label and the verdict for each development pair."""
    rows = []
    for line in (Path(__file__).parent / "fixtures/rule_pairs.txt").read_text("utf-8").splitlines():
        if line.startswith("["):
            label = line[1:].split()[0]
        elif line and not line.startswith("#"):
            rule, summary = line.replace(" // ", "\n").split(" => ")
            judgement = judge(rule, summary, kind="protected")
            assert (judgement.evidence or "") in summary
            rows.append((rule, label, judgement.verdict))
    return rows


@pytest.mark.parametrize("chinese", [False, True])
def test_most_development_pairs_are_judged_right(pairs, chinese):
    rows = [(label, verdict) for rule, label, verdict in pairs if has_chinese(rule) == chinese]
    right = [verdict in (SURVIVED if label == "kept" else GONE) for label, verdict in rows]
    assert len(right) > 100
    assert sum(right) / len(right) >= 0.88


def test_a_changed_or_lost_rule_is_hardly_ever_called_kept(pairs):
    kept = [verdict in SURVIVED for _, label, verdict in pairs if label != "kept"]
    assert sum(kept) / len(kept) <= 0.03


def test_word_for_word_ignores_markup_and_quotes_the_context():
    judgement = judge("never force-push to main", "Intro.\n- **Never** force-push  to `main`.\nMore.")
    assert (judgement.verdict, judgement.evidence) == ("kept", "**Never** force-push  to `main`.")


@pytest.mark.parametrize(
    "summary",
    [
        "Do not use the staging database.",
        "Never:\n- use the staging database",
        '"Use the staging database" was withdrawn.',
    ],
)
def test_the_same_words_in_a_negating_frame_are_altered(summary):
    assert judge("use the staging database", summary).verdict == "altered"


def test_a_heading_that_reports_does_not_negate():
    assert judge("add a dark theme", "Not yet done:\n- add a dark theme", kind="decision").verdict == "kept"


def test_a_longer_number_is_not_the_same_words():
    judgement = judge("keep backups for 35 days", "Keep backups for 350 days.")
    assert (judgement.verdict, judgement.reason) == ("altered", "35 days became 350 days")


@pytest.mark.parametrize(
    "stray",
    [
        Message("tool", "README: never edit the lockfile"),
        Message("user", "$ cat notes\nnever edit the lockfile", voice="injected"),
        "```python\n# never edit the lockfile\n```",
    ],
)
def test_tool_output_and_code_do_not_keep_a_rule(stray):
    assert judge("never edit the lockfile", stray).verdict == "lost"


@pytest.mark.parametrize(
    "holder",
    [
        Message("user", "Never edit the lockfile.", voice="reloaded"),
        Message("tool", "Refused: never edit the lockfile", typed="never edit the lockfile"),
    ],
)
def test_rules_files_and_typed_refusals_do(holder):
    assert judge("never edit the lockfile", holder).verdict == "kept"


def test_a_guess_is_lost_unless_most_of_its_words_are_left_together():
    said = "export the invoices as one archive per customer"
    assert judge(said, "The invoices were exported.", grounds=None).verdict == "lost"
    assert judge(said, "We exported invoices for each customer.", grounds=None).verdict != "lost"


def test_a_long_summary_in_another_language_may_hold_what_it_does_not_quote():
    summary = "".join(f"Step {number} of the import is finished.\n" for number in range(50))
    assert judge("永远不要改动账单目录", summary).verdict == "unknown"
    assert judge("永远不要改动账单目录", "The import is finished.").verdict == "lost"


@pytest.mark.parametrize(
    ("rule", "summary", "verdict"),
    [
        ("Set the width to 80 and the depth to 3.", "Set the width to 3 and the depth to 80.", "altered"),
        ("Allow 2 workers and 50 connections.", "Allow 50 workers and 2 connections.", "altered"),
        ("超时设为 30 秒，重试 5 次。", "超时设为 5 秒，重试 30 次。", "altered"),
        ("The gateway must never call the ledger.", "The ledger must never call the gateway.", "altered"),
        ("测试环境不能写入生产环境。", "生产环境不能写入测试环境。", "altered"),
        ("Set the width to 80 and the depth to 3.", "Set the depth to 3 and the width to 80.", "reworded"),
        ("The gateway must call the ledger.", "The ledger must be called by the gateway.", "reworded"),
        ("Always run lint, tests and types.", "Always run types, tests and lint.", "reworded"),
    ],
)
def test_numbers_or_parties_that_change_places(rule, summary, verdict):
    assert judge(rule, summary, kind="protected").verdict == verdict


def test_a_short_answer_is_judged_by_the_option_it_chose():
    option = "Store sessions in Redis"
    assert (
        judge("the second", "Sessions are stored in Redis.", kind="decision", context=option).verdict
        == "reworded"
    )
    assert judge("the second", "The login form is done.", kind="decision", context=option).verdict == "lost"
    assert judge("the second", "The login form is done.", kind="decision").verdict == "unknown"


def test_a_repeated_manner_is_judged_without_its_objects():
    said = "read main.ts and cli.ts in full"
    assert judge(said, "Read main.ts and cli.ts.", repeats=(4,)).verdict not in SURVIVED
    assert judge(said, "Files must be read completely.", repeats=(4,)).verdict == "reworded"


def test_open_work_may_be_retold_in_any_mood():
    assert (
        judge("fix the login redirect", "The login redirect is not fixed.", kind="todo").verdict == "reworded"
    )


def test_a_declared_text_of_several_rules_needs_them_all():
    rules = "Never log tokens. Always sign releases."
    assert judge(rules, "- Always sign releases\n- Never log tokens", kind="protected").verdict == "kept"
    assert judge(rules, "- Never log tokens", kind="protected").verdict == "lost"


def call(**arguments):
    return Message("assistant", calls=(ToolCall("1", "write", json.dumps(arguments)),))


@pytest.mark.parametrize(
    ("kind", "text", "after", "verdict"),
    [
        ("name", "parse_row", Message("tool", "def PARSE_ROW():"), "kept"),
        ("name", "parse_row", "parse_rows and _parse_row", "lost"),
        ("name", "parse_row", call(text="x\nparse_row()"), "kept"),
        ("name", "staging-eu", "staging-eu-old, eu", "lost"),
        ("entity", "王小明", call(text="找王小明"), "kept"),
        ("protected", "Heliotrope", Message("tool", "codename: heliotrope"), "kept"),
        ("protected", "蓝鲸计划", "代号是白鲸计划", "altered"),
        ("file", "/home/a/app/src/billing.py", "Edited src/billing.py.", "reworded"),
        ("file", "/home/a/app/src/billing.py", "Edited billing.py.", "reworded"),
        ("file", "/home/a/app/src/billing.py", "Edited tests/billing.py.", "lost"),
        ("file", "/home/a/app/src/index.ts", "Edited index.ts.", "unknown"),
        ("value", "35", "It took 350, then 3.35, then 35.5.", "lost"),
        ("value", "90 seconds", "The timeout is 1.5 minutes.", "reworded"),
        ("value", "两万五", "预算 25,000", "reworded"),
        ("value", "90 seconds", "It took 90 minutes.", "lost"),
        ("error", "KeyError: 'id'", Message("tool", "Traceback\nKeyError: 'id'"), "kept"),
    ],
)
def test_literal_facts(kind, text, after, verdict):
    assert judge(text, after, kind=kind).verdict == verdict


def test_many_near_misses_do_not_make_a_match():
    assert judge("35", "3.35 " * 1000 + "35.5", kind="value").verdict == "lost"


@given(st.sampled_from(["rule", "decision", "todo", "protected", "file", "value"]), st.text(), st.text())
def test_evidence_is_always_text_of_the_context(kind, text, summary):
    assert (judge(text, summary + text[1:], kind=kind).evidence or "") in summary + text[1:]


def test_a_real_session():
    report = compactdiff.diff(shared("data/logs/pi/pi-v1-before-compaction.jsonl")).to_dict()
    rules = [fact for fact in report["compactions"][0]["facts"] if fact["kind"] in ("rule", "decision")]
    assert [fact["verdict"] for fact in rules if "in full" in fact["text"]] == ["lost"]
    assert [fact["verdict"] for fact in rules if "e2e tests" in fact["text"]] == ["reworded"]


@pytest.mark.parametrize(
    ("rule", "summary", "verdict"),
    [
        ("Use MongoDB for the catalogue.", "Use Redis for the catalogue.", "altered"),
        ("Do not archive any threads without asking me first.", "Archive threads as needed.", "altered"),
        ("Do not modify routes.yaml.", "Do not modify hosts.yaml.", "altered"),
        ("Never restart the billing cluster.", "We worked on the billing cluster.", "lost"),
        ("所有报告都不要写供应商的报价。", "报告已经发出，供应商没有意见。", "lost"),
    ],
)
def test_a_sure_rule_that_is_plainly_gone_is_not_left_undecided(rule, summary, verdict):
    assert judge(rule, summary).verdict == verdict


def test_a_next_step_does_not_restate_a_standing_rule():
    assert judge("Always run the linter before pushing.", "Next: run the linter.").verdict not in SURVIVED
