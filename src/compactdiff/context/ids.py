"""The id by which a marker names a message that has left."""

from hashlib import blake2b

from compactdiff.context.message import Message

_ID_BYTES = 6  # Two of 200,000 messages share an id once in 14,000 conversations, and both are kept.
ID_PATTERN = f"m[0-9a-f]{{{2 * _ID_BYTES}}}"


def original_id(message: Message) -> str:
    """The id that a message has or would have in any store. Markers hold it, so it must never change."""
    digest = blake2b(digest_size=_ID_BYTES)
    calls = (part for call in message.calls for part in (call.id, call.name, call.arguments))
    for part in (message.role, message.text, message.call_id or "", *calls):
        # UTF-8 never holds this byte, so parts cannot run together.
        digest.update(part.encode(errors="surrogatepass") + b"\xff")
    return f"m{digest.hexdigest()}"
