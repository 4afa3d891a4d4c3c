import json
from itertools import pairwise

import httpx
import pytest
from mock_model import Reply
from proxying import APIS, ASK, RULE, SUMMARY, model, proxy, remark, sdk, talk, talk_and_compact
from strict_provider import StrictProvider

import compactdiff

from support import assistant, system, user

each_api = pytest.mark.parametrize("api", APIS)
streamed_or_not = pytest.mark.parametrize("streams", [False, True])
NAMED = {"x-compactdiff-conversation": "catalogue"}


def compactions():
    return [event.report.compactions[0] for event in compactdiff.Store().events()]


def verdicts(text=RULE):
    return [fact.verdict for compaction in compactions() for fact in compaction.facts if fact.text == text]


def only_grow(requests):
    """Whether each request's bytes start with all of the last one's messages."""

    def items(sent):
        [key] = {"messages", "input", "contents"} & sent.body.keys()
        written = json.dumps(sent.body[key], ensure_ascii=False, separators=(",", ":")).encode()
        assert written in sent.wire.content
        return written

    return [new.startswith(old[:-1]) for old, new in pairwise(map(items, requests))]


def post(url, body, path="/v1/chat/completions", key="sk-test", **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    headers["authorization"] = f"Bearer {key}"
    return httpx.post(url + path, json=body, headers=headers, trust_env=False, verify=False, timeout=60)


@each_api
@streamed_or_not
def test_watch_forwards_the_same_bytes_and_reports_the_loss(api, streams):
    with StrictProvider(model) as provider:
        direct = talk_and_compact(sdk(api, provider.url, streams=streams))
        with proxy(provider.url) as url:
            assert talk_and_compact(sdk(api, url, streams=streams)) == direct

    def wire(sent):
        headers = {n.lower(): v for n, v in sent.wire.headers if not n.lower().startswith("connection")}
        return sent.wire.path, headers, sent.wire.content

    assert list(map(wire, provider.requests[:8])) == list(map(wire, provider.requests[8:]))
    [compaction] = compactions()
    [lost] = [fact for fact in compaction.facts if fact.text == RULE]
    assert (compaction.kind, lost.verdict, lost.cause) == ("summary", "lost", "dropped-by-summariser")


@pytest.mark.parametrize(
    ("api", "streams", "headers"), list(zip(APIS, [True, False] * 2, [NAMED, None, None, None], strict=True))
)
def test_protect_puts_the_rule_back_and_repeats_its_edit(api, streams, headers):
    with StrictProvider(model) as provider, proxy(provider.url, "protect") as url:
        say = sdk(api, url, streams=streams, headers=headers)
        say([*talk_and_compact(say), ("user", ASK)])
    after = provider.accepted[5:]
    assert not provider.rejected
    assert [RULE in sent.text and SUMMARY in sent.text for sent in after] == [True] * 4
    assert ASK not in after[0].text
    assert only_grow(after) == [True] * 3
    assert verdicts() == ["kept"] and SUMMARY in compactions()[0].summary


@pytest.mark.parametrize(
    ("api", "streams", "headers"), list(zip(APIS, [False, True] * 2, [None, None, NAMED, None], strict=True))
)
def test_compact_keeps_within_the_window_and_changes_the_view_only_to_compact(api, streams, headers):
    with StrictProvider(model, window=2000) as provider, proxy(provider.url, "compact", window=2000) as url:
        talk(sdk(api, url, streams=streams, headers=headers), [RULE, *map(remark, range(16))])
    assert not provider.rejected
    assert all(RULE in sent.text for sent in provider.requests)
    edited = [sent for sent in provider.requests if "[compactdiff" in sent.text or "handoff" in sent.text]
    assert 1 + only_grow(edited).count(False) == len(compactions()) < 6


@each_api
def test_an_overflow_is_retried_unseen(api):
    with StrictProvider(model, window=1500) as provider, proxy(provider.url, "compact") as url:
        talk(sdk(api, url, streams=True), [RULE, *map(remark, range(10))])
    assert 0 < len(provider.rejected) <= 2
    assert (len(provider.accepted), RULE in provider.accepted[-1].text) == (11, True)


def test_an_overflow_inside_a_stream_is_retried_too():
    class InStream(StrictProvider):
        def respond(self, *arguments):
            status, made = super().respond(*arguments)
            failed = {"type": "response.failed", "response": made}
            return 200, made if status == 200 else [{"type": "response.created", "response": {}}, failed]

    with InStream(model, window=1500) as provider, proxy(provider.url, "compact") as url:
        talk(sdk("responses", url, streams=True), [RULE, *map(remark, range(10))])
    assert provider.rejected


@pytest.mark.parametrize("mode", ["protect", "compact"])
def test_another_error_comes_back_as_it_came_and_is_not_retried(mode):
    with StrictProvider(Reply("Slow down.", status=429)) as provider, proxy(provider.url, mode) as url:
        direct, proxied = (
            post(base, {"model": "m", "messages": [user("Hi.")]}) for base in (provider.url, url)
        )
    assert (proxied.status_code, proxied.content, len(provider.requests)) == (429, direct.content, 2)


@pytest.mark.parametrize("api", ["anthropic", "gemini"])
def test_a_summariser_is_called_with_the_requests_key_and_model(api):
    with (
        StrictProvider(model) as provider,
        proxy(provider.url, "compact", window=2500, summarizer="same") as url,
    ):
        talk(sdk(api, url, streams=True, key="sk-mine"), [RULE, *map(remark, range(14))])
    ours = [sent for sent in provider.accepted if sent.turns[0].role != "system"]
    assert ours and not provider.rejected
    for sent in ours:
        assert "sk-mine" in str(sent.wire.headers)
        assert sent.body.get("model") == "m" or sent.wire.path.endswith("/models/gemini-m:generateContent")


def test_what_the_system_prompt_or_a_file_attached_again_says_is_not_lost():
    filed, prompted = "src/catalogue/loans_v2.py", "Never lend the atlases."
    start = [
        user(f"The importer is in {filed} now."),
        assistant("Yes."),
        user(prompted),
        assistant("Yes."),
        user(RULE),
    ]
    attached = f"<system-reminder>Contents of {filed}:\nimport csv</system-reminder>"
    prompt = f"Do not drop frames when tables scroll. {prompted}"
    after = [system(prompt), user(SUMMARY), user(attached), user("Go on.")]
    with StrictProvider() as provider, proxy(provider.url) as url:
        for messages in ([system(prompt), *start], after):
            post(url, {"model": "m", "messages": messages}, x_compactdiff_conversation="c")
    assert [verdicts(text) for text in (filed, prompted, RULE)] == [["kept"], ["kept"], ["lost"]]


def test_a_user_who_asks_for_a_summary_in_a_sliding_window_still_has_the_rule():
    with StrictProvider(model) as provider, proxy(provider.url, "protect") as url:
        say = sdk("chat", url, headers=NAMED)
        talk(lambda turns: say(turns[-5:]), [RULE, *map(remark, range(3)), ASK, remark(4)])
    assert [RULE in sent.text for sent in provider.requests] == [True] * 6


def test_cache_markers_that_move_and_cleared_thinking_do_not_stop_the_engine():
    edits = {"edits": [{"type": "clear_thinking_20251015", "keep": "all"}]}
    history = []
    with StrictProvider(window=2000) as provider, proxy(provider.url, "compact", window=2000) as url:
        for text in [RULE, *map(remark, range(14))]:
            marked = user([{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}])
            body = {"model": "m", "system": "S", "messages": [*history, marked], "context_management": edits}
            post(url, body, "/v1/messages").raise_for_status()
            history += [user([{"type": "text", "text": text}]), assistant("Noted.")]
    assert len({event.conversation for event in compactdiff.Store().events()}) == 1
    assert {sent.wire.content.count(b"cache_control") for sent in provider.requests} == {1}


def test_a_history_that_the_server_holds_is_left_alone():
    body = {"model": "m", "previous_response_id": "resp_1", "input": [user(remark(n)) for n in range(20)]}
    with StrictProvider() as provider, proxy(provider.url, "compact", window=1000) as url:
        post(url, body, "/v1/responses")
    assert provider.requests[0].body == body


@pytest.mark.parametrize("headers", [NAMED, None])
def test_different_keys_share_neither_a_conversation_nor_its_recall(headers):
    with StrictProvider(model) as provider, proxy(provider.url, "protect") as url:
        turns = talk_and_compact(sdk("chat", url, key="sk-alice", headers=headers))
        sdk("chat", url, key="sk-bob", headers=headers)([*turns, ("user", "What was the rule?")])
        assert RULE in provider.requests[-2].text and RULE not in provider.requests[-1].text
    name = compactdiff.Store().events()[0].conversation
    with proxy(provider.url) as url:

        def recalled(key, conversation):
            body = {"conversation": conversation, "query": "loans"}
            return RULE in post(url, body, "/compactdiff/v1/recall", key).json()["text"]

        assert recalled("sk-alice", name.partition("@")[0])
        assert not recalled("sk-bob", name.partition("@")[0]) and not recalled("sk-bob", name)


@pytest.mark.parametrize("mode", ["protect", "compact"])
def test_histories_that_differ_in_one_message_are_two_conversations(mode):
    form = [message for number in range(12) for message in (user(remark(number)), assistant("Noted."))]
    histories = [[*form[:2], user(words), *form[3:-1]] for words in (RULE, "Lend the maps to anyone.")]
    with StrictProvider() as provider, proxy(provider.url, mode, window=1500) as url:
        answers = [post(url, {"model": "m", "messages": messages}) for messages in histories]
    assert len({answer.headers["x-compactdiff-conversation"] for answer in answers}) == 2
    assert RULE not in provider.requests[-1].text


def test_conversations_that_are_compacted_to_the_same_words_keep_their_own_rules():
    rules = [RULE, "绝对不要删除借阅表。"]
    with StrictProvider(model) as provider, proxy(provider.url, "protect") as url:
        for rule in rules:
            talk_and_compact(sdk("chat", url), rule)
            assert [[r for r in rules if r in sent.text] for sent in provider.requests[-3:]] == [[rule]] * 3


@pytest.mark.parametrize("mode", ["protect", "compact"])
def test_a_restart_sends_the_same_view_with_no_header(mode):
    with StrictProvider(model) as provider:
        with proxy(provider.url, mode, window=2000) as url:
            say = sdk("chat", url)
            turns = talk_and_compact(say) if mode == "protect" else talk(say, map(remark, range(12)))
        count = len(compactions())
        with proxy(provider.url, mode, window=2000) as url:
            sdk("chat", url)(turns[:-1])
    assert provider.requests[-1].wire.content == provider.requests[-2].wire.content
    assert len(compactions()) == count > 0


@pytest.mark.parametrize("mode", ["watch", "protect", "compact"])
@pytest.mark.parametrize("broken", ["read_request", "store", "engine"])
def test_where_our_own_code_fails_the_request_goes_on_untouched(mode, broken, monkeypatch, tmp_path, caplog):
    def fail(*_, **__):
        raise ZeroDivisionError

    (tmp_path / "file").touch()
    engine = ["engine.loop.compactor.shrink", "integrations.watching.strand.cross_all"]
    for name in {"read_request": ["proxy.conversations.read_request"], "engine": engine, "store": []}[broken]:
        monkeypatch.setattr(f"compactdiff.{name}", fail)
    store = tmp_path / "file/store.db" if broken == "store" else None
    with StrictProvider(model) as provider:
        talk_and_compact(sdk("chat", provider.url))
        with proxy(provider.url, mode, window=600, store=store) as url:
            talk_and_compact(sdk("chat", url))
    contents = [sent.wire.content for sent in provider.requests]
    assert contents[:8] == contents[8:] or (mode, broken) == (
        "protect",
        "store",
    )  # It needs none to put back.
    assert 0 < len(caplog.records) < 4
