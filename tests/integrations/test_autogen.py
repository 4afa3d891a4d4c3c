import asyncio

import pytest
from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_core import FunctionCall, Image
from autogen_core.model_context import (
    BufferedChatCompletionContext,
    HeadAndTailChatCompletionContext,
    TokenLimitedChatCompletionContext,
    UnboundedChatCompletionContext,
)
from autogen_core.models import (
    AssistantMessage,
    FunctionExecutionResult,
    FunctionExecutionResultMessage,
    SystemMessage,
    UserMessage,
)
from autogen_ext.models.openai import OpenAIChatCompletionClient
from autogen_ext.models.replay import ReplayChatCompletionClient
from msgspec.structs import astuple, replace
from PIL import Image as Pillow
from scripted_agents import (
    NAME,
    RULE,
    SUMMARY,
    TASK,
    TURNS,
    WINDOW,
    Reader,
    assert_protected,
    assert_valid_throughout,
    awkward,
    break_the_audit,
    echo,
    lost,
    page,
    steps,
)
from strict_provider import StrictProvider

from compactdiff import InputError, LossError
from compactdiff.context.tokens import count_text
from compactdiff.integrations.autogen import AUTOGEN, CompactionMiddleware, PutBackMiddleware, Watcher

pytestmark = pytest.mark.filterwarnings("ignore:Resolved model mismatch")


class Client(OpenAIChatCompletionClient):
    """Counts offline: AutoGen's own count downloads a tokenizer."""

    def __init__(self, provider):
        super().__init__(model="gpt-4o", base_url=provider.base_url, api_key="none")

    def count_tokens(self, messages, *, tools=()):
        return sum(count_text(str(message.content)) for message in messages)


def chat(agent, turns=TURNS):
    async def talk():
        return [(await agent.run(task=turn)).messages[-1].content for turn in turns]

    return asyncio.run(talk())


def reader(client, **options):
    return AssistantAgent("reader", client, tools=[page], max_tool_iterations=30, **options)


def said(*texts):
    kinds = (UserMessage, AssistantMessage)
    return [kinds[n % 2](content=text, source="user") for n, text in enumerate(texts)]


@pytest.mark.parametrize("streams", [False, True])
def test_a_window_forgets_the_name_and_says_so_once(streams, capsys):
    watcher = Watcher(BufferedChatCompletionContext(5), notice=True)
    with StrictProvider(echo) as provider:
        chat(AssistantAgent("a", Client(provider), model_context=watcher, model_client_stream=streams))
    assert NAME not in provider.accepted[-1].text
    assert len(watcher.report().compactions) == 3
    assert lost(watcher.report()).count("Alice") == 1
    assert NAME in capsys.readouterr().err


def test_a_context_that_keeps_everything_is_quiet():
    watcher = Watcher(UnboundedChatCompletionContext())
    with StrictProvider(Reader(3)) as provider:
        chat(reader(Client(provider), model_context=watcher), [TASK, "Thanks."])
    assert watcher.report().compactions == ()


def test_head_and_tail_is_caught_on_the_very_first_call():
    history = said("Hello.", "Hi.", RULE, "Understood.", "Go on.", "Done.")
    watcher = Watcher(HeadAndTailChatCompletionContext(2, 2, history), keep=["vendor/"], raise_on_loss=True)
    with StrictProvider() as provider, pytest.raises(LossError) as caught:
        chat(AssistantAgent("a", Client(provider), model_context=watcher), ["Next."])
    assert RULE in lost(caught.value.report)
    assert provider.requests == []


def test_a_token_limit_that_silently_drops_the_question_is_reported():
    question = "Find out why the export fails. Here is the log:\n" + page(2)
    with StrictProvider(echo) as provider:
        client = Client(provider)
        watcher = Watcher(TokenLimitedChatCompletionContext(client, token_limit=100))
        chat(AssistantAgent("a", client, model_context=watcher), ["Hello.", question])
    assert "export" not in provider.accepted[-1].text
    assert any("export fails" in text for text in lost(watcher.report()))


def test_a_token_limit_that_splits_a_tool_call_from_its_result_is_reported():
    call = AssistantMessage(content=[FunctionCall("c1", '{"number": 1}', "page")], source="a")
    result = FunctionExecutionResultMessage(
        content=[FunctionExecutionResult(content=page(1), name="page", call_id="c1")]
    )
    history = [*said(TASK), call, result, *said("Go on.", "Done.")]
    with StrictProvider() as provider:
        watcher = Watcher(
            TokenLimitedChatCompletionContext(Client(provider), token_limit=100, initial_messages=history)
        )
        asyncio.run(watcher.get_messages())
    assert any("tool" in finding.code for finding in watcher.report().compactions[0].findings)


def test_the_name_is_put_back_and_after_a_restart_too():
    def agent():
        return AssistantAgent(
            "a", Client(provider), model_context=PutBackMiddleware(BufferedChatCompletionContext(5))
        )

    with StrictProvider(echo) as provider:
        chat(first := agent())
        state = asyncio.run(first.save_state())
        asyncio.run((second := agent()).load_state(state))
        chat(second, ["Who am I?"])
    assert all(NAME in sent.text for sent in provider.accepted)
    assert "put back" not in str(state)


