"""The user's chat model, behind any OpenAI-compatible or Anthropic endpoint, or a command."""

import json
import os
import random
import re
import time
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import SplitResult, urlsplit

from compactdiff.config.settings import ModelSettings
from compactdiff.context.errors import InputError
from compactdiff.context.masking import mask_secrets
from compactdiff.context.text import shorten, well_formed
from compactdiff.models.failures import ModelError, UnusableReplyError

if TYPE_CHECKING:
    import httpx

ChatModel = Callable[[str], str]

_FIRST_WAIT = 0.5
_LONGEST_WAIT = 60.0
_QUOTED_BODY = 300
_THINKING = re.compile(r"\A\s*<think>.*?(?:</think>|\Z)", re.DOTALL)
_CAP_NAMES = ("max_tokens", "max_completion_tokens")
_THIS_MACHINE = re.compile(r"(?:.+\.)?localhost|127(?:\.\d+){3}|::1|0\.0\.0\.0")
_OPENAI_HOSTS = re.compile(
    r"(?:^|\.)(?:api\.openai\.com|(?:(?:openai|cognitiveservices|services\.ai)\.azure|cognitive\.microsoft)\.(?:com|us|cn))$"
)
_ADVICE = {
    401: "check the key",
    403: "check the key",
    404: "check name and base_url under [model]",
    429: "try again later",
}


def chat_model(settings: ModelSettings) -> ChatModel | None:
    """The model that the settings name, if any. Threads may share it; a failed call raises ModelError."""
    if settings.command is not None:
        from compactdiff.models.command import command_model

        return command_model(settings.command, settings.timeout)
    return (_OpenAi if settings.api == "openai" else _Anthropic)(settings) if settings.name else None


class _Response(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: str


class _Reply(NamedTuple):
    content: Any
    is_refused: bool
    is_cut_off: bool
    calls_tools: bool


class _Endpoint(ABC):
    vendor_url: str
    key_variable: str

    @abstractmethod
    def path(self, base: str) -> str: ...
    @abstractmethod
    def headers(self) -> dict[str, str]: ...
    @abstractmethod
    def cap(self) -> dict[str, int]: ...
    @abstractmethod
    def reply(self, body: Any) -> _Reply:
        """Raises LookupError, TypeError or AttributeError on a body of another shape."""

    def __init__(self, settings: ModelSettings) -> None:
        import httpx  # Slow to import, and most runs call no model.

        self._settings = settings
        address = _address(settings.base_url or self.vendor_url)
        self._url = address._replace(path=self.path(address.path.rstrip("/"))).geturl()
        # A vendor's key goes to that vendor alone, unless the user names its variable.
        is_vendor = _origin(self._url) == _origin(self.vendor_url)
        variable = settings.api_key_env or (self.key_variable if is_vendor else None)
        self._key = variable and _key(variable, settings.name)
        self._label = f"{settings.name} at {_origin(self._url)}"
        # Redirects are not followed: they would take the key and the log somewhere that the user never named.
        transport = _transport(self._url)
        self._client = httpx.Client(headers=self.headers(), timeout=settings.timeout, transport=transport)
        weakref.finalize(self, self._client.close)

    def __call__(self, prompt: str) -> str:
        message = {"role": "user", "content": mask_secrets(well_formed(prompt))}
        request: dict[str, object] = {"model": self._settings.name, "messages": [message]}
        if self._settings.temperature is not None:  # Reasoning models reject any, so none is sent unasked.
            request["temperature"] = self._settings.temperature
        request |= self.cap()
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
            reply = self.reply(json.loads(response.body))
            text = _THINKING.sub("", _text(reply.content)).strip()
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise self._failure(response, "that is no chat reply, so check api and base_url") from None
        faults = {
            f"{self._label} refused to answer; try another model": reply.is_refused,
            f"{self._label} called a tool instead of answering; try another model": reply.calls_tools,
            f"the reply of {self._label} was cut off; raise max_output under [model]": reply.is_cut_off,
            f"{self._label} gave an empty reply; check window under [model]": not text,
        }
        if fault := next(filter(faults.get, faults), None):
            raise UnusableReplyError(fault)
        return text

    def _failure(self, response: _Response, advice: str | None) -> ModelError:
        # Servers quote a key that they reject.
        body = mask_secrets(response.body.replace(self._key, "[secret]") if self._key else response.body)
        if response.status in (401, 403) and not self._key:
            advice = "no key was sent, so name its variable with api_key_env under [model]"
        quoted = "".join(filter(str.isprintable, shorten(_readable(body), _QUOTED_BODY)))
        message = f"{self._label} answered HTTP {response.status}: {quoted or 'no body'}"
        return ModelError(f"{message}; {advice}" if advice else message, response.status, body)


class _OpenAi(_Endpoint):
    vendor_url = "https://api.openai.com/v1"
    key_variable = "OPENAI_API_KEY"

    def path(self, base: str) -> str:
        return base.removesuffix("/chat/completions") + "/chat/completions"

    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self._key}"} if self._key else {}

    def cap(self) -> dict[str, int]:
        # OpenAI's reasoning models refuse the old name, and many other servers ignore the new one.
        is_vendor = _OPENAI_HOSTS.search(urlsplit(self._url).hostname or "")
        cap = self._settings.max_output
        return {"max_completion_tokens" if is_vendor else "max_tokens": cap} if cap else {}

    def reply(self, body: Any) -> _Reply:
        message, reason = body["choices"][0]["message"], body["choices"][0].get("finish_reason")
        return _Reply(
            message.get("content"),
            is_refused=bool(message.get("refusal")) or reason == "content_filter",
            is_cut_off=reason == "length",
            calls_tools=bool(message.get("tool_calls") or message.get("function_call")),
        )


