"""Findings about the size and shape of the context after a compaction."""

from collections.abc import Iterator

from compactdiff.audit.case import Case, finding
from compactdiff.context.report import Finding
from compactdiff.context.validity import broken_pairs

_STILL_LARGE = 0.8
_WORTH_COMPACTING = 500  # Tokens. Below this, the frame round a summary outweighs any saving.


def check_structure(case: Case) -> Iterator[Finding]:
    crossing = case.crossing
    if crossing.before and not crossing.changed and crossing.compaction.kind is None:
        yield finding(
            "full-history",
            "Nothing was dropped or shortened: “after” may be the stored history, not the request.",
        )
    elif crossing.kind == "summary" and not crossing.compaction.hidden_summary:
        yield from _barely_shrinks(case)
    yield from _broken_pairs(case)


def _barely_shrinks(case: Case) -> Iterator[Finding]:
    """No compaction can shrink the system prompt, so it is left out."""
    crossing = case.crossing
    before = sum(case.count(message) for message in crossing.before if message.role != "system")
    after = sum(
        case.count(message)
        for index, message in enumerate(crossing.after)
        if (message.role != "system" and message.voice != "reloaded") or index in crossing.summary_indices
    )
    provider_before, provider_after = (
        crossing.compaction.provider_tokens_before,
        crossing.compaction.provider_tokens_after,
    )
    # A log that starts in mid-conversation holds less than the provider counted.
    did_shrink = provider_before and provider_after and provider_after < _STILL_LARGE * provider_before
    if before >= _WORTH_COMPACTING and after > _STILL_LARGE * before and not did_shrink:
        yield finding("barely-shrinks", f"The conversation went from about {before:,} tokens to {after:,}.")


def _broken_pairs(case: Case) -> Iterator[Finding]:
    crossing = case.crossing
    if not (broken := list(broken_pairs(crossing.after))):
        return
    already = {pair.call_id for pair in broken_pairs(crossing.before)}
    answered = {message.call_id for message in crossing.before if message.role == "tool"}
    for pair in broken:
        if pair.call_id not in already and (pair.is_result or pair.call_id in answered):
            what, missing = ("result", "call") if pair.is_result else ("call", "result")
            text = f"The tool {what} {pair.call_id} (message {pair.message} after) has lost its {missing}."
            yield finding("broken-tool-pair", text, quote=pair.call_id)
