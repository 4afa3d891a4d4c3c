import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor

import pytest

import compactdiff
from compactdiff.integrations.watching import Watch

from support import assistant, system, tool_step, user

RULE = "Never edit the files under vendor/."
PROMPT = system("You are a coding agent.")


def turns(start, stop, who="a"):
    pairs = (
        (user(f"Tell me about topic {who}{n}."), assistant(f"Here is {who}{n}.")) for n in range(start, stop)
    )
    return [message for pair in pairs for message in pair]


def summary(text):
    return user(f"Summary of the conversation so far: {text}")


def slide(watch, history, size, conversation="c", *, start=1, tell_history=False):
    for end in range(start, len(history) + 1, 2):
        view = [PROMPT, *history[:end][-size:]]
        watch.sent(view, conversation, history=history[:end] if tell_history else None).replied(history[end])


def rule_in(compaction):
    return next(fact for fact in compaction.facts if fact.text == RULE)


def newly_lost(report):
    return [fact.text for compaction in report.compactions for fact in compaction.facts if fact.newly_lost]


def test_a_growing_conversation_is_quiet_and_writes_nothing(home, capsys):
    watch = Watch(notice=True)
    slide(watch, turns(0, 10), 100)
    assert watch.report().compactions == ()
    assert capsys.readouterr().err == ""
    assert not list(home.rglob("*.db"))


@pytest.mark.parametrize("conversation", ["c", None])
@pytest.mark.parametrize("tell_history", [False, True])
def test_a_sliding_window_tells_of_each_loss_once(conversation, tell_history, capsys):
    watch = Watch(notice=True)
    history = [*turns(0, 2), user(RULE), assistant("Understood."), *turns(2, 9)]
    slide(watch, history, 5, conversation, tell_history=tell_history)
    report = watch.report(conversation)
    assert [c.index for c in report.compactions] == list(range(1, 8))
    assert {c.kind for c in report.compactions} == {"trim"}
    assert newly_lost(report).count(RULE) == 1
    last = rule_in(report.compactions[-1])
    assert (last.verdict, last.origin.turn, last.id) == ("lost", 3, rule_in(report.compactions[0]).id)
    notices = capsys.readouterr().err
    assert notices.count(f"“{RULE}”") == notices.count("topic a0") == 1


def test_each_compaction_is_logged_stored_and_recallable(caplog):
    seen = []
    watch = Watch(on_compaction=seen.append)
    with caplog.at_level(logging.INFO, "compactdiff"):
        call = watch.sent(turns(3, 5)[:-1], "c", history=[user(RULE), assistant("Sure."), *turns(0, 5)[:-1]])
    [record] = caplog.records
    assert (record.compaction["conversation"], record.compaction["findings"]) == ("c", ["lost-rule"])
    assert RULE not in record.getMessage()
    store = compactdiff.Store()
    assert seen == [call.report] == [event.report for event in store.events("c")]
    assert store.search("vendor", "c")


@pytest.mark.parametrize("restarts", [False, True])
def test_a_rule_is_followed_through_summaries(restarts):
    watch, context = Watch(), [user(RULE), assistant("Sure.")]
    for number, text in enumerate(
        [RULE, f"More topics came up. {RULE}", "Topics were discussed.", "Others too."]
    ):
        watch = Watch() if restarts else watch
        context += turns(4 * number, 4 * number + 4)
        watch.sent(context[:-1], "c").replied(context[-1])
        context = [summary(text), *context[-2:], user(f"What else is there in part {number}?")]
        watch.sent(context, "c")
        context.append(assistant("Nothing."))
    facts = [rule_in(compaction) for compaction in watch.report("c").compactions]
    assert [(fact.verdict, fact.newly_lost) for fact in facts] == [
        ("kept", False),
        ("kept", False),
        ("lost", True),
        ("lost", False),
    ]
    assert [(step.compaction, step.verdict) for step in facts[-1].lineage] == [(1, "kept"), (3, "lost")]
    assert len({fact.id for fact in facts}) == 1


