"""`compactdiff.ledger`, for each kind of subject."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from compactdiff.audit.privacy import Masking
from compactdiff.audit.report import audit_session
from compactdiff.config.loading import Config, load_settings
from compactdiff.config.settings import Settings
from compactdiff.context.errors import InputError, UnrecognisedInputError
from compactdiff.context.session import Session
from compactdiff.evaluate.assembly import FULL_HISTORY, assemble
from compactdiff.evaluate.baseline import read_baseline
from compactdiff.evaluate.compactor import Compactor, run_trials
from compactdiff.evaluate.gate import Gate
from compactdiff.evaluate.keywords import LogRecall, Recall
from compactdiff.evaluate.probes import Prober
from compactdiff.evaluate.results import Ledger
from compactdiff.evaluate.scenarios import Scenario
from compactdiff.evaluate.tally import Plan, Tally, tally, without_copies
from compactdiff.formats.discovery import files_below
from compactdiff.formats.inputs import load_session
from compactdiff.formats.logs import is_compacted, read_sessions
from compactdiff.formats.source import Source
from compactdiff.models.chat import ChatModel, chat_model

PROBES = 4


def ledger(
    subject: Any,
    after: Any = None,
    *,
    keywords: Iterable[str] = (),
    keep: Iterable[str] = (),
    scenario: Scenario | None = None,
    recall: Recall | None = None,
    model: ChatModel | None = None,
    judge_model: ChatModel | None = None,
    probes: int = PROBES,
    fail_on: str | Iterable[str] | None = None,
    max_loss: float | None = None,
    min_survival: float | None = None,
    baseline: str | os.PathLike[str] | None = None,
    session: str | None = None,
    config: Config = None,
    masking: Masking = "secrets",
) -> Ledger:
    """Measure what compaction costs, and judge that by the gate.

    Args:
        subject: A compactor: a function, sync or async, from OpenAI chat messages to what the model is
            to be sent. Or the path of a log or of a folder of logs, or the first of two snapshots.
        after: The second snapshot.
        keywords: Your own keywords, looked for as they are spelled.
        keep: Texts that must survive, in any wording.
        scenario: The conversations for a compactor.
        recall: For a compactor, a function from a query to the original text; by default its `recall`.
        model: Any `(prompt) -> str` to answer the probes; by default the model of the settings, if any.
        judge_model: The model that grades the answers; by default the same.
        probes: The most questions for each trial or session.
        fail_on: Severities or finding codes, or "never"; by default "error".
        max_loss: The highest loss rate that any compaction may have, from 0 to 1.
        min_survival: The lowest share of keywords that must survive, from 0 to 1.
        baseline: A file from `compactdiff audit --save-baseline`. Only what is new or worse then fails.
        session, config, masking: As for `diff`.

    Raises:
        InputError: If the input cannot be read, or the compactor raises.
    """
    settings = load_settings(config)
    gate = Gate.of(
        settings.gate, fail_on, max_loss, min_survival, read_baseline(baseline) if baseline else None
    )
    plan = make_plan(settings, keywords, keep, masking, make_prober(settings, probes, model, judge_model))
    if callable(subject):
        if after is not None:
            raise InputError("a compactor makes its own “after”; give a history with Scenario(history=...)")
        return gate.judge(compactor_ledger(subject, scenario or Scenario(), plan, recall))
    if scenario or recall:
        raise InputError("a scenario and a recall function are for a compactor; give a function, or neither")
    if after is None and isinstance(subject, str | os.PathLike) and os.path.isdir(subject):  # noqa: PTH112
        return gate.judge(logs_ledger([Path(subject)], plan))
    return gate.judge(session_ledger(load_session(subject, after, session), plan))


def make_plan(
    settings: Settings,
    keywords: Iterable[str],
    keep: Iterable[str],
    masking: Masking = "secrets",
    prober: Prober | None = None,
) -> Plan:
    keywords, keep = ((texts,) if isinstance(texts, str) else tuple(texts) for texts in (keywords, keep))
    if not all(isinstance(keyword, str) and keyword.strip() for keyword in keywords):
        raise InputError("a keyword is blank or not a string; give the words to look for")
    return Plan(settings.keeping(keep), [keyword.strip() for keyword in keywords], keep, masking, prober)


def make_prober(
    settings: Settings, most: int, model: ChatModel | None = None, judge_model: ChatModel | None = None
) -> Prober | None:
    model = (model or chat_model(settings.model)) if most > 0 else None
    return Prober(model, judge_model or model, settings.model.window, most) if model else None


# The ledger of each kind of subject, before the gate has judged it.

_UNREAD = "Nothing could be judged: no log that could be read has a compaction. See the warnings."


def session_ledger(session: Session, plan: Plan) -> Ledger:
    counted = _tally(session, plan)
    return assemble(counted.title, "session", [counted], plan, session.warnings)


def compactor_ledger(compactor: Compactor, scenario: Scenario, plan: Plan, recall: Recall | None) -> Ledger:
    trials = list(run_trials(compactor, scenario, plan, recall))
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
