import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from types import SimpleNamespace

import httpx
import pytest
from mock_model import MockModel, Reply

from compactdiff.config.settings import ModelSettings
from compactdiff.context.errors import InputError
from compactdiff.models import chat
from compactdiff.models.chat import chat_model
from compactdiff.models.failures import ModelError, UnusableReplyError

both_protocols = pytest.mark.parametrize("api", ["openai", "anthropic"])


@pytest.fixture
def waits(monkeypatch):
    """The pauses between tries, recorded instead of slept."""
    slept = []
    clock = SimpleNamespace(sleep=slept.append, monotonic=time.monotonic, time=time.time)
    monkeypatch.setattr(chat, "time", clock)
    return slept


@pytest.fixture
def intercepted(monkeypatch):
    """Requests as they would leave for any address; none does."""
    requests = []

    def handle(_, request):
        requests.append(request)
        return httpx.Response(200, json={"choices": [{"message": {"content": "ok"}}]})

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", handle)
    return requests


def test_no_name_no_model():
    assert chat_model(ModelSettings()) is None


@both_protocols
def test_threads_share_a_model(api):
    prompts = [f"第{number}问" for number in range(12)]
    with MockModel(lambda prompt: f"答：{prompt}") as mock, ThreadPoolExecutor(4) as pool:
        assert list(pool.map(chat_model(mock.settings(api)), prompts)) == [f"答：{p}" for p in prompts]


@pytest.mark.parametrize(
    ("api", "path"),
    [
        ("openai", "/v1/"),
        ("openai", "/v1/chat/completions"),
        ("openai", "/v1?api-version=1"),
        ("anthropic", ""),
    ],
)
def test_usual_spellings_of_the_address(api, path):
    with MockModel("ok") as mock:
        assert chat_model(mock.settings(api, base_url=mock.url + path))("hi") == "ok"


@pytest.mark.parametrize("address", ["localhost:11434", "file:///v1", "http://", "http://[", "http://a:port"])
def test_a_bad_address_is_an_input_error(address):
    with pytest.raises(InputError, match="base_url"):
        chat_model(ModelSettings(name="m", base_url=address))


@both_protocols
def test_sampling_options_are_sent_only_when_set(api):
    with MockModel("ok") as mock:
        chat_model(mock.settings(api))("hi")
        chat_model(mock.settings(api, temperature=0, max_output=50))("hi")
    plain, tuned = (request.body for request in mock.requests)
    assert "temperature" not in plain
    assert (tuned["temperature"], tuned["max_tokens"]) == (0, 50)


def test_secrets_and_broken_characters_do_not_leave():
    key = "ghp_" + "a1B2c3" * 6
    with MockModel("ok") as mock:
        chat_model(mock.settings())(f"push with {key} \ud83d")
    assert mock.prompts == ["push with [secret] \ufffd"]


@both_protocols
def test_a_vendors_key_goes_elsewhere_only_when_named(api, monkeypatch):
    variable = f"{api.upper()}_API_KEY"
    monkeypatch.setenv(variable, "test-key")
    with MockModel("ok") as mock:
        chat_model(mock.settings(api))("hi")
        chat_model(mock.settings(api, api_key_env=variable))("hi")
    assert ["test-key" in str(request.headers) for request in mock.requests] == [False, True]


def test_the_vendor_gets_its_key_and_a_look_alike_does_not(intercepted, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "test-key")
    for address in (None, "https://api.openai.com.example/v1", "http://api.openai.com/v1"):
        chat_model(ModelSettings(name="m", base_url=address, max_output=9))("hi")
    assert [request.headers.get("authorization") for request in intercepted] == [
        "Bearer test-key",
        None,
        None,
    ]
    assert b"max_completion_tokens" in intercepted[0].content


