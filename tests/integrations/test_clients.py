import asyncio
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from anthropic import Anthropic, AsyncAnthropic, beta_tool
from compacting_provider import ITEM, SERVER_SUMMARY, CompactingProvider
from mock_model import MockModel
from openai import AsyncOpenAI, BadRequestError, OpenAI, Stream
from scripted_agents import (
    NAME,
    RULE,
    SUMMARY,
    TASK,
    TURNS,
    WINDOW,
    Reader,
    assert_protected,
    break_the_audit,
    echo,
    lost,
    page,
    steps,
)
from strict_provider import StrictProvider

from compactdiff import InputError, LossError, wrap
from compactdiff.integrations.clients import CompactionMiddleware, PutBackMiddleware, Watcher

from support import assistant, user

SCHEMA = {"type": "object", "properties": {"number": {"type": "integer"}}}
COMPACT = {"anthropic": {"edits": [{"type": "compact_20260112"}]}, "responses": [{"type": "compaction"}]}
each_api = pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])
each_way = pytest.mark.parametrize("way", ["create", "helper", "async create", "async helper"])


class Caller:
    """Calls one API in one way, as a user's own loop would."""

    def __init__(self, provider, api, *layers, way="create", conversation=None):
        self.api, self._is_async, self._streams = api, "async" in way, "helper" in way
        kinds, url = (
            ((Anthropic, AsyncAnthropic), provider.url)
            if api == "anthropic"
            else ((OpenAI, AsyncOpenAI), provider.base_url)
        )
        client = kinds[self._is_async](base_url=url, api_key="none")
        self.client = wrap(client, *layers, conversation=conversation)

    def ask(self, history, **options):
        """The items that the reply adds to the history."""
        if self.api == "chat":
            message = (
                self._send(self.client.chat.completions, "completion", messages=history, **options)
                .choices[0]
                .message
            )
            return [message.model_dump(include={"role", "content", "tool_calls"}, exclude_none=True)]
        if self.api == "responses":
            return self._send(self.client.responses, "response", input=history, **options).output
        reply = self._send(self.client.beta.messages, "message", messages=history, max_tokens=100, **options)
        return [assistant(reply.content)]

    def chat(self, turns=TURNS, window=100, **options):
        history = []
        for turn in turns:
            history.append(user(turn))
            history += self.ask(history[-window:], **options)
        return history

    def work(self, recall=None, history=None, **options):
        """Run the tools that a Reader calls, until it answers."""
        history = history or [user(TASK)]
        tools = [self._tool("page", SCHEMA), *([self._tool("recall", recall.parameters)] if recall else [])]
        while True:
            history += (reply := self.ask(history, tools=tools, **options))
            if not (call := self._call_in(reply[-1])):
                return history
            id, name, arguments = call
            history.append(self._result(id, (page if name == "page" else recall)(**arguments)))

    def _send(self, resource, final, **options):
        async def send():
            if not self._streams:
                return await resource.create(model="m", **options)
            async with resource.stream(model="m", **options) as stream:
                return await getattr(stream, f"get_final_{final}")()

        if self._is_async:
            return asyncio.run(send())
        if not self._streams:
            return resource.create(model="m", **options)
        with resource.stream(model="m", **options) as stream:
            return getattr(stream, f"get_final_{final}")()

    def _tool(self, name, schema):
        function = {"name": name, "parameters": schema}
        return {
            "chat": {"type": "function", "function": function | {"strict": True}},
            "responses": {"type": "function", **function},
            "anthropic": {"name": name, "input_schema": schema},
        }[self.api]

    def _call_in(self, item):
        if self.api == "responses":
            return item.type == "function_call" and (item.call_id, item.name, json.loads(item.arguments))
        if self.api == "anthropic":
            return (block := item["content"][-1]).type == "tool_use" and (block.id, block.name, block.input)
        call = item.get("tool_calls", [None])[0]
        return call and (call["id"], call["function"]["name"], json.loads(call["function"]["arguments"]))

    def _result(self, id, text):
        return {
            "chat": {"role": "tool", "tool_call_id": id, "content": text},
            "responses": {"type": "function_call_output", "call_id": id, "output": text},
            "anthropic": user([{"type": "tool_result", "tool_use_id": id, "content": text}]),
        }[self.api]


@each_api
@each_way
def test_a_window_forgets_the_name_and_that_is_said_once(api, way):
    with StrictProvider(echo) as provider:
        Caller(provider, api, watcher := Watcher(), way=way).chat(window=5)
    assert NAME not in provider.accepted[-1].text
    assert len(watcher.report().compactions) == 3
    assert lost(watcher.report()).count("Alice") == 1


@each_api
def test_a_tool_loop_that_only_grows_is_quiet(api, capsys, caplog):
    with StrictProvider(Reader(3)) as provider:
        Caller(provider, api, way="helper").work()
    assert capsys.readouterr().err == caplog.text == ""


