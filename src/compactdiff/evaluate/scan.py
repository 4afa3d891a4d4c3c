"""List many sessions with their worst losses, on all cores."""

import os
import re
import signal
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from itertools import islice
from multiprocessing import active_children
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from compactdiff.audit.dismissals import without_dismissed
from compactdiff.audit.findings.consequences import rereads
from compactdiff.audit.privacy import Mask, Masking
from compactdiff.audit.trail import Trail
from compactdiff.config.settings import Settings
from compactdiff.context.errors import InputError, UnrecognisedInputError
from compactdiff.context.fact import FactKind, Verdict
from compactdiff.context.session import Session
from compactdiff.context.text import shorten
from compactdiff.formats.discovery import default_logs, files_below
from compactdiff.formats.logs import log_formats, read_sessions
from compactdiff.formats.source import Source
from compactdiff.text.names import names_in
from compactdiff.text.terms import terms

_WORST = 3
_NAME, _TURNS_READ, _TELLING = 80, 5, 3
_ADDRESS = re.compile(r"\S*[/\\]\S*")
_BATCH_BYTES = 2 * 1024**2  # Small files travel together, or messaging costs more than reading them.


class Loss(Struct, frozen=True, kw_only=True):
    """An instruction that is known to stand, and that a compaction lost or altered."""

    compaction: int | None
    kind: FactKind
    verdict: Verdict
    text: str


class ScannedSession(Struct, frozen=True, kw_only=True):
    """`shares_file` says that the path alone does not name the session.

    `title` is the agent's, or else the user's first words. `turns_lost` counts the user's turns whose words
    are gone after the last compaction, and `reread_tokens` what reading files again cost after any.
    """

    id: str
    path: str
    format: str
    title: str | None
    cwd: str | None
    updated: str | None
    parent: str | None
    shares_file: bool = False
    compactions: int
    prunes: int
    unreadable_summaries: int
    instructions_lost: int
    worst_losses: tuple[Loss, ...]
    turns_lost: int = 0
    reread_tokens: int = 0
    is_damaged: bool = False


class Scan(Struct, frozen=True, kw_only=True):
    schema: Literal[1] = 1
    sessions: tuple[ScannedSession, ...]
    warnings: tuple[str, ...]


def scan(
    folder: Path | None, settings: Settings, masking: Masking, progress: Callable[[int, int], None]
) -> Scan:
    """Every session below a folder, or in the agents' default places; the newest first."""
    paths = files_in(existing([folder] if folder else []))
    sessions: list[ScannedSession] = []
    warnings: list[str] = []
    done = 0
    work = partial(_scan_files, settings=settings, masking=masking)
    for size, found in _in_parallel(work, list(_batches(paths))):
        sessions += found.sessions
        warnings += found.warnings
        done += size
        progress(done, len(paths))
    sessions.sort(key=lambda session: (session.updated or "", session.path, session.id), reverse=True)
    return Scan(sessions=tuple(sessions), warnings=tuple(sorted(warnings)))


def existing(places: Sequence[Path]) -> Sequence[Path]:
    for place in places:
        if not place.exists():
            raise InputError(f"{place} does not exist; give a folder of logs, or none for the agents' own")
    return places


def files_in(places: Sequence[Path]) -> list[Path]:
    """No places means the agents' own."""
    found = [path for place in places for path in files_below(place)]
    return found if places else default_logs()


def listed_sessions(source: Source) -> Iterator[Session]:
    """Side work logged inside its parent's file is listed only if it was compacted."""
    for number, session in enumerate(read_sessions(source)):
        if session.compactions or source.is_database or not (number and session.parent):
            yield session


def why_unread(path: Path, error: Exception) -> str:
    unforeseen = f"{path} could not be read ({error!r}); see why with: compactdiff diff {path}"
    return str(error) if isinstance(error, InputError) else unforeseen


def title_from(turns: Iterable[str]) -> str | None:
    """People know an untitled log by what they asked for: the first turn that says something."""
    first = list(islice(turns, _TURNS_READ))
    telling = (turn for turn in first if len(terms(_ADDRESS.sub("", turn[: _NAME * 8]))) >= _TELLING)
    return shorten(next(telling, first[0]), _NAME) if first else None


