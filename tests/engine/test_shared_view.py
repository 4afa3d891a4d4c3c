"""One view for all workers, whatever the caller does to its newest messages; and summaries written ahead."""

import asyncio
import copy
import json
import threading

import pytest
from engine_samples import NOTES, chat, handoff, listing, work
from request_rules import problems, tokens
from sdk_types import CLAUDE

import compactdiff
from compactdiff import Compactor, InputError, Store
from compactdiff.engine.bridge import Bridge

from support import ROOT, assistant, system, user


def test_workers_that_take_turns_break_the_cache_only_when_one_compacts():
    prompts, compactions, views = [], [], [[]]

    def summarise(prompt):
        prompts.append(prompt)
        return NOTES.replace("read", "read" + " again" * len(prompts))

    options = {"conversation": "c", "summarizer": summarise, "on_compaction": compactions.append}
    workers = [Compactor(3000, **options) for _ in range(3)]
    for turns in range(1, 30):
        before = len(compactions)
        views.append(workers[turns % 3].prepare(chat(turns)[:-1]))
        assert (views[-1][: len(views[-2])] == views[-2]) == (len(compactions) == before)
    assert len(compactions) >= 3


DECORATIONS = {
    "a prefix": lambda n, asked: [user(f"[检索 {n}] {listing(n, 2)}\n{asked}")],
    "a system message": lambda n, asked: [system(f"Retrieved: {listing(n, 2)}"), user(asked)],
    "a message behind": lambda n, asked: [user(asked), user(f"<context-info>{listing(n, 2)}</context-info>")],
}


@pytest.mark.parametrize("decoration", DECORATIONS)
@pytest.mark.parametrize("steps", [0, 3])
def test_what_is_added_only_to_the_newest_request_costs_few_compactions(decoration, steps):
    def compactions(decorated):
        made, history = [], []
        compactor = Compactor(4000, on_compaction=made.append)
        for turn in range(6 if steps else 24):
            asked = f"Show module {turn}."
            for done in range(steps + 1):
                newest = decorated(turn * 10 + done, asked)
                view = compactor.prepare([*history, *newest, *work(turn * 10, done)])
                assert user(asked) in view or newest[0] in view
                assert tokens("openai-chat", view) <= 4000
            history += [user(asked), *work(turn * 10, steps), assistant(listing(turn, 30))]
        return len(made)

    plain = compactions(lambda n, asked: [user(asked)])
    assert plain >= 2
    assert compactions(DECORATIONS[decoration]) <= 2 * plain


def test_a_late_retry_does_not_take_the_view_from_the_main_line():
    made = []
    compactor = Compactor(3000, on_compaction=made.append)
    views = {turns: compactor.prepare(chat(turns)[:-1]) for turns in range(1, 20)}
    count = len(made)
    for turns in (14, 19, 9, 19):
        assert compactor.prepare(chat(turns)[:-1]) == views[turns]
    assert len(made) == count >= 2


def test_a_history_that_stops_before_the_request_in_hand_is_not_covered():
    compactor, history = Compactor(3000), chat(12)[:-1]
    compactor.prepare(history)
    for end in range(1, len(history), 2):
        assert compactor.prepare(history[:end])[-1] == history[end - 1]


def test_a_view_stored_by_the_first_version_resumes():
    saved = json.loads((ROOT / "tests/fixtures/store/v1.compactor.json").read_text(encoding="utf-8"))
    Store().put_state("c", "compactor", saved)
    view = Compactor(3000, conversation="c").prepare([*chat(12), user("Next.")])
    assert handoff(view) == saved["view"][0]["text"]
    assert view[-3:] == [*chat(12)[-2:], user("Next.")]


def test_a_deleted_conversation_has_its_originals_stored_again():
    compactor = Compactor(3000, conversation="c")
    compactor.prepare(chat(12)[:-1])
    compactor.store.delete("c")
    compactor.prepare(chat(13)[:-1])
    assert "value_0 = compute(7)" in compactor.recall(query="value_0")


def test_a_path_is_a_store(tmp_path):
    Compactor(3000, conversation="c", store=tmp_path / "a.db").prepare(chat(12)[:-1])
    assert "value_0 = compute(7)" in compactdiff.RecallTool(tmp_path / "a.db", "c")(query="value_0")
    with pytest.raises(InputError, match="give"):
        Compactor(3000, store=7)


class Summariser:
    """Notes the turn at which it is asked. Its answers wait for `gate`."""

    def __init__(self, reply=NOTES):
        self.reply, self.turn, self.asked_at, self.gate = reply, 0, [], threading.Event()
        self.gate.set()

    def __call__(self, prompt):
        self.asked_at.append(self.turn)
        assert self.gate.wait(30)
        return self.reply


def finish_background():
    for thread in threading.enumerate():
        if thread.name == "compactdiff" and not hasattr(thread, "is_old"):
            thread.join(30)


@pytest.fixture(autouse=True)
def _old_threads():
    for thread in threading.enumerate():
        thread.is_old = True


def run(workers, summariser, history_of, turns):
    """The views of a conversation whose turns each take longer than a summary."""
    views = {}
    for summariser.turn in range(1, turns):
        views[summariser.turn] = workers[summariser.turn % len(workers)].prepare(history_of(summariser.turn))
        finish_background()
    return views


