"""What the user has declared: texts that must survive, and noise that is not worth remembering."""

from collections.abc import Iterable, Sequence

from compactdiff.config.patterns import matches
from compactdiff.config.settings import NoiseSettings
from compactdiff.context.fact import Fact
from compactdiff.context.message import Message
from compactdiff.context.text import one_line
from compactdiff.facts.tools import results_of

# Facts that the user declares must survive.

_NOT_FOUND = -1
"""The `message` of a declared text that no message holds word for word."""


def find_protected(texts: Iterable[str], messages: Sequence[Message]) -> list[Fact]:
    """One fact for each text, placed at the first message that holds it, case and spacing aside."""
    texts = list(dict.fromkeys(texts))
    spoken = [one_line(message.full_text).casefold() for message in messages] if texts else []
    facts = []
    for text in texts:
        wanted = one_line(text).casefold()
        first, *later = [index for index, words in enumerate(spoken) if wanted in words] or [_NOT_FOUND]
        by_user = first == _NOT_FOUND or wanted in one_line(messages[first].user_words).casefold()
        repeats = tuple(i for i in later if wanted in one_line(messages[i].user_words).casefold())
        role = "user" if by_user else messages[first].role
        facts.append(
            Fact(
                kind="protected",
                text=text,
                role=role,
                message=first,
                weight=1,
                grounds="declared",
                repeats=repeats,
            )
        )
    return facts


# What the user has declared not worth remembering.


def is_noise(text: str, noise: NoiseSettings) -> bool:
    return any(matches(pattern, text) for pattern in noise.patterns)


def without_noise(facts: Sequence[Fact], messages: Sequence[Message], noise: NoiseSettings) -> list[Fact]:
    """Leave out facts that match a noise pattern or that came from a noisy tool's output."""
    noisy = results_of(noise.tools, messages)
    return [
        fact
        for fact in facts
        if not (fact.message in noisy and fact.role != "user") and not is_noise(fact.text, noise)
    ]
