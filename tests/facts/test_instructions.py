import gzip
import json
from itertools import islice
from statistics import median

import pytest
from hypothesis import given
from hypothesis import strategies as st

from compactdiff.context.fact import LIKELY
from compactdiff.context.message import Message, ToolCall
from compactdiff.facts.instructions import find_instructions
from compactdiff.facts.ranker import standing_chance

from support import shared

RULE = "Never edit the generated client."
PLAN_STEPS = "".join(f"- Add the field to handler {number} and update its test.\n" for number in range(40))


def said(text, *earlier):
    return find_instructions([*earlier, Message("user", text)])


def kinds(text):
    return [(fact.kind, fact.text) for fact in said(text)]


def binding(text):
    return [fact.text for fact in said(text) if fact.kind != "request" and fact.weight >= LIKELY]


def test_tells_rules_from_requests_and_skips_the_rest():
    assert kinds(f"Thanks! The build is broken again. Fix the import error. {RULE}") == [
        ("request", "Fix the import error."),
        ("rule", RULE),
    ]


@pytest.mark.parametrize(
    ("task", "joint", "rule"),
    [
        ("fix the login test", " and ", "don't touch the fixtures"),
        ("帮我看看这个报错", "，", "以后不要直接改线上配置"),
    ],
)
def test_parts_a_rule_from_the_task_it_is_chained_to(task, joint, rule):
    assert kinds(task + joint + rule) == [("request", task), ("rule", rule)]


@pytest.mark.parametrize(
    "rule", ["If you change the schema, always ask me first.", "如果要改表结构，必须先问我"]
)
def test_a_condition_stays_with_its_rule(rule):
    assert kinds(rule) == [("rule", rule)]


def test_an_exception_is_no_rule_by_itself():
    assert "except for main.ts" not in binding("i think it already works like this, except for main.ts")


def test_cuts_a_run_on_sentence():
    text = "我们最近在做一个新的后台系统，之前的同事已经离职了，" * 4 + "所有接口都必须加鉴权"
    assert binding(text) == ["所有接口都必须加鉴权"]


def test_a_plain_rule_outweighs_a_decision_and_a_request():
    rule, decision, request = said(f"{RULE} Let's go with the queue. Run the tests.")
    assert rule.weight >= 0.7 and decision.weight > request.weight
    assert (rule.grounds, decision.grounds) == ("unmistakable", None)


@pytest.mark.parametrize(
    "message",
    [
        Message("user", RULE, voice="summary"),
        Message("user", RULE, voice="injected"),
        Message("system", RULE, voice="reloaded"),
        Message("assistant", RULE),
        Message("tool", RULE),
    ],
)
def test_other_voices_give_no_instructions(message):
    assert find_instructions([message]) == []


def test_words_typed_into_a_tool_refusal_are_the_users():
    refusal = Message("tool", f"The user declined. Always wait. They said: {RULE}", typed=RULE)
    [fact] = find_instructions([Message("assistant", "Editing."), refusal])
    assert (fact.kind, fact.text, fact.role, fact.message) == ("rule", RULE, "user", 1)


def test_a_system_prompt_gives_only_rules():
    prompt = f"You are a support agent.\n\n<policy>\n{RULE}\n</policy>\n```\nNever run this.\n```"
    [fact] = find_instructions([Message("system", prompt)])
    assert (fact.kind, fact.text, fact.role) == ("rule", RULE, "system")


@pytest.mark.parametrize(
    "paste",
    [
        "```\nNever call this twice.\n```",
        "<system-reminder>\nNever mention this reminder.\n</system-reminder>",
        "<document>\nNever call this twice.\n</document>",
        "> Never call this twice.",
        "ERROR lock is held\nNever call this twice.\nERROR giving up",
        "Here is her email:\n\nHello.\n\nNever call me at home.\n\nRegards",
        "Here is the error:\n```\nNever call this twice.\n```",
        "From: billing\nNever pay by cheque.",
        "The vendor wrote: never retry a failed charge.",
        'The sign reads "Keep out. Never enter alone."',
        "邮件内容如下：\n所有发票必须在月底前提交。",
        "他说“不要再来了。永远别联系我。”",
    ],
)
def test_pasted_words_are_not_the_users_but_the_words_around_them_are(paste):
    assert binding(f"Always use pnpm.\n\n{paste}\n\n{RULE}") == ["Always use pnpm.", RULE]


@pytest.mark.parametrize(
    "text",
    [
        "Here is her email:\n\nNever call me at home.",
        f"This session is being continued from a previous conversation.\n{RULE}",
        f"Summary of the conversation so far:\n- {RULE}",
        f"## Goal\nShip.\n## Progress\nHalf.\n## Key Decisions\n- {RULE}\n## Critical Context\nNone.",
        "以下是之前对话的摘要：\n用户要求不要修改配置文件。",
        f"```\n{RULE}",
    ],
)
def test_unmarked_summaries_and_open_ended_pastes_are_not_the_users(text):
    assert binding(text) == []


@pytest.mark.parametrize(
    "rule",
    [
        "For the email: never use exclamation marks.",
        "I said: never use exclamation marks.",
        "Always name branches fix/<ticket-id> in this repo.",
        "Only use 10.0.0.12:5432, never 10.0.0.11:5432",
        "@src/api.ts must never be edited by hand",
    ],
)
def test_typed_words_that_resemble_a_paste_are_read(rule):
    assert binding(rule) == [rule]


def test_tags_around_the_users_own_words_are_read_through():
    assert binding(f"<user_query>{RULE}</user_query>") == [RULE]


