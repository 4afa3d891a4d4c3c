"""Choose which of the user's lost words to put back, and write them as one message."""

import re
from collections.abc import Sequence

from compactdiff.context.message import Message
from compactdiff.context.report import CompactionReport, JudgedFact
from compactdiff.context.text import is_mostly_chinese, one_line, shorten
from compactdiff.context.tokens import count_text
from compactdiff.facts.instructions import find_instructions
from compactdiff.integrations.watching.strand import REMINDER_OPENING, Missing
from compactdiff.render import wording
from compactdiff.text.sentences import sentences

_ENGLISH = "What I said earlier, in my own words. It still holds, unless I have said otherwise since:"
_CHINESE = "以下是我之前的原话。除非我后来另有说明，否则仍然有效："
_PROTECTED, _TASK, _INSTRUCTION, _DETAIL = 3, 2, 1, 0
_DETAIL_KINDS = ("entity", "name", "value", "rule")
"""A remark that may not have been meant as a rule counts as a detail."""
_BETWEEN_CLAUSES = re.compile(r"[,;] |[，；]")
_LONGEST_TASK = 600
_MOST_HELD = 200


def still_missing(
    earlier: Sequence[Missing], audited: CompactionReport, before: Sequence[Message], said: dict[str, str]
) -> list[Missing]:
    """The user's words that the context lacks after this compaction, in the order said.

    `said` has, by a fact's id, the words that held it when they left in an earlier compaction.
    """
    facts = [fact for fact in audited.facts if fact.role == "user" or fact.is_instruction]
    judged = {fact.id for fact in facts}
    task = _task(facts, audited, before)
    has_new_task = any(fact.kind == "request" and fact.message is not None for fact in facts)
    held = [m for m in earlier if m.fact not in judged and not (m.rank == _TASK and (task or has_new_task))]
    for fact in filter(lambda fact: _is_missing(fact, audited), facts):
        if fact.is_clear_instruction:
            rank = _PROTECTED if fact.kind == "protected" else _INSTRUCTION
            held.append(_missing(fact, fact.text + wording.about(fact), rank))
        elif fact.kind in _DETAIL_KINDS:
            source = said.get(fact.id) or ("" if fact.message is None else before[fact.message].user_words)
            if words := _statement(fact, source):
                held.append(_missing(fact, words, _DETAIL))
    withdrawn = [f.text for f in facts if f.verdict == "superseded" and f.kind in ("rule", "decision")]
    held = [m for m in held if m.rank != _DETAIL or not any(text in m.text for text in withdrawn)]
    return sorted(_by_worth([*held, *task])[:_MOST_HELD], key=lambda missing: missing.turn)


def write_reminder(missing: Sequence[Missing], budget: int) -> str:
    """As many as fit, chosen by worth and listed in the order said; empty if there are none."""
    is_chinese = is_mostly_chinese(one.text for one in missing)
    opening = f"{REMINDER_OPENING} {_CHINESE if is_chinese else _ENGLISH}"
    room, chosen = budget - count_text(opening), list[Missing]()
    for one in _by_worth(missing):
        if not any(one.text in other.text for other in chosen):
            cost = count_text(f"\n- {one.text}")
            if cost <= room:
                room -= cost
                chosen.append(one)
    lines = [f"- {one.text}" for one in missing if one in chosen]
    return "\n".join([opening, *dict.fromkeys(lines)]) if lines else ""


def _task(facts: Sequence[JudgedFact], audited: CompactionReport, before: Sequence[Message]) -> list[Missing]:
    """The whole message of the latest request, if that is lost and not known to be done."""
    asked = [fact for fact in facts if fact.kind == "request"]
    latest = [fact for fact in asked if fact.origin.turn == asked[-1].origin.turn]
    lost = next((fact for fact in latest if _is_missing(fact, audited)), None)
    if lost is None:
        return []
    text = " ".join(f.text for f in latest) if lost.message is None else before[lost.message].user_words
    return [
        _missing(
            lost, shorten(text, _LONGEST_TASK) if lost.text in text[:_LONGEST_TASK] else lost.text, _TASK
        )
    ]


def _statement(fact: JudgedFact, source: str) -> str | None:
    """The sentence or clause that gives a detail and asks for nothing: an old request would be done again."""
    sentence = next((sentence for sentence in sentences(source) if fact.text in sentence), fact.text)
    clauses = (clause for clause in _BETWEEN_CLAUSES.split(sentence) if fact.text in clause)
    return next((words for words in (sentence, *clauses) if not _asks(words)), None)


def _asks(words: str) -> bool:
    facts = find_instructions([Message("user", words)])
    return words.endswith(("?", "？")) or any(fact.kind == "request" for fact in facts)


def _is_missing(fact: JudgedFact, audited: CompactionReport) -> bool:
    """What an unreadable summary may have lost is put back too."""
    is_hidden = bool(audited.hidden_summary) and fact.verdict == "unknown" and fact.origin.message is not None
    return (fact.is_gone or is_hidden) and not fact.superseded_later


def _missing(fact: JudgedFact, text: str, rank: int) -> Missing:
    return Missing(fact.id, one_line(text), rank, fact.weight, fact.origin.turn or 0)


def _by_worth(missing: Sequence[Missing]) -> list[Missing]:
    """Among equals the earlier wins, so that a full reminder stays as it is, and in the provider's cache."""
    return sorted(missing, key=lambda one: (-one.rank, -one.weight, one.turn))
