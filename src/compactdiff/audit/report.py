"""Audit a session and put the Report together: `compactdiff.diff`."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from compactdiff.audit.case import Case
from compactdiff.audit.changes import describe_contexts, describe_messages, diff_state
from compactdiff.audit.dismissals import without_dismissed
from compactdiff.audit.findings import raise_findings
from compactdiff.audit.measures import loss_by_content_type, loss_rate
from compactdiff.audit.privacy import Mask, Masking
from compactdiff.audit.trail import Trail
from compactdiff.config.loading import Config, load_settings
from compactdiff.config.settings import Settings
from compactdiff.context.report import CompactionReport, Report
from compactdiff.context.session import Session
from compactdiff.formats.inputs import load_session


def diff(
    before: Any,
    after: Any = None,
    *,
    keep: Iterable[str] = (),
    session: str | None = None,
    config: Config = None,
    masking: Masking = "secrets",
) -> Report:
    """Report what was lost between two snapshots, or by each compaction in a log.

    Args:
        before: A list of messages or a request body in any supported format, plain text, or a
            `Path` to one of these. Given alone, it is the path of a log.
        after: The same, after the compaction.
        keep: Texts that must survive. Each gives one fact of kind `protected`.
        session: The id, or the start of the id, of one session in a log that holds several.
        config: A settings file, or its contents as a dict. By default the settings are looked for.
        masking: "secrets" masks keys and passwords, "redact" also e-mail addresses, phone numbers
            and home paths, and "none" nothing.

    Raises:
        InputError: If the input cannot be read.
    """
    settings = load_settings(config).keeping(keep)
    return audit_session(load_session(before, after, session), settings, masking)


def audit_session(
    session: Session,
    settings: Settings,
    masking: Masking = "secrets",
    *,
    with_contexts: bool = False,
    trail: Trail | None = None,
) -> Report:
    """`with_contexts` adds the whole text of every message, for a view that shows it.

    With a `trail`, the session's compactions are the next of that conversation, and it moves on past them.
    """
    cases = (trail or Trail()).follow(session.compactions, settings, goes_on=trail is not None)
    cases = without_dismissed(cases, session.cwd)
    mask = Mask(masking, cases[0].history.messages if cases else ())
    compactions = [_report_compaction(case, mask) for case in cases]
    if with_contexts and cases:
        contexts = describe_contexts([c.crossing for c in cases], cases[0].history, cases[0].count, mask)
        compactions = [replace(c, contexts=each) for c, each in zip(compactions, contexts, strict=True)]
    report = Report(
        session=session.id,
        format=session.format,
        path=session.path,
        title=session.title,
        model=session.model,
        compactions=tuple(compactions),
        limits=session.limits,
        warnings=session.warnings,
    )
    return mask.values(report)


def _report_compaction(case: Case, mask: Mask) -> CompactionReport:
    crossing, facts = case.crossing, case.facts
    compaction = crossing.compaction
    messages = describe_messages(crossing, case.count, mask)
    before, after = compaction.provider_tokens_before, compaction.provider_tokens_after
    is_estimate = not (before and after)
    if not (before and after):
        # One provider's figure beside one estimate would give a meaningless ratio.
        before, after = sum(m.tokens_before for m in messages), sum(m.tokens_after for m in messages)
    # An estimate cannot count a summary that it cannot read.
    has_ratio = after and not (is_estimate and compaction.hidden_summary)
    return CompactionReport(
        index=crossing.index,
        kind=crossing.kind,
        time=compaction.time,
        trigger=compaction.trigger,
        line=compaction.line,
        tokens_before=before,
        tokens_after=after,
        tokens_source="estimate" if is_estimate else "provider",
        provider_tokens_before=compaction.provider_tokens_before,
        provider_tokens_after=compaction.provider_tokens_after,
        ratio=round(before / after, 2) if has_ratio else None,
        # With the summary unread only survivors are decided, and 0% would be a false comfort.
        loss_rate=None if compaction.hidden_summary else loss_rate(facts),
        loss_by_content_type=loss_by_content_type(crossing, messages, facts),
        summary=crossing.summary,
        hidden_summary=compaction.hidden_summary,
        messages=messages,
        facts=tuple(facts),
        findings=raise_findings(case),
        state=diff_state(compaction.state_before, compaction.state_after, mask),
        limits=compaction.limits,
        lost_turns=case.turns.lost,
        reader=case.opinion.reader if case.opinion else None,
    )
