"""A session as its page tells it: each fact followed through its episodes, and each message once."""

import zlib
from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec.structs import replace

from compactdiff.context.report import (
    CompactionReport,
    Contexts,
    Finding,
    JudgedFact,
    MessageChange,
    MessageText,
    Report,
    Status,
)
from compactdiff.render import wording
from compactdiff.render.digest import Digest, Episode, digest
from compactdiff.render.html.parts import compare_words

_Json = dict[str, Any]
_GROUPS = ("Your instructions", "Open work", "Decisions", "Edited files", "Remarks", "Details")
_GROUP_OF_KIND = {"request": "Open work", "todo": "Open work", "decision": "Decisions"}


def session_digest(report: Report) -> Digest | None:
    """The whole session taken as one compaction, so that its headline is worded like any other."""
    numbered = [compaction for compaction in report.compactions if compaction.index]
    if not numbered:
        return None
    facts = tuple(at_their_worst(report.compactions))
    findings = [finding for compaction in report.compactions for finding in compaction.findings]
    findings.sort(key=lambda finding: finding.severity != "error")
    whole = replace(numbered[-1], facts=facts, findings=tuple(findings))
    readable = digest(replace(whole, hidden_summary=None))
    hidden = next((c.hidden_summary for c in reversed(numbered) if c.hidden_summary), None)
    if readable.tone == "bad" or not hidden:
        return readable
    return digest(replace(whole, hidden_summary=hidden))


def name_of(episode: Episode, number: int) -> str:
    """For an address: the number of its first compaction, or for prunes their place in the story."""
    return str(episode.first.index or f"prune-{number + 1}")


def consequences(report: Report) -> dict[str, list[Finding]]:
    """By fact, the findings that say more of it than its verdict does."""
    found: dict[str, list[Finding]] = {}
    for compaction in report.compactions:
        for finding in digest(compaction).findings:
            if finding.fact:
                found.setdefault(finding.fact, []).append(finding)
    return found


def repeated(fact: JudgedFact) -> list[tuple[str, str]]:
    """Only a known instruction that was gone had to be repeated. People say much twice."""
    repeats = fact.repeats if fact.stands and fact.is_gone else ()
    return [(f"You had to repeat it {wording.place(again)}: ", again.text) for again in repeats]


def at_their_worst(compactions: Iterable[CompactionReport]) -> list[JudgedFact]:
    """Each fact once: as it was last lost, or else as it last stood, with every time that it was repeated."""
    facts: dict[str, JudgedFact] = {}
    for fact in (fact for compaction in compactions for fact in compaction.facts):
        if earlier := facts.get(fact.id):
            stands = earlier.newly_lost and not fact.newly_lost
            fact = replace(earlier if stands else fact, repeats=earlier.repeats + fact.repeats)
        facts[fact.id] = fact
    return list(facts.values())


# The contexts as one conversation: each message once, in order, with what became of it.


@dataclass
class Said:
    """`status` is the first thing that befell it, and `by` says which compaction did that."""

    message: MessageText
    status: Status | None = None
    by: str | None = None


def conversation(story: Sequence[Episode], rest: Sequence[MessageText]) -> list[Said | int]:
    """A number stands where that episode happened. `rest` holds messages that are in no context."""
    rows: list[Said | int] = []
    context: list[tuple[MessageText, Said]] = []
    for number, episode in enumerate(story):
        stand_ins: set[str] = set()
        for compaction in episode.compactions:
            contexts = contexts_of(compaction)
            before = _continued(context, contexts.before, rows)
            if compaction is episode.first:
                rows.append(number)
            context = _crossed(compaction, contexts, before, rows, stand_ins)
            following = _continued([], contexts.following, rows)
            context += zip(contexts.following, following, strict=True)
    return rows + [Said(message) for message in rest]


def identity(message: MessageText) -> object:
    """Not its voice, as only the compaction that added a summary may know it for one."""
    return message.role, message.text, message.turn, message.line


def contexts_of(compaction: CompactionReport) -> Contexts:
    """A report without whole messages still has its summary, and the opening of each message."""
    if compaction.contexts:
        return compaction.contexts
    summary = next((m for m in compaction.messages if m.voice == "summary" and m.index is None), None)

    def opening(change: MessageChange, tokens: int) -> MessageText:
        text = (change is summary and compaction.summary) or change.preview
        return MessageText(role=change.role, voice=change.voice, text=text, tokens=tokens)

    after = {m.after_index: m for m in compaction.messages if m.after_index is not None}
    return Contexts(
        before=tuple(opening(m, m.tokens_before) for m in compaction.messages if m.index is not None),
        after=tuple(opening(after[index], after[index].tokens_after) for index in sorted(after)),
    )


def _continued(
    context: Sequence[tuple[MessageText, Said]], messages: Sequence[MessageText], rows: list[Said | int]
) -> list[Said]:
    """The row of each message. Those that the context did not hold yet are added to `rows`."""
    held = defaultdict(list)
    for message, said in reversed(context):
        held[identity(message)].append(said)
    found = []
    for message in messages:
        if not (same := held[identity(message)]):
            same.append(Said(message))
            rows.append(same[0])
        found.append(same.pop())
    return found


def _crossed(
    compaction: CompactionReport,
    contexts: Contexts,
    before: Sequence[Said],
    rows: list[Said | int],
    stand_ins: set[str],
) -> list[tuple[MessageText, Said]]:
    """The context afterwards. New text is added to `rows`, but the same placeholder only once."""
    by = wording.event(compaction.index)
    after = []
    for change in compaction.messages:
        old = None if change.index is None else before[change.index]
        if old and change.status != "kept" and old.status in (None, "added"):
            old.status, old.by = change.status, by
        if change.after_index is None:
            continue
        message = contexts.after[change.after_index]
        new = Said(message, "added", by)
        if not old or (message.text not in old.message.text and message.text not in stand_ins):
            rows.append(new)
            stand_ins.add(message.text)
        after.append((message, old or new))
    return after


# The facts and messages that the page's scripts draw, already worded and packed.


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
