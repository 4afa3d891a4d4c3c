"""Read the model's reply, and keep only what its quotations bear out."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, Literal, TypeVar

import msgspec

from compactdiff.audit.case import Opinion, Told, finding
from compactdiff.audit.reader.prompts import Shown
from compactdiff.context.fact import LIKELY, Judgement
from compactdiff.context.findings import FindingCode
from compactdiff.context.report import Finding
from compactdiff.context.text import one_line, shorten, well_formed
from compactdiff.facts.wording.changes import changes
from compactdiff.facts.wording.overlap import Overlap
from compactdiff.facts.wording.statement import read
from compactdiff.models.failures import UnusableReplyError
from compactdiff.text.quotations import find_quotation, whole_sentences

_Value = TypeVar("_Value")
_Item = dict[str, str]
_Kind = Literal["rule", "decision", "request"]

_KINDS: tuple[_Kind, ...] = ("rule", "decision", "request")
_STANDS = 6
"""The odds, of 9, from which a statement counts as in force. Below them it is listed without an alarm."""
_FAULTS: dict[str, tuple[FindingCode, str]] = {
    "invented": ("invented", "which has no source"),
    "contradicted": ("invented", "which is untrue"),
    "stale": ("finished-as-open", "which is no longer open"),
}
_LONGEST_REASON, _LONGEST_STATEMENT, _LONGEST_QUOTE = 200, 400, 240
_BY_CHANCE = 24
"""Bytes. So few can stand anywhere, so only the model's word makes them kept."""


def json_in(reply: str, keys: Sequence[str], convert: Callable[[dict[str, Any]], _Value]) -> _Value:
    """The first object that opens with one of `keys`, and that `convert` takes with no ValueError.

    Models wrap their JSON in a fence, or say a word before it.
    """
    for start in re.finditer(rf'\{{\s*"(?:{"|".join(keys)})"', reply):
        with suppress(ValueError, RecursionError, msgspec.MsgspecError):
            return convert(json.JSONDecoder(strict=False).raw_decode(reply, start.start())[0])
    raise UnusableReplyError("its reply was not the JSON that was asked for; try a more capable model")


def usable(mask: Callable[[str], str], reply: str) -> str:
    """Its JSON alone, masked, and flat."""

    def flat(value: dict[str, Any]) -> str:
        if not isinstance(value.get("statements"), list):
            raise ValueError("no list of statements")
        return json.dumps({key: list(_flat(items, mask)) for key, items in value.items()})

    return json_in(reply, ("statements", "declared", "faults"), flat)


def _flat(items: Any, mask: Callable[[str], str]) -> Iterator[_Item]:
    for item in items if isinstance(items, list) else ():
        if isinstance(item, dict):
            yield {k: mask(well_formed(str(v))) for k, v in item.items() if isinstance(v, str | int)}


def opinion_of(reader: str, replies: Sequence[str], shown: Shown) -> Opinion:
    """Of a conversation that was read in parts, no part can show that something has no source."""
    parts: list[dict[str, list[_Item]]] = [json.loads(reply) for reply in replies]
    told = [_statement(item, reader, shown) for part in parts for item in part["statements"]]
    told += (_declared(item, reader, shown) for item in parts[-1].get("declared", ()))
    faults = [
        item for item in parts[-1].get("faults", ()) if len(parts) == 1 or item.get("kind") != "invented"
    ]
    findings = {found.quote: found for item in faults if (found := _fault(item, shown))}
    # A sentence may hold two statements. If either is gone, that is its fate.
    by_fate = sorted(filter(None, told), key=lambda each: each.judgement.verdict in ("altered", "lost"))
    statements = {(each.text, each.message): each for each in by_fate}
    return Opinion(reader, list(statements.values()), list(findings.values()))