class _Anthropic(_Endpoint):
    vendor_url = "https://api.anthropic.com"
    key_variable = "ANTHROPIC_API_KEY"
    _REQUIRED_CAP = 8192

    def path(self, base: str) -> str:
        return base.removesuffix("/messages").removesuffix("/v1") + "/v1/messages"

    def headers(self) -> dict[str, str]:
        return {"anthropic-version": "2023-06-01"} | ({"x-api-key": self._key} if self._key else {})

    def cap(self) -> dict[str, int]:
        default = min(self._REQUIRED_CAP, max(1, self._settings.window // 4))
        return {"max_tokens": self._settings.max_output or default}

    def reply(self, body: Any) -> _Reply:
        blocks, reason = body["content"] or [], body.get("stop_reason")
        return _Reply(
            blocks,
            is_refused=reason == "refusal",
            is_cut_off=reason in ("max_tokens", "model_context_window_exceeded"),
            calls_tools=any(block.get("type") == "tool_use" for block in blocks),
        )


def _text(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "".join(block["text"] for block in content or () if block.get("type") == "text")


def _address(base_url: str) -> SplitResult:
    with suppress(ValueError):
        parts = urlsplit(base_url.strip())
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts
    raise InputError("base_url under [model] is not an address; write it as http://localhost:11434/v1")


def _transport(url: str) -> "httpx.HTTPTransport":
    """Through the one proxy that applies. httpx alone fails on any that it cannot use, needed or not."""
    from urllib.request import getproxies, proxy_bypass

    import httpx

    parts, proxies = urlsplit(url), getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    host = parts.netloc.rpartition("@")[2]
    if not proxy or _THIS_MACHINE.fullmatch(parts.hostname or "") or proxy_bypass(host):
        return httpx.HTTPTransport()
    try:
        address = proxy if "://" in proxy else f"http://{proxy}"
        return httpx.HTTPTransport(proxy=re.sub("^socks://", "socks5://", address))
    except (ValueError, ImportError, httpx.InvalidURL):  # Their words may hold the proxy's password.
        name = f"{parts.scheme.upper()}_PROXY" if proxies.get(parts.scheme) else "ALL_PROXY"
        raise InputError(
            f"{name} is no usable http:// or socks5:// proxy; mend it, or add {parts.hostname} to NO_PROXY"
        ) from None


def _origin(url: str) -> str:
    """Scheme, host and port, without any password."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}"


def _key(variable: str, model: str | None) -> str:
    key = os.environ.get(variable, "").strip()
    if not key or not (key.isascii() and key.isprintable()):
        # A key pasted in place of its variable's name must not be printed.
        name = variable if re.fullmatch(r"[A-Z][A-Z0-9_]*", variable) else "the variable in api_key_env"
        raise InputError(f"{name} holds no key; set it to the key for {model}")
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
