"""A request as it came, and what can be read from it."""

import io
import json
import re
import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b
from typing import Any
from urllib.parse import parse_qsl

import zstandard

from compactdiff.formats.fields import as_text
from compactdiff.formats.providers.envelope import find_envelope
from compactdiff.integrations.clients.exchange import Api, Body
from compactdiff.store.encoding import UnreadableError, decode

Headers = list[tuple[bytes, bytes]]

CONVERSATION_HEADER = "x-compactdiff-conversation"
_AGENTS_HEADERS = ("x-claude-code-session-id", "session_id", "session-id", "x-session-affinity")
_CREDENTIAL = re.compile(rb"(?:^|-)(?:authorization|api-?key|subscription-key)$")
_ENDINGS: dict[str, Api] = {
    "/chat/completions": "chat",
    "/responses": "responses",
    "/responses/compact": "compact",
    "/messages": "anthropic",
    ":generateContent": "gemini",
    ":streamGenerateContent": "gemini",
}
_GEMINI_MODEL = re.compile(r"(?<=/models/)[^/:]+(?=:)")
_LONGEST_KEY = 200


@dataclass(frozen=True, repr=False)
class Incoming:
    method: str
    path: str
    """As it was written, escapes and all."""
    query: str
    headers: Headers
    content: bytes
    limit: int
    """The most bytes to which a compressed body is unpacked."""

    def header(self, name: str) -> str | None:
        wanted = name.encode()
        return next((value.decode(errors="replace") for key, value in self.headers if key == wanted), None)

    @cached_property
    def api(self) -> Api | None:
        endings = _ENDINGS.items() if self.method == "POST" else ()
        return next((api for ending, api in endings if self.path.rstrip("/").endswith(ending)), None)

    @cached_property
    def json(self) -> Any:
        """None if it is not JSON, or is packed in a way that we do not read."""
        try:
            return decode(self._unpacked())
        except (UnreadableError, RecursionError, zlib.error, zstandard.ZstdError):
            return None

    @cached_property
    def body(self) -> Body | None:
        """If the request is a step of a conversation."""
        body = self.json if self.api else None
        return body if isinstance(body, dict) and find_envelope(body) else None

    @property
    def model(self) -> str | None:
        in_path = _GEMINI_MODEL.search(self.path) if self.api == "gemini" else None
        return in_path[0] if in_path else as_text((self.body or {}).get("model")) or None

    @cached_property
    def owner(self) -> str:
        """A digest of the request's keys, wherever they stand. It ends the name of each conversation."""
        values = [value.decode("latin-1") for name, value in self.headers if _CREDENTIAL.search(name)]
        values += (value for name, value in parse_qsl(self.query) if name in ("key", "access_token"))
        keys = sorted({re.sub(r"(?i)^bearer\s+", "", value.strip()) for value in values})
        return blake2b(ascii(keys).encode(), digest_size=10, person=b"compactdiff").hexdigest()

    @property
    def key(self) -> str | None:
        """What the caller, or the agent by itself, calls the conversation."""
        return next(filter(None, map(self.header, (CONVERSATION_HEADER, *_AGENTS_HEADERS))), None)

    def name(self, key: str) -> str:
        """In the store. No key that one account chooses can name another's conversation."""
        if len(key) > _LONGEST_KEY or not key.isprintable():
            key = blake2b(ascii(key).encode(), digest_size=16).hexdigest()
        return f"{key}@{self.owner}"

    def with_body(self, body: Body) -> "Incoming":
        """Equal bodies give equal bytes. Half a surrogate pair goes back as the escape that it came as."""
        if body == self.body:
            return self
        text = json.dumps(body, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
        headers = [pair for pair in self.headers if pair[0] != b"content-encoding"]
        return replace(self, headers=headers, content=text.encode(errors="backslashreplace"))

    def asking(self, body: Body) -> "Incoming":
        """A call of our own with this request's key, and not streamed."""
        path, query = self.path, self.query
        if self.api == "gemini":
            body = dict(body)
            path = _GEMINI_MODEL.sub(lambda _: str(body["model"]), path).replace(":streamG", ":g")
            query = "&".join(field for field in query.split("&") if field != "alt=sse")
            del body["model"]
        made = self.with_body(body)
        headers = [pair for pair in made.headers if pair[0] != b"accept" and b"idempotency" not in pair[0]]
        return replace(made, path=path, query=query, headers=headers)

    def _unpacked(self) -> bytes:
        """Cut at the limit, which leaves no JSON."""
        packing = (self.header("content-encoding") or "identity").lower()
        if packing in ("gzip", "deflate"):
            return zlib.decompressobj(32 + zlib.MAX_WBITS).decompress(self.content, self.limit)
        if packing == "zstd":
            return zstandard.ZstdDecompressor().stream_reader(io.BytesIO(self.content)).read(self.limit)
        return self.content if packing == "identity" else b""
