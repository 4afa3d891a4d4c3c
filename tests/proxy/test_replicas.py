import re
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import httpx
import pytest
from postgres_server import PostgresServer
from proxying import RULE, SUMMARY, model, proxy, proxy_process, remark, sdk, talk, talk_and_compact
from strict_provider import StrictProvider

import compactdiff

from support import assistant, system, tool_step, user

CONVERSATIONS, STEPS, WINDOW = 50, 8, 1200


@pytest.fixture(scope="module")
def postgres():
    with PostgresServer() as server:
        yield server


def in_turns(*speakers):
    calls = iter(speakers * 100)
    return lambda turns: next(calls)(turns)


@pytest.mark.parametrize(("mode", "verdict"), [("watch", "lost"), ("protect", "kept")])
def test_replicas_that_take_turns_see_one_compaction_and_send_one_view(mode, verdict, postgres):
    store, headers = postgres.new_database(), {"x-compactdiff-conversation": "c"}
    with StrictProvider(model) as provider:
        with proxy(provider.url, mode) as url:
            talk_and_compact(sdk("anthropic", url, headers=headers))
        with proxy(provider.url, mode, store=store) as one, proxy(provider.url, mode, store=store) as other:
            talk_and_compact(in_turns(*(sdk("anthropic", url, headers=headers) for url in (one, other))))
    alone, shared = (
        [sent.wire.content for sent in half] for half in (provider.requests[:8], provider.requests[8:])
    )
    assert shared == alone and SUMMARY.encode() in shared[-1]
    with compactdiff.Store(store) as opened:
        [event] = opened.events()
    assert [fact.verdict for fact in event.report.compactions[0].facts if fact.text == RULE] == [verdict]


def test_replicas_know_a_compacted_conversation_with_no_header(postgres):
    options = {"store": postgres.new_database(), "window": 2000}
    with StrictProvider(model) as provider:
        with proxy(provider.url, "compact", window=2000) as url:
            talk(sdk("chat", url), map(remark, range(16)))
        with (
            proxy(provider.url, "compact", **options) as one,
            proxy(provider.url, "compact", **options) as other,
        ):
            talk(in_turns(sdk("chat", one), sdk("chat", other)), map(remark, range(16)))
    contents = [sent.wire.content for sent in provider.requests]
    assert contents[:16] == contents[16:]


def test_fifty_conversations_outlive_one_of_two_replicas(postgres):
    """All open alike and use one key. Half name themselves, and the rest are told apart by content."""
    store, answered, failed_over = postgres.new_database(), [], []
    options = ("--mode", "compact", "--window", WINDOW, "--store", store)
    killing = threading.Lock()

    def converse(number):
        who, headers = f"<who{number}>", {"x-compactdiff-conversation": f"c{number}"} if number % 2 else {}
        history = [system("Be brief."), user("hi"), assistant("Noted."), user(f"Never lend {who}'s maps.")]
        for step in range(STEPS):
            history += tool_step(f"call{step}", "read", remark(step, who), shelf=step)
            body = {"model": "m", "messages": history, "user": who}
            try:
                response = client.post(urls[(number + step) % 2], json=body, headers=headers)
            except httpx.TransportError:
                failed_over.append(who)
                response = client.post(urls[1], json=body, headers=headers)
            response.raise_for_status()
            answered.append(who)
            if len(answered) > CONVERSATIONS * STEPS * 0.6 and killing.acquire(blocking=False):
                doomed.kill()
        return who, response.headers.get("x-compactdiff-conversation", f"c{number}"), history

    with (
        StrictProvider(window=WINDOW) as provider,
        proxy_process(provider.url, *options) as doomed,
        proxy_process(provider.url, *options) as survivor,
        httpx.Client(trust_env=False, timeout=300) as client,
        ThreadPoolExecutor(CONVERSATIONS) as pool,
    ):
        urls = [f"{process.url}/v1/chat/completions" for process in (doomed, survivor)]
        ended = list(pool.map(converse, range(CONVERSATIONS)))

    assert failed_over and not provider.rejected and "failed" not in doomed.log + survivor.log
    views = defaultdict(list)
    for sent in provider.requests:
        assert set(re.findall(r"<who\d+>", sent.text)) == {sent.body["user"]}
        views[sent.body["user"]].append(sent)
    with compactdiff.Store(store) as opened:
        names = {each.id.partition("@")[0]: each.id for each in opened.conversations() if each.originals}
        assert len(names) == CONVERSATIONS
        for who, key, history in ended:
            batches = opened.batches(names[key])
            stored = {original.message.text for batch in batches for original in batch.originals}
            assert set(re.findall(r"<who\d+>", str(stored))) == {who}
            said = {message["content"] for message in history if message["content"]}
            assert said <= stored | {turn.text for turn in views[who][-1].turns}
            rewrites = sum(new.turns[: len(old.turns)] != old.turns for old, new in pairwise(views[who]))
            assert 0 < rewrites <= len(batches)
