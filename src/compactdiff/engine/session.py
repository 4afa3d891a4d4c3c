"""The handoff of a whole session, from its originals across all its compactions."""

from collections.abc import Sequence

from compactdiff.config.settings import Settings
from compactdiff.context.errors import BudgetError, InputError
from compactdiff.context.message import Message
from compactdiff.engine.cutting.plan import Plan, head_size
from compactdiff.engine.driver import with_voices
from compactdiff.engine.handoff.past import Past
from compactdiff.engine.job import Job
from compactdiff.engine.strategies.base import BaseCompactor


def whole_past(
    originals: Sequence[Message], budget: int, settings: Settings, focus: str | None = None
) -> Past:
    """Nothing is kept beside this handoff, so it tells the request in hand too. A system prompt stays out."""
    messages = with_voices(originals[head_size(originals) :], settings.tools)
    job = Job(messages=messages, budget=budget, settings=settings, focus=focus)
    return Past(job, Plan((), messages, (), (), budget))


def session_handoff(past: Past) -> str:
    if not past.messages:
        raise InputError("the session has no messages yet; give another log")
    handoff = BaseCompactor()._handoff(past)
    if handoff is None or past.job.meter.message(handoff) > past.job.budget:
        cause = "what is protected takes more" if handoff else "not even its first line does"
        raise BudgetError(f"the handoff cannot fit {past.job.budget:,} tokens, as {cause}; raise --budget")
    return handoff.text
