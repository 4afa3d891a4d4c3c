import asyncio

import pytest
from agents import (
    Agent,
    ModelSettings,
    OpenAIChatCompletionsModel,
    OpenAIProvider,
    OpenAIResponsesCompactionSession,
    OpenAIResponsesModel,
    RunConfig,
    Runner,
    SessionSettings,
    SQLiteSession,
    function_tool,
    handoff,
)
from agents.run import ModelInputData
from compacting_provider import CompactingProvider
from openai import AsyncOpenAI, BadRequestError
from scripted_agents import (
    IN_TURN,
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
from strict_provider import StrictProvider, Use
from strict_replies import PROTOCOLS, Answer

from compactdiff import InputError, LossError
from compactdiff.integrations.openai_agents import CompactionMiddleware, PutBackMiddleware, Watcher

from support import assistant, user


def client_of(provider):
    return AsyncOpenAI(base_url=provider.base_url, api_key="none")


def agent_of(provider, name="main", api=OpenAIResponsesModel, **options):
    return Agent(name, instructions=f"You are {name}.", model=api("gpt-4o", client_of(provider)), **options)


def reader(provider, **options):
    return agent_of(provider, tools=[function_tool(page)], **options)


def last(count):
    return lambda data: ModelInputData(data.model_data.input[-count:], data.model_data.instructions)


async def talk(agent, turns=TURNS, filter=None, history=(), session=None, streams=False):
    config = RunConfig(call_model_input_filter=filter, tracing_disabled=True)
    options = {"run_config": config, "session": session, "max_turns": 30}
    for turn in turns:
        given = turn if session else [*history, user(turn)]
        if streams:
            async for _ in (result := Runner.run_streamed(agent, given, **options)).stream_events():
                pass
        else:
            result = await Runner.run(agent, given, **options)
        history = result.to_input_list()
    return result


def chat(*given, **named):
    return asyncio.run(talk(*given, **named))


@pytest.mark.parametrize("streams", [False, True])
def test_a_filter_forgets_the_name_and_that_is_said_once(streams):
    watcher = Watcher(last(5))
    with StrictProvider(echo) as provider:
        chat(agent_of(provider), filter=watcher, streams=streams)
    assert NAME not in provider.accepted[-1].text
    assert len(watcher.report().compactions) == 3
    assert lost(watcher.report()).count("Alice") == 1


def test_a_filter_is_caught_on_the_very_first_call():
    watcher = Watcher(last(1), keep=["vendor/"], raise_on_loss=True)
    with StrictProvider() as provider, pytest.raises(LossError):
        chat(agent_of(provider), ["Next."], watcher, [user(RULE), assistant("Understood.")])
    assert provider.requests == []


def test_what_a_sessions_limit_hides_is_caught_from_the_first_call_and_put_back():
    def session():
        made = SQLiteSession("s", session_settings=SessionSettings(limit=2))
        asyncio.run(made.add_items([user(RULE), assistant("Understood."), user("Hello."), assistant("Hi.")]))
        return made

    with StrictProvider(echo) as provider:
        watcher = Watcher(session=(limited := session()))
        chat(agent_of(provider), TURNS[:3], watcher, session=limited)
        assert [text for text in lost(watcher.report("s")) if text in (RULE, "Alice")] == [RULE, "Alice"]
        chat(
            agent_of(provider), TURNS[:3], PutBackMiddleware(session=(limited := session())), session=limited
        )
    assert [RULE in sent.text for sent in provider.accepted] == [False] * 3 + [True] * 3


def test_an_emptied_session_is_reported():
    watcher = Watcher(session=(session := SQLiteSession("s")))
    with StrictProvider(echo) as provider:
        chat(agent_of(provider), [RULE, NAME], watcher, session=session)
        assert watcher.report().compactions == ()
        asyncio.run(session.clear_session())
        chat(agent_of(provider), ["Go on."], watcher, session=session)
    assert RULE in lost(watcher.report())


@pytest.mark.parametrize("puts_back", [False, True])
def test_a_compaction_session_gives_unknown_verdicts_unless_the_rule_is_put_back(puts_back):
    with CompactingProvider(echo) as provider:
        session = OpenAIResponsesCompactionSession(
            "s",
            SQLiteSession("s"),
            client=client_of(provider),
            compaction_mode="input",
            should_trigger_compaction=lambda context: len(context["session_items"]) == 6,
        )
        watcher = Watcher(PutBackMiddleware(session=session) if puts_back else None, session=session)
        chat(agent_of(provider), [RULE, *TURNS[:3]], watcher, session=session)
    assert (RULE in provider.accepted[-1].text) == puts_back
    [compaction] = watcher.report().compactions
    assert {fact.verdict for fact in compaction.facts if fact.text == RULE} == {
        "kept" if puts_back else "unknown"
    }


def test_an_agent_used_as_a_tool_is_watched_apart():
    def without_the_task(data):
        return last(2 if data.agent.name == "helper" else 99)(data)

    def delegate(sent):
        return "Done." if sent.last.role == "tool" else Use("ask", input=TASK)

    watcher = Watcher(without_the_task, conversation="c")
    with StrictProvider(delegate) as provider, StrictProvider(Reader(2)) as other:
        tool = reader(other, name="helper").as_tool("ask", "Ask the helper.")
        chat(agent_of(provider, tools=[tool]), ["Get help."], watcher)
    assert watcher.conversations == ["c/helper"]
    assert RULE in lost(watcher.report("c/helper"))


def test_what_a_handoff_drops_is_lost_to_the_same_conversation():
    def hand_over(sent):
        return Use("transfer_to_next") if sent.last.text == "Pass me on." else echo(sent)

    watcher = Watcher(conversation="c")
    with StrictProvider(hand_over) as provider:
        passed = handoff(
            agent_of(provider, "next"), input_filter=lambda d: d.clone(input_history=d.input_history[-2:])
        )
        chat(agent_of(provider, handoffs=[passed]), [RULE, NAME, "Pass me on."], watcher)
    assert RULE in lost(watcher.report("c"))


def test_the_name_is_put_back_after_a_restart_too():
    with StrictProvider(echo) as provider:
        result = chat(agent_of(provider), filter=PutBackMiddleware(last(5), conversation="c"))
        history = result.to_input_list()[-6:]
        chat(agent_of(provider), ["Who?"], PutBackMiddleware(last(5), conversation="c"), history)
    assert all(NAME in sent.text for sent in provider.accepted)


def test_a_fault_in_watching_does_not_break_the_agent(monkeypatch, caplog):
    break_the_audit(monkeypatch)
    with StrictProvider("Noted.") as provider:
        assert chat(agent_of(provider), filter=Watcher(PutBackMiddleware(last(3)))).final_output == "Noted."
    assert "the agent goes on" in caplog.text


def test_a_plain_agent_overflows():
    with StrictProvider(Reader(), window=WINDOW) as provider, pytest.raises(BadRequestError):
        chat(reader(provider), [TASK])


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("api", [OpenAIResponsesModel, OpenAIChatCompletionsModel])
@pytest.mark.parametrize("window", [WINDOW, None], ids=["given", "learnt-from-overflow"])
def test_the_engine_keeps_the_task_and_answers_recall(window, api, streams, caplog):
    middleware = CompactionMiddleware(window)
    with StrictProvider(Reader(), window=WINDOW) as provider:
        result = chat(middleware.attach(reader(provider, api=api)), [TASK], streams=streams)
    assert_protected(provider, result.final_output, middleware.report())
    assert bool(provider.rejected) == (window is None)
    assert "assumed" not in caplog.text
    assert len(result.to_input_list()) == 28


def test_a_named_model_summarises_and_a_restart_sends_the_same_view():
    def agent():
        middleware = CompactionMiddleware(WINDOW, conversation="c", strategy="summary", config=IN_TURN)
        named = Agent("main", instructions="Read.", model="gpt-4o", tools=[function_tool(page)])
        return middleware.attach(named, OpenAIProvider(openai_client=client_of(provider)))

    with StrictProvider(Reader(), window=WINDOW) as provider:
        history = chat(agent(), [TASK]).to_input_list()
        before, count = steps(provider)[-1], len(steps(provider))
        chat(agent(), ["Thanks."], history=history)
    assert SUMMARY in before.text
    assert steps(provider)[count].turns[:2] == before.turns[:2]


def test_one_users_recall_does_not_reach_anothers_messages():
    def answer(sent):
        return sent.last.text if sent.last.role == "tool" else Use("recall", query="gasket pump")

    histories = [
        [m for n in range(start, start + 12) for m in (user("Read on."), assistant(page(n)))]
        for start in (1, 2)
    ]

    async def both(agent):
        return await asyncio.gather(*(talk(agent, ["What about the pump?"], history=h) for h in histories))

    with StrictProvider(answer) as provider:
        results = asyncio.run(both(CompactionMiddleware(WINDOW, summarizer=False).attach(agent_of(provider))))
    assert ["rainy day" in result.final_output for result in results] == [True, False]


def test_a_request_that_the_server_compacts_is_left_alone():
    settings = ModelSettings(context_management=[{"type": "compaction", "compact_threshold": 100_000}])
    middleware = CompactionMiddleware(WINDOW)
    with StrictProvider(Reader()) as provider:
        chat(agent := middleware.attach(reader(provider, model_settings=settings)), [TASK])
    assert provider.accepted[-1].tokens > WINDOW
    with pytest.raises(InputError, match="only once"):
        middleware.attach(agent)


def test_parallel_calls_and_a_huge_chinese_result_never_make_an_invalid_request():
    with StrictProvider(awkward, window=WINDOW) as provider:
        chat(CompactionMiddleware(WINDOW).attach(reader(provider)), [TASK])
    assert_valid_throughout(provider)


def test_an_overflow_that_comes_inside_the_stream_is_retried():
    class InStream(StrictProvider):
        def respond(self, api, body):
            status, made = super().respond(api, body)
            if status == 200 or not body.get("stream"):
                return status, made
            created = PROTOCOLS[api].events(Answer(0, "gpt-4o", "", [], 0, 0))[0]
            failed = created["response"] | {"status": "failed", "error": made["error"]}
            return 200, [created, {"type": "response.failed", "sequence_number": 1, "response": failed}]

    middleware = CompactionMiddleware()
    with InStream(Reader(), window=WINDOW) as provider:
        result = chat(middleware.attach(reader(provider)), [TASK], streams=True)
    assert provider.rejected
    assert_protected(provider, result.final_output, middleware.report())


def test_a_named_model_keeps_its_default_settings():
    with StrictProvider() as provider:
        models = OpenAIProvider(openai_client=client_of(provider))
        config = RunConfig(model_provider=models, tracing_disabled=True)
        for agent in (
            Agent("a", model="gpt-5"),
            CompactionMiddleware().attach(Agent("a", model="gpt-5"), models),
        ):
            asyncio.run(Runner.run(agent, "Hello.", run_config=config))
    plain, protected = (sent.body for sent in provider.accepted)
    assert plain["reasoning"]
    assert protected.keys() == plain.keys()
    assert protected["reasoning"] == plain["reasoning"]