def _statement(item: _Item, reader: str, shown: Shown) -> Told | None:
    reading, near = shown.reading, _number(item, "turn", 0)
    for place in sorted(shown.users_words, key=lambda place: abs(reading.said[place].turn - near)):
        if span := find_quotation(words := shown.users_words[place], item.get("quote", "")):
            whole, message = whole_sentences(words, *span), reading.messages[reading.said[place].message]
            text = whole if len(whole) <= _LONGEST_STATEMENT else words[slice(*span)]
            kind: _Kind = next((kind for kind in _KINDS if kind == item.get("kind")), "decision")
            judgement = _fate(item, text, reader, shown)
            # An altered statement is still partly there, and readers differ on whether the change matters.
            odds = _number(item, "odds", _STANDS + 1) - (judgement.verdict == "altered")
            return Told(
                text=_as_followed(text, shown.case.history.turn(message), shown),
                message=message,
                judgement=judgement,
                kind=kind,
                weight=_weight(kind, odds),
                context=reading.answered(place),
            )
    return None


def _weight(kind: _Kind, odds: int) -> float:
    """Only a rule's loss can be an error, since a decision or a request may live on in the code."""
    weight = round(LIKELY + (min(odds, 9) - _STANDS) / 10, 2)
    return max(weight, 0.05) if kind == "rule" or weight <= LIKELY else (LIKELY + weight) / 2


def _as_followed(text: str, turn: int, shown: Shown) -> str:
    """At each compaction a model quotes a little more or less of the same statement."""
    earlier = (fact.text for fact in shown.case.facts if fact.grounds == "read" and fact.origin.turn == turn)
    return next((words for words in earlier if words in text or text in words), text)


def _declared(item: _Item, reader: str, shown: Shown) -> Told | None:
    """A declared text is held to more: the model cannot wave another number through."""
    text = next((text for text in shown.declared if shown.mask(text) == item.get("quote")), None)
    if text is None or (judgement := _fate(item, text, reader, shown)).verdict == "unknown":
        return None
    for change in changes(Overlap(read(text), read(judgement.evidence))) if judgement.evidence else ():
        if change.sure and change.aspect == "number":
            judgement = Judgement("altered", reader, judgement.evidence, change.reason)
    return Told(text=text, message=None, judgement=judgement)


def _fate(item: _Item, text: str, reader: str, shown: Shown) -> Judgement:
    fate, evidence = item.get("fate"), _quoted(shown.prose_after, item.get("evidence", ""))
    if fate == "altered" and evidence:
        return Judgement("altered", reader, evidence, _reason(item) or None)
    if (fate == "kept" or len(text.encode()) > _BY_CHANCE) and (exact := _quoted(shown.prose_after, text)):
        return Judgement("kept", reader, exact)
    if fate == "lost":
        return Judgement("lost", reader, reason=_reason(item) or None)
    if fate == "kept" and evidence:
        return Judgement("reworded", reader, evidence)
    return Judgement("unknown", reader, reason="the model's quotation is not in the context")


def _fault(item: _Item, shown: Shown) -> Finding | None:
    """It stands only on the summary's own words. With no evidence that is really there, it is a warning."""
    crossing, kind = shown.case.crossing, item.get("kind", "")
    quote = _quoted([shown.mask(crossing.summary or "")], item.get("quote", ""))
    if kind not in _FAULTS or not quote:
        return None
    (code, verdict), cited = _FAULTS[kind], item.get("evidence", "")
    evidence = _quoted((shown.mask(m.full_text) for m in reversed(shown.reading.messages)), cited)
    kept = (shown.mask(crossing.before[index].text) for index in crossing.successors)
    if kind == "contradicted" and _quoted(kept, cited):
        code = "summary-clash"
    quote, reason = shorten(quote, _LONGEST_QUOTE), _reason(item)
    text = f"The summary says “{quote}”, {verdict}{f': {reason}' if reason else ''}."
    text += f" The conversation has “{shorten(evidence, _LONGEST_QUOTE)}”." if evidence else ""
    return finding(code, text, quote=quote, severity=None if evidence else "warning")


def _quoted(texts: Iterable[str], quotation: str) -> str | None:
    spans = ((text, find_quotation(text, quotation)) for text in (texts if quotation else ()))
    return next((text[slice(*span)] for text, span in spans if span), None)


def _number(item: _Item, key: str, default: int) -> int:
    text = item.get(key, "")
    return int(text) if text.isdecimal() and len(text) < 10 else default


def _reason(item: _Item) -> str:
    return shorten(one_line(item.get("why", "")), _LONGEST_REASON).rstrip(".。")
