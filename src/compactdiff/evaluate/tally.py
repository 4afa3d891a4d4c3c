"""Measure one session, or one trial of a compactor. A ledger adds tallies up."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from msgspec import Struct
from msgspec.structs import asdict

from compactdiff.audit.crossing import cross_all
from compactdiff.audit.history import History
from compactdiff.audit.measures import loss_terms, was_at_stake
from compactdiff.audit.privacy import Mask, Masking
from compactdiff.config.settings import Settings
from compactdiff.context.fact import FactKind
from compactdiff.context.message import Message
from compactdiff.context.report import CompactionReport, Report
from compactdiff.context.session import Session
from compactdiff.evaluate.keywords import Step, follow_facts, follow_keyword
from compactdiff.evaluate.probes import Prober, Question, fill_the_blank, transcript
from compactdiff.evaluate.results import Fetch, Figures, Keyword, PlacedFinding, Probe

_MOST_FETCHED = 1000  # Each is a search of the originals.


@dataclass(frozen=True)
class Plan:
    """What to measure. `keywords` and `keep` must be in the history; those of the settings may be."""

    settings: Settings
    keywords: Sequence[str] = ()
    keep: Sequence[str] = ()
    masking: Masking = "secrets"
    prober: Prober | None = None


class Tried(Struct, frozen=True):
    """A fact that faced a compaction and got a verdict."""

    kind: FactKind
    text: str
    is_instruction: bool
    is_lost: bool
    id: str


class Tally(Struct, frozen=True, kw_only=True):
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


def marks_of(report: Report) -> tuple[int, ...]:
    """By content, as a copy may have another name, and a session's id may come from its file's."""
    return tuple(
        hash(
            (c.time or tuple(message.preview for message in c.messages), c.summary, c.provider_tokens_before)
        )
        for c in report.compactions
        if c.index
    )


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
    every = [Step(*pair) for pair in zip(crossings, report.compactions, strict=True)]
    steps = [step for step in every if step.crossing.compaction.kind != "prune"]
    keywords = _keywords(steps, plan, planted, session.id)
    facts = tuple(fact for step in steps for fact in _tried(step.report))
    lost = _lost(keywords, facts)
    fetches = [Fetch(text=t, session=session.id, fetched=fetch(t)) for t in lost[:_MOST_FETCHED] if fetch]
    counted = Tally(
        title=session.title or session.id,
        path=session.path,
        cwd=session.cwd,
        marks=marks_of(report),
        compactions=tuple(_figures(step.report, session.id) for step in steps),
        facts=facts,
        findings=tuple(_findings(report)),
        keywords=keywords,
        probes=_probes(plan.prober, keywords, planted, history, steps, session.id),
        recall=tuple(fetches),
        not_fetched=len(lost) - len(fetches),
    )
    return Mask(plan.masking, history).values(counted)


def _keywords(
    steps: Sequence[Step], plan: Plan, planted: Sequence[Question], session: str
) -> tuple[Keyword, ...]:
    own = dict.fromkeys([*plan.keywords, *plan.settings.watch.keywords])
    literal = [follow_keyword(text, "own", steps, session) for text in own]
    literal += [
        follow_keyword(q.expected, "planted", steps, session) for q in planted if q.expected not in own
    ]
    judged = [
        k for k in follow_facts(steps, session) if k.text not in own and (k.source == "own" or not planted)
    ]
    required = {*plan.keywords, *plan.keep, *(question.expected for question in planted)}
    return tuple(k for k in literal + judged if steps and (k.in_history or k.text in required))


def _tried(compaction: CompactionReport) -> Iterator[Tried]:
    for fact in compaction.facts:
        if was_at_stake(fact):
            yield Tried(fact.kind, fact.text, fact.stands, fact.newly_lost, fact.id)


def _lost(keywords: Sequence[Keyword], facts: Sequence[Tried]) -> list[str]:
    instructions = [fact.text for fact in facts if fact.is_instruction and fact.is_lost]
    return list(dict.fromkeys(instructions + [keyword.text for keyword in keywords if keyword.is_lost]))


def _figures(compaction: CompactionReport, session: str) -> Figures:
    shared = {
        name: getattr(compaction, name) for name in Figures.__struct_fields__ if hasattr(compaction, name)
    }
    lost, decided = loss_terms(compaction.facts)
    return Figures(session=session, facts_lost=lost, facts_decided=decided, **shared)


def _findings(report: Report) -> Iterator[PlacedFinding]:
    for compaction in report.compactions:
        lines = {fact.id: fact.origin.line for fact in compaction.facts}
        for found in compaction.findings:
            yield PlacedFinding(
                **asdict(found),
                session=report.session,
                path=report.path,
                line=lines.get(found.fact or "") or compaction.line,
                compaction=compaction.index,
            )


def _probes(
    prober: Prober | None,
    keywords: Sequence[Keyword],
    planted: Sequence[Question],
    history: Sequence[Message],
    steps: Sequence[Step],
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
    return tuple(
        prober.probe(questions, transcript(originals, mask), transcript(steps[-1].sent, mask), session)
    )
