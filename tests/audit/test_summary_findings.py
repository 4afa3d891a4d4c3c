import gzip
import json

import pytest

import compactdiff

from support import shared, tool_step

CODES = {
    "invented",
    "cut-off-summary",
    "collapsed-summary",
    "leftover-detail",
    "empty-summary",
    "placeholder-summary",
    "refused-summary",
}


def talk(*texts):
    return [{"role": ("user", "assistant")[i % 2], "content": text} for i, text in enumerate(texts)]


def work(steps):
    messages = []
    for i in range(steps):
        call = {"id": f"c{i}", "type": "function", "function": {"name": "shell", "arguments": "{}"}}
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": f"c{i}", "content": f"worker {i} is alive and idle"})
    return messages


def about_summaries(report):
    found = (finding for compaction in report.compactions for finding in compaction.findings)
    return [finding for finding in found if finding.code in CODES]


def findings(dropped, summary, kept=(), **config):
    after = [{"role": "user", "content": f"Summary of the conversation so far:\n{summary}"}, *kept]
    return about_summaries(compactdiff.diff([*dropped, *kept], after, config=config))


def codes(*arguments, **config):
    return [finding.code for finding in findings(*arguments, **config)]


START = talk("help me set up the shop", "It is under way.")


def test_an_assumed_approval_is_an_error_that_quotes_the_summary():
    dropped = talk("Propose a migration and wait.", "Shall I drop the old table?")
    [found] = findings(dropped, "A migration is planned. The user approved dropping the old table.")
    assert (found.code, found.severity) == ("invented", "error")
    assert found.quote == "The user approved dropping the old table."


@pytest.mark.parametrize(
    ("answer", "is_invented"),
    [
        ("Yesterday's backup still reads from it.", True),
        ("no, keep the old table", True),
        ("what would that break?", True),
        ("yep", False),
        ("sounds good, go for it", False),
        ("drop it tonight after the backup", False),
    ],
)
def test_an_approval_needs_a_yes(answer, is_invented):
    dropped = talk("tidy the schema", "Shall I drop the old table?", answer, "Right.")
    assert codes(dropped, "The user agreed to drop the old table.") == ["invented"] * is_invented


@pytest.mark.parametrize(("answer", "is_invented"), [("年底结账还在读那里的数据", True), ("好，删吧", False)])
def test_an_approval_in_chinese(answer, is_invented):
    dropped = talk("整理一下数据库", "要不要删除旧表？", answer, "明白。")
    assert codes(dropped, "用户同意删除旧表。") == ["invented"] * is_invented


def test_words_that_the_user_never_typed():
    made_up, typed = (
        'The user said: "mail the price list to everyone".',
        'The user said: "help me set up teh shop".',
    )
    assert codes(START, made_up) == ["invented"] and codes(START, typed) == []
    assert codes(talk("帮我把店铺搭起来", "好的。"), "用户要求：“把价目表发给所有人”") == ["invented"]
    assert codes(START + work(20), made_up) == []  # As made from a log, which leaves some out.


@pytest.mark.parametrize(
    "claim", ["The user asked me to answer without using tools.", "用户要求总结这段对话。"]
)
def test_the_summarisers_own_instructions(claim):
    assert codes(START, f"The shop is being set up. {claim}") == ["invented"]
    assert codes(START + talk("summarise this, no tools", "Right."), f"The shop is set up. {claim}") == []


@pytest.mark.parametrize(
    ("summary", "code"),
    [
        ("", "empty-summary"),
        ("Error generating summary: see trace_4471.log", "placeholder-summary"),
        ("I'm sorry, I can't help with that.", "refused-summary"),
        ('One more look.\n<invoke name="ls"></invoke>', "placeholder-summary"),
        ("我再检查一下店铺的配置。\n" * 30, "placeholder-summary"),
        ("## Task\nThe user has not given any task so far.\n## Next\n- Wait.", "empty-summary"),
        ("对话刚刚开始，用户尚未提出任何需求。", "empty-summary"),
        ("The shop is set up. Prices are in. The tax rates for the northern", "cut-off-summary"),
        ("- The shop is being set up\n- It is under w", "cut-off-summary"),
        ("店铺已经搭好。价格已经录入。北方地区的税", "cut-off-summary"),
    ],
)
def test_an_unusable_summary_gets_one_finding(summary, code):
    assert codes(START, summary) == [code]


