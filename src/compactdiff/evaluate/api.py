"""`compactdiff.ledger`: measure each kind of subject, and add its tallies up to six checks for the gate."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Final

from compactdiff.audit.privacy import Mask, Masking
from compactdiff.audit.report import audit_session
from compactdiff.config.loading import Config, load_settings
from compactdiff.context.errors import InputError, UnrecognisedInputError
from compactdiff.context.findings import EXPLANATIONS
from compactdiff.context.session import Session
from compactdiff.context.text import shorten
from compactdiff.evaluate import results
from compactdiff.evaluate.compactor import Compactor, run_trials
from compactdiff.evaluate.gate import Gate
from compactdiff.evaluate.habits import find_habits
from compactdiff.evaluate.probes import Recall, log_recall
from compactdiff.evaluate.results import (
    FULL_HISTORY,
    Check,
    CheckName,
    Figures,
    Keyword,
    Ledger,
    PlacedFinding,
    Subject,
    rate,
)
from compactdiff.evaluate.scenarios import Scenario
from compactdiff.evaluate.tally import Plan, Tally, make_plan, tally, without_copies
from compactdiff.formats.discovery import files_below
from compactdiff.formats.inputs import load_session
from compactdiff.formats.logs import is_compacted, read_sessions
from compactdiff.formats.source import Source
from compactdiff.models.chat import ChatModel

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
    gate = Gate.of(settings.gate, fail_on, max_loss, min_survival, baseline)
    plan = make_plan(settings, keywords, keep, masking, probes, model, judge_model)
    if callable(subject):
        if after is not None:
            raise InputError("a compactor makes its own “after”; give a history with Scenario(history=...)")
        return gate.judge(compactor_ledger(subject, scenario or Scenario(), plan, recall))
    if scenario or recall:
        raise InputError("a scenario and a recall function are for a compactor; give a function, or neither")
    if after is None and isinstance(subject, str | os.PathLike) and os.path.isdir(subject):  # noqa: PTH112
        return gate.judge(logs_ledger([Path(subject)], plan))
    return gate.judge(session_ledger(load_session(subject, after, session), plan))


# The ledger of each kind of subject, before the gate has judged it.

_UNREAD = "Nothing could be judged: no log that could be read has a compaction. See the warnings."


def session_ledger(session: Session, plan: Plan) -> Ledger:
    counted = _tally(session, plan)
    return _assemble(counted.title, "session", [counted], plan, session.warnings)


def compactor_ledger(compactor: Compactor, scenario: Scenario, plan: Plan, recall: Recall | None) -> Ledger:
    trials = run_trials(compactor, scenario, plan, recall)
    name = getattr(compactor, "__name__", type(compactor).__name__)
    stalls = [f"The test is void: {t.stalled}." for t in trials if t.stalled]
    tallies = [trial.tally for trial in trials]
    return _assemble(name, "compactor", tallies, plan, [FULL_HISTORY] if stalls else [], stalls)


def logs_ledger(
    places: Sequence[Path], plan: Plan, progress: Callable[[int, int], None] = lambda done, total: None
) -> Ledger:
    """Every compacted session in these logs and folders, once. A log that was named must be readable."""
    plan = plan._replace(prober=None)
    paths = list(dict.fromkeys(path for place in places for path in sorted(files_below(place))))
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
    return _assemble(title, "sessions", without_copies(tallies), plan, warnings, voids)


def _tally(session: Session, plan: Plan) -> Tally:
    return tally(session, audit_session(session, plan.settings, "none"), plan, log_recall(session))


# Add tallies up.


_ABOUT_A_TEXT = ("-rule", "-protected", "-keyword")
_CAUSES = {"never-shown": " (never shown to the summariser)", "cut": " (cut without a summary)"}


def _assemble(
    title: str,
    subject: Subject,
    tallies: Sequence[Tally],
    plan: Plan,
    warnings: Sequence[str] = (),
    voids: Sequence[str] = (),
) -> Ledger:
    keywords = tuple(keyword for counted in tallies for keyword in counted.keywords)
    if subject == "sessions":  # It is enough that one of them said a keyword.
        said = {keyword.text for keyword in keywords if keyword.in_history}
        keywords = tuple(keyword for keyword in keywords if keyword.in_history or keyword.text not in said)
    compactions = tuple(figures for counted in tallies for figures in counted.compactions)
    probes = tuple(probe for counted in tallies for probe in counted.probes)
    fetches = tuple(fetch for counted in tallies for fetch in counted.recall)
    findings = [found for counted in tallies for found in counted.findings]
    if subject == "compactor":
        findings = _once_each(findings)
    findings += _lost_keywords(keywords, findings, plan)
    control, own = _check_control(keywords), [keyword for keyword in keywords if keyword.source == "own"]
    sizes, ratio = _check_ratio([figures for figures in compactions if figures.ratio is not None])
    mask, is_blind = Mask(plan.masking), results.none_readable(compactions)
    return Ledger(
        title=mask(title),
        subject=subject,
        sessions=len(tallies),
        outcome="void",
        gate=tuple(
            results.Condition("valid", "void", text) for text in voids or _voids(tallies, findings, control)
        ),
        checks=(
            _check_keywords(keywords, is_blind=is_blind),
            control,
            mask.values(_check_probes(probes, plan, subject)),
            sizes,
            _survival("own-keywords", own, "keywords") if own else _not_run("own-keywords", "none was given"),
            _check_recall(fetches, sum(counted.not_fetched for counted in tallies)),
        ),
        curve=() if is_blind else results.survival_curve(keywords),
        ratio=ratio,
        loss_rate=max((c.loss_rate for c in compactions if c.loss_rate is not None), default=None),
        findings=tuple(findings),
        compactions=compactions,
        keywords=keywords,
        probes=probes,
        recall=fetches,
        habits=find_habits(tallies) if subject == "sessions" else None,
        warnings=(*map(mask, warnings), *_warnings(compactions, findings)),
    )


def _once_each(findings: Sequence[PlacedFinding]) -> list[PlacedFinding]:
    """Trials meet the same fault again and again, in other words and at other calls."""
    first: dict[tuple[str, str | None], PlacedFinding] = {}
    for found in findings:
        first.setdefault((found.code, found.quote if found.code.endswith(_ABOUT_A_TEXT) else None), found)
    return list(first.values())


def _lost_keywords(
    keywords: Sequence[Keyword], raised: Sequence[PlacedFinding], plan: Plan
) -> Iterator[PlacedFinding]:
    """One finding for each of the user's keywords, and one for all the planted ones, which are made up."""
    code: Final = "lost-keyword"
    usual = EXPLANATIONS[code]
    if (severity := plan.settings.findings.get(code, usual.severity)) == "off":
        return
    covered = {*plan.settings.keep, *(found.quote for found in raised if found.code == code)}
    groups: dict[str | None, list[Keyword]] = {}
    for keyword in keywords:
        if keyword.source != "found" and keyword.text not in covered:
            groups.setdefault(keyword.text if keyword.source == "own" else None, []).append(keyword)
    for quote, group in groups.items():
        if lost := [keyword for keyword in group if keyword.is_lost]:
            cause = Counter(keyword.cause for keyword in lost).most_common(1)[0][0]
            times = f" in {len(lost)} of {len(group)} runs" if len(group) > 1 else ""
            planted = f"{len(lost)} of {len(group)} planted keywords were lost, such as “{lost[0].text}”"
            text = f"The keyword “{quote}” was lost{times}" if quote else planted
            text += f"{_CAUSES.get(cause or '', '')}."
            remedy = "Show the summariser all that is dropped." if cause == "never-shown" else usual.remedy
            yield PlacedFinding(
                code=code, severity=severity, text=text, quote=quote, remedy=remedy, cause=cause
            )


