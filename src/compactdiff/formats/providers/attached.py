"""What a message's attachments hold for the model to read. It goes by shape, so new block types count too."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from compactdiff.context.message import Attachment, Message
from compactdiff.formats.providers.base import Origin

_FILE_TOKENS = 1500
_BYTES_A_TOKEN = 4
_BASE64_A_TOKEN = 6
_DEEPEST = 40
_WORTH_RECALLING = 200
_UNSEEN = re.compile(r"_.*|type|id|.*_id|cache_control|fingerprint|.*[sS]ignature|encrypted_index")
_SEALED = ("encrypted", "redacted")
_FILE_KEYS = ("data", "bytes", "base64", "file_data", "result")
_BASE64 = re.compile(r"[\w+/=-]{200}", re.ASCII)
_TYPE_KEYS = ("mimeType", "mime_type", "media_type", "format")
_TEXT_FILE = re.compile(r"(?:data:)?(?:text/|application/(?:json|xml)|(?:txt|md|csv|html)$)")


class Held(NamedTuple):
    attachment: Attachment
    text: str = ""
    unread_tokens: int = 0
    """An estimate for what is encrypted or in a file."""


def held(message: Message) -> Iterator[Held]:
    pieces = message.raw.pieces if message.attachments and isinstance(message.raw, Origin) else ()
    blocks = {id(meaning): block for block, meaning in pieces}
    for attachment in message.attachments:
        block = None if attachment.kind in ("image", "audio") else blocks.get(id(attachment))
        parts = list(_parts(block[1] if isinstance(block, tuple) else block, "", "", 0))
        text = "\n".join(part for part in parts if isinstance(part, str))
        yield Held(attachment, text, sum(part for part in parts if isinstance(part, int)))


def attached_text(message: Message) -> Message | None:
    """Its pages, search results and documents as a tool's output, in which form they can be recalled."""
    texts = [part.text for part in held(message) if part.attachment.kind in ("other", "document")]
    return Message("tool", "\n\n".join(texts)) if sum(map(len, texts)) >= _WORTH_RECALLING else None


def _parts(value: Any, key: str, about: str, depth: int) -> Iterator[str | int]:
    """Lines of text, and sizes of what is not. `about` is the nearest word on what the data below it is."""
    if isinstance(value, str | bytes):
        yield _leaf(value, key, about)
    elif isinstance(value, int | float):
        yield f"{key}: {value}"
    elif isinstance(value, list | tuple) and depth < _DEEPEST:
        for inner in value:
            yield from _parts(inner, key, about, depth + 1)
    elif isinstance(fields := getattr(value, "__dict__", value), dict) and depth < _DEEPEST:
        about = str(next(filter(None, map(fields.get, (*_TYPE_KEYS, "type"))), about))
        if key:
            yield f"{key}:"
        for name, inner in fields.items():
            if not _UNSEEN.fullmatch(str(name)):
                yield from _parts(inner, str(name), about, depth + 1)


def _leaf(value: str | bytes, key: str, about: str) -> str | int:
    size = len(value) // (_BYTES_A_TOKEN if isinstance(value, bytes) else _BASE64_A_TOKEN)
    if isinstance(value, bytes):
        return size if key.startswith(_SEALED) or _TEXT_FILE.match(about) else _FILE_TOKENS
    if key.startswith(_SEALED) or (key == "data" and any(word in about for word in _SEALED)):
        return size if _BASE64.match(value) else value
    if value.startswith("data:") and ";base64," in value[:200]:
        return size if _TEXT_FILE.match(value) else _FILE_TOKENS
    if key in _FILE_KEYS and _BASE64.match(value):
        return size if _TEXT_FILE.match(about) else _FILE_TOKENS
    return value if key in ("", "text", "thinking", "data") else f"{key}: {value}"
