"""What a compaction gives back."""

import time
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from compactdiff.audit.report import audit_session
from compactdiff.audit.trail import Trail
from compactdiff.context.message import Message
from compactdiff.context.report import Report
from compactdiff.context.session import Compaction, Session, iso_time
from compactdiff.engine.job import Job


@dataclass(frozen=True, eq=False, repr=False)
class Compacted:
    messages: Any
    """The compacted context, in the format and envelope of the input."""
    _job: Job
    _after: tuple[Message, ...]
    conversation: str
    """The name under which the originals are stored, if they are."""
    _trigger: str
    _time: str = field(default_factory=lambda: iso_time(time.time()))

    @property
    def changed(self) -> bool:
        return self._after != self._job.messages

    @property
    def tokens_before(self) -> int:
        return self._job.meter.total(self._job.messages) + self._job.tool_tokens

    @property
    def tokens_after(self) -> int:
        return self._job.meter.total(self._after) + self._job.tool_tokens

    @property
    def warnings(self) -> tuple[str, ...]:
        """What did not go as asked, such as a summariser that failed."""
        return tuple(self._job.warnings)

    @property
    def notice(self) -> str:
        """One line for the end user, in their language."""
        before, after, is_stored = self.tokens_before, self.tokens_after, self._job.is_recallable
        if not self.changed:
            return (
                f"上下文无需压缩（{before:,} tokens）。"
                if self._job.is_chinese
                else f"The context fits as it is ({before:,} tokens)."
            )
        if self._job.is_chinese:
            told = f"上下文已压缩：{before:,} → {after:,} tokens{'，原文可随时取回' if is_stored else ''}。"
        else:
            stored = "; the originals can be recalled" if is_stored else ""
            told = f"Context compacted: {before:,} → {after:,} tokens{stored}."
        return " ".join([told, *self.warnings])

    @cached_property
    def report(self) -> Report:
        """The audit of this compaction, as `diff` gives it. It is worked out on first use."""
        return self._audit(None)

    def _follow(self, trail: Trail) -> Report:
        """Audit it as the next compaction of a conversation. That is then its `report`."""
        report = self.__dict__["report"] = self._audit(trail)
        return report

    def _audit(self, trail: Trail | None) -> Report:
        compaction = Compaction(
            before=self._job.messages, after=self._after, time=self._time, trigger=self._trigger
        )
        session = Session(
            id=self.conversation,
            format="compactdiff",
            compactions=(compaction,) if self.changed else (),
            warnings=self.warnings,
        )
        return audit_session(session, self._job.settings, trail=trail)

    def __repr__(self) -> str:
        return f"<Compacted: {self.notice}>"
