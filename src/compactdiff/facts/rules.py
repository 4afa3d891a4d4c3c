"""Cut what was typed into statements, and tell how far the wording of each shows that it is meant to last."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby, pairwise
from typing import NamedTuple

from compactdiff.context.fact import LIKELY, SURE, Grounds
from compactdiff.context.text import deferred, has_chinese
from compactdiff.facts.ranker import chances, simplified, size_of, standing_chance
from compactdiff.facts.speakers import Line, typed_lines
from compactdiff.text.cues import DONT, REASON
from compactdiff.text.names import names_in
from compactdiff.text.sentences import (
    LIST_ITEM,
    clause_spans,
    length,
    opening_clause,
    sentence_spans,
    sentences,
)
from compactdiff.text.terms import terms

_CUE = deferred(
    rf"never|always|not\b|{DONT}|from now|going forward|under no|rules|constraints"
    r"|[不别勿禁永始一务必]|[以今往]后|规[则矩]|约束"
)
"""Only spares most messages a closer look. Lower case and no anchor make it several times quicker."""
_OPENS = (
    r"(?:^|[,;:] |[，；：]|\b(?:and|but) )\W*(?:(?:also|please|and|but|so|oh|remember|请|另外|还有|记住)\W*)*"
)
_FOR_GOOD = deferred(
    rf"""{_OPENS}(?:(?:(?:you|we)\ (?:should|must)\ |make\ sure\ (?:to|you)\ )?(?:never|always)
          \ (?!mind|\w+(?:ed|[^s]s|\w\wing)\b(?<!embed)(?<!proceed)(?<!exceed))\w
        | (?:you|we)\ must\ not\ | {DONT}\ ever\ | under\ no\ circumstances)
    | \b(?:must|should)\ never\b | \b(?:from\ now\ on|going\ forward)\b
    | (?:永远|绝对|千万|一律|任何时候都?)(?:不|别)(?!要?忘) | 严禁 | (?:^|[，。；])禁止(?!访问) | 绝不 | 一律
    | 始终(?:要|保持|使?用|以) | (?:所有|每[个次条]|任何情况)[^，。]{{0,12}}都(?:不要(?!了)|不[许准得]|别)
    | (?:^|[，。；])(?:以后|今后|往后|从现在[起开])[^，。]{{0,12}}(?:都|不要|别|不许|必须|统一|只)""",
    re.IGNORECASE | re.VERBOSE,
)
_BAN = deferred(rf"\W*(?:please,? |请)?(?:{DONT} |不要|不许|不准|不得|勿|别(?![的人]))(.+)", re.I)
_ANNOUNCES_RULES = deferred(
    r"(?:\W*\w+){0,3}?\W*(?:rules|constraints)\W*|.{0,8}(?:规[则矩]|约束)(?:如下)?\W*", re.IGNORECASE
)
_MUST = deferred(r"\bmust\b|必须|务必|不[许准得]|不允许", re.IGNORECASE)
_FIRM = deferred(
    rf"""{_OPENS}(?:{DONT}|never|always|only|keep|ensure|make\ sure)
        \ (?!need|worr|forget|going|in\ mind)
    | \buse\ [^,]{{1,30}},\ not\b
    | \b(?:should(?:n['’]?t|\ not|\ always)|(?:I|we)\ {DONT}\ want)\b
    | 不要 | 不希望 | 禁止 | 只能 | 一定要 | 确保 | 记住 | (?:^|[，；])(?:别|不能)""",
    re.IGNORECASE | re.VERBOSE,
)
_FOR_NOW = deferred(
    r"\b(?:yet|for now|right now|this time|today|just|for this)\b|先|暂时|现在(?![起开])|这次|本次|今天|急",
    re.IGNORECASE,
)
_NO_BAN = deferred(
    r"(?:worry|forget|know|think|need|want|care|bother|see|understand)\b|忘|担心|管|客气", re.I
)
_WHATEVER_IS_IN_HAND = deferred(
    r"\b(?:anything|it|this|that|these|those|them|changes?|code|files?|edits?)\W*(?:$|or\b|and\b)"
    r"|任何|这[个些样么]|那[个些样么]|[改写动]代码|做修改|它",
    re.IGNORECASE,
)
_GIVES_A_REASON = deferred(rf"{REASON}|since\b", re.IGNORECASE)
_FOR_GOOD_FROM, _BAN_FROM = 0.15, 0.35
"""The least chance of standing: the plainer the wording, the less the ranker has to say."""
_CHINESE_BAN_FROM, _SURE_IN_CHINESE = 0.8, 0.9
"""The ranker has seen few real Chinese messages, and written ones make it too sure."""
_BRIEF = 45
_ONLY_A_TASK = 0.15
_LONGEST = 400


@lru_cache(maxsize=4096)
def unmistakable_rules(words: str) -> tuple[str, ...]:
    """Of what a user typed, each such sentence, with the next if that gives its reason."""
    if not _CUE.search(simplified(words).lower()):
        return ()
    found = (each for each in typed_statements(words) if _is_worded_to_last(each))
    return tuple(dict.fromkeys(_with_reason(each.line.text, each.text) for each in found))


class Statement(NamedTuple):
    text: str
    """A sentence, or some of its clauses."""
    line: Line
    lead_in: str
    """The words that introduce the list it stands in, if any."""
    setting: tuple[str, ...]


@lru_cache(maxsize=1024)
def typed_statements(words: str) -> tuple[Statement, ...]:
    """A rule is parted from the task to which it is chained."""
    return tuple(statements(words, typed_lines(words), _parts_from_its_task))


def grounds_of(statement: Statement) -> Grounds | None:
    """What lets its loss raise an alarm. Both the wording and the ranker must speak for it."""
    text = simplified(statement.text)
    if _is_worded_to_last(statement):
        # 不要 is as often "not like that", said of a detail, so it must name a thing or be ranked high.
        may_be_a_detail = text.startswith(("不要", "别")) and not (names_in(text) or _FOR_GOOD.search(text))
        return None if may_be_a_detail and standing_chance(text) < _CHINESE_BAN_FROM else "unmistakable"
    if not _may_be_a_rule(statement) or _FOR_NOW.search(text):
        return None
    if _MUST.search(text) and length(text) <= _BRIEF:
        return "firm" if standing_chance(text) >= LIKELY else None
    least = _SURE_IN_CHINESE if has_chinese(text) else SURE
    is_firm = (_MUST.search(text) or _FIRM.search(text)) and chances(text, statement.setting).stands >= least
    return "firm" if is_firm else None


def _may_be_a_rule(statement: Statement) -> bool:
    is_open = simplified(statement.text).endswith(("?", "？", "吗", "呢", ":", "："))
    return not (statement.line.in_plan or is_open or len(statement.text) > _LONGEST)


def _is_worded_to_last(statement: Statement) -> bool:
    text = simplified(statement.text)
    if not _may_be_a_rule(statement):
        return False
    if _ANNOUNCES_RULES.fullmatch(simplified(statement.lead_in)):
        return True
    if _FOR_NOW.search(text):
        return False
    if _FOR_GOOD.search(text):
        return standing_chance(text) >= _FOR_GOOD_FROM
    return _is_a_named_ban(text) and standing_chance(text) >= _BAN_FROM


def _is_a_named_ban(text: str) -> bool:
    """A plain "don't" is as often meant for the step in hand, so it must name what it forbids."""
    ban = _BAN.match(text)
    if not ban or _NO_BAN.match(ban[1]) or _WHATEVER_IS_IN_HAND.search(opening_clause(ban[1])):
        return False
    return len(terms(ban[1])) > 1


def _parts_from_its_task(clauses: list[str]) -> list[bool]:
    """Which clauses are no more than a task, if another is likely to stand; in a run-on, all the unlikely."""
    read = [chances(clause) for clause in clauses]
    if sum(map(length, clauses)) > _RUN_ON:
        return [each.stands < _BAN_FROM for each in read]
    has_rule = any(each.stands >= LIKELY for each in read)
    return [has_rule and each.stands < _ONLY_A_TASK and each.asks >= SURE for each in read]


def _with_reason(line: str, words: str) -> str:
    at = line.find(words)
    for (start, end), (following, last) in pairwise([*sentence_spans(line), (len(line), len(line))]):
        if start <= at and at + len(words) <= end and end - start < _LONGEST:
            has_reason = _GIVES_A_REASON.match(line, following) and last - start < _LONGEST
            return line[start : last if has_reason else end]
    return words


# Cut what somebody wrote into statements, each with the setting in which it stands.

_RUN_ON = 250
_LONGEST_SENTENCE = 1_000

Span = tuple[int, int]


def statements(
    message: str, lines: Sequence[Line], apart: Callable[[list[str]], list[bool]] | None = None
) -> list[Statement]:
    """A sentence stays whole, as a rule's reason and scope help to judge it, unless it runs on.

    It is also cut round those of its clauses that `apart` picks.
    """
    found: list[Statement] = []
    lead_in, size = "", size_of(message)
    for line in lines:
        cut = (sentence[:_LONGEST_SENTENCE] for sentence in sentences(line.text))
        said = [part for sentence in cut for part in _parts(sentence, apart)]
        is_item = LIST_ITEM.match(line.text) is not None
        setting = (size, *["item"] * is_item, *["plan"] * line.in_plan)
        if not line.text.startswith("#"):
            found += (Statement(text, line, lead_in if is_item else "", setting) for text in said)
        if not is_item:
            introduces = line.text.startswith("#") or line.text.rstrip("*").endswith((":", "："))
            lead_in = said[-1] if said and introduces else ""
    for at, place in ((0, "first"), (-1, "last")) if len(found) > 1 else ():
        found[at] = found[at]._replace(setting=(*found[at].setting, place))
    return found


def _parts(sentence: str, apart: Callable[[list[str]], list[bool]] | None) -> Iterator[str]:
    clauses = list(clause_spans(sentence))
    picked = apart([sentence[start:end] for start, end in clauses]) if apart and len(clauses) > 1 else []
    for _, run in groupby(clauses, dict(zip(clauses, picked, strict=False)).get):
        yield from (sentence[start:end] for start, end in _packed(sentence, list(run)))


def _packed(sentence: str, clauses: list[Span]) -> Iterator[Span]:
    """Join neighbouring clauses, as far as they stay short of a run-on."""
    start, end = clauses[0]
    for next_start, next_end in clauses[1:]:
        if length(sentence[start:next_end]) > _RUN_ON:
            yield start, end
            start = next_start
        end = next_end
    yield start, end
