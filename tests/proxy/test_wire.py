import gzip
import json
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
import zstandard
from proxying import MODES, RULE, SUMMARY, proxy

import compactdiff

from support import assistant, user

CHAT = "/v1/chat/completions"
HELLO = (
    b'{ "model": "m",\n "messages": [{"role": "user", "content": "caf\\u00e9 \xe4\xb9\xa6"}], "t": 1.0E0 }'
)
each_mode = pytest.mark.parametrize("mode", MODES)


@contextmanager
def upstream(answer=lambda handler: reply(handler, b"{}")):
    """A server that notes each request, and lets `answer` write what it likes."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            self.content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            server.seen.append((self.command, self.path, dict(self.headers), self.content))
            answer(self)

        do_GET = do_DELETE = do_POST

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def reply(handler, content, status=200, headers=()):
    handler.send_response_only(status)
    for name, value in [*headers, ("content-length", len(content))]:
        handler.send_header(name, value)
    handler.end_headers()
    handler.wfile.write(content)


def start_stream(handler):
    handler.wfile.write(
        b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
    )
    handler.wfile.write(b"a\r\ndata: {}\n\n\r\n")


def client(url, **headers):
    return httpx.Client(base_url=url, headers=headers, trust_env=False, verify=False, timeout=30)


def raw(url, request):
    with socket.create_connection(("127.0.0.1", httpx.URL(url).port), timeout=30) as line:
        line.sendall(request)
        return int(line.recv(100).split()[1])


@each_mode
def test_requests_and_answers_pass_as_they_came(mode):
    requests = [
        ("POST", CHAT, HELLO),
        ("POST", CHAT, b"{not json"),
        ("POST", CHAT, b'{"messages": [7, null]}'),
        ("POST", CHAT, b"[" * 100_000),
        ("POST", "/v1/messages/count_tokens?beta=true", HELLO),
        ("POST", "/v1/files", b"\x00\xff binary"),
        ("GET", "/v1/models/a%2Fb?x=%20&x=2", b""),
        ("DELETE", "/v1/responses/r", b""),
    ]
    packed = gzip.compress(b'{"error": "teapot"}')
    headers = [("content-encoding", "gzip"), ("set-cookie", "a=1"), ("set-cookie", "b=2")]
    teapot = upstream(lambda handler: reply(handler, packed, 418, headers))
    with teapot as server, proxy(f"{server.url}/base/", mode) as url:
        for method, path, content in requests:
            with client(url, **{"anthropic-beta": "x,y"}).stream(method, path, content=content) as response:
                assert (response.status_code, b"".join(response.iter_raw())) == (418, packed)
            assert response.headers.multi_items()[:3] == headers
    for (method, path, content), seen in zip(requests, server.seen, strict=True):
        assert (seen[0], seen[1], seen[3]) == (method, f"/base{path}", content)
        assert seen[2]["anthropic-beta"] == "x,y" and "cookie" not in map(str.lower, seen[2])


@pytest.mark.parametrize(("packing", "pack"), [("gzip", gzip.compress), ("zstd", zstandard.compress)])
@pytest.mark.parametrize("mode", ["watch", "protect"])
def test_a_compressed_request_is_read_and_passes_as_it_came_unless_it_is_edited(mode, packing, pack):
    histories = [[user(RULE), assistant("Yes."), user("Half \ud83d.")], [user(SUMMARY), user("Half \ud83d.")]]
    sent = [pack(json.dumps({"model": "m", "messages": messages}).encode()) for messages in histories]
    with upstream() as server, proxy(server.url, mode) as url:
        for content in sent:
            client(url, **{"content-encoding": packing}).post(CHAT, content=content)
    first, last = server.seen
    assert first[3] == sent[0] and len(compactdiff.Store().events()) == 1
    if mode == "watch":
        assert last[3] == sent[1]
    else:
        assert "content-encoding" not in last[2] and RULE.encode() in last[3]
        assert json.loads(last[3])["messages"][-1] == histories[1][-1]


def test_a_body_that_unpacks_past_the_limit_passes_unread():
    content = gzip.compress(json.dumps({"model": "m", "messages": [user("word " * 300_000)] * 2}).encode())
    with upstream() as server, proxy(server.url, "compact", window=1000) as url:
        client(url, **{"content-encoding": "gzip"}).post(CHAT, content=content)
    assert server.seen[0][3] == content


@each_mode
def test_a_stream_is_relayed_as_it_comes_and_a_cancelled_one_is_cancelled_upstream(mode):
    hung_up = threading.Event()

    def endless(handler):
        start_stream(handler)
        if not handler.connection.recv(1):
            hung_up.set()

    with upstream(endless) as server, proxy(server.url, mode) as url:
        with client(url) as through, through.stream("POST", CHAT, content=HELLO) as response:
            assert next(response.iter_raw()) == b"data: {}\n\n"
        assert hung_up.wait(30)


def test_a_stream_that_breaks_off_does_not_look_complete():
    def broken(handler):
        start_stream(handler)
        handler.close_connection = True

    with upstream(broken) as server, proxy(server.url) as url, pytest.raises(httpx.RemoteProtocolError):
        client(url).post(CHAT, content=HELLO)


def test_a_redirect_is_the_callers_to_follow():
    moving = upstream(lambda handler: reply(handler, b"", 307, [("location", "/moved")]))
    with moving as server, proxy(server.url) as url:
        assert client(url).get("/v1/models").headers["location"] == "/moved"
    assert len(server.seen) == 1


@each_mode
def test_an_upstream_that_hangs_up_gives_502(mode):
    silent = upstream(lambda handler: setattr(handler, "close_connection", True))
    with silent as server, proxy(server.url, mode) as url:
        response = client(url).post(CHAT, content=HELLO)
    assert (response.status_code, len(server.seen)) == (502, 1)
    assert server.url in response.json()["error"]["message"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"origin": "https://elsewhere.example"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
        ({"host": "rebound.example"}, 403),
        ({"upgrade": "websocket", "connection": "upgrade"}, 426),
    ],
)
def test_what_is_refused_never_reaches_the_upstream(headers, status):
    with upstream() as server, proxy(server.url) as url:
        for path in (CHAT, "/compactdiff/v1/diff"):
            assert client(url, **headers).post(path, content=HELLO).status_code == status
    assert server.seen == []


def test_a_request_cannot_choose_where_it_goes():
    with upstream() as named, upstream() as other, proxy(f"{named.url}/base") as url:
        place = other.url.removeprefix("http://")
        targets = [f"{other.url}/x", f"@{place}/x", "/../x", "/%2e%2e/x", f"//{place}/x"]
        statuses = [
            raw(url, f"GET {target} HTTP/1.1\r\nhost: localhost\r\n\r\n".encode()) for target in targets
        ]
    assert statuses == [400, 400, 400, 400, 200]
    assert ([seen[1] for seen in named.seen], other.seen) == ([f"/base//{place}/x"], [])


def test_a_token_is_asked_for_and_not_passed_on():
    token = "a-long-enough-token"
    with upstream() as server, proxy(server.url, token=token) as url:
        given = [
            {},
            {"x-compactdiff-token": "wrong"},
            {"x-compactdiff-token": token, "host": "proxy.example"},
        ]
        assert [client(url, **headers).get("/v1/models").status_code for headers in given] == [401, 401, 200]
    assert len(server.seen) == 1 and token not in str(server.seen)


def test_a_body_past_the_limit_gets_413_before_it_is_sent():
    with upstream() as server, proxy(server.url) as url:
        assert (
            raw(url, b"POST /v1/files HTTP/1.1\r\nhost: localhost\r\ncontent-length: 2000000\r\n\r\n") == 413
        )
        assert client(url).post(CHAT, content=iter([b"x" * 2**19] * 3)).status_code == 413
        assert client(url).post(CHAT, content=b"x" * 2**20).status_code == 200
    assert len(server.seen) == 1
