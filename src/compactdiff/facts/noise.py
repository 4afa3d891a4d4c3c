"""What the user has declared not worth remembering."""

from collections.abc import Sequence

from compactdiff.config.patterns import matches
from compactdiff.config.settings import NoiseSettings
from compactdiff.context.fact import Fact
from compactdiff.context.message import Message
from compactdiff.facts.tools import results_of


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
