"""Facts that the user declares must survive."""

from collections.abc import Iterable, Sequence

from compactdiff.context.fact import Fact
from compactdiff.context.message import Message
from compactdiff.context.text import one_line

NOT_FOUND = -1
"""The `message` of a declared text that no message holds word for word."""


def find_protected(texts: Iterable[str], messages: Sequence[Message]) -> list[Fact]:
    """One fact for each text, placed at the first message that holds it, case and spacing aside."""
    texts = list(dict.fromkeys(texts))
    spoken = [one_line(message.full_text).casefold() for message in messages] if texts else []
    facts = []
    for text in texts:
        wanted = one_line(text).casefold()
        first, *later = [index for index, words in enumerate(spoken) if wanted in words] or [NOT_FOUND]
        by_user = first == NOT_FOUND or wanted in one_line(messages[first].user_words).casefold()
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
