"""The user's chat model, behind any OpenAI-compatible or Anthropic endpoint, or a command."""

import json
import os
import random
import re
import time
import weakref
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from compactdiff.config.settings import ModelSettings
from compactdiff.context.errors import InputError
from compactdiff.context.masking import mask_secrets
from compactdiff.context.text import shorten, well_formed
from compactdiff.models.failures import (
    CutOffReplyError,
    EmptyReplyError,
    ModelError,
    RefusedReplyError,
    ToolCallReplyError,
)
from compactdiff.models.protocols import PROTOCOLS, ChatProtocol, Reply

if TYPE_CHECKING:
    import httpx

ChatModel = Callable[[str], str]

_FIRST_WAIT = 0.5
_LONGEST_WAIT = 60.0
_QUOTED_BODY = 300
_THINKING = re.compile(r"\A\s*<think>.*?(?:</think>|\Z)", re.DOTALL)
_CAP_NAMES = ("max_tokens", "max_completion_tokens")
_THIS_MACHINE = re.compile(r"(?:.+\.)?localhost|127(?:\.\d+){3}|::1|0\.0\.0\.0")
_ADVICE = {
    401: "check the key",
    403: "check the key",
    404: "check name and base_url under [model]",
    429: "try again later",
}


def chat_model(settings: ModelSettings) -> ChatModel | None:
    """The model that the settings name, if any. Threads may share it; a failed call raises ModelError."""
    if settings.command is not None:
        from compactdiff.models.command import Command

        return Command(settings.command, settings.timeout)
    return _Endpoint(settings) if settings.name else None


