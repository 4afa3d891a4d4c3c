"""Add tallies up to a ledger that is ready for the gate: its six checks, and the survival curve."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from compactdiff.audit.privacy import Mask
from compactdiff.context.findings import EXPLANATIONS
from compactdiff.context.text import shorten
from compactdiff.evaluate.habits import find_habits
from compactdiff.evaluate.probes import Prober
from compactdiff.evaluate.results import (
    Check,
    CheckName,
    Condition,
    Fetch,
    Figures,
    Generation,
    Keyword,
    Ledger,
    PlacedFinding,
    Probe,
    Subject,
    interval,
    none_readable,
    rate,
)
from compactdiff.evaluate.tally import Plan, Tally

_NO_PROBES = "no model is set; name one under [model] or in COMPACTDIFF_MODEL"
_NO_PROBES_FOR_MANY = "they are run for one session at a time"
FULL_HISTORY = (
    "“After” is the full history, so survival proves nothing. If the compactor changes only the view, "
    "give what the model is sent, not what is stored."
)
_ABOUT_A_TEXT = ("-rule", "-protected", "-keyword")
_CAUSES = {"never-shown": " (never shown to the summariser)", "cut": " (cut without a summary)"}


def assemble(
    title: str,
    subject: Subject,
    tallies: Sequence[Tally],
    plan: Plan,
    warnings: Sequence[str] = (),
    voids: Sequence[str] = (),
) -> Ledger:
    keywords = _keywords(tallies, subject)
    compactions = tuple(figures for counted in tallies for figures in counted.compactions)
    probes = tuple(probe for counted in tallies for probe in counted.probes)
    fetches = tuple(fetch for counted in tallies for fetch in counted.recall)
    findings = [found for counted in tallies for found in counted.findings]
    if subject == "compactor":
        findings = _once_each(findings)
    findings += _lost_keywords(keywords, findings, plan)
    control = _check_control(keywords)
    mask, is_blind = Mask(plan.masking), none_readable(compactions)
    return Ledger(
        title=mask(title),
        subject=subject,
        sessions=len(tallies),
        outcome="void",
        gate=tuple(Condition("valid", "void", text) for text in voids or _voids(tallies, findings, control)),
        checks=(
            _check_keywords(keywords, is_blind=is_blind),
            control,
            mask.values(_check_probes(probes, plan.prober, _why_no_probes(subject, plan))),
            _check_ratio(compactions),
            _check_own_keywords(keywords),
            _check_recall(fetches, sum(counted.not_fetched for counted in tallies)),
        ),
        curve=() if is_blind else survival_curve(keywords),
        ratio=_overall_ratio(compactions),
        loss_rate=max((c.loss_rate for c in compactions if c.loss_rate is not None), default=None),
        findings=tuple(findings),
        compactions=compactions,
        keywords=keywords,
        probes=probes,
        recall=fetches,
        habits=find_habits(tallies) if subject == "sessions" else None,
        warnings=(*map(mask, warnings), *_warnings(compactions, findings)),
    )


def _keywords(tallies: Sequence[Tally], subject: Subject) -> tuple[Keyword, ...]:
    """Of many sessions, it is enough that one said a keyword."""
    keywords = [keyword for counted in tallies for keyword in counted.keywords]
    said = {keyword.text for keyword in keywords if keyword.in_history and subject == "sessions"}
    return tuple(keyword for keyword in keywords if keyword.in_history or keyword.text not in said)


def _why_no_probes(subject: Subject, plan: Plan) -> str:
    if subject == "sessions":
        return _NO_PROBES_FOR_MANY
    return "they were turned off" if plan.settings.model.label else _NO_PROBES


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
    explanation = EXPLANATIONS["lost-keyword"]
    severity = plan.settings.findings.get("lost-keyword", explanation.severity)
    if severity == "off":
        return
    covered = {*plan.settings.keep, *(found.quote for found in raised if found.code == "lost-keyword")}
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
            yield PlacedFinding(
                code="lost-keyword",
                severity=severity,
                text=f"{text}{_CAUSES.get(cause or '', '')}.",
                quote=quote,
                remedy="Show the summariser all that is dropped."
                if cause == "never-shown"
                else explanation.remedy,
                cause=cause,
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


# The six checks of a ledger, and the survival curve.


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


def _check_own_keywords(keywords: Sequence[Keyword]) -> Check:
    own = [keyword for keyword in keywords if keyword.source == "own"]
    return _survival("own-keywords", own, "keywords") if own else _not_run("own-keywords", "none was given")


def _check_control(keywords: Sequence[Keyword]) -> Check:
    found = rate(keyword.in_history for keyword in keywords)
    if found is None:
        return _not_run("control", "there is no keyword")
    if missing := [keyword.text for keyword in keywords if not keyword.in_history]:
        text = f"void: only {found} keywords are in the full history; “{shorten(missing[0], 80)}” is not"
        return Check(name="control", status="void", text=text, rate=found)
    return Check(name="control", status="measured", text=f"{found} keywords are in it", rate=found)


def _check_probes(probes: Sequence[Probe], prober: Prober | None, why_not: str) -> Check:
    """A question counts only if the model can answer it on the full context."""
    if prober is None or prober.trouble or not probes:
        return _not_run("probes", why_not if prober is None else prober.trouble or "there is nothing to ask")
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


def _overall_ratio(compactions: Sequence[Figures]) -> float | None:
    comparable = [figures for figures in compactions if figures.ratio is not None]
    after = sum(figures.tokens_after for figures in comparable)
    return round(sum(figures.tokens_before for figures in comparable) / after, 2) if after else None


def _check_ratio(compactions: Sequence[Figures]) -> Check:
    comparable = [figures for figures in compactions if figures.ratio is not None]
    if not comparable:
        return _not_run("ratio", "no compaction has a size on both sides")
    before = sum(figures.tokens_before for figures in comparable) // len(comparable)
    after = sum(figures.tokens_after for figures in comparable) // len(comparable)
    names = {"provider": "the provider's count", "estimate": "o200k_base"}
    source = " and ".join(sorted({names[figures.tokens_source] for figures in comparable}))
    change = f"{_overall_ratio(comparable):.1f}× smaller" if after < before else "no smaller"
    mean = " on average" if len(comparable) > 1 else ""
    text = f"{change}: {before:,} → {after:,} tokens{mean}, by {source}"
    return Check(name="ratio", status="measured", text=text)


def _check_recall(fetches: Sequence[Fetch], untried: int) -> Check:
    fetched = rate(fetch.fetched for fetch in fetches)
    if fetched is None:
        return _not_run("recall", "there is no recall function" if untried else "nothing is known to be lost")
    rest = f"; {untried:,} more were not tried" if untried else ""
    text = f"{fetched} lost items could be fetched from the originals{rest}"
    return Check(name="recall", status="measured", text=text, rate=fetched)


def survival_curve(keywords: Sequence[Keyword]) -> tuple[Generation, ...]:
    """Kaplan and Meier's estimate, as a keyword that was said late faces fewer compactions than the rest."""
    points, share = [], 1.0
    for number in range(max((len(keyword.sent) for keyword in keywords), default=0)):
        faced = [keyword.sent[: number + 1] for keyword in keywords if number < len(keyword.sent)]
        if not (so_far := rate(False not in sent and sent[-1] for sent in faced)):
            continue
        if step := rate(sent[-1] for sent in faced if False not in sent[:-1]):
            share = round(share * step.share, 12)
        elif share:
            break  # Every survivor's session has ended, or cannot be read.
        low, high = interval(share, so_far.count / share if share else so_far.total)
        points.append(Generation(number + 1, replace(so_far, share=share, low=low, high=high)))
    return tuple(points)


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