def _batches(paths: list[Path]) -> Iterator[list[Path]]:
    """The largest first, so that no core is left alone with a big file at the end."""
    sizes = {path: path.stat().st_size for path in paths if path.exists()}
    batch: list[Path] = []
    total = 0
    for path in sorted(sizes, key=lambda path: -sizes[path]):
        batch.append(path)
        total += sizes[path]
        if total >= _BATCH_BYTES:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def _in_parallel(work: Callable[[list[Path]], Scan], batches: list[list[Path]]) -> Iterator[tuple[int, Scan]]:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if (workers := min(cores, len(batches))) <= 1:
        yield from ((len(batch), work(batch)) for batch in batches)
        return
    log_formats()  # Loaded once here, and inherited by the workers where processes fork.
    others = set(active_children())
    # Ctrl-C reaches the workers too; only the parent should answer it.
    pool = ProcessPoolExecutor(workers, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN))
    try:
        sizes = {pool.submit(work, batch): len(batch) for batch in batches}
        yield from ((sizes[future], future.result()) for future in as_completed(sizes))
    except BrokenProcessPool:
        cause = "a worker was killed, most likely for lack of memory"
        raise InputError(f"{cause}; scan fewer logs at once") from None
    except BaseException:
        for worker in set(active_children()) - others:
            worker.terminate()  # It would otherwise finish its log first, which can take a minute.
        raise
    finally:
        pool.shutdown()


def _scan_files(paths: list[Path], settings: Settings, masking: Masking) -> Scan:
    sessions: list[ScannedSession] = []
    warnings = []
    for path in paths:
        found: list[ScannedSession] = []
        try:
            source = Source.open(path)
            for session in listed_sessions(source):
                found.append(_scan_session(session, settings, masking))
            warnings += [f"{path}: {warning}" for warning in source.warnings]
        except UnrecognisedInputError:
            continue
        except Exception as error:  # One log, or one plug-in, must not end the scan of thousands.
            warnings.append(why_unread(path, error))
        sessions += [replace(session, shares_file=len(found) > 1) for session in found]
    return Scan(sessions=tuple(sessions), warnings=tuple(map(Mask(masking), warnings)))


def _scan_session(session: Session, settings: Settings, masking: Masking) -> ScannedSession:
    cases = Trail().follow(session.compactions, replace(settings, judge="cached"), only_instructions=True)
    lost = {
        fact.id: (case.crossing.index, fact)
        for case in without_dismissed(cases, session.cwd)
        for fact in case.facts
        if fact.newly_lost and fact.stands
    }
    worst = sorted(lost.values(), key=lambda loss: (not loss[1].repeats, -loss[1].weight))[:_WORST]
    compactions = sum(case.crossing.index is not None for case in cases)
    messages = cases[0].history.messages if cases else session.messages
    first = [] if session.title else [m.user_words for m in messages if m.user_words][:_TURNS_READ]
    # Looking for secrets is slow, so only the tool output that shares a name with a quotation is read.
    names = names_in(" ".join([*(turn[:_NAME] for turn in first), *(fact.text for _, fact in worst)]))
    telling = (
        m for m in messages if m.user_words or m.role == "system" or any(map(m.text.__contains__, names))
    )
    mask = Mask(masking, telling if first or worst else ())
    scanned = ScannedSession(
        id=session.id,
        path=session.path or "",
        format=session.format,
        title=session.title or title_from(map(mask, first)),
        cwd=session.cwd,
        updated=session.updated,
        parent=session.parent,
        compactions=compactions,
        prunes=len(cases) - compactions,
        unreadable_summaries=sum(compaction.hidden_summary is not None for compaction in session.compactions),
        instructions_lost=len(lost),
        worst_losses=tuple(Loss(compaction=i, kind=f.kind, verdict=f.verdict, text=f.text) for i, f in worst),
        turns_lost=sum(last - first + 1 for case in cases[-1:] for first, last in case.turns.lost),
        reread_tokens=sum(tokens for case in cases for tokens in rereads(case).values()),
        is_damaged=bool(session.warnings),
    )
    return mask.values(scanned)
