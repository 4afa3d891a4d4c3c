"""The facts and messages that the page's scripts draw, already worded and packed."""

import zlib
from base64 import b64encode
from collections.abc import Sequence
from typing import Any

import msgspec

from compactdiff.context.report import (
    CompactionReport,
    Contexts,
    Finding,
    JudgedFact,
    MessageChange,
    MessageText,
    Report,
)
from compactdiff.render import wording
from compactdiff.render.digest import Episode
from compactdiff.render.html.parts import compare_words
from compactdiff.render.html.story import (
    Said,
    at_their_worst,
    consequences,
    contexts_of,
    conversation,
    identity,
    name_of,
    repeated,
)

_Json = dict[str, Any]
_GROUPS = ("Your instructions", "Open work", "Decisions", "Edited files", "Remarks", "Details")
_GROUP_OF_KIND = {"request": "Open work", "todo": "Open work", "decision": "Decisions"}


def pack(report: Report, story: Sequence[Episode], rest: Sequence[MessageText]) -> str:
    """JSON, deflated and in base64: a fraction of the log's size, and with no character that HTML reads."""
    messages = _Messages()
    data = {
        "marks": wording.MARKS,
        "groups": _GROUPS,
        "episodes": [_episode(episode, number, messages) for number, episode in enumerate(story)],
        "facts": _facts(report, story, messages),
        "conversation": [_conversation_row(row, messages) for row in conversation(story, rest)],
        "messages": messages.table,
    }
    return b64encode(zlib.compress(msgspec.json.encode(data))).decode()


class _Messages:
    """Each message once, however many contexts hold it."""

    def __init__(self) -> None:
        self.table: list[_Json] = []
        self._numbers: dict[object, int] = {}

    def number(self, message: MessageText) -> int:
        if (key := identity(message)) not in self._numbers:
            self._numbers[key] = len(self.table)
            turn, line = message.turn and f"turn {message.turn}", message.line and f"line {message.line}"
            where = wording.joined(turn, line, wording.count(message.tokens, "token"))
            self.table.append(
                {"role": message.role, "voice": message.voice, "where": where, "text": message.text}
            )
        return self._numbers[key]


def _episode(episode: Episode, number: int, messages: _Messages) -> _Json:
    """A run lists only what it changed, or the file would grow with the square of the session."""
    before: list[_Json] = []
    after: list[_Json] = []
    for compaction in episode.compactions:
        contexts = contexts_of(compaction)
        placed: dict[int, _Json] = {}
        for change in compaction.messages:
            if change.status != "kept" or not episode.is_run:
                old, new = _rows(change, contexts, messages)
                if old:
                    before.append(old)
                if change.after_index is not None:
                    placed[change.after_index] = new
        after += [placed[index] for index in sorted(placed)]
    first, last = episode.first.index, episode.compactions[-1].index
    return {
        "title": episode.title,
        "label": f"#{first}" + f"–{last}" * episode.is_run if first else "prune",
        "name": name_of(episode, number),
        "isPrune": not first,
        "note": _note(episode),
        "before": before,
        "after": after,
    }


def _conversation_row(row: Said | int, messages: _Messages) -> _Json:
    if isinstance(row, int):
        return {"episode": row}
    return {"message": messages.number(row.message), "status": row.status, "by": row.by}