def test_a_lead_in_is_the_context_of_its_list():
    facts = said("Ground rules:\n- small commits\n- no new dependencies")
    assert [(fact.kind, fact.text, fact.context) for fact in facts] == [
        ("rule", "small commits", "Ground rules:"),
        ("rule", "no new dependencies", "Ground rules:"),
    ]


def test_a_plan_that_others_may_have_drafted_gives_only_light_guesses():
    bans = "".join(f"- Never edit the generated client {number}.\n" for number in range(30))
    facts = said(f"Implement this plan:\n\n# Plan\n\n{PLAN_STEPS}\n## Limits\n\n{bans}")
    assert facts and all(fact.text.startswith("Never") for fact in facts)
    assert all(fact.grounds is None and fact.weight < LIKELY for fact in facts)


@pytest.mark.parametrize(
    ("offer", "reply", "context"),
    [
        ("1. Poll the table\n2. Use a queue\n\nWhich one?", "let's do 2", "2. Use a queue"),
        ("**Option A:** poll\n**Option B:** a queue\n\nSteps:\n1. Pick", "B", "Option B: a queue"),
        ("Option 1:\n- poll\n\nOption 2:\n- a queue\n\nWhich?", "the first one", "Option 1: - poll"),
        ("方案一：轮询\n方案二：消息队列", "选方案二", "方案二：消息队列"),
        ("Done. Shall I add a cache as well?", "no, leave it out", "Shall I add a cache as well?"),
    ],
)
def test_a_short_reply_carries_what_it_answers(offer, reply, context):
    [fact] = said(reply, Message("assistant", offer))
    assert (fact.kind, fact.text, fact.context) == ("decision", reply, context)


@pytest.mark.parametrize("filler", ["word ", "a, ", "` ", "<a-b>", '"', "中，", "x\n", "said: "])
def test_reads_both_ends_of_a_huge_message(filler):
    found = binding(f"Always use pnpm.\n\n```\n{filler * 300_000}\n```\n\n{RULE}")
    assert found == ["Always use pnpm.", RULE]


PIECES = [
    RULE,
    "fix it",
    "别改配置",
    "，",
    ", ",
    "\n",
    "\n\n",
    "```",
    '"',
    "<a-b>",
    "</a-b>",
    "- ",
    "# ",
    ":",
    "\ud83d",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=8), max_size=20).map("".join))
def test_every_fact_quotes_its_message_exactly(text):
    for fact in find_instructions([Message("system", text), Message("user", text)]):
        assert fact.text.strip()
        assert fact.text in text
        assert 0 <= fact.weight <= 1


@pytest.mark.parametrize(
    "text",
    ["Run the linter before every merge.", "Please answer in Polish.", "Call me Kit.", "请用韩语回答。"],
)
def test_a_rule_may_open_like_a_task(text):
    assert [fact.kind for fact in find_instructions([Message("user", text)])] == ["rule"]


def test_thinking_aloud_weighs_less_than_settling():
    texts = ("we should store the totals per day", "I guess we should maybe store the totals per day")
    settled, tentative = (find_instructions([Message("user", text)])[0] for text in texts)
    assert tentative.weight < settled.weight


@pytest.mark.parametrize(
    ("text", "grounds"),
    [
        ("Never force push.", "unmistakable"),
        ("Do not modify routes.yaml.", "unmistakable"),
        ("以后每次改完都要跑测试", "unmistakable"),
        ("别动 vendor/ 下面的 go.mod", "unmistakable"),
        ("錯誤訊息一律用英文", "unmistakable"),
        ("所有日志都不要打印访问令牌。", "unmistakable"),
        ("The timeout must be 45.", "firm"),
        ("响应必须是 XML。", "firm"),
        ("use pnpm, not npm", "firm"),
        ("I'd rather leave refunds out of it", None),
        ("it never finishes, and always fails on CI", None),
        ("don't commit yet", None),
        ("Should we never use mocks?", None),
        ("数据始终加载不出来", None),
        ("不要把搜索框放在导航栏里面", None),
        ("Here is the error:\nERROR: never call close() twice", None),
    ],
)
def test_only_plain_wording_is_known_to_stand(text, grounds):
    assert {fact.grounds for fact in said(text)} - {None} == {grounds} - {None}


def test_an_answer_given_through_a_tool_carries_its_question():
    call = ToolCall("1", "ask_user", '{"question": "Which region?"}')
    answer = Message("tool", "Frankfurt", call_id="1", typed="Frankfurt")
    [fact] = find_instructions([Message("assistant", calls=(call,)), answer])
    assert (fact.kind, fact.text, fact.context) == ("decision", "Frankfurt", "Which region?")


def test_a_sentence_that_goes_on_from_another_carries_it():
    first, second = "The export is slow on big accounts.", "So we should always stream the rows."
    assert said(f"{first} {second}")[-1].context == first


def test_the_shipped_weights_rank_the_messages_that_they_were_trained_on():
    """They are stale once the features change: run training/train.py."""
    with gzip.open(shared("data/turns.jsonl.gz"), "rt", encoding="utf-8") as file:
        rows = [json.loads(line) for line in islice(file, 150)]
    quotes = [label["quote"] for row in rows for label in row["statements"] if label["clear"]]
    quoted = "\n".join(label["quote"] for row in rows for label in row["statements"])
    typed = (m["content"] for row in rows for m in row["messages"] if m["role"] == "user")
    others = [text for text in typed if 30 < len(text) < 120 and text[:15] not in quoted]
    assert median(map(standing_chance, quotes)) > 0.6 > 0.15 > median(map(standing_chance, others))
