"""Requests as agents shape them: reminders, markers, server tools, programs, operators and thinking."""

import copy
import json
import re

import pytest
from engine_samples import chat, listing, work
from request_rules import items_of, problems, tokens
from sdk_types import BEDROCK, CLAUDE, GEMINI, chat_step, request, responses_step, said

from compactdiff import BudgetError, Compactor, Store, compact

from support import assistant, system, user

RULE, TASK = "Never touch billing.sql.", "Fix the build."
CACHE_POINT = {"cachePoint": {"type": "default"}}
THINKING = {"type": "thinking", "thinking": "The tests come first.", "signature": "signed"}


def steps(name, numbers):
    """Steps of about 450 tokens."""
    items = []
    for n in numbers:
        made = {"anthropic": CLAUDE.step, "bedrock": BEDROCK.step, "gemini": GEMINI.step}.get(name)
        made = made or {"openai-chat": chat_step, "openai-responses": responses_step}[name]
        items += json.loads(json.dumps(made(n)).replace('"ok"', json.dumps(listing(n))))
    return items


def history(name, count=12):
    opening = [said(name, "user", RULE), said(name, "assistant", "Understood."), said(name, "user", TASK)]
    return [*opening, *steps(name, range(count))]


def views(name, items, size=2500, **fields):
    """By one compaction and by the loop."""
    body = request(name, items) | fields
    found = [items_of(name, view) for view in (compact(body, size).messages, Compactor(size).prepare(body))]
    assert items not in found
    return found


NOTICES = ["<system-reminder>Keep the todo list current.</system-reminder>", "提醒：请及时更新待办列表。"]


@pytest.mark.parametrize("notice", NOTICES)
@pytest.mark.parametrize(
    ("name", "role"),
    [
        *((name, "same turn") for name in ("anthropic", "bedrock")),
        *((name, "user") for name in ("openai-chat", "openai-responses", "gemini")),
        *((name, "system") for name in ("anthropic", "openai-chat", "openai-responses")),
    ],
)
def test_a_notice_after_the_last_result_does_not_cost_that_step(name, role, notice):
    items = history(name)
    if role == "same turn":
        items[-1]["content"] += said(name, "user", notice)["content"]
    else:
        items.append(said(name, role, notice))
    for view in views(name, items):
        assert view[-3:] == items[-3:] or view[-2:] == items[-2:]
        assert all(text in str(view) for text in (RULE, TASK, "value_11 = compute(284)"))


def test_an_unread_result_that_is_too_large_is_cut_and_not_dropped_for_a_notice():
    items = [
        *history("openai-chat"),
        *work(20, 1, lines=2000),
        system("3 turns are left."),
        *[user(NOTICES[0])] * 5,
    ]
    view = compact(items, 3000).messages
    assert [item["role"] for item in view[-8:-4]] == ["assistant", "tool", "system", "user"]
    assert 1000 < tokens("openai-chat", view) <= 3000


def test_a_picture_beside_a_result_is_not_the_request():
    items = history("anthropic")
    items[-1]["content"].append({"type": "image", "source": {"type": "url", "url": "https://example.com/a"}})
    for view in views("anthropic", items, 3500):
        assert items[2] in view
        assert view[-2:] == items[-2:]


@pytest.mark.parametrize("lines", [40, 2000])
def test_a_cache_point_stays_behind_its_result(lines):
    items = history("bedrock")
    items[-1]["content"] = [BEDROCK.result(11, {"text": listing(11, lines)}), CACHE_POINT]
    view = compact(request("bedrock", items), 2500).messages
    assert problems("bedrock", view) == []
    assert items[2] in view["messages"]
    assert [next(iter(block)) for block in view["messages"][-1]["content"]] == ["toolResult", "cachePoint"]


def test_a_cache_point_that_moves_costs_no_compaction_and_does_not_pile_up():
    compactions = []
    compactor = Compactor(5000, on_compaction=compactions.append)
    for count in (12, 13, 14):
        items = history("bedrock", count)
        items[-1]["content"].append(CACHE_POINT)
        assert str(compactor.prepare(request("bedrock", items))).count("cachePoint") == 1
    assert len(compactions) == 1


def test_words_that_a_guardrail_checks_are_still_the_users():
    items = history("bedrock")
    items[0]["content"] = [{"guardContent": {"text": {"text": RULE}}}]
    assert all(RULE in str(view) for view in views("bedrock", items))


def program(name):
    """One that the model wrote, and three calls that it made."""
    made = steps(name, range(20, 23))
    if name == "anthropic":
        for turn in made[::2]:
            turn["content"][0]["caller"] = {"type": "code_execution_20260120", "tool_id": "srv_1"}
        made[0]["content"].insert(0, {"type": "server_tool_use", "id": "srv_1", "name": "code", "input": {}})
        return made
    for item in made:
        item["caller"] = {"type": "program", "caller_id": "p"}
    start = {"type": "program", "id": "pg_1", "call_id": "p", "code": "await run()", "fingerprint": "f"}
    return [{"type": "reasoning", "id": "rs_1", "summary": []}, start, *made]


