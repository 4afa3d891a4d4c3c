"""Find the state of the work: to-dos, decisions, errors and files."""

from collections.abc import Sequence

from compactdiff.context.fact import Fact
from compactdiff.context.message import Message
from compactdiff.facts.mentions import Mentions
from compactdiff.facts.tools import tool_steps
from compactdiff.facts.work.decisions import find_decisions
from compactdiff.facts.work.errors import find_errors
from compactdiff.facts.work.files import find_files
from compactdiff.facts.work.progress import Progress
from compactdiff.facts.work.todo_prose import add_prose_todos
from compactdiff.facts.work.todos import add_tool_todos


def find_work(messages: Sequence[Message]) -> list[Fact]:
    """The facts of kinds `todo`, `decision`, `error` and `file`, in the order of their first mention."""
    steps = tool_steps(messages)
    progress = Progress(messages, steps)
    todos = Mentions()
    add_prose_todos(todos, messages, progress)
    # The tool comes second, because it knows better than prose whether an item is still open.
    add_tool_todos(todos, messages, steps)
    facts = todos.facts() + find_decisions(messages, progress)
    facts += find_errors(messages, steps, progress) + find_files(steps)
    return sorted(facts, key=lambda fact: fact.message)
