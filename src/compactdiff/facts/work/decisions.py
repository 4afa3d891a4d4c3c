"""The assistant's choices, and the approaches that it rejected."""

import re
from collections.abc import Iterator, Sequence

from compactdiff.context.fact import Fact
from compactdiff.context.message import Message
from compactdiff.facts.mentions import Mentions, has_any, own_words, prose_lines
from compactdiff.facts.work.progress import Progress
from compactdiff.text.sentences import sentences

_CUES = (
    *("decid", "decision", "chose", "opted", "go with", "going with", "went with", "settled", "ruled out"),
    *(
        "reject",
        "because",
        "since",
        "instead",
        "rather than",
        "to avoid",
        "tried",
        "deliberately",
        "intentionally",
    ),
    *("决定", "决策", "选", "用", "放弃", "排除", "行不通", "不可行"),
)
_WE = r"\b(?:I|we)(?:['’](?:ve|m|re|ll)|\ (?:have|am|are|will))?(?:\ (?:also|therefore|now|just))?"
_DECLARED = re.compile(
    rf"""(?ix){_WE}\ (?:decided|chose|chosen|opted|settled\ on|(?:go|going|went)\ with|ruled\ out|rejected)\b
    | ^(?:decided\ (?:to|on|against)|chose|opted\ (?:for|to)|(?:going|went|let['’]s\ go)\ with|ruled\ out)\ \S
    | ^\W{{0,2}}(?:design\ |final\ )?(?:decision|决定|决策)\W{{0,2}}[:：]\W{{0,3}}\w
    | (?:我们?|最终|最后|^|[，,]\ ?)(?:已经?|最终)?
      (?:决定(?!了?(?:性|因素|权|于))|选定|选择了|选用|放弃了?|排除了)"""
)
_CHOICE = re.compile(
    rf"""(?ix)(?<!since\ )(?<!because\ )(?<!that\ )(?:{_WE}|^let['’]s)
      \ (?:deliberately\ |intentionally\ )?(?:not\ |won['’]t\ |didn['’]t\ |did\ not\ )?
      (?:us(?:e|ed|ing)|ke(?:ep|pt|eping)|switch(?:ed|ing)?\ (?:to|from)|stick(?:ing)?\ with|stor(?:e|ed|ing)
        |le(?:ave|ft|aving)|pick(?:ed|ing)?|adopt(?:ed|ing)?|avoid(?:ed|ing)?)\ \S
    | ^the\ (?:right|best|better|cleanest|simplest|safest|correct)\ (?:approach|fix|solution|option)\ is\ to\b
    | (?:我们?|^|[，,])(?:将|会|就)?(?:采用|改用|使用|选择|不用|用(?![户于来途法例量]))"""
)
_GROUNDS = re.compile(
    r"(?i)\b(?:because|since|to avoid|deliberately|intentionally)\b|因为|由于|以免|以避免|原因是"
)
_CONTRAST = re.compile(r"(?i)\b(?:instead of|rather than)\b|而不是|而非")
_DEAD_END = re.compile(
    r"(?i)\b(?:(?:won['’]t|will not|wouldn['’]t) (?:work|scale)"
    r"|is(?:n['’]t| not) (?:an option|viable|feasible))\b"
    r"|行不通|不可行"
)
_TRIED = re.compile(r"(?i)\b(?:I|we) tried \S.{3,160}\bbut\b")
_UNSETTLED = re.compile(
    r"(?i)[?？]\W*$|^\W*(?:if|unless|once|when|whether|option)\b|\b(?:if we|if I|let me|maybe|might|could)\b"
    r"|如果|可以|是否|建议|还没|尚未|让我"
)
# Choosing how to look at something settles nothing about the work.
_LOOKING = re.compile(
    r"(?i)\b(?:to|and|I['’]m|I['’]ll) "
    r"(?:check|look|inspect|read|search|find|see|verify|confirm|wait|poll)(?:ing)?\b"
    r"|\b(?:use|using) (?:the )?(?:\S+ )?(?:tool|skill|grep|rg)\b|查看|搜索|看看"
)
_CHOSEN = re.compile(
    r"(?i)(?:\b(?:use|using|with|chose|on|switch(?:ing)? to) |[用择]了? ?)(?:the |an? )?`?([\w.-]*\w)", re.A
)
_DROPPED = re.compile(
    r"(?i)(?:(?:instead of|rather than|switch(?:ing|ed)? from|ruled out|against) "
    r"|(?:而不是|而非|放弃|不用)了? ?)"
    r"(?:the |an? )?`?([\w.-]*\w)",
    re.A,
)
_LONGEST_LINE = 2000
_IN_PASSING = 0.4
"""The weight of a choice that is hardly argued for. It matters only while its step is under way."""


def find_decisions(messages: Sequence[Message], progress: Progress) -> list[Fact]:
    decisions = Mentions()
    by_choice: dict[str, str] = {}
    for index, role, text in own_words(messages):
        if role != "assistant":
            continue
        for sentence in _cued_sentences(text):
            if not (weight := _weight(sentence)):
                continue
            dropped, chosen = _DROPPED.search(sentence), _CHOSEN.search(sentence)
            earlier = by_choice.pop(dropped[1].lower(), None) if dropped else None
            if earlier and decisions[earlier].message < index:
                decisions.supersede(earlier, index)
            if chosen:
                by_choice[chosen[1].lower()] = sentence
            stale = progress.moved_on(index, steps=15) if weight == _IN_PASSING else None
            fact = Fact(
                kind="decision", text=sentence, role=role, message=index, weight=weight, superseded_at=stale
            )
            decisions.add(sentence, fact)
    return decisions.facts()


def _cued_sentences(text: str) -> Iterator[str]:
    if has_any(text, _CUES):
        for line in prose_lines(text):
            if len(line) <= _LONGEST_LINE and not line.startswith("|") and has_any(line, _CUES):
                yield from (sentence for sentence in sentences(line) if has_any(sentence, _CUES))


def _weight(sentence: str) -> float:
    """How surely a sentence records a decision; 0 if it does not."""
    if len(sentence) > 400 or sentence.endswith((":", "：")):
        return 0
    grounded = _GROUNDS.search(sentence)
    if _DECLARED.search(sentence):
        weight = 0.9 if grounded else 0.7
    elif _TRIED.search(sentence) or (grounded and _DEAD_END.search(sentence)):
        weight = 0.7
    elif (
        (grounded or _CONTRAST.search(sentence))
        and _CHOICE.search(sentence)
        and not _LOOKING.search(sentence)
    ):
        explained = grounded and (grounded[0].lower() != "since" or _CONTRAST.search(sentence))
        weight = 0.6 if explained else _IN_PASSING
    else:
        return 0
    return 0 if _UNSETTLED.search(sentence) else weight
