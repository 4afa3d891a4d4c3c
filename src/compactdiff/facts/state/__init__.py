"""How the work stands: what is open, running, failing and changed."""

from collections.abc import Callable, Sequence

from compactdiff.config.settings import ToolSettings
from compactdiff.context.message import Message
from compactdiff.facts.state.changes import find_changes
from compactdiff.facts.state.guidance import find_guidance
from compactdiff.facts.state.item import Item
from compactdiff.facts.state.jobs import find_jobs
from compactdiff.facts.state.repository import find_repository
from compactdiff.facts.state.runs import find_runs
from compactdiff.facts.tools import Step
from compactdiff.facts.work.todos import open_todos

__all__ = ["Item", "find_state"]


def find_state(
    messages: Sequence[Message], steps: Sequence[Step], tools: ToolSettings, mask: Callable[[str], str]
) -> list[Item]:
    """`mask` hides secrets. It is applied before anything is cut, as half a key is not known for one."""
    todos = [Item(status, message, mask(text)) for status, message, text in open_todos(messages, steps)]
    changes = find_changes(messages, steps, tools, mask)
    changed = {item.message for item in changes}
    return [
        *todos,
        *find_jobs(messages, steps, mask),
        *find_runs(messages, [step for step in steps if step.result not in changed], mask),
        *find_repository(messages, steps, mask),
        *changes,
        *find_guidance(messages, steps, mask),
    ]