def test_one_line_gives_notice_and_the_client_stays_what_it_was(capsys):
    with StrictProvider(echo) as provider:
        plain = OpenAI(base_url=provider.base_url, api_key="none")
        assert plain.chat.completions  # Made before wrapping.
        client, history = wrap(plain).with_options(timeout=5), []
        for turn in TURNS:
            history.append(user(turn))
            stream = client.chat.completions.create(model="m", messages=history[-3:], stream=True)
            history.append(assistant("".join(c.choices[0].delta.content or "" for c in stream if c.choices)))
    assert isinstance(client, OpenAI)
    assert isinstance(stream, Stream)
    assert type(plain) is OpenAI
    assert NAME in capsys.readouterr().err


def test_raw_responses_are_watched_too():
    with StrictProvider(echo) as provider:
        client, history = Caller(provider, "chat", watcher := Watcher()).client, []
        for turn in TURNS:
            history.append(user(turn))
            raw = client.chat.completions.with_raw_response.create(model="m", messages=history[-3:])
            history.append(raw.parse().choices[0].message)
    assert "Alice" in lost(watcher.report())


@each_api
def test_a_summariser_call_is_no_step_and_gives_the_loss_its_cause(api):
    with StrictProvider(lambda sent: SUMMARY if "Summarise" in sent.text else echo(sent)) as provider:
        caller = Caller(provider, api, watcher := Watcher(), way="helper")
        history = caller.chat([RULE, *TURNS[1:]])
        caller.ask([user(f"Summarise this conversation:\n{TURNS[-1]}")])
        caller.ask([user(f"Summary of the conversation so far: {SUMMARY}"), *history[-1:], user("Go on.")])
    [compaction] = watcher.report().compactions
    assert compaction.kind == "summary"
    assert RULE in lost(watcher.report())
    assert compaction.findings[0].cause == "never-shown"


def test_threads_are_told_apart_by_content():
    names = ["Alice", "Robert", "Carol"]
    with StrictProvider(echo) as provider, ThreadPoolExecutor(3) as pool:
        caller = Caller(provider, "chat", watcher := Watcher())
        list(
            pool.map(
                lambda n: caller.chat([f"My name is {n}.", *(f"{t} ({len(n)}{n[0]})" for t in TURNS[1:])], 5),
                names,
            )
        )
    found = [[name for name in names if name in lost(watcher.report(one))] for one in watcher.conversations]
    assert sorted(found) == [[name] for name in sorted(names)]


def test_a_lost_protected_text_stops_the_request():
    with StrictProvider(echo) as provider, pytest.raises(LossError):
        Caller(provider, "chat", Watcher(keep=["Alice"], raise_on_loss=True)).chat(window=5)
    assert len(provider.requests) == 3


def test_a_fault_in_watching_does_not_break_the_call(monkeypatch, caplog):
    break_the_audit(monkeypatch)
    with StrictProvider(echo) as provider:
        assert len(Caller(provider, "anthropic", Watcher(), PutBackMiddleware()).chat(window=3)) == 12
    assert "the agent goes on" in caplog.text


@each_api
def test_the_name_is_put_back_after_a_restart_too(api):
    with StrictProvider(echo) as provider:
        history = Caller(provider, api, PutBackMiddleware(), conversation="c").chat(window=5)
        Caller(provider, api, PutBackMiddleware(), conversation="c", way="async helper").ask(
            [*history[-4:], user("Who?")]
        )
    assert all(NAME in sent.text for sent in provider.accepted)


@each_api
@each_way
def test_the_engine_learns_the_window_keeps_the_task_and_offers_recall(api, way):
    middleware = CompactionMiddleware(100_000, strategy="summary")
    with StrictProvider(Reader(), window=WINDOW) as provider:
        caller = Caller(provider, api, middleware, way=way, conversation="c")
        history = caller.work(middleware.recall("c"))
    assert_protected(provider, str(history[-1]), middleware.report())
    assert provider.rejected
    assert SUMMARY in steps(provider)[-1].text
    assert len(history) == 28


def test_a_restart_sends_the_same_view():
    with StrictProvider(Reader(), window=WINDOW) as provider:
        history = Caller(provider, "chat", CompactionMiddleware(WINDOW), conversation="c").work()
        before, count = steps(provider)[-1], len(steps(provider))
        Caller(provider, "chat", CompactionMiddleware(WINDOW), conversation="c").work(
            history=[*history, user("Thanks.")]
        )
    assert steps(provider)[count].turns[:2] == before.turns[:2]
    assert provider.rejected == []


def test_an_error_that_is_no_overflow_is_raised_as_it_came():
    with StrictProvider() as provider, pytest.raises(BadRequestError, match="does not follow"):
        Caller(provider, "chat", CompactionMiddleware(WINDOW)).ask(
            [{"role": "tool", "tool_call_id": "x", "content": "y"}]
        )
    assert len(provider.requests) == 1