@pytest.mark.parametrize(("shown", "cause"), [(0, "dropped-by-summariser"), (2, "never-shown")])
@pytest.mark.parametrize("is_labelled", [True, False])
def test_a_summariser_call_gives_the_cause_and_is_no_compaction(shown, cause, is_labelled):
    watch, history = Watch(), [user(RULE), assistant("Sure."), *turns(0, 4)[:-1]]
    watch.sent(history, "c")
    prompt = [*history[shown:-1], user("Summarize the conversation above.")]
    text = "The user asked about several topics, and each was explained."
    (watch.summarising if is_labelled else watch.sent)(prompt, "c").replied(text)
    watch.sent([summary(text), history[-1], assistant("Here."), user("And now?")], "c")
    [compaction] = watch.report("c").compactions
    assert rule_in(compaction).cause == cause


@pytest.mark.parametrize("is_named", [True, False])
def test_conversations_on_many_threads_stay_apart(is_named):
    watch = Watch()

    def talk(who):
        history = [user(f"Never touch the {who} table."), assistant(f"Sure, {who}."), *turns(0, 4, who)]
        slide(watch, history, 5, who if is_named else None)

    names = ["alpha", "beta", "gamma", "delta"]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(talk, names))
    rules = [[text for text in newly_lost(watch.report(c)) if "Never" in text] for c in watch.conversations]
    assert sorted(rules) == sorted([f"Never touch the {who} table."] for who in names)


def test_a_retry_a_rewind_and_a_moving_reminder_are_no_compactions():
    watch, history = Watch(), turns(0, 6)
    for end in (1, 3, 5, 5, 7, 3):
        watch.sent([system(f"It is {end} o'clock."), *history[:end]], "rewound")
    for end in (1, 3, 5, 5, 7):
        request = [*history[:end], user(f"<time>{end}</time>")]
        watch.sent(request, "alone")
        watch.sent(request, "with its history", history=history[:end])
    assert watch.conversations == []


def test_a_result_cleared_in_place_is_a_prune():
    result = {"type": "tool_result", "tool_use_id": "t", "content": "line\n" * 200}
    call = {"type": "tool_use", "id": "t", "name": "read", "input": {}}
    messages = [user("Read it."), assistant([call]), user([result])]
    watch = Watch()
    watch.sent({"system": "Be brief.", "messages": messages}, "c")
    result["content"] = "[cleared]"
    watch.sent({"system": "Be brief.", "messages": [*messages, assistant("Done."), user("Thanks.")]}, "c")
    assert [(c.kind, c.index) for c in watch.report().compactions] == [("prune", None)]


def test_a_summary_that_the_server_wrote_is_reported_once():
    block = {"type": "compaction", "content": "The user asked about topics."}
    messages = [user(RULE), assistant("Sure."), *turns(0, 3)[:-1]]
    watch = Watch()
    watch.sent(messages, "c")
    messages += [assistant([block, {"type": "text", "text": "Here."}]), user("Go on.")]
    watch.sent(messages, "c")
    watch.sent([*messages, *turns(7, 8)[::-1]], "c")
    [compaction] = watch.report().compactions
    assert (compaction.kind, rule_in(compaction).verdict) == ("summary", "lost")


def test_messages_that_were_never_sent_are_seen_in_the_history():
    watch, start = Watch(), turns(0, 1)
    watch.sent(start[:1], "c", history=start[:1])
    history = [*start, user("Fix the login bug."), *tool_step("1", "read", "x" * 500)]
    watch.sent(start, "c", history=history)
    assert "lost-request" in [finding.code for finding in watch.report().compactions[0].findings]


def test_only_a_lost_protected_text_raises():
    watch = Watch(keep=["ticket ZX-4471"], raise_on_loss=True)
    history = [
        user(RULE),
        assistant("Sure."),
        user("This is ticket ZX-4471."),
        assistant("Ok."),
        *turns(0, 2),
    ]
    watch.sent(history[2:-1], "c", history=history[:-1])
    with pytest.raises(compactdiff.LossError, match="ZX-4471") as caught:
        watch.sent(history[4:-1], "c", history=history[:-1])
    assert caught.value.report.compactions[0].index == 2


def test_faults_never_reach_the_agent_and_are_told_once(tmp_path, caplog):
    (tmp_path / "file").touch()
    watch = Watch(store=compactdiff.Store(tmp_path / "file/store.db"), on_compaction=lambda report: 1 / 0)
    slide(watch, [user(RULE), assistant("Sure."), *turns(0, 5)], 3)
    for _ in range(2):
        watch.sent(object()).replied(object())
    assert RULE in newly_lost(watch.report("c"))
    warnings = [record.getMessage() for record in caplog.records if record.levelno == logging.WARNING]
    assert [text.split()[0] for text in warnings] == ["compactdiff", "on_compaction", "watching"]


