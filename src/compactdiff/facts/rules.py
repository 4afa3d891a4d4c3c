"""The rules whose wording leaves no doubt that they are meant to last."""

import re
from functools import lru_cache
from itertools import pairwise

from compactdiff.facts.instructions.classifier import shipped_model
from compactdiff.facts.instructions.readings import read_lines, without_pasted
from compactdiff.facts.instructions.voice import typed_lines
from compactdiff.text.sentences import sentence_spans
from compactdiff.text.terms import terms

_CUE = re.compile(
    r"\b(?:never|always|not|don['’]?t|from now|going forward|under no)\b|[不别勿禁永始一务必]|[以今往]后",
    re.IGNORECASE,
)
_OPENS = (
    r"(?:^|[,;:] |[，；：]|\b(?:and|but) )\W*(?:(?:also|please|and|but|so|oh|remember|请|另外|还有|记住)\W*)*"
)
_FOR_GOOD = re.compile(
    rf"""{_OPENS}(?:(?:(?:you|we)\ (?:should|must|can|may)\ |make\ sure\ (?:to|you)\ )?(?:never|always)
          \ (?!mind|\w+(?:ed|[^s]s)\b(?<!embed)(?<!proceed)(?<!exceed))\w
        | (?:you|we)\ must\ not\ | (?:do\ not|don['’]?t)\ ever\ | under\ no\ circumstances)
    | \b(?:from\ now\ on|going\ forward)\b
    | (?:永远|绝对|千万|一律|任何时候都?)(?:不|别) | 严禁 | (?:^|[，。；])禁止 | 绝不 | 一律 | 始终 | 务必
    | (?:^|[，。；])(?:以后|今后|往后|从现在[起开])[^，。]{{0,12}}(?:都|不要|别|不许|必须|统一|只)""",
    re.IGNORECASE | re.VERBOSE,
)
_BAN = re.compile(r"\W*(?:please,? |请)?(?:do not |don['’]?t |不要|不许|不准|不得|勿|别(?![的人]))(.+)", re.I)
_FOR_NOW = re.compile(
    r"\b(?:yet|for now|right now|this time|today|just|for this)\b|先|暂时|现在(?![起开])|这次|本次|今天|急",
    re.IGNORECASE,
)
_NO_BAN = re.compile(
    r"(?:worry|forget|know|think|need|want|care|bother|see|understand)\b|忘|担心|管|客气", re.I
)
_WHATEVER_IS_IN_HAND = re.compile(
    r"\b(?:anything|it|this|that|these|those|them|changes?|code|files?|edits?)\W*(?:$|or\b|and\b)"
    r"|任何|这[个些样么]|那[个些样么]|[改写动]代码|做修改|它",
    re.IGNORECASE,
)
_GIVES_A_REASON = re.compile(
    r"(?:because|since|otherwise|(?:this|that)(?: is|'s) because|the reason)\b|因为|原因|否则|不然|以免", re.I
)
_LIKELY = 0.6
_LONGEST = 400


@lru_cache(maxsize=4096)
def unmistakable_rules(words: str) -> tuple[str, ...]:
    """Of what a user typed, each such sentence, with the next if that gives its reason."""
    if not _CUE.search(words):
        return ()
    lines = [line for line in typed_lines(words) if not line.in_plan and _CUE.search(line.text)]
    found = (
        _with_reason(reading.line.text, reading.statement.text)
        for reading in without_pasted(read_lines(lines))
        if _is_unmistakable(reading.statement.text, reading.statement.chances["rule"])
    )
    return tuple(dict.fromkeys(found))


@lru_cache(maxsize=2**14)
def standing_chance(sentence: str) -> float:
    """How likely a typed sentence is a rule or a decision. It may rank words; it never makes them orders."""
    chances = shipped_model().chances(sentence)
    return chances["rule"] + chances["decision"]


def _is_unmistakable(text: str, chance: float) -> bool:
    """A plain "don't" is as often meant for the step in hand, so it must name what it forbids."""
    if len(text) > _LONGEST or text.endswith(("?", "？", "吗", "呢")) or _FOR_NOW.search(text):
        return False
    if _FOR_GOOD.search(text):
        return chance >= _LIKELY
    ban = _BAN.match(text)
    if not ban or _NO_BAN.match(ban[1]) or _WHATEVER_IS_IN_HAND.search(re.split("[,，;；]", ban[1])[0]):
        return False
    return len(terms(ban[1])) > 1 and chance >= _LIKELY


def _with_reason(line: str, words: str) -> str:
    at = line.find(words)
    for (start, end), (following, last) in pairwise([*sentence_spans(line), (len(line), len(line))]):
        if start <= at and at + len(words) <= end and end - start < _LONGEST:
            has_reason = _GIVES_A_REASON.match(line, following) and last - start < _LONGEST
            return line[start : last if has_reason else end]
    return words
