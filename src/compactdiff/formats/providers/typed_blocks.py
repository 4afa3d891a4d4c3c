"""Blocks that name their `type`, as OpenAI, Anthropic and LangChain write them."""

from typing import Literal

from compactdiff.context.message import Attachment
from compactdiff.formats.fields import as_dict, as_text
from compactdiff.formats.providers.base import Json

_Kind = Literal["image", "document", "audio", "reasoning", "other"]
_TEXT = frozenset({"text", "input_text", "output_text", ""})
_KINDS: dict[str, _Kind] = {
    **dict.fromkeys(("image", "image_url", "input_image", "computer_screenshot"), "image"),
    **dict.fromkeys(("document", "file", "input_file", "text-plain", "video", "input_video"), "document"),
    **dict.fromkeys(("audio", "input_audio"), "audio"),
    **dict.fromkeys(("thinking", "redacted_thinking", "reasoning", "reasoning_content"), "reasoning"),
}


def text_or_attachment(block: Json) -> str | Attachment | None:
    block_type = as_text(block.get("type"))
    if block_type in _TEXT and isinstance(text := block.get("text"), str):
        return text
    if is_cache_point(block):
        return None
    kind = _KINDS.get(block_type, "other")
    return Attachment(kind, block_type if kind in ("reasoning", "other") else _label(block))


def is_cache_point(block: object) -> bool:
    """Bedrock's cache marker, which LangChain passes through among its own blocks."""
    return isinstance(block, dict) and "cachePoint" in block


def media_kind(media_type: str) -> _Kind:
    return _KINDS.get(media_type.partition("/")[0], "document")


def _label(block: Json) -> str:
    image = block.get("image_url")
    url = as_text(image) or as_text(as_dict(image).get("url"))
    if url.startswith("data:"):
        return url[5:60].partition(";")[0].partition(",")[0]
    return as_text(
        block.get("title")
        or block.get("filename")
        or block.get("mime_type")
        or as_dict(block.get("file")).get("filename")
        or as_dict(block.get("source")).get("media_type")
    )


def as_content(blocks: list[Json], old: object) -> str | list[Json]:
    """A string, where the content was not a list before and a string can say it all."""
    if not blocks:
        return ""
    is_plain = len(blocks) == 1 and blocks[0].keys() == {"type", "text"}
    return as_text(blocks[0]["text"]) if is_plain and not isinstance(old, list) else blocks