def test_an_attachment_that_cannot_be_stored_costs_neither_the_words_nor_the_event(caplog):
    image = {"type": "image_url", "image_url": {"url": "https://example.com/a.png", "pixels": 1j}}
    history = [user([{"type": "text", "text": RULE}, image]), assistant("Sure."), *turns(0, 3)[:-1]]
    watch = Watch()
    watch.sent(history[2:], "c", history=history)
    assert watch.store.search("vendor", "c")
    assert len(watch.store.events("c")) == 1
    assert "storing attachments" in caplog.text


def test_an_old_conversation_is_let_go_and_its_report_read_from_the_store():
    watch = Watch()
    slide(watch, [user(RULE), assistant("Sure."), *turns(0, 2)], 3)
    for number in range(300):
        watch.sent([user("Hello.")], f"other-{number}")
    watch.sent([*turns(1, 3)[:-1]], "c")
    assert [c.index for c in watch.report("c").compactions] == [1, 2]


HISTORY = (user(RULE), assistant("Sure."), *turns(0, 3))


def test_the_decorator_takes_any_shape_of_function():
    @compactdiff.watch
    def returns(label, messages):
        return messages[-2:]

    @compactdiff.watch(conversation="in-place")
    def changes(messages):
        del messages[:-2]

    @compactdiff.watch()
    async def summarises(*, messages):
        return "Topics were discussed."

    assert returns("x", list(HISTORY)) == list(HISTORY[-2:])
    changes(list(HISTORY))
    asyncio.run(summarises(messages=list(HISTORY)))
    for function, kind in ((returns, "trim"), (changes, "trim"), (summarises, "summary")):
        [compaction] = function.report().compactions
        assert (compaction.kind, rule_in(compaction).verdict) == (kind, "lost")


def test_the_context_manager_compares_its_start_and_end():
    messages = list(HISTORY)
    with compactdiff.watch(messages) as in_place:
        del messages[:2]
    with compactdiff.watch(list(HISTORY)) as given:
        given.after = [summary(RULE)]
    assert [rule_in(w.report().compactions[0]).verdict for w in (in_place, given)] == ["lost", "kept"]


def test_the_store_may_be_a_path(tmp_path):
    with compactdiff.watch(messages := list(HISTORY), conversation="c", store=tmp_path / "own.db"):
        del messages[:2]
    assert compactdiff.Store(tmp_path / "own.db").search("vendor", "c")


def test_strangers_who_open_alike_and_get_the_same_replies_are_not_joined():
    watch, opening = Watch(), [user("hi"), assistant("Noted.")]

    def talk(who, steps):
        return [*opening, *(m for n in range(steps) for m in (user(f"PIN {who}{n}"), assistant("Noted.")))]

    for who, steps in (("a", 1), ("b", 1), ("a", 2), ("a", 3), ("c", 2), ("b", 2), ("d", 4)):
        watch.sent(talk(who, steps)[:-1]).replied("Noted.")
    watch.sent([summary("someone gave a PIN."), user("What was it?")])
    assert watch.conversations == []
    watch.sent([summary("someone gave a PIN."), *talk("b", 3)[-4:-1]])
    [name] = watch.conversations
    assert [m.preview for m in watch.report(name).compactions[0].messages if "PIN b0" in m.preview]


def test_a_summariser_shows_whose_summary_it_wrote():
    watch, text = Watch(), "Several topics came up, and each was explained at length."
    for who in "ab":
        watch.sent([user(f"Never touch the {who} table."), assistant("Sure."), *turns(0, 2, who)[:-1]])
    watch.sent([user(f"Summarize this:\nNever touch the a table.\n{turns(0, 2)}")]).replied(text)
    watch.sent([user(text)])
    assert [text for text in newly_lost(watch.report()) if "Never" in text] == ["Never touch the a table."]


def test_a_summariser_that_is_sent_the_history_is_no_step_of_it():
    watch, text = Watch(), "Several topics came up, and each was explained at length."
    watch.sent(turns(0, 2)[:-1])
    history = [*turns(0, 2), user(RULE), assistant("Sure.")]
    watch.sent([*history, user("Write a summary. Always use bullet points.")]).replied(text)
    watch.sent([user(text)])
    lost = newly_lost(watch.report())
    assert RULE in lost
    assert "Always use bullet points." not in lost
