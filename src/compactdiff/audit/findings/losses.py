"""Findings about facts and watched words that did not cross. A guess at what stands never raises one."""

from collections.abc import Iterator

from compactdiff.audit.case import Case, finding
from compactdiff.config.patterns import matches
from compactdiff.context.fact import LIKELY, SURE, SURVIVED
from compactdiff.context.findings import FindingCode
from compactdiff.context.report import Finding, JudgedFact
from compactdiff.context.text import one_line, shorten

_LONGER_THAN_A_TASK = 1000
_MOST_NAMED = 5


def check_losses(case: Case) -> Iterator[Finding]:
    lost = sorted((fact for fact in case.facts if fact.newly_lost), key=lambda fact: -fact.weight)
    known = [fact for fact in lost if fact.grounds]
    yield from map(_lost_instruction, known)
    if eroded := [fact for fact in known if case.crossing.kind == "summary" and _survived_a_summary(fact)]:
        count = "An instruction" if len(eroded) == 1 else f"{len(eroded)} instructions"
        yield finding(
            "erosion", f"{count} that survived an earlier summary did not survive this one.", fact=eroded[0]
        )
    for fact in lost:
        if fact.in_hand == "request" and not case.opinion:
            may_be_described = len(case.crossing.summary or "") > _LONGER_THAN_A_TASK
            text = f"The request in hand was lost: “{shorten(fact.text, 200)}”"
            text += f", about “{shorten(fact.context, 200)}”" if fact.context else ""
            yield finding("lost-request", text, fact=fact, severity="warning" if may_be_described else None)
        elif fact.in_hand == "job":
            text = f"The job {fact.text} ({fact.context}) was not seen to end, and is no longer known to run."
            yield finding("lost-job", text, fact=fact)
        elif fact.in_hand in ("branch", "ticket"):
            yield finding("lost-state", f"The {fact.in_hand} {fact.text} is no longer named.", fact=fact)
    if edited := [fact.text for fact in lost if fact.action == "edited" and fact.weight >= LIKELY]:
        rest = f" and {len(edited) - _MOST_NAMED} more" if len(edited) > _MOST_NAMED else ""
        text = f"Edited, and no longer named: {', '.join(edited[:_MOST_NAMED])}{rest}."
        yield finding("lost-state", text, quote=edited[0])


def _lost_instruction(fact: JudgedFact) -> Finding:
    codes: dict[str, FindingCode] = {"protected": "lost-protected", "request": "lost-request"}
    change = "was lost" if fact.verdict == "lost" else f"became “{fact.evidence}”"
    reason = f" ({fact.reason})" if fact.reason and fact.verdict == "altered" else ""
    is_sure = fact.grounds in ("declared", "unmistakable", "read") and fact.weight >= SURE
    return finding(
        codes.get(fact.kind, "lost-rule" if fact.verdict == "lost" else "altered-rule"),
        f"“{fact.text}” {change}{reason}.",
        fact=fact,
        severity=None if is_sure else "warning",
    )


def _survived_a_summary(fact: JudgedFact) -> bool:
    return fact.message is None and len(fact.lineage) > 1 and fact.lineage[-2].verdict in SURVIVED


_MOST_FOR_A_PATTERN = 20


def check_watched(case: Case) -> Iterator[Finding]:
    watch, crossing = case.settings.watch, case.crossing
    if not (watch.keywords or watch.patterns) or crossing.compaction.hidden_summary:
        return
    left = "\n".join(message.full_text for message in crossing.changed)
    after = "\n".join(message.full_text for message in (*crossing.reloaded, *crossing.after))
    folded_left, folded_after = _folded(left), _folded(after)
    for keyword in watch.keywords:
        if _folded(keyword) in folded_left and _folded(keyword) not in folded_after:
            yield finding("lost-keyword", f"The watched keyword “{keyword}” was lost.", quote=keyword)
    for pattern in watch.patterns:
        # Matches are compared, not searched for, or INC-44 would pass for kept inside INC-4471.
        kept = set(map(_folded, matches(pattern, after)))
        lost = [text for text in dict.fromkeys(matches(pattern, left)) if _folded(text) not in kept]
        for text in lost[:_MOST_FOR_A_PATTERN]:
            among = f", one of {len(lost)}" if len(lost) > _MOST_FOR_A_PATTERN else ""
            yield finding("lost-keyword", f"“{text}” was lost{among}; it matches {pattern}", quote=text)


def _folded(text: str) -> str:
    return one_line(text).casefold()
