import sqlite3
from itertools import count

import pytest
from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain_agents import RULE, TASK, WAYS, chat, lost, model_of, read_log, run
from langchain_classic import memory as memories
from langchain_core.language_models import FakeListLLM
from langchain_core.messages import trim_messages
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from mock_model import Reply
from strict_provider import StrictProvider, Use

import compactdiff
from compactdiff.integrations.langchain import CompactionMiddleware, PutBackMiddleware, Watcher, put_back

SUMMARY = "The user asked about several topics, and each of them was explained at some length."
NAME = "My name is Alice."


def tool_loop(steps, summary=SUMMARY):
    pages = count()

    def answer(sent):
        if not sent.tools:
            return summary
        return [Use("read_log", page=n), Use("read_log", page=-n)] if (n := next(pages)) < steps else "Done."

    return answer


def steps_of(provider):
    return [sent for sent in provider.accepted if sent.tools]


@pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])
def test_the_task_and_a_turn_3_rule_are_in_every_request_through_five_compactions(api):
    middleware, watcher = CompactionMiddleware(window=5000), Watcher()
    with StrictProvider(tool_loop(18), window=5000) as provider:
        agent = create_agent(model_of(provider, api), [read_log], middleware=[middleware])
        state = run(agent, chat("Hello.", "Thanks.", RULE, "Fine.", TASK, turns=0), watcher, thread="t")
    assert not provider.rejected
    assert all(RULE in sent.text and TASK in sent.text for sent in steps_of(provider))
    assert len(state["messages"]) == 9 + 18 * 3 + 1
    made = middleware.report("t").compactions
    assert sum(c.index is not None for c in made) >= 5
    assert len(watcher.report("t").compactions) == len(made) == len(compactdiff.Store().events())
    assert RULE not in lost(watcher.report("t"))


@pytest.mark.parametrize("way", WAYS)
def test_the_agents_own_model_summarises_out_of_the_users_sight(way):
    with StrictProvider(tool_loop(0), window=4000) as provider:
        model = model_of(provider, profile={"max_input_tokens": 4000})
        seen = run(
            create_agent(model, middleware=[CompactionMiddleware()]), chat(RULE, turns=12, words=400), way=way
        )
    assert SUMMARY in provider.accepted[-1].text
    assert (seen if "stream" in way else seen["messages"][-1].text) == "Done."


@pytest.mark.parametrize("said", ["", "I'm sorry, but I can't help with that.", Reply("no", status=400)])
def test_a_bad_summariser_loses_no_rule(said):
    with StrictProvider(tool_loop(0, said), window=4000) as provider:
        agent = create_agent(model_of(provider), middleware=[CompactionMiddleware(4000)])
        run(agent, chat(RULE, turns=12, words=400))
    assert RULE in steps_of(provider)[-1].text


@pytest.mark.parametrize(
    ("api", "way"), [("chat", "invoke"), ("responses", "astream"), ("anthropic", "stream")]
)
def test_a_window_that_was_declared_too_large_is_mended_by_a_retry(api, way):
    with StrictProvider(tool_loop(0), window=3000) as provider:
        agent = create_agent(model_of(provider, api), middleware=[CompactionMiddleware(summarizer=False)])
        run(agent, chat(RULE, turns=12, words=400), way=way)
    assert provider.rejected
    assert [RULE in sent.text for sent in provider.accepted] == [True]


def test_one_huge_result_and_a_loaded_chinese_history_both_fit():
    def read_log(page: int) -> str:
        """Read all of the log."""
        return "日志记录了每一批导出的行数和耗时。" * 3000

    history = [
        (role, "这个问题需要从几个方面来看。" * 30) for _ in range(12) for role in ("user", "assistant")
    ]
    with StrictProvider(tool_loop(1), window=5000) as provider:
        agent = create_agent(model_of(provider), [read_log], middleware=[CompactionMiddleware(5000)])
        run(agent, [*history, ("user", "请查明导出失败的原因。")])
    assert not provider.rejected
    assert ["请查明导出失败的原因。" in sent.text for sent in steps_of(provider)] == [True, True]


@pytest.mark.parametrize("thread", [None, "t"])
def test_recall_reaches_this_conversations_originals_alone(thread):
    def answer(sent):
        return sent.last.text if sent.last.role == "tool" else Use("recall", query="heliotrope")

    history = chat(turns=12, words=400)
    secret = [*history[:1], ("assistant", "The heliotrope is in shed 9." + " more" * 400), *history[2:]]
    with StrictProvider(answer, window=4000) as provider:
        agent = create_agent(model_of(provider), middleware=[CompactionMiddleware(4000, summarizer=False)])
        assert "shed 9" in run(agent, secret, thread=thread)["messages"][-1].text
        assert "shed 9" not in run(agent, history, thread=thread and "other")["messages"][-1].text


def test_after_a_restart_the_view_goes_on_without_a_new_summary(tmp_path):
    with StrictProvider(tool_loop(0), window=4000) as provider:
        for said in (chat(RULE, turns=12, words=400), "And then?"):
            connection = sqlite3.connect(tmp_path / "checkpoints.db", check_same_thread=False)
            middleware, before = [CompactionMiddleware(4000)], len(provider.requests)
            run(
                create_agent(model_of(provider), middleware=middleware, checkpointer=SqliteSaver(connection)),
                said,
                thread="t",
            )
            connection.close()
    assert len(provider.requests) == before + 1
    first, second = steps_of(provider)
    assert second.text.startswith(first.text)


