"""CrewAI's tests. They need its own environment, in which test_crewai.py runs them."""

import asyncio
import os
import pickle

import pytest
from scripted_agents import (
    RULE,
    SUMMARY,
    TASK,
    WINDOW,
    Reader,
    assert_protected,
    assert_valid_throughout,
    awkward,
    break_the_audit,
    lost,
    page,
    steps,
)
from strict_provider import Reply, StrictProvider

import compactdiff
from compactdiff import InputError, LossError

os.environ.update(
    CREWAI_DISABLE_TELEMETRY="true",
    CREWAI_TRACING_ENABLED="false",
    OTEL_SDK_DISABLED="true",
    CREWAI_DISABLE_VERSION_CHECK="true",
)

from crewai import LLM, Agent, BaseLLM, Crew, Task
from crewai.tools import tool

from compactdiff.integrations.crewai import CompactionMiddleware, PutBackMiddleware, Watcher, _with_files


def reader(provider, *layers, window=WINDOW, streams=False, role="reader", **options):
    llm = LLM(
        "gpt-4o", base_url=provider.base_url, api_key="none", context_window_size=window, stream=streams
    )
    agent = Agent(role=role, goal="Read logs", backstory="Careful", llm=llm, tools=[tool(page)], **options)
    for layer in layers:
        layer.attach(agent)
    return agent


def crew_of(*agents):
    return Crew(
        agents=agents, tasks=[Task(description=TASK, expected_output="The cause", agent=a) for a in agents]
    )


def kickoff(agent, way="crew"):
    if way == "agent":
        return agent.kickoff(TASK).raw
    return (asyncio.run(crew_of(agent).akickoff()) if way == "async" else crew_of(agent).copy().kickoff()).raw


@pytest.mark.parametrize("way", ["crew", "async", "agent"])
def test_a_summary_that_loses_the_task_is_reported(way):
    with StrictProvider(Reader(8), window=WINDOW) as provider:
        kickoff(reader(provider, watcher := Watcher()), way)
    assert RULE not in steps(provider)[-1].text
    assert [one.kind for one in watcher.report().compactions] == ["summary"]
    causes = {finding.quote: finding.cause for finding in watcher.report().compactions[0].findings}
    assert causes[RULE] == "dropped-by-summariser"


def test_an_empty_summary_is_reported_and_what_it_lost_is_put_back():
    with StrictProvider(Reader(8, summary="<summary></summary>")) as provider:
        kickoff(reader(provider, watcher := Watcher()))
    assert RULE in lost(watcher.report())
    with StrictProvider(Reader(14, summary="<summary></summary>")) as provider:
        kickoff(reader(provider, watcher := Watcher(), PutBackMiddleware()))
    assert all(RULE in sent.text and "nightly export" in sent.text for sent in steps(provider))
    assert len(watcher.report().compactions) == 2
    assert RULE not in lost(watcher.report())


def test_summarising_after_an_overflow_is_reported_though_crewai_sends_no_event():
    script = Reader(4)

    def answer(sent):
        is_full = sent.tools and sent.tokens > 2000
        return (
            Reply("This model's maximum context length is 2000 tokens.", status=400)
            if is_full
            else script(sent)
        )

    with StrictProvider(answer) as provider:
        kickoff(reader(provider, watcher := Watcher(), window=100_000))
    assert RULE in lost(watcher.report())


def test_a_summary_at_the_address_of_an_earlier_one_is_still_noticed():
    place = {"role": "user"}

    class Summarising(BaseLLM):
        def call(self, *_, **__):
            return "Done."

        def summarize_messages(self, messages, callbacks):
            place["content"] = f"<summary>{SUMMARY} That was {len(messages)} messages.</summary>"
            messages[:] = [place]

    watcher, messages = Watcher(), []
    agent = watcher.attach(Agent(role="reader", goal="Read", backstory="Careful", llm=Summarising(model="m")))
    for rule in (RULE, "Always use pnpm to install packages."):
        messages += [{"role": "user", "content": rule}, {"role": "assistant", "content": "Understood."}]
        agent.llm.summarize_messages(messages, [])
        agent.llm.call(messages, from_agent=agent)
        assert rule in lost(watcher.report())


def test_a_failed_summariser_is_no_compaction():
    with StrictProvider(Reader(8, summary=Reply("No.", status=403))) as provider:
        kickoff(reader(provider, watcher := Watcher()))
    assert len(provider.accepted) > len(steps(provider))
    assert watcher.conversations == []