@pytest.mark.parametrize("name", ["anthropic", "openai-responses"])
def test_a_program_that_is_still_at_work_keeps_all_its_calls(name):
    running = program(name)
    for view in views(name, [*history(name), *running], 3000):
        assert view[-len(running) :] == running


def test_a_programs_output_stays_with_it_and_goes_with_it():
    name = "openai-responses"
    output = {"type": "program_output", "id": "po_1", "call_id": "p", "result": "4217", "status": "completed"}
    done = [*program(name), output]
    for view in views(name, [*history(name), *done], 3000):
        assert view[-len(done) :] == done
    later = [*history(name), *done, assistant("It is 4217."), user("Thanks.")]
    for budget in range(300, 3000, 300):
        view = compact(request(name, later), budget, strategy="trim").messages["input"]
        assert sum(item in view for item in done) in (0, len(done))


def test_hosted_tool_search_stays_with_the_call_that_it_led_to():
    name, hosted = "openai-responses", {"execution": "server", "call_id": None}
    search = [
        {"type": "reasoning", "id": "rs_1", "summary": []},
        {"type": "tool_search_call", "id": "ts_1", "arguments": {"query": "run"}, **hosted},
        {
            "type": "tool_search_output",
            "id": "to_1",
            "tools": [{"type": "function", "name": "run"}],
            **hosted,
        },
    ]
    newest = responses_step("x", said=search)
    for view in views(name, [*history(name), *newest]):
        assert view[-5:] == newest


def test_an_output_stays_with_the_reference_that_stands_for_its_call():
    newest = [{"type": "item_reference", "id": "fc_1"}, responses_step("x")[1]]
    for view in views("openai-responses", [*history("openai-responses"), *newest]):
        assert view[-2:] == newest


@pytest.mark.parametrize("name", ["anthropic", "openai-responses"])
def test_a_call_that_runs_in_the_background_is_there_when_its_result_comes(name):
    call, result = steps(name, [99])
    if name == "anthropic":
        started = [call, CLAUDE.turn("user", CLAUDE.result(99) | {"status": "running"})]
    else:
        started = [call | {"async": True}]
    items = [*history(name, 1), *started, said(name, "assistant", "It runs."), said(name, "user", "Go on.")]
    items += steps(name, range(1, 12))
    compactor = Compactor(3000)
    compactor.prepare(request(name, items))
    items += [said(name, "assistant", "Waiting."), result]
    for view in (items_of(name, compactor.prepare(request(name, items))), *views(name, items)):
        assert [item for item in view if "call_99" in str(item) and "handoff" not in str(item)] == [
            *started,
            result,
        ]
    items += steps(name, range(12, 24))
    assert not any(item in view for view in views(name, items) for item in (*started, result))


