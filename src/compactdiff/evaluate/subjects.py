"""The ledger of each kind of subject, before the gate has judged it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from compactdiff.audit.report import audit_session
from compactdiff.context.errors import InputError, UnrecognisedInputError
from compactdiff.context.session import Session
from compactdiff.evaluate.assembly import FULL_HISTORY, assemble
from compactdiff.evaluate.compactor import Compactor, Trial
from compactdiff.evaluate.fetching import LogRecall
from compactdiff.evaluate.results import Ledger
from compactdiff.evaluate.tally import Plan, Tally, tally, without_copies
from compactdiff.formats.discovery import files_below
from compactdiff.formats.logs import is_compacted, read_sessions
from compactdiff.formats.source import Source

_UNREAD = "Nothing could be judged: no log that could be read has a compaction. See the warnings."


def session_ledger(session: Session, plan: Plan) -> Ledger:
    counted = _tally(session, plan)
    return assemble(counted.title, "session", [counted], plan, session.warnings)


def compactor_ledger(compactor: Compactor, trials: Sequence[Trial], plan: Plan) -> Ledger:
    name = getattr(compactor, "__name__", type(compactor).__name__)
    stalls = [f"The test is void: {t.stalled}." for t in trials if t.stalled]
    tallies = [trial.tally for trial in trials]
    return assemble(name, "compactor", tallies, plan, [FULL_HISTORY] if stalls else [], stalls)


def logs_ledger(
    places: Sequence[Path], plan: Plan, progress: Callable[[int, int], None] = lambda done, total: None
) -> Ledger:
    """Every compacted session in these logs and folders, once. A log that was named must be readable."""
    plan = replace(plan, prober=None)
    paths = list(dict.fromkeys(_files(places)))
    tallies: list[Tally] = []
    warnings: list[str] = []
    for done, path in enumerate(paths, 1):
        try:
            source = Source.open(path)
            tallies += [_tally(session, plan) for session in read_sessions(source) if is_compacted(session)]
            warnings += [f"{path}: {warning}" for warning in source.warnings]
        except InputError as error:
            if path in places:
                raise
            if not isinstance(error, UnrecognisedInputError):
                warnings.append(str(error))
        progress(done, len(paths))
    title = str(places[0]) if len(places) == 1 else f"{len(paths):,} logs"
    voids = [_UNREAD] if warnings and not tallies else []
    return assemble(title, "sessions", without_copies(tallies), plan, warnings, voids)


def _files(places: Iterable[Path]) -> Iterator[Path]:
    for place in places:
        yield from sorted(files_below(place)) if place.is_dir() else [place]


def _tally(session: Session, plan: Plan) -> Tally:
    report = audit_session(session, plan.settings, "none")
    return tally(session, report, plan, LogRecall(session))
