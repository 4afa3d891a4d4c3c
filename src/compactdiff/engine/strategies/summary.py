"""The strategies that rest on a model: a chat model alone, or a local seq2seq model beside the quotations."""

from collections.abc import Sequence
from functools import partial

from compactdiff.context.errors import InputError
from compactdiff.context.message import Message
from compactdiff.engine.cutting.plan import make_plan
from compactdiff.engine.handoff.past import Past
from compactdiff.engine.handoff.record import Narration, Weigh
from compactdiff.engine.job import Job
from compactdiff.engine.narrative.condensing import condense
from compactdiff.engine.narrative.narration import narrate
from compactdiff.engine.narrative.writing import summarizer_of, write_narrative
from compactdiff.engine.strategies.base import BaseCompactor
from compactdiff.models.local import Seq2Seq

_LOCAL_SHARE, _LONGEST_LOCAL = 0.25, 1500


class Summary(BaseCompactor):
    """The model writes the whole handoff. Only what is protected, and what it names, is quoted."""

    def shrink(self, job: Job) -> Sequence[Message]:
        return self._hand_off(job, make_plan(job))

    def without_model(self) -> BaseCompactor:
        return BaseCompactor()

    def _narration(self, past: Past, room: int) -> Narration:
        if (model := summarizer_of(past.job)) is None:
            raise InputError(
                "the summary strategy needs a model; pass a summarizer, or set name under [model]"
            )
        return narrate(partial(write_narrative, model), past, room * 4 // 5, room * 9 // 10)

    def _ranking(self, past: Past, *, is_narrated: bool) -> Weigh:
        rank = super()._ranking(past, is_narrated=is_narrated)
        return lambda note: rank(note) if note.kind in ("preferred", "standing") or not is_narrated else 0


class LocalSummary(BaseCompactor):
    """The default handoff, with a narrative that a small model such as T5 writes on this machine."""

    def without_model(self) -> BaseCompactor:
        return BaseCompactor()

    def _narration(self, past: Past, room: int) -> Narration:
        tokens = min(int(room * _LOCAL_SHARE), _LONGEST_LOCAL)
        return narrate(partial(condense, Seq2Seq(past.job.settings.local)), past, tokens, tokens)
