"""Guesses that a summary restates as established."""

import re
from collections.abc import Iterator
from itertools import islice

from compactdiff.audit.findings.summary.invention import Invention
from compactdiff.audit.findings.summary.layout import Layout
from compactdiff.audit.findings.summary.sources import Sources
from compactdiff.audit.findings.summary.topics import Topic, topic
from compactdiff.text.sentences import sentences

_MOST_CLAIMS = 20
_LATEST_MESSAGES = 40

_CERTAIN = re.compile(
    r"\b(?:root cause|cause (?:is|was)|caused by|due to|confirmed|determined|established|verified|identified"
    r"|diagnosed|traced to|turned out|culprit)\b"
    r"|根因|根本原因|原因[是为在]|已?确[认定]|查明|定位[到为]|证实|导致|引起"
)
_GUESS = re.compile(
    r"\b(?:might|may|maybe|perhaps|possibl[ey]|probabl[ey]|(?:un)?likely|could be|suspect\w*|guess\w*|hunch"
    r"|hypothes\w+|theory|i think|believe[sd]?|seems?|appears?|not sure"
    r"|un(?:confirmed|verified|known|clear))\b"
    r"|可能|也许|或许|怀疑|估计|猜|推测|大概|疑似|好像|似乎"
)
_UNSETTLED = re.compile(r"\b(?:not|no|whether|if|yet|thinks?|thought|suggest\w*)\b|n['’]t|[未没待]|是否|认为")


def hardened_guesses(layout: Layout, sources: Sources) -> Iterator[Invention]:
    certain = (s for s in layout.sentences if _CERTAIN.search(s.text.lower()))
    guesses = list(_open_guesses(sources))
    for sentence in islice(certain, _MOST_CLAIMS if guesses else 0):
        lower = sentence.text.lower()
        if _GUESS.search(f"{sentence.line.heading.lower()} {lower}") or _UNSETTLED.search(lower):
            continue
        stated = topic(_CERTAIN.sub(" ", lower))
        if any(_restates(stated, guess, others) for guess, others in guesses):
            reason = "The summary states as established what was only a guess."
            yield Invention("guess", sentence.start, sentence.end, reason, sure=False)


def _open_guesses(sources: Sources) -> Iterator[tuple[str, list[str]]]:
    """Each guess that no tool has run since, with what was said from then on without doubt."""
    plain: list[str] = []
    for message in reversed(sources.messages[-_LATEST_MESSAGES:]):
        if message.role == "tool":
            return
        said = sentences(message.text[-1_500:].lower()) if message.voice == "own" else []
        plain = plain + [text for text in said if not _GUESS.search(text)]
        for text in said:
            if doubt := _GUESS.search(text):
                yield re.split(r"[,，;；]| but ", text[doubt.end() :])[0], plain


def _restates(stated: Topic, guess: str, later: list[str]) -> bool:
    guessed = topic(guess)
    return (
        guessed.weight >= 1.5
        and guessed.share_in(stated) >= 0.6
        and not any(guessed.share_in(topic(text)) >= 0.5 or _confirms(text) for text in later)
    )


def _confirms(text: str) -> bool:
    agrees = _CERTAIN.search(text) or re.search(r"that was it|you['’]?re right|fixed it|果然|确实|没错", text)
    return bool(agrees) and not _UNSETTLED.search(text)
