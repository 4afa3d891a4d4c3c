"""The work under way at a compaction, and whether the context after still knows of it."""

import re
from collections.abc import Iterator

from compactdiff.audit.crossing import Crossing
from compactdiff.audit.history import History
from compactdiff.audit.judges.base import Sides
from compactdiff.audit.turns import opening
from compactdiff.audit.verdicts import Candidate, qualified
from compactdiff.context.fact import Fact, InHand, Judgement
from compactdiff.context.text import deferred
from compactdiff.facts.reading import Reading, Said
from compactdiff.facts.state import Item
from compactdiff.text.sentences import sentences
from compactdiff.text.terms import terms

_METHOD = "lexical"
_WORK: dict[str, InHand] = {"job": "job", "branch": "branch", "ticket": "ticket"}
_DEFAULT_BRANCHES = ("main", "master")
_LATEST_TICKETS = 3
_LATEST_CALLS = 30
"""Many jobs end with no notice that can be read. One that was started longer ago has most likely ended."""
_FEWEST_TERMS = 2
_TOLD = 0.4
"""The share of a request's terms from which a context may be telling it in other words."""
_SHORT_REPLY = 200
_WILL_DO = deferred(
    r"\b(?:I['’]ll|I will|I['’]m going to|let me(?! know)|on it|will do|starting)\b"
    r"|我[来会去将先]|这就|马上|现在就?开始",
    re.IGNORECASE,
)
_STILL_RUNS = deferred(
    r"\b(?:running|background|under ?way|in flight)\b|后台|运行中|正在|还在", re.IGNORECASE
)


def judge_work_in_hand(
    crossing: Crossing, reading: Reading, history: History, sides: Sides
) -> Iterator[tuple[Candidate, Judgement]]:
    """The request, the running jobs, the branch and the latest tickets, where their messages have left."""
    if not crossing.index:
        return

    def judged(fact: Fact, index: int, judgement: Judgement) -> tuple[Candidate, Judgement]:
        return Candidate(fact, (index,), is_known=True), qualified(judgement, crossing)

    said, answered = _request(reading)
    if said and crossing.statuses[said.message] != "kept":
        words = opening(said.text)
        fact = Fact(
            kind="request",
            text=max(sentences(words), key=lambda sentence: len(terms(sentence))),
            role="user",
            message=history.position(crossing.before[said.message]),
            context=answered,
            in_hand="request",
        )
        yield judged(fact, said.message, _judge_request(fact.text, f"{answered}\n{words}", sides))
    for item in _items(reading):
        if crossing.statuses[item.message] != "kept":
            message = crossing.before[item.message]
            fact = Fact(
                kind="name",
                text=item.source,
                role="user" if message.user_words else "tool",
                message=history.position(message),
                weight=min(item.weight, 0.5),
                context=item.text,
                in_hand=_WORK[item.kind],
            )
            yield judged(fact, item.message, _judge_item(item, sides))


def _items(reading: Reading) -> Iterator[Item]:
    since = min((step.message for step in reading.steps[-_LATEST_CALLS:]), default=0)
    jobs = (item for item in reading.state if item.kind == "job" and item.message >= since)
    yield from (job for job in jobs if not _has_reported(job, reading))
    yield from (i for i in reading.state if i.kind == "branch" and i.source not in _DEFAULT_BRANCHES)
    tickets = sorted((item for item in reading.state if item.kind == "ticket"), key=lambda item: item.message)
    yield from tickets[-_LATEST_TICKETS:]


def _has_reported(job: Item, reading: Reading) -> bool:
    """A member of a team, known as name@team, never ends. It writes under its name when its work is done."""
    name, is_member, _ = job.source.partition("@")
    later = (said.text for said in reading.said if said.message > job.message and said.speech == "injected")
    return bool(is_member) and any(name in text for text in later)


def _request(reading: Reading) -> tuple[Said | None, str]:
    """The user's latest words and what they answered, if the agent is at work on them, or says it will be."""
    place = next((at for at in reversed(range(len(reading.said))) if reading.said[at].speech == "said"), None)
    if place is None:
        return None, ""
    said, answered = reading.said[place], reading.answered(place)
    words = opening(said.text)
    if not sentences(words) or len(set(terms(f"{answered} {words}"))) < _FEWEST_TERMS:
        return None, ""
    replies = [message for message in reading.messages[said.message :] if message.role == "assistant"]
    is_promised = (
        len(replies) == 1
        and len(replies[0].text) <= _SHORT_REPLY
        and _WILL_DO.search(replies[0].text) is not None
    )
    return (said, answered) if reading.is_unfinished or is_promised else (None, "")


def _judge_request(text: str, words: str, sides: Sides) -> Judgement:
    if passage := next(sides.passages.quoting(text), None):
        return Judgement("kept", _METHOD, passage.text)
    if sides.passages.is_foreign_to(words):
        return Judgement("unknown", _METHOD, reason="the summary is in another language")
    if sides.passages.share_of(set(terms(words)), reach=None) >= _TOLD:
        return Judgement("unknown", _METHOD, reason="only some of its words are there")
    return Judgement("lost", _METHOD)


def _judge_item(item: Item, sides: Sides) -> Judgement:
    number = re.split("[#/]", item.source)[-1] if item.kind == "ticket" else item.source
    if found := sides.literals.find(number):
        return Judgement("kept", _METHOD, found)
    purpose = set(terms(item.text))
    for passage in sides.passages.sentences if item.kind == "job" else ():
        if _STILL_RUNS.search(passage.text) and 3 * len(purpose.intersection(terms(passage.text))) >= len(
            purpose
        ):
            return Judgement("reworded", _METHOD, passage.text, "told without its id")
    return Judgement("lost", _METHOD)