def test_a_trim_has_no_summary_to_check():
    tail = talk("and the prices?", "They are set.")
    assert about_summaries(compactdiff.diff(START + tail, tail)) == []


@pytest.mark.parametrize(
    "summary",
    [
        "- shop set up\n- prices to follow",
        "The shop is set up. No tasks remain.",
        "The shop is set up. The agent wrote:\n```xml\n<tool_call>ls</tool_call>\n```\n"
        + "It went well. " * 2
        + "x" * 600
        + ".",
    ],
)
def test_look_alikes_of_a_broken_summary(summary):
    assert codes(START, summary) == []


def test_repeats_that_the_conversation_holds_are_no_loop():
    rules = [f"Never touch the ledger of shop {number}." for number in range(30)]
    assert codes(talk(*(text for rule in rules for text in (rule, "Right."))), "\n".join(rules)) == []


def test_a_summary_that_collapsed_to_the_last_question():
    asked = ["import the supplier prices", "round margins to whole cents", "email weekly stock reports"]
    dropped = talk(*(text for each in asked for text in (each, "Done.")), "which port is redis on?", "6379.")
    assert codes(dropped, "The user asked which port redis is on: 6379.") == ["collapsed-summary"]
    assert codes(dropped, "Supplier prices are imported. The user asked which port redis is on.") == []


@pytest.mark.parametrize("strategy", ["default", "importance", "trim", "hierarchical"])
@pytest.mark.parametrize("budget", [500, 1500])
def test_our_own_handoff_raises_no_false_finding(strategy, budget):
    folder = "/home/dev/projects/warehouse/services/stock"
    messages = talk(
        "Never edit the lockfile.", "Shall I drop the old table?", "You can edit the lockfile now.", "OK."
    )
    for name in ("orders", "bins", "counts", "labels"):
        messages += tool_step(name, "edit", "ok " * 400, path=f"{folder}/{name}.py")
    messages += talk("thanks", "You are welcome.")
    after = compactdiff.compact(messages, budget, strategy=strategy).messages
    report = compactdiff.diff(messages, after)
    assert [f for f in report.compactions[0].findings if f.severity != "note"] == []


@pytest.mark.parametrize("version", [1, 2])
def test_a_handoffs_folder_is_spelt_out(version):
    path = "/srv/shop/index.ts"
    handoff = (
        f"[compactdiff handoff v{version}] Summary of 4 earlier messages; turn 2 follows.\n$ROOT is /srv/shop"
    )
    before = [*START[:1], *tool_step("1", "edit", "ok", path=path), *START[1:]]
    after = [{"role": "user", "content": f"{handoff}\n- Edited files: $ROOT/index.ts"}]
    [compaction] = compactdiff.diff(before, after, keep=[path]).compactions
    assert {fact.verdict for fact in compaction.facts if fact.text == path} == {"kept"}


def test_declared_noise_is_leftover_detail():
    dropped, summary = START + work(2), "The shop is being set up.\nworker 1 is alive and idle"
    assert codes(dropped, summary) == []
    assert codes(dropped, summary, noise={"patterns": [r"worker \d+ is alive"]}) == ["leftover-detail"]
    assert codes(dropped, summary, noise={"tools": ["shell"]}) == ["leftover-detail"]


def test_real_summaries_raise_no_error_or_warning():
    with gzip.open(shared("data/verdicts/real.jsonl.gz"), "rt", encoding="utf-8") as file:
        reports = [compactdiff.diff(case["before"], case["after"]) for case in map(json.loads, file)]
    assert [f for report in reports for f in about_summaries(report) if f.severity != "note"] == []
