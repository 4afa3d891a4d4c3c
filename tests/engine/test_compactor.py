"""The Compactor in an agent's loop."""

import asyncio
import copy
import logging
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from engine_samples import NOTES, chat, handoff, listing, picture, work
from request_rules import all_text, problems, tokens

from compactdiff import Compactor, InputError, Message, Store, StoreError

from support import assistant, system, tool_step, user

CHAT = "openai-chat"
START = [system("Be brief."), user("Never touch billing.sql."), assistant("Understood.")]


def long_history(steps=10):
    return [*START, user("Check the modules."), *work(0, steps)]


def watched(window, **options):
    compactions = []
    return Compactor(window, on_compaction=compactions.append, **options), compactions


@pytest.mark.parametrize("is_fed_back", [False, True])
def test_a_rule_outlasts_many_compactions_and_requests_only_grow_between_them(is_fed_back):
    (compactor, compactions), history, last = watched(2500), list(START), []
    for n in range(24):
        history += [user(f"Check module {n}."), *work(n, 1)]
        before, untouched = len(compactions), copy.deepcopy(history)
        view = compactor.prepare(copy.deepcopy(history) if n % 2 else history)
        assert history == untouched
        assert problems(CHAT, view) == []
        assert tokens(CHAT, view) <= 0.85 * 2500
        assert "Never touch billing.sql." in all_text(CHAT, view)
        assert view[-3:] == history[-3:]
        assert (view[: len(last)] == last) == (len(compactions) == before)
        last, history = copy.deepcopy(view), [*(view if is_fed_back else history), assistant("It is fine.")]
    assert 3 <= len(compactions) <= 10
    assert [report.findings for report in compactor.report().compactions] == [()] * len(compactions)
    assert "value_0 = compute(7)" in compactor.recall(query="value_0")


