"""Token counts, offline."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from threading import Thread
from typing import Any

from compactdiff.context.message import Message
from compactdiff.context.text import remembered, well_formed

TokenCounter = Callable[[str], int]

ENCODING = "o200k_base"
MESSAGE_OVERHEAD = 4

_PART = 200_000
_NO_TOKEN_CROSSES = r"\n(?=[ \t]{0,200}+[^\s/])|[a-z](?= [a-z])"


@cache
def _tokenizer() -> Any:
    import splintr  # Loads its vocabulary, which commands that count nothing should not wait for.

    return splintr.Tokenizer.from_pretrained(ENCODING)


def warm_up() -> None:
    """Have the tokenizer build its table of merges on another core, while the caller does other work.

    It builds the table at the first word that is not a token, and only a batch releases the GIL.
    """
    Thread(target=_tokenizer().encode_batch, args=(["zqxjkvw"],)).start()


@remembered
def count_text(text: str) -> int:
    """Count o200k_base tokens, reading special tokens such as <|endoftext|> as plain text."""
    return _count(text) if len(text) <= _PART else sum(map(_count, _parts(text)))


def _parts(text: str) -> Iterator[str]:
    """The list of a text's tokens takes over ten times its memory, so a long one is counted in parts."""
    start, boundary = 0, re.compile(_NO_TOKEN_CROSSES)
    while cut := boundary.search(text, start + _PART):
        yield text[start : cut.end()]
        start = cut.end()
    yield text[start:]


def _count(text: str) -> int:
    try:
        return len(_tokenizer().encode_ordinary(text))
    except UnicodeEncodeError:
        return len(_tokenizer().encode_ordinary(well_formed(text)))


def count_message(message: Message, count: TokenCounter = count_text) -> int:
    """Count a message's text, tool names and arguments, plus the framing that providers add."""
    calls = sum(count(call.name) + count(call.arguments) for call in message.calls)
    return MESSAGE_OVERHEAD + count(message.text) + calls
