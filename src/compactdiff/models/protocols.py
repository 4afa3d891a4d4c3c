"""What the OpenAI and Anthropic chat protocols send, and how their replies read."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol
from urllib.parse import urlsplit

from compactdiff.config.settings import ModelSettings

_OPENAI_HOSTS = re.compile(
    r"(?:^|\.)(?:api\.openai\.com|(?:(?:openai|cognitiveservices|services\.ai)\.azure|cognitive\.microsoft)\.(?:com|us|cn))$"
)


class Reply(NamedTuple):
    text: str
    is_refused: bool
    is_cut_off: bool
    calls_tools: bool


class ChatProtocol(Protocol):
    vendor_url: str
    key_variable: str

    def url(self, base_url: str) -> str: ...

    def headers(self, key: str | None) -> dict[str, str]: ...

    def request(self, settings: ModelSettings, prompt: str) -> dict[str, Any]: ...

    def reply(self, body: Any) -> Reply:
        """Raises LookupError, TypeError or AttributeError on a body of another shape."""
        ...


class OpenAi:
    vendor_url = "https://api.openai.com/v1"
    key_variable = "OPENAI_API_KEY"

    def url(self, base_url: str) -> str:
        return base_url.removesuffix("/chat/completions") + "/chat/completions"

    def headers(self, key: str | None) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"} if key else {}

    def request(self, settings: ModelSettings, prompt: str) -> dict[str, Any]:
        request = _request(settings, prompt)
        if settings.max_output:
            # OpenAI's reasoning models refuse the old name, and many other servers ignore the new one.
            is_vendor = _OPENAI_HOSTS.search(
                urlsplit((settings.base_url or self.vendor_url).strip()).hostname or ""
            )
            request["max_completion_tokens" if is_vendor else "max_tokens"] = settings.max_output
        return request

    def reply(self, body: Any) -> Reply:
        choice = body["choices"][0]
        message, reason = choice["message"], choice.get("finish_reason")
        return Reply(
            _text(message.get("content")),
            is_refused=bool(message.get("refusal")) or reason == "content_filter",
            is_cut_off=reason == "length",
            calls_tools=bool(message.get("tool_calls") or message.get("function_call")),
        )


class Anthropic:
    vendor_url = "https://api.anthropic.com"
    key_variable = "ANTHROPIC_API_KEY"
    _REQUIRED_CAP = 8192

    def url(self, base_url: str) -> str:
        return base_url.removesuffix("/messages").removesuffix("/v1") + "/v1/messages"

    def headers(self, key: str | None) -> dict[str, str]:
        return {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {})

    def request(self, settings: ModelSettings, prompt: str) -> dict[str, Any]:
        cap = settings.max_output or min(self._REQUIRED_CAP, max(1, settings.window // 4))
        return _request(settings, prompt) | {"max_tokens": cap}

    def reply(self, body: Any) -> Reply:
        blocks, reason = body["content"] or [], body.get("stop_reason")
        return Reply(
            _text(blocks),
            is_refused=reason == "refusal",
            is_cut_off=reason in ("max_tokens", "model_context_window_exceeded"),
            calls_tools=any(block.get("type") == "tool_use" for block in blocks),
        )


PROTOCOLS: Mapping[str, ChatProtocol] = {"openai": OpenAi(), "anthropic": Anthropic()}


def _request(settings: ModelSettings, prompt: str) -> dict[str, Any]:
    request: dict[str, Any] = {"model": settings.name, "messages": [{"role": "user", "content": prompt}]}
    # Reasoning models reject any temperature, so none is sent unasked.
    return request if settings.temperature is None else request | {"temperature": settings.temperature}


def _text(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "".join(block["text"] for block in content or () if block.get("type") == "text")