def test_a_watcher_resumes_from_saved_state_and_a_reset_starts_afresh():
    first, second = (Watcher(BufferedChatCompletionContext(5)) for _ in range(2))
    with StrictProvider(echo) as provider:
        chat(AssistantAgent("a", Client(provider), model_context=first))
        asyncio.run(second.load_state(asyncio.run(first.save_state())))
        chat(agent := AssistantAgent("a", Client(provider), model_context=second), ["And more?"])
        asyncio.run(second.clear())
        chat(agent, ["Hello."])
    assert [one.index for one in second.report().compactions] == [1, 2, 3, 4]
    assert lost(second.report()).count("Alice") == 1


def test_the_agents_of_a_team_are_kept_apart():
    watchers = [Watcher(BufferedChatCompletionContext(size)) for size in (2, 50)]
    replies = ReplayChatCompletionClient([f"Thought {n}." for n in range(6)])
    agents = [AssistantAgent(name, replies, model_context=w) for name, w in zip("ab", watchers, strict=True)]
    asyncio.run(RoundRobinGroupChat(agents, max_turns=6).run(task=TASK))
    assert [RULE in lost(watcher.report()) for watcher in watchers] == [True, False]


def test_a_fault_in_watching_does_not_break_the_agent(monkeypatch, caplog):
    break_the_audit(monkeypatch)
    context = Watcher(PutBackMiddleware(BufferedChatCompletionContext(3)))
    with StrictProvider("Noted.") as provider:
        assert chat(AssistantAgent("a", Client(provider), model_context=context)) == ["Noted."] * 6
    assert "the agent goes on" in caplog.text


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("window", [WINDOW, None], ids=["given", "learnt-from-overflow"])
def test_the_engine_keeps_the_task_and_answers_recall(window, streams, caplog):
    with StrictProvider(Reader(), window=WINDOW) as provider:
        client = CompactionMiddleware(Client(provider), window)
        [answer] = chat(agent := reader(client, model_client_stream=streams), [TASK])
    assert_protected(provider, answer, client.report())
    assert bool(provider.rejected) == (window is None)
    assert "assumed" not in caplog.text
    assert len(asyncio.run(agent.model_context.get_messages())) == 26


def test_the_agents_own_model_summarises_and_a_restart_sends_the_same_view():
    def agent():
        return reader(CompactionMiddleware(Client(provider), WINDOW, conversation="c", strategy="summary"))

    with StrictProvider(Reader(), window=WINDOW) as provider:
        chat(first := agent(), [TASK])
        before, count = steps(provider)[-2], len(steps(provider))
        asyncio.run((second := agent()).load_state(asyncio.run(first.save_state())))
        chat(second, ["Thanks."])
    assert SUMMARY in before.text
    assert steps(provider)[count].turns[:2] == before.turns[:2]


def test_messages_come_back_as_they_were_or_changed_no_further_than_asked():
    image = Image(Pillow.new("RGB", (2, 2)))
    results = [
        FunctionExecutionResult(content=text, name="page", call_id=text, is_error=True) for text in "ab"
    ]
    items = [
        SystemMessage(content="Be brief."),
        UserMessage(content=["Look.", image], source="alice"),
        AssistantMessage(
            content=[FunctionCall(id, "{}", "page") for id in "ab"], thought="Hm.", source="bot"
        ),
        FunctionExecutionResultMessage(content=results),
        AssistantMessage(content="Done.", thought="Easy.", source="bot"),
    ]
    messages = AUTOGEN.read_all(items)
    assert AUTOGEN.write(messages) == items
    changed = AUTOGEN.write([replace(message, text="cut") for message in messages])
    assert changed[1] == UserMessage(content=["cut", image], source="alice")
    assert changed[2] == items[2].model_copy(update={"thought": "cut"})
    assert changed[3].content == [result.model_copy(update={"content": "cut"}) for result in results]


def test_skimming_gives_what_reading_does():
    image, calls = Image(Pillow.new("RGB", (2, 2))), [FunctionCall(id, "{}", "page") for id in "ab"]
    results = [
        FunctionExecutionResult(content="Text.", name="page", call_id="a", is_error=is_error)
        for is_error in (None, False, True)
    ]
    items = [
        SystemMessage(content="Be brief."),
        *(UserMessage(content=c, source=s) for c in ("Look.", ["Look.", image]) for s in ("alice", "System")),
        *(AssistantMessage(content=c, thought=t, source="a") for c in ("Hi.", calls) for t in (None, "Hm.")),
        FunctionExecutionResultMessage(content=results),
    ]
    skimmed, read = AUTOGEN.skim(items), AUTOGEN.read_all(items)
    assert [astuple(replace(m, raw=None)) for m in skimmed] == [astuple(replace(m, raw=None)) for m in read]
    assert all(message.raw for message in skimmed if message.attachments)


@pytest.mark.parametrize("wrapper", [Watcher, PutBackMiddleware, CompactionMiddleware])
def test_wrapping_the_wrong_thing_says_what_to_wrap(wrapper):
    with pytest.raises(InputError, match="wrap the agent's model_"):
        wrapper("gpt-4o")


def test_parallel_calls_and_a_huge_chinese_result_never_make_an_invalid_request():
    with StrictProvider(awkward, window=WINDOW) as provider:
        chat(reader(CompactionMiddleware(Client(provider), WINDOW)), [TASK])
    assert_valid_throughout(provider)