@each_way
@pytest.mark.parametrize(("api", "verdict"), [("anthropic", "lost"), ("responses", "unknown")])
def test_a_servers_summary_passes_untouched_and_is_reported_at_once(api, verdict, way):
    counts, watcher = [], Watcher(on_compaction=lambda report: counts.append(len(provider.requests)))
    with CompactingProvider(echo, at=3) as provider:
        caller = Caller(provider, api, watcher, CompactionMiddleware(WINDOW), way=way)
        caller.chat([RULE, page(1) * 12, *TURNS[1:4]], context_management=COMPACT[api])
    assert counts == [3]
    assert {fact.verdict for fact in watcher.report().compactions[0].facts if fact.text == RULE} == {verdict}
    sent = provider.accepted[-1]
    assert sent.tokens > WINDOW
    assert sent.body["context_management"] == COMPACT[api]
    assert (SERVER_SUMMARY if api == "anthropic" else ITEM["encrypted_content"]) in str(sent.body)


def test_what_claudes_summary_lost_is_put_back_after_it():
    with CompactingProvider(echo, at=3) as provider:
        Caller(provider, "anthropic", PutBackMiddleware()).chat(
            [RULE, *TURNS[1:]], context_management=COMPACT["anthropic"]
        )
    assert all(RULE in sent.text.partition(SERVER_SUMMARY)[2] for sent in provider.accepted[3:])


@pytest.mark.parametrize("way", ["create", "async helper"])
def test_tool_results_that_claude_cleared_are_prunes_and_each_is_reported_once(way):
    with CompactingProvider(Reader(5)) as provider:
        edits = {"edits": [{"type": "clear_tool_uses_20250919"}]}
        Caller(provider, "anthropic", watcher := Watcher(), way=way).work(context_management=edits)
    compactions = watcher.report().compactions
    assert [one.kind for one in compactions] == ["prune"] * 3
    assert [sum(change.status != "kept" for change in one.messages) for one in compactions] == [1] * 3


def test_the_compact_endpoint_is_reported_once_even_for_a_history_that_the_server_holds():
    with CompactingProvider(echo) as provider:
        responses, previous = (
            Caller(provider, "responses", watcher := Watcher(), conversation="c").client.responses,
            None,
        )
        for turn in [RULE, *TURNS[:3]]:
            previous = responses.create(model="m", input=turn, previous_response_id=previous).id
        assert watcher.conversations == []
        compacted = responses.compact(model="m", previous_response_id=previous)
        responses.create(model="m", input=[*compacted.output, user("Go on.")])
    [compaction] = watcher.report().compactions
    assert {fact.verdict for fact in compaction.facts if fact.text == RULE} == {"unknown"}


def test_bad_arguments_say_what_to_give():
    with pytest.raises(InputError, match="openai or anthropic client"):
        wrap("client")
    with pytest.raises(InputError, match=r"integrations\.clients"):
        wrap(OpenAI(api_key="none", base_url="http://127.0.0.1"), "watch")
    with pytest.raises(InputError, match="named conversation"):
        CompactionMiddleware(WINDOW).recall()


def test_no_sdk_or_framework_is_imported_until_it_is_used():
    others = "{'openai', 'anthropic', 'agents', 'autogen_core', 'crewai', 'pydantic_ai'}"
    code = f"import sys; from compactdiff import wrap; print(*{others} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


@pytest.mark.parametrize("thread", [False, True])
def test_anthropics_tool_runner_is_compacted_unless_the_server_holds_its_thread(thread):
    edits = (
        {"context_management": {"edits": [{"type": "clear_tool_uses_20250919"}]}}
        if thread
        else {"thread": False}
    )
    middleware, watcher = CompactionMiddleware(WINDOW), Watcher()
    with CompactingProvider(Reader(9)) as provider:
        messages = Caller(provider, "anthropic", middleware, watcher).client.beta.messages
        messages.tool_runner(
            model="m", max_tokens=100, messages=[user(TASK)], tools=[beta_tool(page)], **edits
        ).until_done()
    assert (provider.accepted[-1].tokens > WINDOW) == thread
    assert bool(middleware.report().compactions) != thread
    assert watcher.report().compactions
    assert RULE not in lost(watcher.report())


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_messages_may_be_a_generator(api):
    history = [message for number in range(12) for message in (user("Read on."), assistant(page(number)))]
    with StrictProvider(SUMMARY, window=WINDOW) as provider:
        Caller(provider, api, CompactionMiddleware(100_000, summarizer=False)).ask(
            iter([*history, user(TASK)])
        )
    assert provider.accepted[-1].last.text == TASK


def test_a_summary_is_asked_for_with_the_key_and_model_of_the_request_that_needs_it():
    long = [message for n in range(8) for message in (user(f"Read page {n}."), assistant(page(n)))][:-1]
    with MockModel(SUMMARY) as mock:
        client = wrap(
            OpenAI(base_url=f"{mock.url}/v1", api_key="old"), CompactionMiddleware(3000), conversation="c"
        )
        client.chat.completions.create(model="first", messages=long[:1])
        del mock.requests[:]
        client.with_options(api_key="new").chat.completions.with_raw_response.create(
            model="second", messages=long, extra_headers={"X-Tenant": "shop"}, extra_query={"region": "eu"}
        )
    *summaries, step = mock.requests
    assert summaries and SUMMARY in str(step.body)
    for sent in summaries:
        assert (sent.headers["authorization"], sent.body["model"]) == ("Bearer new", "second")
        assert (sent.headers["x-tenant"], sent.path) == ("shop", step.path)
