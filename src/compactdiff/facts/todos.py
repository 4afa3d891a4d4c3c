"""To-dos that the agent keeps with a tool, known by the shape of its arguments, unless called off."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from compactdiff.context.fact import Fact
from compactdiff.context.message import Message
from compactdiff.context.text import deferred
from compactdiff.facts.mentions import Mentions
from compactdiff.facts.shapes import decoded
from compactdiff.facts.tools import Step
from compactdiff.text.cues import DONT
from compactdiff.text.sentences import sentences
from compactdiff.text.terms import terms

_TOOL_NAME = deferred(r"(?i)todo|to_do|task|plan|checklist")
_LIST_KEYS = ("todos", "plan", "tasks", "items", "steps", "todoList")
_TEXT_KEYS = ("content", "step", "subject", "title", "task", "text", "description")
_ID_KEYS = ("taskId", "task_id", "id")
_CLOSED = frozenset(
    {"completed", "complete", "done", "cancelled", "canceled", "deleted", "skipped", "closed"}
)
_NEW_ID = deferred(r'#(\w+)|"id": ?"?([\w-]+)')
_CALLS_OFF = deferred(
    rf"""(?:^|[,.;:!]\ |\b(?:let['’]s|just|please|so|actually|wait|ok)\ )
        (?:forget(?:\ about)?|never\ ?mind|scrap|scratch|abandon|shelve|park|skip|ditch|cancel|drop
          |hold\ off(?:\ on)?
          |stop(?=\W*$|[,.!]|\ \w+ing\b|\ (?:with|that|this|the\ \w+ing)\b)|{DONT}\ bother(?:\ with)?
          |(?:we|I)\ (?:no\ longer|{DONT})\ need|(?:we['’]re\ )?not\ doing)\b(?P<english>[^,.;!?\n]*)
    | (?P<before>[^，。；！？\n]*?)(?:算了|先停|停一?下|放一放|搁置|取消|放弃
        |先?[不别][用要]?[做弄管搞改写迁](?=[^，。]*了|[，。]|$)|不[用要]了)
      (?P<after>[^，。；！？\n]*)""",
    re.IGNORECASE | re.VERBOSE,
)
_NO_SUBJECT = frozenset(
    terms("thing stuff task work whole everything rest actually wait today 先 个 事 事情 任务")
)
_TYPED = 600


def todo_key(text: str) -> str:
    return " ".join(text.lower().split()).rstrip(".。")


def open_todos(
    messages: Sequence[Message], steps: Sequence[Step]
) -> Iterator[tuple[Literal["doing", "todo", "finished"], int, str]]:
    """The status, latest message and words of each item on a list that is not yet worked off."""
    todos = Mentions()
    for todo_list in add_tool_todos(todos, messages, steps):
        items = [(todos[todo_key(text)], status) for text, status in todo_list.items()]
        if any(fact.superseded_at is None for fact, _ in items):
            for fact, status in items:
                if fact.superseded_at is None:
                    yield "doing" if "progress" in status else "todo", todo_list.updated, fact.text
                elif status in ("completed", "complete", "done"):
                    yield "finished", todo_list.updated, fact.text


def is_todo_call(step: Step) -> bool:
    if not _TOOL_NAME.search(step.call.name):
        return False
    arguments = decoded(step.call.arguments)
    is_list = any(isinstance(arguments.get(key), list) for key in _LIST_KEYS)
    return is_list or "subject" in arguments or ("status" in arguments and bool(_field(arguments, _ID_KEYS)))


def called_off(items: Sequence[str], request: str, words: str, *, is_next: bool) -> list[str]:
    """The items that the user's words call off: those that they name, or all, if they name the request.

    A bare "forget it" counts only if it is the user's next message.
    """
    for found in _CALLS_OFF.finditer(words if len(words) <= _TYPED else ""):
        subject = set(terms(" ".join(filter(None, found.groups())))) - _NO_SUBJECT
        verb = set(terms(found[0])) - subject - _NO_SUBJECT
        # "Cancel the booking" is no reason to drop the to-do "Cancel the booking".
        shared = [len(subject & said) * (not verb & said) for said in map(set, map(terms, items))]
        enough = max(len(subject) / 3, 1)
        if (most := max(shared, default=0)) >= enough:
            return [item for item, count in zip(items, shared, strict=True) if count == most]
        asked = set(terms(request[:_TYPED]))
        if (is_next and not subject) or (len(subject & asked) >= enough and not verb & asked):
            return list(items)
    return []


def add_tool_todos(todos: Mentions, messages: Sequence[Message], steps: Sequence[Step]) -> list["_TodoList"]:
    tasks = _TodoList(todos)
    lists = {"": tasks}
    for step in steps:
        if step.failed or not _TOOL_NAME.search(step.call.name):
            continue
        arguments = decoded(step.call.arguments)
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
    for todo_list in lists.values():
        todo_list.hear(messages)
    return list(lists.values())


class _TodoList:
    """One tool's list, followed from call to call."""

    def __init__(self, todos: Mentions) -> None:
        self._todos = todos
        self._texts: dict[str, str] = {}
        self._statuses: dict[str, str] = {}
        self.updated = 0

    def items(self) -> list[tuple[str, str]]:
        return [(text, self._statuses[text]) for text in self._texts.values()]

    def hear(self, messages: Sequence[Message]) -> None:
        """Close what the user has called off since the list was last touched."""
        if not (items := [text for text, status in self.items() if status not in _CLOSED]):
            return
        begun = min(self._todos[todo_key(text)].message for text in items)
        request = next((m.user_words for m in reversed(messages[:begun]) if m.user_words), "")
        later = [at for at in range(self.updated, len(messages)) if messages[at].user_words]
        for at in later:
            for text in called_off(items, request, messages[at].user_words, is_next=at == later[0]):
                self._todos.supersede(todo_key(text), at)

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
        self._statuses[text], self.updated = status, message
        if status not in _CLOSED or key not in self._todos:
            weight = 0.9 if "progress" in status else 0.8
            self._todos.add(
                key, Fact(kind="todo", text=text, role="assistant", message=message, weight=weight)
            )
        if status in _CLOSED:
            self._todos.supersede(key, message)


def _field(item: dict[str, Any], keys: tuple[str, ...]) -> str:
    return next((str(item[key]) for key in keys if isinstance(item.get(key), str | int)), "")
