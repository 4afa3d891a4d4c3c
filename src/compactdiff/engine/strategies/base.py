"""The default strategy, and the base of every other."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from compactdiff.context.message import Message
from compactdiff.engine.cutting.plan import Plan, make_plan
from compactdiff.engine.cutting.prune import prune
from compactdiff.engine.cutting.shorten import shorten_to_fit, with_shorter_calls
from compactdiff.engine.handoff.constraints import protected_notes, rule_notes
from compactdiff.engine.handoff.notes import Note
from compactdiff.engine.handoff.past import Past
from compactdiff.engine.handoff.record import Narration, Record, Weigh, ranking
from compactdiff.engine.job import Job
from compactdiff.engine.narrative.narration import narrate
from compactdiff.engine.narrative.writing import summarizer_of, write_narrative

_NARRATIVE_SHARE, _LARGEST_SHARE = 0.65, 0.8
"""What the model is asked to fill, and what it may. The rest is for quotations and the state."""
_FRAME_TOKENS = 45
_LABEL_TOKENS = 14
_SHORTENED = 34
_CROWDED = 0.45
_SHARE_FOR_RULES = 0.4
_A_RULE_OR_TWO = 90
_SHARE_WHEN_CUTTING, _BESIDE_A_CUT_REQUEST = 0.6, 0.25


class BaseCompactor:
    """Prunes, and if that is not enough puts a handoff in place of the older steps.

    Override `weigh` to change what the handoff keeps, or `shrink` to do something else altogether.
    """

    def weigh(self, note: Note) -> float:
        """A factor on a note's value: above 1 to keep it sooner, 0 to leave it out."""
        return 1

    def shrink(self, job: Job) -> Sequence[Message]:
        """A smaller context, made of the job's own messages, changed copies of them, and new ones."""
        talk = (message for message in job.messages if message.role != "tool" and not message.attachments)
        may_do = not job.focus and job.meter.total(talk) <= job.budget
        if may_do and job.meter.total(pruned := prune(job)) <= job.budget:
            return pruned
        return self._hand_off(job, make_plan(job))

    def without_model(self) -> "BaseCompactor":
        """What a dry run uses instead. Override it if `shrink` calls a model other than the job's."""
        return self

    def _hand_off(self, job: Job, plan: Plan) -> list[Message]:
        past = Past(job, plan)
        past.plan = plan = _with_room(past)
        handoff = self._handoff(past) if plan.dropped else None
        return plan.around(handoff) if handoff else plan.around()

    def _handoff(self, past: Past) -> Message | None:
        job, room = past.job, past.plan.room
        protected = sum(job.meter.text(n.text) for n in protected_notes(past) if n.kind == "protected")
        told = self._narration(past, room - protected - _FRAME_TOKENS)
        handoff = (
            Record(past, room, self._ranking(past, is_narrated=bool(told.text)), told).tell().fill().message()
        )
        if told.text and (handoff is None or job.meter.message(handoff) > room):
            job.warnings.append(
                "预算不足，模型写的摘要未被采用。"
                if job.is_chinese
                else "The budget left no room for the summariser's text."
            )
            return Record(past, room, self._ranking(past, is_narrated=False)).tell().fill().message()
        return handoff

    def _narration(self, past: Past, room: int) -> Narration:
        if (model := summarizer_of(past.job)) is None:
            return Narration()
        most = min(int(room * _LARGEST_SHARE), room - _rules_size(past, room))
        return narrate(partial(write_narrative, model), past, min(int(room * _NARRATIVE_SHARE), most), most)

    def _ranking(self, past: Past, *, is_narrated: bool) -> Weigh:
        rank = ranking(past.job)
        return lambda note: rank(note) * self.weigh(note)


def _with_room(past: Past) -> Plan:
    """Protected text and the rules come before the kept messages, which are otherwise left whole."""
    job, plan = past.job, past.plan
    kept = plan.request + plan.tail
    available = plan.room + job.meter.total(kept)
    protected = _size(job, [note for note in protected_notes(past) if note.kind == "protected"])
    # The user's words are not cut for the sake of earlier ones, unless those are protected.
    sizes = ((job.meter.message(message), message.user_words) for message in kept)
    spare = available - sum(size if words else min(size, _SHORTENED) for size, words in sizes)
    needed = max(protected, min(protected + _rules_size(past, available), spare))
    wanted = min(int(available * _SHARE_WHEN_CUTTING), job.meter.total(plan.dropped) + _FRAME_TOKENS)
    if plan.room < min(wanted, available * _CROWDED) and kept and kept[-1].role == "tool":
        plan = _keeping(job, plan, with_shorter_calls(job, kept, available - wanted))
    if plan.room >= needed:
        return plan
    if plan.room < 0 and plan.dropped:  # Once something has to be cut anyway, the past deserves its share.
        # Where the request is the first, the past is only the work on it, and matters less than its words.
        is_first = past.extent.turns == 0 and spare < 0
        share = int(available * (_BESIDE_A_CUT_REQUEST if is_first else _SHARE_WHEN_CUTTING))
        share = min(share, job.meter.total(plan.dropped) + _FRAME_TOKENS)
        needed = max(needed, share if spare < 0 else min(share, spare))
    return _keeping(job, plan, shorten_to_fit(job, plan.request + plan.tail, available - needed))


def _keeping(job: Job, plan: Plan, shortened: Sequence[Message]) -> Plan:
    available = plan.room + job.meter.total(plan.request + plan.tail)
    request, tail = tuple(shortened[: len(plan.request)]), tuple(shortened[len(plan.request) :])
    return replace(plan, request=request, tail=tail, room=available - job.meter.total(shortened))


def _rules_size(past: Past, room: int) -> int:
    most = max(int(room * _SHARE_FOR_RULES), min(_A_RULE_OR_TWO, room // 2))
    return min(_size(past.job, rule_notes(past)), most)


def _size(job: Job, notes: Sequence[Note]) -> int:
    """Of a handoff that holds only these."""
    return sum(job.meter.text(note.text) + _LABEL_TOKENS for note in notes) + _FRAME_TOKENS * bool(notes)
