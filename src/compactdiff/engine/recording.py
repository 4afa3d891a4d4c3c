"""The one way by which a compaction becomes known, whoever made it or saw it."""

import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from compactdiff.context.message import Message
from compactdiff.context.report import Report
from compactdiff.store import Store
from compactdiff.store.events import Record
from compactdiff.store.store import swap_states

listeners: list[Callable[[Record], None]] = []
"""Told of each compaction in this process, whatever the level of the log. They must not raise."""

_log = logging.getLogger("compactdiff")


def record_compaction(
    store: Store,
    report: Report,
    notice: str,
    *,
    conversation: str,
    source: str,
    duration: float | None = None,
    overflow_retries: int = 0,
    originals: tuple[Sequence[Message], Sequence[Any]] = ((), ()),
    states: Mapping[str, Any] | None = None,
) -> None:
    """Log the report's one compaction, and store it as an event. It is logged even if the store fails.

    The `originals` and `states` go in the same transaction, since each one waits for the disk.
    """
    [compaction] = report.compactions
    fields = {
        "conversation": conversation,
        "source": source,
        "index": compaction.index,
        "kind": compaction.kind,
        "trigger": compaction.trigger,
        "tokens_before": compaction.tokens_before,
        "tokens_after": compaction.tokens_after,
        "messages_dropped": sum(message.status == "dropped" for message in compaction.messages),
        "facts_lost": sum(fact.newly_lost for fact in compaction.facts),
        "loss_rate": compaction.loss_rate,
        "findings": [finding.code for finding in compaction.findings],
        "duration": duration,
        "overflow_retries": overflow_retries,
        "warnings": report.warnings,
    }
    _log.log(logging.WARNING if report.warnings else logging.INFO, "%s", notice, extra={"compaction": fields})
    event = Record(source=source, duration=duration, overflow_retries=overflow_retries, report=report)
    for listener in tuple(listeners):
        listener(event)
    if states or originals[0]:
        swap_states(store, conversation, states or {}, expected={}, originals=originals, event=event)
    else:
        store.record(
            conversation, report, source=source, duration=duration, overflow_retries=overflow_retries
        )
