"""Reported usage, overflow errors and silent truncation."""

import asyncio
from types import SimpleNamespace

import pytest
from engine_samples import chat, picture, work
from live_model import WINDOW, live_model  # noqa: F401
from request_rules import OverflowedError, Server, all_text, tokens, turns_of

from compactdiff import BudgetError, Compactor
from compactdiff.formats.fields import prompt_tokens

from support import assistant, system, user

CHAT = "openai-chat"
RULE = [user("Never touch billing.sql."), assistant("Understood.")]
HISTORY = [*RULE, user("Check the modules."), *work(0, 12)]


def test_usage_is_read_from_each_sdks_own_objects():
    from anthropic.types import Usage
    from google.genai.types import GenerateContentResponse
    from langchain_core.messages import AIMessage
    from openai.types import CompletionUsage

    cached = {"input_tokens": 100, "output_tokens": 1, "total_tokens": 101}
    passes = [{"type": "compaction", "input_tokens": 9000}, {"type": "message", "input_tokens": 100}]
    shapes = [
        100,
        CompletionUsage(prompt_tokens=100, completion_tokens=1, total_tokens=101),
        Usage(input_tokens=10, output_tokens=1, cache_read_input_tokens=60, cache_creation_input_tokens=30),
        GenerateContentResponse(usage_metadata={"prompt_token_count": 100, "cached_content_token_count": 60}),
        AIMessage("", usage_metadata=cached | {"input_token_details": {"cache_read": 60}}),
        SimpleNamespace(response={"usage": cached | {"input_tokens_details": {"cached_tokens": 60}}}),
        {"usageMetadata": {"promptTokenCount": 100}},
        {"usage": {"inputTokens": 40, "cacheReadInputTokens": 60}},
        {"usage": {"input_tokens": 5, "iterations": passes}},
        {"message": {"content": "Hello."}, "prompt_eval_count": 100},
    ]
    assert list(map(prompt_tokens, shapes)) == [100] * len(shapes)
    assert list(map(prompt_tokens, [None, "Hello.", {}, {"usage": None}, iter([])])) == [None] * 5


@pytest.mark.parametrize("unseen", [{"factor": 1.7}, {"unseen": 2500}])
def test_usage_keeps_a_loop_within_a_window_that_we_miscount(unseen):
    server, compactor = Server(6000, **unseen), Compactor(6000)
    for steps in range(1, 16):
        compactor.call(server, [*RULE, user("Check."), *work(0, steps)])
    assert server.refused == []
    assert 1 <= len(compactor.report().compactions) <= 5


def test_an_overflow_lowers_the_window_and_is_recorded():
    server, compactor = Server(3000), Compactor(100_000)
    compactor.call(server, HISTORY)
    assert (len(server.refused), compactor.window) == (1, 3000)
    assert "Never touch billing.sql." in all_text(CHAT, server.taken[0])
    [event] = compactor.store.events(compactor.conversation)
    assert (event.overflow_retries, event.report.compactions[0].trigger) == (1, "overflow")

    compactor.call(server, [*HISTORY, *work(12, 8)])
    assert len(server.refused) == 1


def test_an_overflow_without_numbers_is_retried_ever_smaller():
    server = Server(900, wording="Your input exceeds the context window of this model.")

    async def send(view):
        return server(view)

    asyncio.run(Compactor(100_000, strategy="trim").acall(send, HISTORY))
    assert len(server.refused) > 1
    assert server.refused == sorted(set(server.refused), reverse=True)


def test_room_is_left_for_the_output_cap_that_an_error_names():
    def send(view):
        if (size := tokens(CHAT, view)) + 6000 > 8000:
            raise OverflowedError(f"input length and `max_tokens` exceed context limit: {size} + 6000 > 8000")
        return size

    compactor = Compactor(8000)
    assert compactor.call(send, HISTORY) <= 2000
    assert tokens(CHAT, compactor.prepare([*HISTORY, *work(12, 4)])) <= 2000


def test_retries_end_and_a_guess_that_did_not_help_is_forgotten():
    server, compactor = Server(0, wording="The prompt is too long."), Compactor(100_000, strategy="trim")
    with pytest.raises(OverflowedError):
        compactor.call(server, [*RULE, *chat(40), user("Well?")])
    assert (len(server.refused), compactor.window) == (4, 100_000)


def test_a_system_prompt_too_large_for_the_real_window_is_named():
    with pytest.raises(BudgetError, match="the system prompt") as raised:
        Compactor(100_000).call(Server(1000), [system("Be brief. " * 600), *HISTORY])
    assert isinstance(raised.value.__cause__, OverflowedError)


def test_too_many_images_for_the_provider():
    def send(view):
        if (images := sum(turn.images for turn in turns_of(CHAT, view))) > 4:
            raise ValueError(f"Too many images in request: {images} > 4")
        return view

    compactor = Compactor(100_000)
    history = [*[picture("Look."), assistant("Seen.")] * 6, picture("And this?")]
    assert compactor.call(send, history)[-1] == history[-1]
    assert compactor.window == 100_000


def test_a_prompt_that_the_server_cut_in_silence_is_sent_again(caplog):
    sizes = []

    def send(view):
        sizes.append(tokens(CHAT, view))
        return {"usage": {"prompt_tokens": min(sizes[-1], 2048)}}

    compactor = Compactor(100_000)
    compactor.call(send, HISTORY)
    assert sizes[0] > compactor.window == 2048 > sizes[1]
    assert "read only 2,048" in caplog.text


def test_few_tokens_are_no_truncation_where_the_server_caches_or_edits():
    compactor = Compactor(100_000)
    compactor.record_usage(tokens(CHAT, compactor.prepare(HISTORY)))
    compactor.prepare({"messages": HISTORY, "context_management": {"edits": [{}]}})
    compactor.record_usage({"input_tokens": 3000})
    compactor.prepare([*HISTORY, *work(12, 2)])
    compactor.record_usage({"prompt_eval_count": 900})
    assert compactor.window == 100_000


@pytest.mark.parametrize("reported", [lambda size: 10, lambda size: size // 3])
def test_a_server_that_always_counts_too_few_does_not_shrink_the_window(reported, caplog):
    compactor = Compactor(100_000)
    for steps in range(1, 12):
        compactor.call(lambda view: reported(tokens(CHAT, view)), [*RULE, user("Check."), *work(0, steps)])
    assert compactor.window == 100_000
    assert caplog.text.count("such usage is ignored") == 1


@pytest.mark.live
def test_the_loop_against_a_real_server_with_a_smaller_window_than_we_were_told(live_model):  # noqa: F811
    import openai

    client, reported = openai.OpenAI(base_url=live_model.base_url, api_key="none", timeout=600), []

    def send(view):
        reply = client.chat.completions.create(model=live_model.name, messages=view, max_tokens=4)
        reported.append((tokens(CHAT, view), reply.usage.prompt_tokens, all_text(CHAT, view)))
        return reply

    compactor, history = Compactor(32_000), [*RULE, *chat(9)]
    for question in ("Which module came first?", "Which came last?"):
        history.append(user(question))
        history.append(assistant(compactor.call(send, history).choices[0].message.content or "None."))
        ours, theirs, sent = reported[-1]
        assert ours <= theirs < WINDOW
        assert "Never touch billing.sql." in sent
    assert compactor.window <= WINDOW
    assert compactor.store.events(compactor.conversation)[0].overflow_retries >= 1
