"""The default strategy, which is the base of every other, and how another is chosen."""

import pkgutil
import runpy
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from compactdiff.config.checking import suggest
from compactdiff.config.settings import Settings
from compactdiff.context.errors import InputError
from compactdiff.context.message import Message
from compactdiff.engine.cutting import prune, shorten_to_fit, with_shorter_calls
from compactdiff.engine.handoff.notes import Note
from compactdiff.engine.handoff.past import Past, protected_notes, rule_notes
from compactdiff.engine.handoff.record import Narration, Record, Weigh, ranking
from compactdiff.engine.job import Job
from compactdiff.engine.plan import Plan, make_plan
from compactdiff.plugins import load_plugins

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
        weigh = self._ranking(past, is_narrated=bool(told.text))
        handoff = Record(past, room, weigh, told).tell().fill().message()
        if told.text and (handoff is None or job.meter.message(handoff) > room):
            past.warn(
                "The budget left no room for the summariser's text.", "预算不足，模型写的摘要未被采用。"
            )
            return Record(past, room, self._ranking(past, is_narrated=False)).tell().fill().message()
        return handoff

    def _narration(self, past: Past, room: int) -> Narration:
        if not past.has_model:
            return Narration()
        from compactdiff.engine.handoff.narration import narrate

        most = min(int(room * _LARGEST_SHARE), room - _rules_size(past, room))
        return narrate(past, min(int(room * _NARRATIVE_SHARE), most), most)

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


def choose_strategy(strategy: str | BaseCompactor | None, settings: Settings) -> BaseCompactor:
    """`strategy` is an instance, a registered name, MODULE:CLASS or FILE.py:CLASS; None asks the settings.

    Settings that were merely found in a folder never name a class: `load_settings` sees to that.
    """
    if isinstance(strategy, BaseCompactor):
        return strategy
    name = settings.compact.strategy if strategy is None else strategy
    if not isinstance(name, str):
        raise InputError(f"{name!r} is no strategy; give a name, or an instance of a BaseCompactor subclass")
    if name == "default":  # Spares most callers the search through all installed packages.
        return BaseCompactor()
    if ":" not in name and name not in (registered := load_plugins("strategies")):
        raise InputError(f"there is no strategy {name!r}; {suggest(name, registered)}")
    found = _imported(name) if ":" in name else registered[name]
    if not (isinstance(found, type) and issubclass(found, BaseCompactor)):
        raise InputError(f"{name} is no strategy; name a subclass of compactdiff.BaseCompactor")
    try:
        return found()
    except TypeError as error:
        raise InputError(f"cannot create {name}: {error}; give its arguments defaults") from error


def _imported(name: str) -> Any:
    place, _, attribute = name.rpartition(":")
    try:
        if place.endswith(".py"):
            return runpy.run_path(str(Path(place).expanduser())).get(attribute)
        return pkgutil.resolve_name(name)
    except Exception as error:
        raise InputError(
            f"cannot load {name}: {error!r}; write FILE.py:CLASS, or MODULE:CLASS for an installed module"
        ) from error
