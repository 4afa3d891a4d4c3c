"""Work that a summary lists as pending although the conversation shows it done."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from compactdiff.audit.findings.summary.layout import Layout, Sentence
from compactdiff.audit.findings.summary.topics import Topic, topic
from compactdiff.context.message import Message
from compactdiff.facts.mentions import own_words
from compactdiff.text.sentences import sentences

_MOST_ITEMS = 20
_LATEST_MESSAGES = 200
_LONGEST_MESSAGE = 2_000
_SAME_WORK = 0.75

_PENDING_LABEL = (
    r"(?:optional )?(?:pending(?: \w+)?|next(?: steps?)?|to-?dos?|in progress|still to do|remaining"
    r"|(?:remaining|open|outstanding) (?:work|tasks|items)"
    r"|待办(?:事项)?|待完成|待处理|未完成|下一步|进行中|剩余(?:工作|任务))"
)
_PENDING_HEADING = re.compile(rf"[\W\d]*{_PENDING_LABEL}\W*")
_PENDING = re.compile(
    rf"^\W*{_PENDING_LABEL}[*\]]*(?:[:：]|(?<=\]))|\bstill (?:needs?|has|have) to(?: be)?\b"
    r"|\b(?:(?:is|are|has) yet to be|remains? to be|(?:has|have) not(?: yet)? been|not yet|next step is to)\b"
    r"|还需要?|仍需|尚未|还没有?|下一步是"
)
# Work that is rightly done more than once, or an item that says how far it has come.
_NOT_A_REPEAT = re.compile(
    r"\b(?:again|re-?run|remaining|rest|other|more|continue|finish|verify|check|test|tests|review|commit|push|wait"
    r"|await|run|done|complet\w+|already|none|no|if|after|once)\b|[✓✅✔]|~~|再次|重新|继续|其余|测试|检查|验证|等待|已"
)
_PAST = r"(?:[a-z]{2,}ed|sent|wrote|written|built|made|paid|set|put|done)"
_DONE = re.compile(
    rf"^\W*{_PAST}\b|\bi(?:['’]ve| have)?(?: now| just| also| already)? {_PAST}\b"
    rf"|\b(?:has|have) (?:now )?been {_PAST}\b"
    r"|\b(?:is|are|was|were) (?:now )?(?:done|sent|finished|complete)\b"
    r"|已经?(?![有知])|完成了|[好完]了"
)
_REPORT = re.compile(r"^\W*all\b|\b(?:been|was|were)\b|:\W*$")
_UNDONE = re.compile(
    r"\b(?:not|no|but|fail\w*|will|need\w*|should|if|only|partly|except|next|started|tried|planned|proposed"
    r"|drafted|reverted)\b|n['’]t|['’]ll|[?？]|[未没但将]|失败|部分|还|开始"
)


class Finished(NamedTuple):
    item: Sentence
    report: str
    """The assistant's sentence that says it is done."""


def find_finished(layout: Layout, messages: Sequence[Message]) -> Iterator[Finished]:
    items = list(islice(_pending(layout), _MOST_ITEMS))
    spoken = list(own_words(messages))[-_LATEST_MESSAGES:] if items else []
    said = [(role, words[-_LONGEST_MESSAGE:]) for _, role, words in spoken]
    for item, work in items:
        if report := _last_word_on(work, said):
            yield Finished(item, report)


def reports_done(sentence: str) -> bool:
    lower = sentence.lower()
    return bool(_DONE.search(lower)) and not _UNDONE.search(lower)


def _pending(layout: Layout) -> Iterator[tuple[Sentence, Topic]]:
    for sentence in layout.sentences:
        line, lower = sentence.line, sentence.text.lower()
        is_listed = "[ ]" in line.text[:12] or _PENDING_HEADING.fullmatch(line.heading.lower())
        if not (is_listed or _PENDING.search(lower)):
            continue
        if line.is_heading or sentence.is_quoted or "[x]" in line.text[:12].lower():
            continue
        words = _PENDING.sub(" ", lower)
        is_report = words == lower and (_DONE.search(lower) or _REPORT.search(lower))
        if not is_report and not _NOT_A_REPEAT.search(words) and (work := topic(words)).weight >= 2:
            yield sentence, work


def _last_word_on(work: Topic, said: Sequence[tuple[str, str]]) -> str | None:
    """The report that `work` is done, unless anybody has spoken of it since."""
    spellings = work.spellings()
    for role, words in reversed(said):
        if not _spells_half(words, spellings):
            continue
        on_it = [text for text in sentences(words) if _spells_half(text, spellings)]
        if on_it:
            is_done = role == "assistant" and reports_done(on_it[-1])
            return on_it[-1] if is_done and work.share_in(topic(on_it[-1].lower())) >= _SAME_WORK else None
    return None


def _spells_half(text: str, spellings: list[str]) -> bool:
    return 2 * sum(map(text.lower().__contains__, spellings)) >= len(spellings)
