"""What a compaction costs once the prompt cache is counted."""

import math
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from msgspec import Struct

from compactdiff.context.message import Message
from compactdiff.engine.job import Meter


class Prices(Struct, frozen=True, kw_only=True):
    """`input` is for a million tokens, in any currency. The others are multiples of it."""

    input: float = 3
    output: float = 5
    cache_read: float = 0.1
    cache_write: float = 1.25


class Spent(NamedTuple):
    """The tokens of the calls that made the summary."""

    input: int = 0
    cached: int = 0
    output: int = 0


class Cost(Struct, frozen=True):
    total: float
    """Of making the context, and of sending it with each of the following requests."""
    pays_back_after: int | None
    """The requests after which it has cost no more than leaving the context as it was; None for never."""


def cost(
    before: Sequence[Message],
    after: Sequence[Message],
    spent: Spent,
    prices: Prices,
    requests: int,
    meter: Meter,
) -> Cost:
    """The cache is taken to be warm, and to hold up to the first message that changed."""
    size, saved = meter.total(after), meter.total(before) - meter.total(after)
    pairs = takewhile(lambda pair: pair[0].full_text == pair[1].full_text, zip(before, after, strict=False))
    rewritten = size - meter.total(new for _, new in pairs)
    once = rewritten * (prices.cache_write - prices.cache_read)
    once += spent.input + spent.cached * prices.cache_read + spent.output * prices.output
    total = (once + requests * size * prices.cache_read) * prices.input / 1_000_000
    gain = saved * prices.cache_read
    return Cost(round(total, 6), max(math.ceil(once / gain), 1) if gain > 0 else None)
