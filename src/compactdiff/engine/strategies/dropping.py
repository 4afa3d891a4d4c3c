"""The strategies that only take things out. Repair puts back what is protected."""

from collections.abc import Sequence

from compactdiff.context.message import Message
from compactdiff.engine.cutting import clearable_steps, cleared, prune
from compactdiff.engine.job import Job
from compactdiff.engine.plan import make_plan, pinned_indices
from compactdiff.engine.strategies.base import BaseCompactor


class Clear(BaseCompactor):
    """Keeps the system prompt, the current request and the newest step."""

    def shrink(self, job: Job) -> Sequence[Message]:
        return [job.messages[index] for index in pinned_indices(job.messages)]


class Trim(BaseCompactor):
    """Keeps as many of the newest steps as fit."""

    def shrink(self, job: Job) -> Sequence[Message]:
        return make_plan(job, tail_share=1).around()


class Prune(BaseCompactor):
    """Clears needless tool output, and then the oldest, until the context fits."""

    def shrink(self, job: Job) -> Sequence[Message]:
        messages = prune(job)
        excess = job.meter.total(messages) - job.budget
        for index in (step.result for step in clearable_steps(job) if step.result is not None):
            if excess > 0 and messages[index] is job.messages[index]:
                messages[index] = cleared(job, job.messages[index], "old")
                excess -= job.meter.message(job.messages[index]) - job.meter.message(messages[index])
        return messages