class _Response(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: str


class _Endpoint:
    def __init__(self, settings: ModelSettings) -> None:
        import httpx  # Slow to import, and most runs call no model.

        self._settings = settings
        self._protocol = PROTOCOLS[settings.api]
        self._url = _url(settings, self._protocol)
        self._key = _key(settings, self._protocol)
        self._label = f"{settings.name} at {_origin(self._url)}"
        # Redirects are not followed: they would take the key and the log somewhere that the user never named.
        self._client = httpx.Client(
            headers=self._protocol.headers(self._key),
            timeout=settings.timeout,
            transport=_transport(self._url),
        )
        weakref.finalize(self, self._client.close)

    def __call__(self, prompt: str) -> str:
        request = self._protocol.request(self._settings, mask_secrets(well_formed(prompt)))
        try:
            return self._ask(request)
        except ModelError as error:
            # Behind a gateway no address shows which name the model takes for its cap. Its refusal does.
            if not (error.status == 400 and all(name in error.body for name in _CAP_NAMES)):
                raise
        other = dict(zip(_CAP_NAMES, _CAP_NAMES[::-1], strict=True))
        return self._ask({other.get(key, key): value for key, value in request.items()})

    def _ask(self, request: Mapping[str, object]) -> str:
        for attempt in range(self._settings.retries):
            try:
                response = self._post(request)
            except ConnectionError:
                time.sleep(backoff(attempt))
                continue
            wait = _wait(response, attempt)
            if wait is None:
                return self._answer(response)
            time.sleep(wait)
        try:
            return self._answer(self._post(request))
        except ConnectionError as error:
            raise ModelError(f"cannot reach {self._label}: {error}; check base_url under [model]") from None

    def _post(self, request: Mapping[str, object]) -> _Response:
        import httpx

        timeout = self._settings.timeout
        # A busy server may send blanks to keep the line open, which a time-out on each read never notices.
        deadline, pieces = time.monotonic() + timeout, []
        try:
            with self._client.stream("POST", self._url, json=request) as response:
                for piece in response.iter_text():
                    if time.monotonic() > deadline:
                        raise TimeoutError
                    pieces.append(piece)
        except (httpx.TimeoutException, TimeoutError):
            # Not retried: the server may still be at work on the first request, and charging for it.
            raise ModelError(
                f"{self._label} gave no answer in {timeout:g} s; raise timeout under [model]"
            ) from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise ConnectionError(shorten(str(error), _QUOTED_BODY) or type(error).__name__) from None
        return _Response(response.status_code, response.headers, "".join(pieces))

    def _answer(self, response: _Response) -> str:
        if response.status != 200:
            raise self._failure(response, _ADVICE.get(response.status))
        try:
            reply = self._protocol.reply(json.loads(response.body))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise self._failure(response, "that is no chat reply, so check api and base_url") from None
        return self._usable(reply)

    def _usable(self, reply: Reply) -> str:
        text = _THINKING.sub("", reply.text).strip()
        if reply.is_refused:
            raise RefusedReplyError(f"{self._label} refused to answer; try another model")
        if reply.calls_tools:
            raise ToolCallReplyError(f"{self._label} called a tool instead of answering; try another model")
        if reply.is_cut_off:
            raise CutOffReplyError(f"the reply of {self._label} was cut off; raise max_output under [model]")
        if not text:
            raise EmptyReplyError(f"{self._label} gave an empty reply; check window under [model]")
        return text

    def _failure(self, response: _Response, advice: str | None) -> ModelError:
        # Servers quote a key that they reject.
        body = mask_secrets(response.body.replace(self._key, "[secret]") if self._key else response.body)
        if response.status in (401, 403) and not self._key:
            advice = "no key was sent, so name its variable with api_key_env under [model]"
        quoted = "".join(filter(str.isprintable, shorten(_readable(body), _QUOTED_BODY)))
        message = f"{self._label} answered HTTP {response.status}: {quoted or 'no body'}"
        return ModelError(f"{message}; {advice}" if advice else message, response.status, body)


def _url(settings: ModelSettings, protocol: ChatProtocol) -> str:
    try:
        parts = urlsplit((settings.base_url or protocol.vendor_url).strip())
        is_valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise InputError("base_url under [model] is not an address; write it as http://localhost:11434/v1")
    return parts._replace(path=protocol.url(parts.path.rstrip("/"))).geturl()


def _transport(url: str) -> "httpx.HTTPTransport":
    """Through the one proxy that applies. httpx alone fails on any that it cannot use, needed or not."""
    from urllib.request import getproxies, proxy_bypass

    import httpx

    parts, proxies = urlsplit(url), getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if (
        not proxy
        or _THIS_MACHINE.fullmatch(parts.hostname or "")
        or proxy_bypass(parts.netloc.rpartition("@")[2])
    ):
        return httpx.HTTPTransport()
    try:
        return httpx.HTTPTransport(
            proxy=re.sub("^socks://", "socks5://", proxy if "://" in proxy else f"http://{proxy}")
        )
    except (ValueError, ImportError, httpx.InvalidURL):  # Their words may hold the proxy's password.
        name = f"{parts.scheme.upper()}_PROXY" if proxies.get(parts.scheme) else "ALL_PROXY"
        raise InputError(
            f"{name} is no usable http:// or socks5:// proxy; mend it, or add {parts.hostname} to NO_PROXY"
        ) from None


def _origin(url: str) -> str:
    """Scheme, host and port, without any password."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}"


def _key(settings: ModelSettings, protocol: ChatProtocol) -> str | None:
    """A vendor's key goes to that vendor alone, unless the user names its variable."""
    is_vendor = _origin(_url(settings, protocol)) == _origin(protocol.vendor_url)
    variable = settings.api_key_env or (protocol.key_variable if is_vendor else None)
    if variable is None:
        return None
    key = os.environ.get(variable, "").strip()
    if not key or not (key.isascii() and key.isprintable()):
        # A key pasted in place of its variable's name must not be printed.
        name = variable if re.fullmatch(r"[A-Z][A-Z0-9_]*", variable) else "the variable in api_key_env"
        raise InputError(f"{name} holds no key; set it to the key for {settings.name}")
    return key


def _wait(response: _Response, attempt: int) -> float | None:
    """Seconds until the next try, or None if there should be none."""
    if response.status not in (408, 429) and response.status < 500:
        return None
    asked = _retry_after(response.headers.get("retry-after", ""))
    if asked is None:
        return backoff(attempt)
    return asked if asked <= _LONGEST_WAIT else None


def backoff(attempt: int) -> float:
    """Doubling, and spread out so that parallel calls do not all return at once."""
    return min(_FIRST_WAIT * 2.0 ** min(attempt, 10), _LONGEST_WAIT) * random.uniform(0.75, 1)


def _retry_after(header: str) -> float | None:
    from email.utils import parsedate_to_datetime

    if re.fullmatch(r"\d+(?:\.\d+)?", header):
        return float(header)
    try:
        return max(0.0, parsedate_to_datetime(header).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None


def _readable(body: str) -> str:
    """The message inside an error body, or all of it."""
    try:
        error = json.loads(body)["error"]
        return str(error["message"] if isinstance(error, dict) else error)
    except (ValueError, LookupError, TypeError, RecursionError):
        return body