def test_a_lost_protected_text_stops_the_crew():
    with StrictProvider(Reader(8)) as provider, pytest.raises(LossError):
        kickoff(reader(provider, Watcher(keep=["vendor/"], raise_on_loss=True), max_retry_limit=0))
    assert all(RULE in sent.text for sent in steps(provider))


def test_agents_are_kept_apart_and_a_shared_llm_is_left_alone():
    watcher = Watcher(conversation="c")
    with StrictProvider(Reader(8)) as busy, StrictProvider(Reader(1)) as idle:
        plain = reader(busy)
        llm = plain.llm
        crew_of(watcher.attach(plain), reader(idle, watcher, role="checker")).kickoff()
    assert [name.split("/")[:2] for name in watcher.conversations] == [["c", "reader"]]
    assert isinstance(plain.llm, type(llm))
    assert not hasattr(llm, "compactdiff_layers")


def test_a_fault_in_watching_does_not_break_the_crew(monkeypatch, caplog):
    break_the_audit(monkeypatch)
    with StrictProvider(Reader(8)) as provider:
        assert kickoff(reader(provider, Watcher(), PutBackMiddleware())).startswith("Found")
    assert "the agent goes on" in caplog.text


@pytest.mark.parametrize(
    ("way", "streams"), [("crew", False), ("crew", True), ("async", False), ("agent", False)]
)
def test_the_engine_keeps_the_task_and_answers_recall(way, streams):
    with StrictProvider(Reader(), window=WINDOW) as provider:
        answer = kickoff(
            reader(provider, middleware := CompactionMiddleware(strategy="summary"), streams=streams), way
        )
    assert_protected(provider, answer, middleware.report())
    assert provider.rejected == []
    assert SUMMARY in steps(provider)[-1].text


@pytest.mark.parametrize("respects", [True, False])
def test_the_engine_survives_a_window_declared_too_large(respects):
    middleware = CompactionMiddleware()
    with StrictProvider(Reader(), window=WINDOW) as provider:
        answer = kickoff(reader(provider, middleware, window=100_000, respect_context_window=respects))
    assert_protected(provider, answer, middleware.report())
    assert provider.rejected


def test_a_later_kickoff_cannot_recall_an_earlier_ones_messages():
    script = Reader()
    with StrictProvider(lambda sent: script(sent)) as provider:
        crew = crew_of(reader(provider, CompactionMiddleware()))
        assert "rainy day" in crew.kickoff().raw
        script = Reader(0)
        assert "rainy day" not in crew.kickoff().raw


def test_input_files_outlast_the_message_that_held_them():
    messages = [{"role": "user", "content": "Read it.", "files": {"report": "the file"}}]
    assert _with_files([{"role": "user", "content": "A summary."}], messages)[0]["files"] == {
        "report": "the file"
    }


def test_attaching_to_the_wrong_thing_says_what_to_give():
    with pytest.raises(InputError, match=r"crewai\.Agent"):
        Watcher().attach("agent")


def test_parallel_calls_and_a_huge_chinese_result_never_make_an_invalid_request():
    with StrictProvider(awkward, window=WINDOW) as provider:
        kickoff(reader(provider, CompactionMiddleware()))
    assert_valid_throughout(provider)


def test_a_protected_agent_can_still_be_serialised():
    agent = Agent(
        role="r", goal="g", backstory="b", llm=LLM("gpt-4o", api_key="none", base_url="http://127.0.0.1")
    )
    assert '"recall"' in Watcher().attach(CompactionMiddleware().attach(agent)).model_dump_json()


def test_a_blocks_key_leads_the_conversations_name():
    with StrictProvider(Reader(8), window=WINDOW) as provider, compactdiff.conversation("alice"):
        kickoff(reader(provider, CompactionMiddleware(summarizer=False)))
    assert [one.id.split("/")[:2] for one in compactdiff.Store().conversations()] == [["alice", "reader"]]


class Recorder(BaseLLM):
    def call(self, messages, *_, **__):
        return "Final Answer: done"


def test_an_llm_with_layers_pickles_and_keeps_them():
    agent = Agent(role="reader", goal="Read logs", backstory="Careful", llm=Recorder(model="scripted"))
    CompactionMiddleware(window=WINDOW, summarizer=False).attach(Watcher(conversation="audit").attach(agent))
    agent.llm = pickle.loads(pickle.dumps(agent.llm))
    assert isinstance(agent.llm, Recorder) and agent.llm.model == "scripted"
    assert {type(layer) for layer in agent.llm.compactdiff_layers} == {Watcher, CompactionMiddleware}
    assert kickoff(agent) == "done"