def test_only_new_messages_are_counted():
    counted, history = [], long_history()
    compactor = Compactor(3000, count=lambda text: counted.append(text) or len(text) // 3)
    compactor.prepare(history)
    counted.clear()
    compactor.prepare(copy.deepcopy([*history, assistant("Done."), user("Thanks.")]))
    assert counted == ["Done.", "Thanks."]


@pytest.mark.parametrize("change", ["edited", "edited in place", "rewound", "cut at the front"])
def test_another_history_is_noticed(change):
    compactor, history = Compactor(3000), copy.deepcopy(long_history())
    compactor.prepare(history)
    if change == "edited":
        history = [history[0], user("Never touch ledger.sql."), *history[2:]]
    elif change == "edited in place":
        history[1]["content"] = "Never touch ledger.sql."
    else:
        history = history[:8] if change == "rewound" else [history[3], *history[-2:]]
    history += [assistant("Done."), user("Which is the largest?")]
    view = compactor.prepare(history)
    assert view[-1] == user("Which is the largest?")
    assert problems(CHAT, view) == []
    if "edited" in change:
        assert re.findall(r"\w+\.sql", handoff(view)) == ["ledger.sql"]
    else:
        assert view == history


def test_a_new_system_prompt_does_not_cost_a_compaction():
    (compactor, compactions), history = watched(3000), long_history()
    view = compactor.prepare(history)
    assert compactor.prepare([system("It is Monday."), *history[1:]]) == [system("It is Monday."), *view[1:]]
    assert len(compactions) == 1


def test_a_cache_marker_that_the_caller_moves_does_not_pile_up():
    def body(turns):
        messages = copy.deepcopy(chat(turns)[:-1])
        text = {"type": "text", "text": messages[-1]["content"], "cache_control": {"type": "ephemeral"}}
        messages[-1]["content"] = [text]
        return {"model": "m", "system": "Be brief.", "messages": messages}

    compactor, compactions = watched(3000)
    for turns in (10, 11, 12):
        view = compactor.prepare(body(turns))
        assert str(view).count("cache_control") == 1
        assert (view["model"], view["system"]) == ("m", "Be brief.")
    assert len(compactions) == 1


def test_a_restart_resumes_without_asking_the_summariser_again():
    history, prompts = long_history(), []
    options = {"conversation": "c", "summarizer": lambda prompt: prompts.append(prompt) or NOTES}
    view = Compactor(3000, **options).prepare(history)
    asked = len(prompts)
    assert Compactor(3000, **options).prepare([*history, user("Next.")]) == [*view, user("Next.")]
    assert len(prompts) == asked > 0


def test_a_state_from_a_later_version_is_passed_over(caplog):
    Store().put_state("c", "compactor", {"version": 3})
    assert tokens(CHAT, Compactor(3000, conversation="c").prepare(long_history())) < 3000
    assert "cannot be resumed" in caplog.text


def test_live_langchain_messages_with_images_and_a_new_process():
    from langchain_core.messages import BaseMessage, convert_to_messages

    history = [picture("What is this?"), assistant("A cat."), *long_history()[1:]]
    compactor = Compactor(3000, conversation="c")
    view = compactor.prepare(convert_to_messages(history))
    assert all(isinstance(message, BaseMessage) for message in view)
    assert tokens("langchain", view) < 3000
    assert "aGk=" in str(compactor.store.search("What is this", "c")[0].original.raw)
    assert Compactor(3000, conversation="c").prepare(convert_to_messages(history)) == view


def test_our_own_messages_are_a_format_too():
    history = [Message(item["role"], item["content"]) for item in chat(10)[:-1]]
    compactor, compactions = watched(3000)
    view = compactor.prepare(history)
    assert view[-1] is history[-1]
    assert [m.text for m in compactor.prepare(copy.deepcopy(history))] == [m.text for m in view]
    assert len(compactions) == 1


def test_a_prompt_given_as_a_string_stays_one():
    body = {"model": "m", "input": "Hello."}
    assert Compactor(1000).prepare(body) == body


@pytest.mark.parametrize("apart", [{"system": listing(0, 90)}, {"tools": [{"description": listing(0, 90)}]}])
def test_what_is_sent_apart_counts_and_is_not_returned(apart):
    history = long_history(4)[1:]
    assert Compactor(3000).prepare(history) == history
    view = Compactor(3000).prepare(history, **apart)
    assert view[0]["content"] == handoff(view)


def test_it_fires_at_the_share_the_count_or_the_reserve():
    history = long_history()
    size = tokens(CHAT, history)
    assert Compactor(int(size / 0.84)).prepare(history) == history
    assert Compactor(int(size / 0.86)).prepare(history) != history
    assert Compactor(size * 3, trigger_share=0.3).prepare(history) != history
    assert Compactor(size * 9, trigger_tokens=size - 1).prepare(history) != history
    assert Compactor(size * 2, reserve=size + 1).prepare(history) != history


def test_a_fresh_result_that_fits_the_window_stays_whole():
    history = [*long_history(4), *work(4, 1, lines=250)]
    view = Compactor(4500).prepare(history)
    assert view != history
    assert view[-1] == history[-1]
    assert "Never touch billing.sql." in handoff(view)


def test_a_system_prompt_above_the_trigger_does_not_compact_on_every_call():
    (compactor, compactions), history = watched(10_000, trigger_share=0.3), [system(listing(0, 300))]
    for n in range(30):
        history += [user(f"Question {n}."), assistant(listing(n, 5))]
        compactor.prepare(history[:-1])
    assert len(compactions) <= 2


@pytest.mark.parametrize(
    ("trigger", "fires"),
    [
        ({}, False),
        ({"early": ["density"]}, True),
        ({"early": ["density"], "density_by_type": {"tool output": 0, "code": 0}}, False),
        ({"early": ["idle"]}, True),
        ({"early": ["idle"], "idle_turns": 9}, False),
    ],
)
def test_early_triggers(trigger, fires):
    history = [*long_history(), assistant("Checked.")]
    history += [message for n in range(6) for message in (user(f"What is {n} + 1?"), assistant(f"{n + 1}."))]
    compactor = Compactor(int(tokens(CHAT, history) * 1.6), config={"trigger": trigger})
    assert (compactor.prepare(history) != history) == fires


def test_on_request_with_a_focus():
    history, prompts = long_history(), []
    compactor = Compactor(100_000, summarizer=lambda prompt: prompts.append(prompt) or NOTES)
    result = compactor.compact(history, focus="the open TODOs")
    assert result.tokens_after < 0.6 * result.tokens_before
    assert "the open TODOs" in prompts[0]
    assert compactor.prepare(history) == result.messages
    assert not compactor.compact([user("Hello.")]).changed


def test_on_request_in_an_event_loop():
    history, prompts = long_history(), []

    async def summarize(prompt):
        prompts.append(prompt)
        return NOTES

    compactor = Compactor(100_000, summarizer=summarize)
    result = asyncio.run(compactor.acompact(history, focus="the open TODOs"))
    assert result.tokens_after < 0.6 * result.tokens_before
    assert "the open TODOs" in prompts[0]
    assert compactor.prepare(history) == result.messages


def test_each_compaction_is_logged_and_recorded(caplog):
    caplog.set_level(logging.INFO, "compactdiff")
    compactor, compactions = watched(3000, conversation="c")
    assert compactor.report().compactions == ()
    compactor.prepare([*long_history(), assistant("Checked."), user("Thanks.")])
    [record], [event], [compacted] = caplog.records, Store().events("c"), compactions
    assert record.getMessage() == compacted.notice
    assert record.compaction["tokens_after"] == compacted.tokens_after
    assert (event.source, event.overflow_retries) == ("engine", 0)
    assert event.duration == record.compaction["duration"] > 0
    [report] = compactor.report().compactions
    assert (report.kind, report.trigger, report.findings) == ("summary", "auto", ())
    assert report.summary == handoff(compacted.messages)
    assert [fact.verdict for fact in report.facts if "billing.sql." in fact.text] == ["kept"]


def test_a_failure_to_record_does_not_break_the_agent(caplog):
    class Forgetful(Store):
        def record(self, *arguments, **options):
            raise StoreError("the disk is full")

        put_state = record

    assert tokens(CHAT, Compactor(3000, store=Forgetful()).prepare(long_history())) < 3000
    assert "not recorded" in caplog.text


def test_nothing_is_dropped_that_cannot_be_stored(tmp_path, caplog):
    (tmp_path / "file").touch()
    history = long_history()
    compactor = Compactor(tokens(CHAT, history) + 100, store=Store(tmp_path / "file" / "store.db"))
    assert compactor.prepare(history) == compactor.prepare(history) == history
    assert caplog.text.count("sent uncompacted") == 1
    with pytest.raises(StoreError):
        compactor.prepare([*history, *work(20, 1)])


def test_a_filter_sees_each_result_once_and_its_original_stays():
    seen, history = [], [user("Check."), *work(0, 1)]
    compactor = Compactor(9000, filter_result=lambda text, call: seen.append(call.id) or text[:20])
    first = compactor.prepare(history)
    history += [*work(1, 1), *tool_step("r", "recall", listing(0), id="x")]
    second = compactor.prepare(copy.deepcopy(history))
    assert second[:3] == first
    assert second[-1] == history[-1]
    assert compactor.prepare(second) == second
    assert seen == ["c0", "c1"]
    assert listing(0) in compactor.recall(id=first[-1]["content"])


def test_an_async_summariser_runs_on_the_loop_which_is_never_blocked():
    loops, ticks = [], []

    async def summarise(prompt):
        loops.append(asyncio.get_running_loop())
        compactor.record_usage(5)
        return NOTES

    def slow_count(text):
        if not ticks:
            time.sleep(0.05)
            assert ticks, "the loop stood still"
        return len(text) // 3

    async def main():
        asyncio.get_running_loop().call_later(0.001, ticks.append, 1)
        view = await compactor.aprepare(long_history())
        assert set(loops) == {asyncio.get_running_loop()}
        return view

    compactor = Compactor(3000, summarizer=summarise, count=slow_count)
    assert "turned out to be in order" in handoff(asyncio.run(main()))
    assert "turned out to be in order" in handoff(
        Compactor(3000, summarizer=summarise).prepare(long_history())
    )


def test_threads_share_one_compaction():
    (compactor, compactions), history, barrier = watched(3000), long_history(), threading.Barrier(6)

    def prepare(_):
        barrier.wait()
        return compactor.prepare(copy.deepcopy(history))

    with ThreadPoolExecutor(6) as pool:
        views = list(pool.map(prepare, range(6)))
    assert views == [compactions[0].messages] * 6
    assert len(compactions) == 1


@pytest.mark.parametrize("options", [{"window": 0}, {"window": "8k"}, {"window": 900, "trigger_share": 85}])
def test_bad_arguments_are_named(options):
    with pytest.raises(InputError, match="give"):
        Compactor(**options)


@pytest.mark.parametrize("messages", [None, "Hello.", {"model": "m"}, [user("Hello."), 7]])
def test_bad_input_is_named(messages):
    with pytest.raises(InputError, match="give"):
        Compactor(900).prepare(messages)


@pytest.mark.parametrize("strategy", ["default", "trim", "clear", "prune"])
def test_protected_text_outlasts_many_compactions_by_any_strategy(strategy):
    (compactor, compactions), history = watched(2000, strategy=strategy), []
    for n in range(14):
        asked = (
            f"Check module {n}." if n % 5 else f"Note <retain>ratio {n} = 净利润/净资产</retain> for later."
        )
        history += [user(asked), *work(n, 1), assistant(listing(n + 50, 20))]
        sent = all_text(CHAT, compactor.prepare(history[:-1]))
        assert all(f"ratio {k} = 净利润/净资产" in sent for k in range(0, n + 1, 5))
        assert sent.count("[compactdiff handoff") <= 1
    assert len(compactions) >= 3
