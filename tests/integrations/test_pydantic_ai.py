import asyncio
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import pytest
from msgspec.structs import astuple, replace
from pydantic_ai import Agent, BinaryContent, ModelRetry
from pydantic_ai.capabilities import AbstractCapability, CompactionThreshold, ProcessHistory
from pydantic_ai.capabilities.compaction import CompactionResult
from pydantic_ai.direct import model_request
from pydantic_ai.messages import (
    CompactionPart,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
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
from strict_provider import StrictProvider

from compactdiff import LossError
from compactdiff.integrations.pydantic_ai import PYDANTIC_AI, CompactionMiddleware, PutBackMiddleware, Watcher


def agent_of(provider, *capabilities, profile=None, **options):
    model = OpenAIChatModel("gpt-4o", provider=OpenAIProvider(provider.base_url, "none"), profile=profile)
    return Agent(model, instructions="Be brief.", capabilities=capabilities, **options)


def last(count):
    return ProcessHistory(lambda messages: messages[-count:])


def chat(agent, turns=TURNS, history=None, streams=False, **options):
    """The last answer, and the history."""

    async def talk(history):
        for turn in turns:
            if streams:
                async with agent.run_stream(turn, message_history=history, **options) as result:
                    answer = await result.get_output()
            else:
                answer = (result := await agent.run(turn, message_history=history, **options)).output
            history = result.all_messages()
        return answer, history

    return asyncio.run(talk(history))


def exchange(question, answer="Understood."):
    return [ModelRequest.user_text_prompt(question), ModelResponse([TextPart(answer)])]


class Summarise(AbstractCapability):
    async def compact_history(self, ctx, request):
        part = CompactionPart(content=SUMMARY)
        return CompactionResult(
            messages=[ModelRequest([part]), *request.messages[-2:]], part=part, handler="own"
        )


@pytest.mark.parametrize("streams", [False, True])
def test_a_window_forgets_the_name_and_says_so_once(streams):
    watcher = Watcher()
    with StrictProvider(echo) as provider:
        chat(agent_of(provider, watcher, last(5)), streams=streams)
    assert NAME not in provider.accepted[-1].text
    assert len(watcher.report().compactions) == 3
    assert lost(watcher.report()).count("Alice") == 1


def test_merged_requests_and_retries_are_no_compaction():
    def fussy(number: int):
        if number == 2:
            raise ModelRetry("There is no such page.")
        return {"page": number}

    watcher, history = Watcher(), [*exchange("Hello."), ModelRequest.user_text_prompt(RULE)]
    with StrictProvider(Reader(3)) as provider:
        agent = agent_of(provider, watcher, system_prompt="You read logs.")
        agent.tool_plain(name="page")(fussy)
        chat(agent, [TASK, "Thanks."], history)
    assert "no such page" in provider.accepted[-1].text
    assert watcher.report().compactions == ()


def test_a_slice_that_loses_the_system_prompt_is_caught_on_the_very_first_call():
    history = [
        ModelRequest([SystemPromptPart(RULE), UserPromptPart("Hello.")]),
        *exchange("Hi.")[1:],
        *exchange("Go."),
    ]
    watcher = Watcher(keep=["vendor/"], raise_on_loss=True)
    with StrictProvider() as provider, pytest.raises(LossError):
        chat(agent_of(provider, last(3), watcher), ["Next."], history)
    assert provider.requests == []


@pytest.mark.parametrize("puts_back", [False, True])
def test_a_fluent_summary_from_the_compaction_hook_loses_the_rule_unless_it_is_put_back(puts_back):
    watcher = Watcher()
    capabilities = [
        watcher,
        CompactionThreshold(tokens=2000),
        Summarise(),
        *[PutBackMiddleware()] * puts_back,
    ]
    with StrictProvider(Reader(8)) as provider:
        _, history = chat(agent_of(provider, *capabilities, tools=[page]), [TASK])
    assert watcher.report().compactions[0].kind == "summary"
    assert (RULE in lost(watcher.report())) != puts_back
    assert all(RULE in sent.text for sent in provider.accepted) == puts_back
    assert "put back" not in str(history)


def test_a_providers_encrypted_summary_passes_untouched_and_its_verdicts_are_unknown():
    part, requests = CompactionPart(encrypted_content="c2VhbGVk", provider_name="function"), []

    def answer(messages, info):
        requests.append(messages)
        return ModelResponse([*[part] * (len(requests) == 2), TextPart(f"Answer {len(requests)}.")])

    watcher = Watcher()
    chat(
        Agent(FunctionModel(answer), capabilities=[watcher, CompactionMiddleware(WINDOW)]), [RULE, *TURNS[:3]]
    )
    [compaction] = watcher.report().compactions
    assert {fact.verdict for fact in compaction.facts if fact.text == RULE} == {"unknown"}
    assert any(part in message.parts for message in requests[-1])


def test_threads_and_a_subagent_are_kept_apart():
    watcher = Watcher()
    with StrictProvider(echo) as provider, ThreadPoolExecutor(3) as pool:

        def talk(name):
            chat(
                agent_of(provider, watcher, last(3)),
                [f"My name is {name}.", *TURNS[1:3]],
                conversation_id=name,
            )

        list(pool.map(talk, names := ["Alice", "Robert", "Carol"]))
    assert [[n for n in names if n in lost(watcher.report(name))] for name in names] == [[n] for n in names]

    watcher = Watcher()
    with StrictProvider(Reader(2)) as provider, StrictProvider(echo) as other:

        async def delegate(number: int):
            return (await agent_of(other, watcher).run(f"Read page {number}.")).output

        agent = agent_of(provider, watcher)
        agent.tool_plain(name="page")(delegate)
        chat(agent, [TASK])
    assert len(other.accepted) == 2
    assert watcher.conversations == []


def test_the_name_is_put_back_after_a_restart_though_the_history_has_lost_it():
    with StrictProvider(echo) as provider:
        _, history = chat(agent_of(provider, last(5), PutBackMiddleware()))
        saved = ModelMessagesTypeAdapter.dump_json(history)
        chat(
            agent_of(provider, last(5), PutBackMiddleware()),
            ["Who?"],
            ModelMessagesTypeAdapter.validate_json(saved),
        )
    assert b"Alice" not in saved
    assert all(NAME in sent.text for sent in provider.accepted)


def test_a_fault_in_watching_does_not_break_the_agent(monkeypatch, caplog):
    break_the_audit(monkeypatch)
    with StrictProvider("Noted.") as provider:
        assert chat(agent_of(provider, Watcher(), PutBackMiddleware(), last(3)))[0] == "Noted."
    assert "the agent goes on" in caplog.text


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("declared", [WINDOW, 100_000], ids=["inferred", "learnt-from-overflow"])
def test_the_engine_keeps_the_task_and_answers_recall(declared, streams):
    middleware, watcher = CompactionMiddleware(), Watcher()
    with StrictProvider(Reader(), window=WINDOW) as provider:
        agent = agent_of(provider, watcher, middleware, tools=[page], profile={"context_window": declared})
        answer, history = chat(agent, [TASK], streams=streams)
    assert_protected(provider, answer, middleware.report())
    assert bool(provider.rejected) == (declared > WINDOW)
    assert len(history) == 28
    assert watcher.report().compactions
    assert RULE not in lost(watcher.report())


def test_the_agents_own_model_summarises_and_a_restart_sends_the_same_view():
    def agent():
        return agent_of(
            provider, CompactionMiddleware(WINDOW, strategy="summary", config=IN_TURN), tools=[page]
        )

    with StrictProvider(Reader(), window=WINDOW) as provider:
        _, history = chat(agent(), [TASK])
        before, count = steps(provider)[-1], len(steps(provider))
        saved = ModelMessagesTypeAdapter.dump_json(history)
        chat(agent(), ["Thanks."], ModelMessagesTypeAdapter.validate_json(saved))
    assert SUMMARY in before.text
    assert steps(provider)[count].turns[:2] == before.turns[:2]


def test_messages_come_back_as_they_were_or_changed_no_further_than_asked():
    image, thinking = BinaryContent(b"png", media_type="image/png"), ThinkingPart("Hm.", signature="signed")
    call = ToolCallPart("page", {"number": 1}, "c1", provider_details={"signature": "kept"})
    items = [
        ModelRequest([SystemPromptPart("Be brief."), UserPromptPart(["Look.", image])], instructions="Read."),
        ModelResponse([thinking, TextPart("Reading."), call], provider_response_id="r1"),
        ModelRequest([ToolReturnPart("page", [{"a": 1}, image], "c1", outcome="failed")]),
    ]
    messages = PYDANTIC_AI.read_all(items)
    assert list(map(id, PYDANTIC_AI.write(messages))) == list(map(id, items))
    asked, answered, returned = PYDANTIC_AI.write([replace(message, text="cut") for message in messages])
    assert (asked.parts[1].content, asked.instructions) == (["cut", image], "Read.")
    assert (answered.parts, answered.provider_response_id) == ([thinking, TextPart("cut"), call], "r1")
    [result] = returned.parts
    assert (result.tool_name, result.content, result.outcome) == ("page", ["cut", image], "failed")


def test_skimming_gives_what_reading_does():
    image, call = BinaryContent(b"png", media_type="image/png"), ToolCallPart("page", '{"number": 1}', "c1")
    results = [
        ToolReturnPart("page", content, "c1", outcome=outcome)
        for content in ("Text.", "", None, {"a": 1}, ["Text.", image])
        for outcome in ("success", "failed", "retried")
    ]
    prompts = [SystemPromptPart("Be brief."), UserPromptPart("Look."), UserPromptPart(["Look.", image])]
    summary = CompactionPart(content=SUMMARY)
    answers = [TextPart("One."), TextPart(""), call, ThinkingPart("Hm."), summary]
    items = [
        ModelRequest([*prompts, *results, summary]),
        *(ModelResponse(list(parts)) for size in range(4) for parts in product(answers, repeat=size)),
    ]
    skimmed, read = PYDANTIC_AI.skim(items), PYDANTIC_AI.read_all(items)
    assert [astuple(replace(m, raw=None)) for m in skimmed] == [astuple(replace(m, raw=None)) for m in read]
    assert all(message.raw for message in skimmed if message.attachments or message.voice == "summary")


def test_a_result_that_is_cleared_in_place_is_a_prune():
    def clear(messages):
        results = [part for m in messages for part in m.parts if isinstance(part, ToolReturnPart)]
        for result in results[:-1]:
            result.content = "[cleared]"
        return messages

    with StrictProvider(Reader(2)) as provider:
        chat(agent_of(provider, watcher := Watcher(), ProcessHistory(clear), tools=[page]), [TASK])
    assert [one.kind for one in watcher.report().compactions] == ["prune"]


def test_parallel_calls_and_a_huge_chinese_result_never_make_an_invalid_request():
    with StrictProvider(awkward, window=WINDOW) as provider:
        chat(agent_of(provider, CompactionMiddleware(WINDOW), tools=[page]), [TASK])
    assert_valid_throughout(provider)


def test_a_summarisers_call_from_the_compaction_hook_is_no_step():
    class Ask(Summarise):
        async def compact_history(self, ctx, request):
            await model_request(
                request.conversation_request.model, [ModelRequest.user_text_prompt("Sum up.")]
            )
            return await super().compact_history(ctx, request)

    def reported(hook):
        with StrictProvider(Reader(8)) as provider:
            chat(
                agent_of(
                    provider, watcher := Watcher(), CompactionThreshold(tokens=2000), hook, tools=[page]
                ),
                [TASK],
            )
        return [(one.kind, one.tokens_before) for one in watcher.report().compactions]

    assert reported(Ask()) == reported(Summarise()) != []
