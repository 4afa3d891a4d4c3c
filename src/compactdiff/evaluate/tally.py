"""Measure one session, or one trial of a compactor. A ledger adds tallies up."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import asdict, replace

from compactdiff.audit.crossing import Crossing, cross_all
from compactdiff.audit.history import History
from compactdiff.audit.judges.base import Literals
from compactdiff.audit.measures import loss_terms, was_at_stake
from compactdiff.audit.privacy import Mask, Masking
from compactdiff.config.settings import Settings
from compactdiff.context.errors import InputError
from compactdiff.context.fact import SURVIVED, FactKind
from compactdiff.context.message import Message
from compactdiff.context.report import Cause, CompactionReport, JudgedFact, Report
from compactdiff.context.session import Session
from compactdiff.evaluate.probes import Prober, Question, fill_the_blank
from compactdiff.evaluate.results import Fetch, Figures, Keyword, KeywordSource, PlacedFinding, Probe
from compactdiff.evaluate.stand_in import is_by_stand_in
from compactdiff.models.chat import ChatModel, chat_model

_DETAILS = ("name", "value", "entity")
_MOST_FETCHED = 1000  # Each is a search of the originals.


class Plan(NamedTuple):
    """What to measure. `keywords` and `keep` must be in the history; those of the settings may be."""

    settings: Settings
    keywords: Sequence[str]
    keep: Sequence[str]
    masking: Masking
    prober: Prober | None


def make_plan(
    settings: Settings,
    keywords: Iterable[str],
    keep: Iterable[str],
    masking: Masking = "secrets",
    probes: int = 0,
    model: ChatModel | None = None,
    judge_model: ChatModel | None = None,
) -> Plan:
    model = (model or chat_model(settings.model)) if probes > 0 else None
    prober = Prober(model, judge_model or model, settings.model.window, probes) if model else None
    keywords, keep = ((texts,) if isinstance(texts, str) else tuple(texts) for texts in (keywords, keep))
    if not all(isinstance(keyword, str) and keyword.strip() for keyword in keywords):
        raise InputError("a keyword is blank or not a string; give the words to look for")
    return Plan(settings.keeping(keep), [keyword.strip() for keyword in keywords], keep, masking, prober)


class Tried(Struct, frozen=True):
    """A fact that got a verdict. Only a lost instruction keeps its words, as a server holds thousands."""

    kind: FactKind
    is_lost: bool
    text: str = ""
    id: str = ""


class Tally(Struct, frozen=True):
    """Its text is masked. `compactions` leaves out a log's prunes."""

    title: str
    path: str | None
    cwd: str | None
    marks: tuple[int, ...]
    """One for each compaction, and the same in any copy of the log."""
    facts: tuple[Tried, ...]
    findings: tuple[PlacedFinding, ...]
    compactions: tuple[Figures, ...] = ()
    keywords: tuple[Keyword, ...] = ()
    probes: tuple[Probe, ...] = ()
    recall: tuple[Fetch, ...] = ()
    not_fetched: int = 0
    """Lost items for which no fetch was tried."""


@dataclass(frozen=True)
class _Step:
    """A compaction with its report."""

    crossing: Crossing
    report: CompactionReport

    @property
    def sent(self) -> tuple[Message, ...]:
        return (*self.crossing.reloaded, *self.crossing.compaction.after)

    @cached_property
    def before(self) -> Literals:
        return Literals(self.crossing.before)

    @cached_property
    def after(self) -> Literals:
        return Literals(self.sent)


def tally_of(report: Report, compactions: Sequence[CompactionReport], cwd: str | None) -> Tally:
    """As much as a report tells. Marks go by content, as a session's id may come from its file's name."""
    contents = (
        (c.time or tuple(message.preview for message in c.messages), c.summary, c.provider_tokens_before)
        for c in report.compactions
        if c.index
    )
    facts = (
        Tried(f.kind, True, f.text, f.id) if f.stands and f.newly_lost else Tried(f.kind, f.newly_lost)
        for compaction in compactions
        for f in filter(was_at_stake, compaction.facts)
    )
    title, marks = report.title or report.session, tuple(map(hash, contents))
    return Tally(title, report.path, cwd, marks, tuple(facts), tuple(_findings(report)))


def without_copies(tallies: Sequence[Tally]) -> list[Tally]:
    """Of logs that hold the same compactions the fullest is kept, unless another goes on from them."""
    outgrown = {counted.marks[:size] for counted in tallies for size in range(len(counted.marks))}
    fullest: dict[tuple[int, ...], Tally] = {}
    for counted in sorted(tallies, key=lambda t: (-len(t.facts), -len(t.findings))):
        fullest.setdefault(counted.marks, counted)
    return [t for t in tallies if not t.marks or (t.marks not in outgrown and fullest[t.marks] is t)]


def tally(
    session: Session,
    report: Report,
    plan: Plan,
    fetch: Callable[[str], bool] | None,
    planted: Sequence[Question] = (),
) -> Tally:
    """`report` is the session's, unmasked. `planted` holds the question for each planted keyword."""
    crossings = cross_all(session.compactions)
    history = History(crossings).messages
    every = [_Step(*pair) for pair in zip(crossings, report.compactions, strict=True)]
    steps = [step for step in every if step.crossing.compaction.kind != "prune"]
    keywords = _keywords(steps, plan, planted, session.id)
    counted = tally_of(report, [step.report for step in steps], session.cwd)
    instructions = [fact.text for fact in counted.facts if fact.text]
    lost = list(dict.fromkeys(instructions + [keyword.text for keyword in keywords if keyword.is_lost]))
    fetches = [Fetch(text=t, session=session.id, fetched=fetch(t)) for t in lost[:_MOST_FETCHED] if fetch]
    counted = replace(
        counted,
        compactions=tuple(_figures(step.report, session.id) for step in steps),
        keywords=keywords,
        probes=_probes(plan.prober, keywords, planted, history, steps, session.id),
        recall=tuple(fetches),
        not_fetched=len(lost) - len(fetches),
    )
    return Mask(plan.masking, history).values(counted)


