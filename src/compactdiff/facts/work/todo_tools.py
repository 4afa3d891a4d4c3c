"""To-dos that the agent keeps with a tool, known by the shape of its arguments."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec

from compactdiff.context.fact import Fact
from compactdiff.context.message import Message
from compactdiff.context.text import well_formed
from compactdiff.facts.mentions import Mentions
from compactdiff.facts.tools import Step
from compactdiff.text.sentences import sentences

_TOOL_NAME = re.compile(r"(?i)todo|to_do|task|plan|checklist")
_LIST_KEYS = ("todos", "plan", "tasks", "items", "steps", "todoList")
_TEXT_KEYS = ("content", "step", "subject", "title", "task", "text", "description")
_ID_KEYS = ("taskId", "task_id", "id")
_CLOSED = frozenset(
    {"completed", "complete", "done", "cancelled", "canceled", "deleted", "skipped", "closed"}
)
_NEW_ID = re.compile(r'#(\w+)|"id": ?"?([\w-]+)')


def todo_key(text: str) -> str:
    return " ".join(text.lower().split()).rstrip(".。")


def add_tool_todos(todos: Mentions, messages: Sequence[Message], steps: Sequence[Step]) -> None:
    lists: dict[str, _TodoList] = {}
    tasks = _TodoList(todos)
    for step in steps:
        if step.failed or not _TOOL_NAME.search(step.call.name):
            continue
        arguments = _decode(step.call.arguments)
        items = next((arguments[key] for key in _LIST_KEYS if isinstance(arguments.get(key), list)), None)
        if items is not None:
            todo_list = lists.setdefault(step.call.name, _TodoList(todos))
            todo_list.write(items, step.message, merge=arguments.get("merge") is True)
        elif identifier := _field(arguments, _ID_KEYS):
            if "status" in arguments or "subject" in arguments:
                tasks.update(identifier, {**arguments, "description": None}, step.message)
        elif "subject" in arguments or "create" in step.call.name.lower():
            reply = messages[step.result].text if step.result is not None else ""
            tasks.create(arguments, reply, step.message)


class _TodoList:
    """One tool's list, followed from call to call."""

    def __init__(self, todos: Mentions) -> None:
        self._todos = todos
        self._texts: dict[str, str] = {}

    def write(self, items: list[Any], message: int, *, merge: bool) -> None:
        """Take a whole list. Unless it is merged, what it leaves out is dropped."""
        if not merge:
            for text in self._texts.values():
                self._todos.supersede(todo_key(text), message)
            self._texts = {}
        for item in items:
            if isinstance(item, dict) and "status" in item:
                self.update(_field(item, _ID_KEYS) or _field(item, _TEXT_KEYS), item, message)

    def create(self, item: dict[str, Any], reply: str, message: int) -> None:
        """Take one new task, whose id comes in the tool's reply."""
        given = _NEW_ID.search(reply, 0, 200)
        self.update(given[1] or given[2] if given else str(len(self._texts) + 1), item, message)

    def update(self, identifier: str, item: dict[str, Any], message: int) -> None:
        known = self._texts.get(identifier, "")
        text = next(iter(sentences(_field(item, _TEXT_KEYS)[:1000])), known)
        if not text:
            return
        if known and text != known:
            self._todos.supersede(todo_key(known), message)
        self._texts[identifier] = text
        key, status = todo_key(text), str(item.get("status")).lower()
        if status not in _CLOSED or key not in self._todos:
            weight = 0.9 if "progress" in status else 0.8
            self._todos.add(
                key, Fact(kind="todo", text=text, role="assistant", message=message, weight=weight)
            )
        if status in _CLOSED:
            self._todos.supersede(key, message)


def _decode(arguments: str) -> dict[str, Any]:
    try:
        return msgspec.json.decode(well_formed(arguments), type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError):
        return {}


def _field(item: dict[str, Any], keys: tuple[str, ...]) -> str:
    return next((str(item[key]) for key in keys if isinstance(item.get(key), str | int)), "")