def test_a_batch_with_no_thread_ids_keeps_its_conversations_apart():
    names = ["orders", "users", "carts"]
    with StrictProvider(tool_loop(0), window=4000) as provider:
        agent = create_agent(model_of(provider), middleware=[CompactionMiddleware(4000)])
        agent.batch(
            [
                {"messages": chat("Hi.", f"Never drop {name}.", turns=12, topic=name, words=400)}
                for name in names
            ]
        )
    found = sorted([name for name in names if name in sent.text] for sent in steps_of(provider))
    assert found == sorted([name] for name in names)


def test_it_takes_the_place_of_deepagents_summariser():
    with StrictProvider(tool_loop(0), window=8000) as provider:
        model = model_of(provider, profile={"max_input_tokens": 8000})
        state = run(
            create_deep_agent(model, middleware=[CompactionMiddleware()]), chat(RULE, turns=16, words=500)
        )
    assert not provider.rejected
    assert RULE in steps_of(provider)[-1].text
    assert not state.get("files")


@pytest.mark.parametrize("way", ["invoke", "astream"])
def test_what_langchains_summariser_loses_is_put_back(way):
    saver, watcher = InMemorySaver(), Watcher()
    with StrictProvider(lambda sent: SUMMARY if "<messages>" in sent.last.text else "Noted.") as provider:
        model = model_of(provider)
        for said in (chat(NAME, RULE), *(f"And part {n}?" for n in range(5))):
            own = SummarizationMiddleware(model, trigger=("messages", 8), keep=("messages", 3))
            agent = create_agent(model, middleware=[own, PutBackMiddleware()], checkpointer=saver)
            run(agent, said, watcher, thread="t", way=way)
            assert [provider.accepted[-1].text.count(text) for text in (SUMMARY, NAME, RULE)] == [1, 1, 1]
    assert "put back" not in str(agent.get_state({"configurable": {"thread_id": "t"}}).values)
    assert len(watcher.report("t").compactions) > 1
    assert not {RULE, "Alice"} & lost(watcher.report("t")).keys()


def test_the_task_that_deepagents_summarises_away_is_put_back():
    with StrictProvider(tool_loop(8)) as provider:
        model = model_of(provider, profile={"max_input_tokens": 8000})
        run(create_deep_agent(model, [read_log], middleware=[PutBackMiddleware()]), TASK)
    assert SUMMARY in provider.accepted[-1].text
    assert all(TASK in sent.text for sent in steps_of(provider))


def test_what_trim_messages_loses_is_put_back():
    with StrictProvider() as provider:
        chain = put_back(trim_messages(max_tokens=3, token_counter=len)) | model_of(provider, "anthropic")
        chain.invoke(chat(NAME, RULE))
    assert all(f"“{words}”" in provider.accepted[-1].turns[0].text for words in (NAME, RULE))


class Summariser(FakeListLLM):
    responses: tuple = (SUMMARY,)

    def get_num_tokens(self, text):
        return len(text.split())


MEMORIES = {
    "window": lambda **options: memories.ConversationBufferWindowMemory(k=3, **options),
    "token": lambda **options: memories.ConversationTokenBufferMemory(
        llm=Summariser(), max_token_limit=25, **options
    ),
    "summary": lambda **options: memories.ConversationSummaryMemory(llm=Summariser(), **options),
    "summary buffer": lambda **options: memories.ConversationSummaryBufferMemory(
        llm=Summariser(), max_token_limit=25, **options
    ),
}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("loads_each_turn", [True, False])
@pytest.mark.parametrize("return_messages", [True, False])
@pytest.mark.parametrize("kind", MEMORIES)
def test_each_classic_memory_is_watched_and_protected(kind, return_messages, loads_each_turn):
    def loaded(memory):
        for text in (NAME, RULE, *(f"What about topic {n}?" for n in range(6))):
            if loads_each_turn:
                memory.load_memory_variables({})
            memory.save_context({"input": text}, {"output": "Noted."})
        return memory.load_memory_variables({})["history"]

    def make():
        return MEMORIES[kind](return_messages=return_messages)

    watcher = Watcher()
    assert loaded(watcher.memory(make(), "plain")) == loaded(make())
    assert {"Alice", RULE} <= lost(watcher.report("plain")).keys()

    protected = watcher.memory(put_back(make()), "protected")
    view = loaded(protected)
    assert isinstance(view, list) == return_messages
    assert [str(view).count(text) for text in (NAME, RULE)] == [1, 1]
    assert not {"Alice", RULE} & lost(watcher.report("protected")).keys()
    protected.clear()
    assert NAME not in str(protected.load_memory_variables({}))
    assert protected.chat_memory.messages == []


@pytest.mark.parametrize(("model", "stays"), [("claude-sonnet-4-5", True), ("claude-opus-5-5", False)])
def test_thinking_follows_the_rule_of_the_agents_model(model, stays):
    from langchain_anthropic import ChatAnthropic
    from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "signed"}
    call = AIMessage([thinking], tool_calls=[{"id": "c", "name": "read_log", "args": {}}])
    history = [HumanMessage(RULE), AIMessage("word " * 5000), HumanMessage("Read."), call]
    with StrictProvider(window=4000) as provider:
        claude = ChatAnthropic(model=model, base_url=provider.url, api_key="none", max_tokens=100)
        agent = create_agent(claude, middleware=[CompactionMiddleware(4000, summarizer=False)])
        agent.invoke({"messages": [*history, ToolMessage("ok", tool_call_id="c")]})
    assert ("signed" in str(provider.accepted[-1].body)) == stays
