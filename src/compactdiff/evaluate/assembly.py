"""Add tallies up to a ledger that is ready for the gate."""

from collections import Counter
from collections.abc import Iterator, Sequence

from compactdiff.audit.privacy import Mask
from compactdiff.context.findings import EXPLANATIONS
from compactdiff.evaluate import checks
from compactdiff.evaluate.habits import find_habits
from compactdiff.evaluate.results import (
    Check,
    Condition,
    Figures,
    Keyword,
    Ledger,
    PlacedFinding,
    Subject,
    none_readable,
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
    control = checks.check_control(keywords)
    mask, is_blind = Mask(plan.masking), none_readable(compactions)
    return Ledger(
        title=mask(title),
        subject=subject,
        sessions=len(tallies),
        outcome="void",
        gate=tuple(Condition("valid", "void", text) for text in voids or _voids(tallies, findings, control)),
        checks=(
            checks.check_keywords(keywords, is_blind=is_blind),
            control,
            mask.values(checks.check_probes(probes, plan.prober, _why_no_probes(subject, plan))),
            checks.check_ratio(compactions),
            checks.check_own_keywords(keywords),
            checks.check_recall(fetches, sum(counted.not_fetched for counted in tallies)),
        ),
        curve=() if is_blind else checks.survival_curve(keywords),
        ratio=checks.overall_ratio(compactions),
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