def _voids(tallies: Sequence[Tally], findings: Sequence[PlacedFinding], control: Check) -> Iterator[str]:
    if control.status == "void":
        yield f"The test is {control.text}. Check its spelling."
    if not any(t.compactions for t in tallies) and not any(f.severity == "error" for f in findings):
        yield "Nothing could be judged: there is no compaction."


def _warnings(compactions: Sequence[Figures], findings: Sequence[PlacedFinding]) -> Iterator[str]:
    if any(found.code == "full-history" for found in findings):
        yield FULL_HISTORY
    if unreadable := sum(figures.hidden_summary is not None for figures in compactions):
        yield f"{unreadable} of {len(compactions)} summaries cannot be read, so what they lost is unknown."


# The six checks.


def _check_keywords(keywords: Sequence[Keyword], *, is_blind: bool) -> Check:
    chosen = [keyword for keyword in keywords if keyword.source != "own"]
    if not chosen:
        return _not_run("keywords", "the user typed no name or value before a compaction")
    what = "planted keywords" if chosen[0].source == "planted" else "names and values that you typed"
    if is_blind:
        kept = sum(keyword.sent[-1:] == (True,) for keyword in chosen)
        why = f"no summary can be read; messages that were kept hold {kept:,} of {len(chosen):,} {what}"
        return _not_run("keywords", why)
    return _survival("keywords", chosen, what)