def test_a_missing_key_names_its_variable_but_never_a_pasted_key(monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    with pytest.raises(InputError, match="ANTHROPIC_API_KEY holds no key"):
        chat_model(ModelSettings(name="m", api="anthropic"))
    with pytest.raises(InputError, match=r"^the variable in api_key_env"):
        chat_model(ModelSettings(name="m", api_key_env="sk-pasted"))


def test_a_redirect_is_not_followed():
    with MockModel("ok") as other:
        moved = Reply(status=307, headers={"Location": f"{other.url}/v1/chat/completions"})
        with MockModel(moved) as mock, pytest.raises(ModelError, match="HTTP 307"):
            chat_model(mock.settings())("hi")
    assert not other.requests


def test_an_error_is_one_line_without_the_key(monkeypatch):
    monkeypatch.setenv("MY_KEY", "open-sesame")
    with (
        MockModel(Reply("密钥无效:\n\x1b open-sesame", status=401)) as mock,
        pytest.raises(ModelError) as caught,
    ):
        chat_model(mock.settings(api_key_env="MY_KEY"))("hi")
    assert str(caught.value) == f"mock at {mock.url} answered HTTP 401: 密钥无效:  [secret]; check the key"
    assert (caught.value.status, len(mock.requests)) == (401, 1)
    assert "open-sesame" not in caught.value.body


def test_it_waits_as_long_as_it_is_told(waits):
    in_seconds = Reply(status=429, headers={"Retry-After": "7"})
    by_date = Reply(status=503, headers={"Retry-After": formatdate(time.time() + 50, usegmt=True)})
    with MockModel(in_seconds, by_date, "ok") as mock:
        assert chat_model(mock.settings())("hi") == "ok"
    assert waits[0] == 7
    assert 20 < waits[1] <= 50


def test_tries_are_bounded_and_ever_further_apart(waits):
    with MockModel(Reply("overloaded", status=529)) as mock, pytest.raises(ModelError, match="overloaded"):
        chat_model(mock.settings())("hi")
    assert len(mock.requests) == 4
    assert 0 < waits[0] < waits[1] < waits[2] <= 2


def test_it_does_not_wait_an_hour(waits):
    with MockModel(Reply(status=429, headers={"Retry-After": "3600"})) as mock, pytest.raises(ModelError):
        chat_model(mock.settings())("hi")
    assert not waits


def test_a_broken_connection_is_tried_again(waits):
    short = Reply(body="{", headers={"Content-Length": 99})
    with MockModel(short, "ok", short) as mock:
        model = chat_model(mock.settings(retries=1))
        assert model("hi") == "ok"
        with pytest.raises(ModelError, match="cannot reach mock"):
            model("hi")
    assert len(waits) == 2


def test_a_slow_server_times_out():
    with MockModel(Reply("late", delay=30)) as mock, pytest.raises(ModelError, match=r"no answer in 0\.1 s"):
        chat_model(mock.settings(timeout=0.1))("hi")


@both_protocols
@pytest.mark.parametrize(
    ("reply", "error"),
    [
        (Reply(""), "empty reply"),
        (Reply("<think>hm</think>\n"), "empty reply"),
        (Reply("I cannot", stop="refused"), "refused"),
        (Reply("The user wa", stop="cut-off"), "cut off"),
        (Reply("Let me look.", stop="tool"), "called a tool"),
    ],
)
def test_each_unusable_reply_has_its_error(api, reply, error):
    with MockModel(reply) as mock, pytest.raises(UnusableReplyError, match=error):
        chat_model(mock.settings(api))("hi")


@both_protocols
@pytest.mark.parametrize("body", ["<html>Log in</html>", "[]", '{"choices": [], "content": [1]}', "null", ""])
def test_a_reply_of_another_shape(api, body):
    with MockModel(Reply(body=body)) as mock, pytest.raises(ModelError, match="no chat reply"):
        chat_model(mock.settings(api))("hi")


def test_reasoning_is_not_part_of_the_answer():
    with MockModel("<think>yes? no?</think>\nno") as mock:
        assert chat_model(mock.settings())("hi") == "no"


@pytest.mark.parametrize(
    ("host", "name"),
    [
        ("eu.api.openai.com", "max_completion_tokens"),
        ("shop.openai.azure.com", "max_completion_tokens"),
        ("shop.services.ai.azure.com", "max_completion_tokens"),
        ("api.openai.com.example", "max_tokens"),
    ],
)
def test_the_cap_has_the_name_that_the_host_takes(host, name):
    settings = ModelSettings(name="m", base_url=f"https://{host}/v1", max_output=50)
    assert chat_model(settings).cap() == {name: 50}


def test_a_gateway_that_refuses_the_caps_name_gets_the_other():
    refusal = Reply("'max_tokens' is not supported. Use 'max_completion_tokens' instead.", status=400)
    with MockModel(refusal, "ok") as mock:
        assert chat_model(mock.settings(max_output=50))("hi") == "ok"
    assert [request.body.get("max_completion_tokens") for request in mock.requests] == [None, 50]


@pytest.fixture
def set_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    return monkeypatch.setenv


@pytest.mark.parametrize("scheme", ["socks5", "socks5h", "socks"])
def test_a_socks_proxy_carries_the_request(set_proxy, scheme):
    asked_for = []

    def serve():
        with listener.accept()[0] as line:
            line.recv(99)
            line.sendall(b"\x05\x00")
            asked_for.append(line.recv(99))
            line.sendall(b"\x05\x00\x00\x01" + bytes(6))
            received = b""
            while not received.endswith(b"}"):
                received += line.recv(9999)
            reply = b'{"choices": [{"message": {"content": "ok"}}]}'
            line.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(reply), reply))

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
        listener.settimeout(10)
        set_proxy("ALL_PROXY", f"{scheme}://127.0.0.1:{listener.getsockname()[1]}")
        pool.submit(serve)
        assert chat_model(ModelSettings(name="m", base_url="http://model.invalid/v1"))("hi") == "ok"
    assert b"model.invalid" in asked_for[0]


def test_a_proxy_that_cannot_be_used_is_named_and_matters_only_where_it_applies(set_proxy):
    set_proxy("ALL_PROXY", "socks4://me:Zq81@proxy.invalid")
    remote = ModelSettings(name="m", base_url="http://model.invalid/v1")
    with pytest.raises(InputError, match=r"^ALL_PROXY is no usable") as caught:
        chat_model(remote)
    assert "Zq81" not in str(caught.value)
    with MockModel("ok") as mock:
        assert chat_model(mock.settings())("hi") == "ok"
    set_proxy("NO_PROXY", "model.invalid")
    assert chat_model(remote)