PAGE = " ".join(f"Clause {n}: the fee for tier{n}x is {n * 3}." for n in range(900))
FETCH = [
    {"type": "server_tool_use", "id": "srv_1", "name": "web_fetch", "input": {"url": "https://example.com"}},
    {
        "type": "web_fetch_tool_result",
        "tool_use_id": "srv_1",
        "content": {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": PAGE}},
    },
]
FOUND = {"type": "search_result", "source": "wiki", "title": "Terms", "content": [CLAUDE.text(PAGE)]}


@pytest.mark.parametrize("where", [{"said": [THINKING, *FETCH]}, {"returned": [FOUND]}])
def test_a_large_block_in_the_newest_step_makes_way_and_can_be_recalled(where):
    store, items = Store(), [user(TASK), *CLAUDE.step("x", **where)]
    view = compact(request("anthropic", items), 1500, store=store, conversation="c").messages
    assert problems("anthropic", view) == []
    assert len(json.dumps(view).split()) < 1500
    assert view["messages"][-1]["content"][0]["tool_use_id"] == "call_x"
    assert ("Clause 0" in str(view)) == ("returned" in where)
    [recall_id] = re.findall(r"recall id (\w+)", str(view))
    assert PAGE in store.fetch("c", recall_id).message.text
    assert store.search("tier450x", "c")


def test_what_is_encrypted_counts_by_its_size_and_a_file_does_not():
    def size(content):
        block = {"type": "web_search_tool_result", "tool_use_id": "srv_1", "content": [content]}
        return compact([user(TASK), CLAUDE.turn("assistant", FETCH[0], block)], 10**6).tokens_before

    assert 9_000 < size({"encrypted_content": "Zm9v" * 15_000}) < 11_000
    assert (
        size({"source": {"type": "base64", "media_type": "application/pdf", "data": "Zm9v" * 15_000}}) < 2000
    )


def test_blocks_count_inside_a_frameworks_messages():
    from langchain_core.messages import AIMessage, HumanMessage

    messages = [
        HumanMessage("Read the terms."),
        AIMessage([*FETCH, CLAUDE.text("Read.")]),
        HumanMessage(TASK),
    ]
    assert "tier450x" not in str(Compactor(2000).prepare(messages))


def change(kind, tool):
    return CLAUDE.turn("system", {"type": kind, "tool": {"type": "tool_reference", "name": tool}})


def test_changes_of_tools_outlast_many_compactions_in_their_order():
    name, compactor = "anthropic", Compactor(2500)
    changes = [change("tool_removal", "drop"), change("tool_addition", "drop")] * 3
    changes += [changes[0], {"role": "system", "output_config": {"effort": "low"}}]
    view = history(name, 1)
    for n in range(1, 30):
        view = [*view, *steps(name, [n]), *changes[n - 1 : n]]
        view = compactor.prepare(request(name, view))["messages"]
    assert [turn for turn in view if turn["role"] == "system"] == [*changes[:2], *changes[-3:]]
    assert re.fullmatch("(us?a)+u", "".join(turn["role"][0] for turn in view))
    assert len(view) < 25


def test_changes_of_tools_that_leave_no_room_are_named():
    tools = {"type": "additional_tools", "role": "developer", "tools": [{"description": listing(0, 200)}]}
    with pytest.raises(BudgetError, match="changes of tools"):
        compact([*history("openai-responses", 1), tools, *steps("openai-responses", [1])], 1000)


@pytest.mark.parametrize("strategy", ["default", "trim", "clear", "prune"])
def test_an_operators_words_keep_their_role_and_of_its_notes_the_latest(strategy):
    items = [*history("openai-chat", 1), system("现在是生产环境，不要重启服务。")]
    for n in range(1, 14):
        items += [*steps("openai-chat", [n]), system(f"{40 - n} calls are left.")]
    view = compact(items, 1500, strategy=strategy).messages
    assert system("现在是生产环境，不要重启服务。") in view
    assert (system("39 calls are left.") in view) == (strategy == "prune")
    assert view[0]["role"] == "user"


def test_a_system_message_that_has_expired_does_not_come_back():
    expired = {"role": "system", "content": "Answer in French.", "clear_at": "next_user_message"}
    items = [*history("anthropic", 1), expired, *steps("anthropic", range(1, 12))]
    assert all("French" not in str(view) for view in views("anthropic", items))


def thinking_loop(thinks):
    items = history("anthropic")
    for n in thinks:
        items[3 + 2 * n]["content"].insert(0, THINKING)
    return items


@pytest.mark.parametrize(
    ("fields", "is_wanted_back"),
    [
        *(
            ({"model": f"claude-{name}"}, True)
            for name in ("3-7-sonnet-20250219", "opus-4-20250514", "opus-5")
        ),
        ({"model": "us.anthropic.claude-sonnet-4-5-20250929-v1:0"}, True),
        ({"model": "anthropic/claude-opus-4.8"}, True),
        ({"model": "deepseek-v4"}, True),
        ({"model": "our-alias", "thinking": {"type": "enabled", "budget_tokens": 2000}}, True),
        *(({"model": f"claude-{name}"}, False) for name in ("fable-5-1", "haiku-5-5", "opus-5-6", "opus-6")),
        ({"model": "our-alias"}, False),
    ],
)
def test_thinking_follows_the_rule_of_the_model(fields, is_wanted_back):
    items = thinking_loop(range(12))
    for view in views("anthropic", items, **fields):
        assert (view[-2:] == items[-2:]) == ("signed" in str(view)) == is_wanted_back
        assert view[-1] == items[-1]


@pytest.mark.parametrize(("model", "stays"), [("claude-opus-4.8", True), ("claude-opus-5.5", False)])
def test_so_does_thinking_in_a_gateways_shape_or_for_a_model_named_apart(model, stays):
    items = history("openai-chat")
    items[-2]["reasoning_details"] = [{"type": "reasoning.text", "text": "Hm.", "signature": "signed"}]
    assert ("signed" in str(Compactor(2500).with_options(model=model).prepare(items))) == stays


def test_a_turn_that_opened_with_thinking_still_does():
    items = thinking_loop([0])
    for view in views("anthropic", items):
        assert view[view.index(items[2]) + 1 :][:2] == items[3:5]
        assert view[-2:] == items[-2:]
    assert all("call_0" not in str(view[1:]) for view in views("anthropic", items, model="claude-opus-5-5"))


def test_thinking_that_goes_anyway_takes_no_room_from_the_newest_result():
    items = history("anthropic")
    items[-2]["content"].insert(0, THINKING | {"thinking": listing(0, 900)})
    assert all(view[-1] == items[-1] for view in views("anthropic", items, model="claude-opus-5-5"))


def test_a_view_that_only_lost_its_thinking_can_be_fed_back():
    long = THINKING | {"thinking": listing(0, 900)}
    items = [*chat(1), user(TASK), *CLAUDE.step("x", said=[long, FETCH[0], FETCH[1] | {"content": []}])]
    compactor, newest = Compactor(3000), {"model": "claude-opus-5-5"}
    view = compactor.prepare(request("anthropic", items) | newest)
    assert len(view["messages"][-2]["content"]) == 3
    assert compactor.prepare(copy.deepcopy(view)) == view