def _check_control(keywords: Sequence[Keyword]) -> Check:
    found = rate(keyword.in_history for keyword in keywords)
    if found is None:
        return _not_run("control", "there is no keyword")
    if missing := [keyword.text for keyword in keywords if not keyword.in_history]:
        text = f"void: only {found} keywords are in the full history; “{shorten(missing[0], 80)}” is not"
        return Check(name="control", status="void", text=text, rate=found)
    return Check(name="control", status="measured", text=f"{found} keywords are in it", rate=found)


def _check_probes(probes: Sequence[results.Probe], plan: Plan, subject: Subject) -> Check:
    """A question counts only if the model can answer it on the full context."""
    if subject == "sessions":
        return _not_run("probes", "they are run for one session at a time")
    if (prober := plan.prober) is None:
        unset = "no model is set; name one under [model] or in COMPACTDIFF_MODEL"
        return _not_run("probes", "they were turned off" if plan.settings.model.label else unset)
    if prober.trouble or not probes:
        return _not_run("probes", prober.trouble or "there is nothing to ask")
    if failed := prober.failed_controls:
        text = f"unreliable: the judge failed {len(failed)} of its control cases, such as “{failed[0]}”"
        return Check(name="probes", status="unreliable", text=text)
    pairs = list(zip(probes[::2], probes[1::2], strict=True))
    answered = rate(compacted.correct for full, compacted in pairs if full.correct)
    if answered is None:
        return Check(name="probes", status="void", text="void: no answer on the full context could be used")
    on_full = answered.total + answered.unknown
    text = f"{answered} answers stay right after compaction ({on_full} of {len(pairs)} were right before)"
    return Check(name="probes", status="measured", text=text, rate=answered)


def _check_ratio(comparable: Sequence[Figures]) -> tuple[Check, float | None]:
    """And the ratio of all of them together."""
    if not comparable:
        return _not_run("ratio", "no compaction has a size on both sides"), None
    before, after = sum(c.tokens_before for c in comparable), sum(c.tokens_after for c in comparable)
    ratio = round(before / after, 2)
    before, after = before // len(comparable), after // len(comparable)
    names = {"provider": "the provider's count", "estimate": "o200k_base"}
    source = " and ".join(sorted({names[figures.tokens_source] for figures in comparable}))
    change = f"{ratio:.1f}× smaller" if after < before else "no smaller"
    mean = " on average" if len(comparable) > 1 else ""
    text = f"{change}: {before:,} → {after:,} tokens{mean}, by {source}"
    return Check(name="ratio", status="measured", text=text), ratio


def _check_recall(fetches: Sequence[results.Fetch], untried: int) -> Check:
    fetched = rate(fetch.fetched for fetch in fetches)
    if fetched is None:
        return _not_run("recall", "there is no recall function" if untried else "nothing is known to be lost")
    rest = f"; {untried:,} more were not tried" if untried else ""
    text = f"{fetched} lost items could be fetched from the originals{rest}"
    return Check(name="recall", status="measured", text=text, rate=fetched)


def _survival(name: CheckName, keywords: Sequence[Keyword], what: str) -> Check:
    if not all(keyword.in_history for keyword in keywords):
        return Check(name=name, status="void", text="void: a keyword was never said")
    survived = rate(keyword.sent[-1] for keyword in keywords)
    if survived is None:
        return _not_run(name, "the summary cannot be read")
    unknown = f"; {survived.unknown:,} could not be decided" if survived.unknown else ""
    text = f"{survived} {what} are in what the model is sent{unknown}"
    return Check(name=name, status="measured", text=text, rate=survived)


def _not_run(name: CheckName, reason: str) -> Check:
    return Check(name=name, status="not-run", text=f"not run: {reason}")
