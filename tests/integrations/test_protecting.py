from types import SimpleNamespace

import pytest

from compactdiff import Message, Store
from compactdiff.config.settings import Settings
from compactdiff.context.tokens import count_text
from compactdiff.engine.session import put_back
from compactdiff.formats.snapshots import parse_snapshot
from compactdiff.integrations.protecting import Compactors, Restorer, infer_window
from compactdiff.integrations.watching.strand import REMINDER_OPENING

from support import assistant, system, tool_step, user

RULE = "Never edit the files under vendor/."


def chat(*said, more=8):
    texts = [*said, *(f"Tell me about topic {n}." for n in range(more))]
    return [message for n, text in enumerate(texts) for message in (user(text), assistant(f"Reply {n}."))]


def reminders(history, size=5, make=None, **options):
    """What is put back in each request of a sliding window. `make` gives a new Restorer for each."""
    restorer, found = Restorer(**options), []
    for end in range(1, len(history), 2):
        view = [system("Be helpful."), *history[:end][-size:]]
        sent = (make() if make else restorer).restore(view, "c", history=history[:end] if make else None)
        assert [message for message in sent if message in view] == view
        found.append("".join(message["content"] for message in sent if message not in view))
    return found


@pytest.mark.parametrize("make", [None, Restorer])
@pytest.mark.parametrize(
    "words", ["My name is Alice.", RULE, "我叫王小明。", "不要修改 vendor 目录下的文件。"]
)
def test_lost_words_are_put_back_unchanged(words, make):
    found = reminders(chat(words), make=make)
    assert found[:3] == ["", "", ""]
    assert all(f"“{words}”" in text for text in found[3:])


def test_the_record_is_the_hooks_and_repeats_until_the_next_compaction(tmp_path):
    history, summary = chat(RULE, "My name is Alice.", more=1), user("Summary: topics were discussed.")
    restorer, view = Restorer(store=tmp_path / "own.db", budget=2000), [summary, user("Go on.")]
    restorer.restore(history, "c")
    first = restorer.reminder(view, "c")
    originals = parse_snapshot([*history, view[1]]).messages
    after = [Message("user", summary["content"], voice="summary"), originals[-1]]
    assert RULE in first and first == put_back(originals, after, Settings(), mark=REMINDER_OPENING).text
    for step in range(3):
        view += tool_step(str(step), "read", f"page {step}")
        assert restorer.reminder(view, "c") == first
        assert Restorer(store=tmp_path / "own.db").reminder(view, "c") == first
    cleared = [m | {"content": "[cleared]"} if m["role"] == "tool" else m for m in view]
    assert restorer.reminder(cleared, "c") == first

    second = restorer.reminder([user("Summary: pages were read."), user("What next?")], "c")
    assert RULE in second and "Turn 2, user: “My name is Alice.”" in second
    assert "topics were discussed" not in second


def test_what_is_held_stays_small_and_keeps_the_first_words():
    history = chat(RULE, "My name is Alice.", more=45)
    for reply in history[1::2]:
        reply["content"] += " More about it." * 40
    last = reminders(history, config={"hook": {"handoff_budget": 600}})[-1]
    assert RULE in last and "Alice" in last and count_text(last) <= 500
    assert f"Turn 44, user (answered): “{history[86]['content']}”" in last
    assert len(Store().get_state("c", "restorer")["lineage"]["originals"]) < 30


def test_a_state_of_the_first_release_still_puts_its_words_back():
    missing = [{"fact": "a1", "text": RULE, "rank": 1, "weight": 0.9, "turn": 1}]
    messages = [{"role": "user", "text": "Tell me more."}]
    state = {"version": 1, "system": [], "messages": messages, "lineage": {"missing": missing}}
    Store().put_state("c", "restorer", state)
    restorer, view = Restorer(), [user("Tell me more."), assistant("Gladly."), user("And then?")]
    assert RULE in restorer.reminder(view, "c")
    assert RULE in restorer.reminder([*view[1:], assistant("Nothing."), user("Sure?")], "c")


def test_a_withdrawn_rule_no_longer_stands():
    withdrawal = "You can edit the files under vendor/ now."
    found = reminders([*chat(RULE, more=4), *chat(withdrawal, more=5)])
    assert f"## Constraints\n- User, turn 1: “{RULE}”" in found[4]
    assert not any("## Constraints" in text for text in found[6:])
    assert withdrawal in found[-1].partition(RULE)[2]


def test_the_task_is_unfinished_until_it_is_answered():
    task = "Find out why the nightly export fails. It began on Tuesday."
    restorer, history = Restorer(), [user(task)]
    for number in range(6):
        history += tool_step(str(number), "read", f"page {number}")
        assert task in str(restorer.restore(history[-4:], "c", history=history))
    history += [assistant("The disk was full."), user("Write a haiku about it.")]
    assert f"(answered): “{task}”" in restorer.reminder(history[-4:], "c", history=history)


@pytest.mark.parametrize("budget", [50, 70, 100])
def test_a_small_budget_holds_and_goes_to_protected_text_first(budget):
    rules = [f"Never change the {name} table." for name in ("users", "orders", "invoices", "events", "carts")]
    said = ["The code word is heliotrope.", *(f"We saw heliotrope in bed {n}." for n in range(budget == 50))]
    last = reminders(chat(*rules, *said), budget=budget, keep=["heliotrope"])[-1]
    assert count_text(last) <= budget
    assert "heliotrope" in last
    assert (budget == 100) <= sum(rule in last for rule in rules) < len(rules)


def test_a_reminder_that_is_fed_back_is_not_doubled():
    restorer, context = Restorer(), []
    for message in chat(RULE):
        context = [*context, message]
        if message["role"] == "user":
            context = restorer.restore(context[-7:] if len(context) > 9 else context, "c")
            assert str(context).count(RULE) == 1


def test_with_no_key_one_users_words_do_not_reach_another_who_gets_the_same_replies():
    restorer, histories = Restorer(), {"Alice": [], "Bob": []}
    for turn in range(5):
        for name, history in histories.items():
            history.append(
                user(f"What about part {turn} of plan {len(name)}?" if turn else f"My name is {name}.")
            )
            sent = str(restorer.restore(history[-3:]))
            assert [who for who in histories if who in sent] == [name]
            history.append(assistant("OK."))


def test_the_window_is_read_from_the_model():
    assert infer_window(SimpleNamespace(profile={"max_input_tokens": 8000})) == 8000
    assert infer_window(SimpleNamespace(profile=None)) is None
    assert Compactors().get("c", model=SimpleNamespace(context_window=9000)).window == 9000


def test_conversations_that_open_alike_get_names_of_their_own():
    compactors, opening = Compactors(4000), [user("hi")]
    first = compactors.name_of(opening)
    assert compactors.name_of([*opening, assistant("Hello."), user("My PIN is 1234.")]) == first
    assert compactors.name_of(opening) != first
