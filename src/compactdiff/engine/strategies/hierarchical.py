"""Recent turns whole, older ones summarised, the oldest outlined."""

from collections.abc import Sequence

from compactdiff.context.message import Message
from compactdiff.engine.handoff.notes import SECTIONS, USER_KINDS, Note
from compactdiff.engine.handoff.past import Past
from compactdiff.engine.handoff.record import Weigh
from compactdiff.engine.job import Job
from compactdiff.engine.plan import make_plan
from compactdiff.engine.strategies.base import BaseCompactor

_WHOLE_SHARE = 0.4


class Hierarchical(BaseCompactor):
    """Of the older half of the dropped turns only the opening of each request stays, and what still binds."""

    def shrink(self, job: Job) -> Sequence[Message]:
        return self._hand_off(job, make_plan(job, tail_share=_WHOLE_SHARE))

    def _ranking(self, past: Past, *, is_narrated: bool) -> Weigh:
        rank = super()._ranking(past, is_narrated=is_narrated)
        last_outlined = past.extent.turns // 2

        def by_age(note: Note) -> float:
            if note.turn > last_outlined or note.kind not in SECTIONS["story"]:
                return rank(note)
            return rank(note) if note.kind in USER_KINDS and note.order[1] == 0 else 0

        return by_age
