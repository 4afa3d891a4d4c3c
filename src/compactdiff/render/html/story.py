"""A session as its page tells it: each fact followed through its episodes, and each message once."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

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