@pytest.mark.parametrize("count", [1, 3])
def test_each_summary_is_written_once_and_before_the_call_that_needs_it(count):
    summariser, due = Summariser(), []
    options = {"summarizer": summariser, "on_compaction": lambda _: due.append(summariser.turn)}
    workers = [Compactor(6000, conversation="c", **options) for _ in range(count)]
    views = run(workers, summariser, lambda turns: chat(turns)[:-1], 45)
    assert len(due) >= 3
    assert set(due).isdisjoint(summariser.asked_at)
    assert len(summariser.asked_at) - len(due) in (0, 1)
    for turns, view in views.items():
        assert problems("openai-chat", view) == []
        assert tokens("openai-chat", view) <= 0.85 * 6000
        assert view[-1] == chat(turns)[-2]
    assert all("turned out to be in order" in handoff(views[turns]) for turns in due)
    stored = {original.message.text for batch in Store().batches("c") for original in batch.originals}
    assert all(message in views[44] or message["content"] in stored for message in chat(44)[:-1])


def test_no_call_waits_for_a_slow_summary_until_it_is_due():
    summariser, made = Summariser(), []
    summariser.gate.clear()
    compactor = Compactor(6000, summarizer=summariser, on_compaction=made.append)
    turns = 1
    while tokens("openai-chat", history := chat(turns)[:-1]) <= 0.85 * 6000:
        assert compactor.prepare(history) == history
        turns += 1
    assert compactor.store.batches(compactor.conversation) == made == []
    threading.Timer(0.05, summariser.gate.set).start()
    assert "turned out to be in order" in handoff(compactor.prepare(history))
    assert len(summariser.asked_at) == 1


def test_a_draft_that_failed_is_not_used_and_none_is_written_if_turned_off():
    for summariser, ahead, calls in ((Summariser(None), 0.75, 2), (Summariser(), 1, 1)):
        made = []
        options = {"on_compaction": made.append, "config": {"trigger": {"ahead": ahead}}}
        run([Compactor(6000, summarizer=summariser, **options)], summariser, lambda n: chat(n)[:-1], 20)
        assert (len(made), len(summariser.asked_at)) == (1, calls)


def test_a_draft_of_a_history_that_was_then_edited_is_not_used():
    summariser = Summariser()
    compactor = Compactor(6000, summarizer=summariser)
    run([compactor], summariser, lambda turns: [user("Never touch a.sql."), *chat(turns)[1:-1]], 15)
    assert len(summariser.asked_at) == 1
    view = compactor.prepare([user("Never touch b.sql."), *chat(20)[1:-1]])
    assert ("a.sql" in str(view), "b.sql" in str(view)) == (False, True)


def test_thinking_that_came_after_the_draft_is_bound_to_the_old_view_too():
    def body(turns):
        thinking = {"type": "thinking", "thinking": "Hm.", "signature": "signed"}
        messages = copy.deepcopy(chat(turns)[:-1])
        for message in messages[1::2]:
            message["content"] = [thinking, CLAUDE.text(message["content"])]
        return {"model": "claude-opus-5-5", "messages": messages}

    summariser, made = Summariser(), []
    run([Compactor(6000, summarizer=summariser, on_compaction=made.append)], summariser, body, 20)
    assert len(summariser.asked_at) == len(made) == 1
    assert "turned out to be in order" in handoff(made[0].messages["messages"])
    assert "signed" not in str(made[0].messages)


def test_an_async_summariser_works_ahead_on_the_callers_loop_or_survives_its_end():
    loops, made = [], []

    async def summarise(prompt):
        loops.append(asyncio.get_running_loop())
        return NOTES

    async def talk(compactor):
        for turns in range(10, 20):
            await compactor.aprepare(chat(turns)[:-1])
        return asyncio.get_running_loop()

    assert loops == [] and [asyncio.run(talk(Compactor(6000, summarizer=summarise)))] == loops
    compactor = Compactor(6000, summarizer=summarise, on_compaction=made.append)
    for turns in range(10, 20):
        asyncio.run(compactor.aprepare(chat(turns)[:-1]))
    assert "turned out to be in order" in handoff(made[0].messages)


def test_options_for_one_request_leave_the_others_alone():
    first, second = Summariser(), Summariser()
    compactor, history = Compactor(3000, summarizer=first), chat(12)[:-1]
    view = compactor.with_options(summarizer=second).prepare(history)
    assert compactor.prepare(history) == view
    assert (len(first.asked_at), len(second.asked_at)) == (0, 1)


def test_acompact_runs_an_async_summariser_on_the_callers_loop():
    async def main():
        loop = asyncio.get_running_loop()

        async def summarise(prompt):
            return NOTES if asyncio.get_running_loop() is loop else ""

        return await compactdiff.acompact(
            chat(12)[:-1], 1500, summarizer=summarise, store=Store(), conversation="c"
        )

    assert "turned out to be in order" in handoff(asyncio.run(main()).messages)
    assert Store().search("value_0", "c")


def test_without_a_loop_of_the_callers_one_loop_serves_every_summary():
    loops = []

    async def summarise(prompt):
        loops.append(asyncio.get_running_loop())
        return NOTES

    compactor = Compactor(3000, summarizer=summarise)
    for turns in (12, 24):
        compactor.prepare(chat(turns)[:-1])
    assert len(loops) > len(set(loops)) == 1


@pytest.mark.parametrize("delay", [0, 0.1])
def test_a_call_on_a_loop_that_closes_fails_and_does_not_hang(delay):
    loop = asyncio.new_event_loop()
    closing = threading.Timer(delay, loop.close)
    closing.start()
    if not delay:
        closing.join()
    with pytest.raises(RuntimeError, match="closed"):
        Bridge(loop).call(asyncio.sleep, 0)