def _keywords(
    steps: list[_Step], plan: Plan, planted: Sequence[Question], session: str
) -> tuple[Keyword, ...]:
    own = dict.fromkeys([*plan.keywords, *plan.settings.watch.keywords])
    sources: dict[str, KeywordSource] = dict.fromkeys(own, "own")
    sources |= {question.expected: "planted" for question in planted if question.expected not in own}
    literal = [_follow_keyword(text, source, steps, session) for text, source in sources.items()]
    judged = [k for k in _follow_facts(steps, session) if k.source == "own" or not planted]
    judged = [keyword for keyword in judged if keyword.text not in own]
    required = {*plan.keywords, *plan.keep, *(question.expected for question in planted)}
    return tuple(k for k in literal + judged if steps and (k.in_history or k.text in required))


def _figures(compaction: CompactionReport, session: str) -> Figures:
    shared = {name: value for name, value in asdict(compaction).items() if name in Figures.__struct_fields__}
    lost, decided = loss_terms(compaction.facts)
    return Figures(session=session, facts_lost=lost, facts_decided=decided, **shared)


def _findings(report: Report) -> Iterator[PlacedFinding]:
    for compaction in report.compactions:
        lines = {fact.id: fact.origin.line for fact in compaction.facts}
        for found in compaction.findings:
            line = lines.get(found.fact or "") or compaction.line
            yield PlacedFinding(
                **asdict(found),
                session=report.session,
                path=report.path,
                line=line,
                compaction=compaction.index,
            )


def _probes(
    prober: Prober | None,
    keywords: Sequence[Keyword],
    planted: Sequence[Question],
    history: Sequence[Message],
    steps: Sequence[_Step],
    session: str,
) -> tuple[Probe, ...]:
    """The user's own keywords come first. A summary that cannot be read cannot be shown to a model."""
    if not prober or not steps or steps[-1].report.hidden_summary:
        return ()
    originals = [message for message in history if message.voice != "summary"]
    prepared = {question.expected: question for question in planted}
    chosen = sorted((k for k in keywords if k.in_history), key=lambda k: k.source != "own")[: 4 * prober.most]
    questions = [q for k in chosen if (q := prepared.get(k.text) or fill_the_blank(k.text, originals))]
    mask = Mask("secrets", history)
    questions = [Question(mask(q.text), q.expected) for q in questions if mask(q.expected) == q.expected]
    full, compacted = (
        "\n\n".join(f"{message.role}: {mask(message.full_text)}" for message in context)
        for context in (originals, steps[-1].sent)
    )
    return tuple(prober.probe(questions, full, compacted, session))


# Follow keywords through the compactions.


def _follow_keyword(text: str, source: KeywordSource, steps: Sequence[_Step], session: str) -> Keyword:
    """Look for the words themselves, in any case but not inside a longer word."""
    start = next((number for number, step in enumerate(steps) if step.before.find(text)), len(steps))
    faced = steps[start:]
    sent = tuple(_is_sent(text, step) for step in faced)
    cause = _cause(faced[sent.index(False)]) if sent[-1:] == (False,) else None
    return Keyword(text=text, source=source, session=session, in_history=bool(faced), sent=sent, cause=cause)


def _follow_facts(steps: Sequence[_Step], session: str) -> Iterator[Keyword]:
    """The protected texts, and the names and values that the user typed, by the audit's verdicts."""
    verdicts: dict[str, dict[int, JudgedFact]] = defaultdict(dict)
    for number, step in enumerate(steps):
        for fact in step.report.facts:
            if fact.kind == "protected" or (fact.kind in _DETAILS and fact.role == "user"):
                verdicts[fact.id][number] = fact
    for by_step in verdicts.values():
        facts = list(by_step.values())
        if all(fact.verdict != "superseded" for fact in facts):
            sent = tuple(_verdicts_since_said(by_step, len(steps)))
            yield Keyword(
                text=facts[0].text,
                source="own" if facts[0].kind == "protected" else "found",
                session=session,
                in_history=bool(sent),
                sent=sent,
                cause=next(filter(None, (f.cause for f in facts)), None) if sent[-1:] == (False,) else None,
            )


def _is_sent(text: str, step: _Step) -> bool | None:
    if step.after.find(text):
        return True
    return None if step.report.hidden_summary else False


def _cause(step: _Step) -> Cause | None:
    """With any other summariser, nothing here can tell what it was shown."""
    if is_by_stand_in(step.report.summary):
        return "never-shown"
    return "cut" if step.report.kind in ("trim", "clear") else None


def _verdicts_since_said(by_step: dict[int, JudgedFact], steps: int) -> Iterator[bool | None]:
    """The audit stops following a detail once it is gone, so the last verdict stands."""
    said = (n for n, fact in by_step.items() if fact.message is not None or fact.verdict != "unknown")
    verdict = "unknown"
    for number in range(next(said, steps), steps):
        verdict = by_step[number].verdict if number in by_step else verdict
        yield None if verdict == "unknown" else verdict in SURVIVED