def _rows(change: MessageChange, contexts: Contexts, messages: _Messages) -> tuple[_Json, _Json]:
    """What shows of one message on either side; empty on a side that does not hold it."""
    old: _Json = {}
    new: _Json = {}
    if change.index is not None:
        old = {"message": messages.number(contexts.before[change.index]), "status": change.status}
    if change.after_index is not None:
        message = msgspec.structs.replace(contexts.after[change.after_index], voice=change.voice)
        new = {"message": messages.number(message), "status": change.status}
    if old and new and change.status != "kept":
        texts = (messages.table[row["message"]]["text"] for row in (old, new))
        for row, twin, pieces in zip((old, new), (new, old), compare_words(*texts), strict=True):
            # JavaScript counts in UTF-16.
            row |= {"twin": twin["message"], "runs": [len(p.encode("utf-16-le")) // 2 for p in pieces]}
    return old, new


def _note(episode: Episode) -> str:
    compaction = episode.first
    return wording.joined(
        wording.tool_output(episode.compactions) if episode.is_run else wording.message_totals(compaction),
        episode.is_run and "only the messages that changed are listed",
        compaction.hidden_summary and f"the summary is {compaction.hidden_summary}",
        not compaction.contexts and "this report holds only the opening of each message",
    )


def _facts(report: Report, story: Sequence[Episode], messages: _Messages) -> list[_Json]:
    """By group; in each, what was lost comes first, and then what matters most."""
    courses: dict[str, dict[int, JudgedFact]] = {}
    for number, episode in enumerate(story):
        for fact in at_their_worst(episode.compactions):
            courses.setdefault(fact.id, {})[number] = fact
    sources: dict[str, int] = {}
    for compaction in report.compactions:
        before = contexts_of(compaction).before
        for fact in compaction.facts:
            if fact.message is not None and fact.id not in sources:
                sources[fact.id] = messages.number(before[fact.message])
    findings = consequences(report)
    return [
        _fact(course, story, findings.get(name, [])) | {"id": name, "source": sources.get(name)}
        for name, course in sorted(courses.items(), key=lambda item: _rank(list(item[1].values())))
    ]


def _rank(course: list[JudgedFact]) -> tuple[object, ...]:
    is_troubled = any(fact.is_gone for fact in course)
    is_done = course[-1].verdict == "superseded"
    return _group(course), not is_troubled, is_done, course[0].role != "user", -course[0].weight


def _group(course: Sequence[JudgedFact]) -> int:
    if any(fact.stands for fact in course):
        return 0
    if course[0].is_instruction:
        return _GROUPS.index("Remarks")
    is_edited = any(fact.action == "edited" for fact in course)
    return _GROUPS.index("Edited files" if is_edited else _GROUP_OF_KIND.get(course[0].kind, "Details"))


def _fact(course: dict[int, JudgedFact], story: Sequence[Episode], findings: list[Finding]) -> _Json:
    records = list(course.values())
    fact = records[0]
    followed = [{"mark": found.severity, "text": found.text, "remedy": found.remedy} for found in findings]
    for record in records:
        followed += [{"mark": "repeated", "text": text, "quote": quote} for text, quote in repeated(record)]
    return {
        "kind": fact.kind,
        "role": fact.role,
        "group": _group(records),
        "text": fact.text,
        "about": wording.about(fact),
        "lineage": wording.lineage(next((r for r in reversed(records) if r.newly_lost), records[-1])),
        "steps": [_step(record, story[number].first, number) for number, record in course.items()],
        "followed": followed,
    }


def _step(fact: JudgedFact, compaction: CompactionReport, episode: int) -> _Json:
    return {
        "verdict": fact.verdict,
        "isNew": fact.newly_lost,
        "isRepeated": bool(repeated(fact)),
        "evidence": fact.evidence,
        "grounds": _grounds(fact, compaction),
        "method": wording.joined(fact.reason, f"decided by: {fact.method}"),
        "episode": episode,
    }


def _grounds(fact: JudgedFact, compaction: CompactionReport) -> str:
    """What to say where there is no evidence to quote."""
    if fact.evidence:
        return ""
    if fact.verdict == "superseded":
        return "It had been withdrawn, replaced or done, so nothing was lost."
    if fact.verdict == "unknown" and compaction.hidden_summary:
        return f"The summary is {compaction.hidden_summary}, so it cannot be read."
    if fact.verdict == "unknown":
        return "The evidence does not decide."
    if not fact.is_gone:
        return "The model was still sent it."
    if compaction.summary is None:
        return "No message that was kept states it, and there is no summary."
    return "Neither the summary nor a message that was kept states it."
