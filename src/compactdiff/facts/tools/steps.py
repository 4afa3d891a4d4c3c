"""Pair each tool call with its result."""

import json
import re
from collections.abc import Collection, Sequence

from msgspec import Struct

from compactdiff.context.message import Message, ToolCall
from compactdiff.facts.tools.results import has_failed
from compactdiff.facts.tools.use import ToolUse, tool_use

_SCRIPT = re.compile(r"^```\w*(?:sh|shell|console|bash\w*)\n(.*?)\n```", re.MULTILINE | re.DOTALL)
_THOUGHT = re.compile(r"\A\W{0,2}(?:thought|思考)[:：]\W{0,3}?\s*", re.IGNORECASE)
_ACTION = re.compile(
    r"^(?:Action|行动)[:：] *([\w.-]+)\s*(?:Action Input[:：])?(.*)", re.MULTILINE | re.DOTALL
)


class Step(Struct):
    """A tool call, what it set out to do, and how it went."""

    message: int
    call: ToolCall
    use: ToolUse
    result: int | None = None
    """The index of the message that answers it, if one does."""
    failed: bool = False


def tool_steps(messages: Sequence[Message]) -> list[Step]:
    """Every call, in order. Ids may be used again, so a result answers the latest turn with its id."""
    steps: list[Step] = []
    waiting: dict[str | None, list[Step]] = {}
    for index, message in enumerate(messages):
        if message.voice in ("summary", "reloaded"):
            continue
        if message.calls:
            turn = [Step(index, call, tool_use(call)) for call in message.calls]
            steps += turn
            waiting.update({step.call.id: [] for step in turn})
            for step in reversed(turn):
                waiting[step.call.id].append(step)
        elif message.role == "tool" and waiting.get(message.call_id):
            step = waiting[message.call_id].pop()
            step.result = index
            step.failed = has_failed(message, shell=step.use.command is not None)
    return steps


def results_of(tools: Collection[str], messages: Sequence[Message]) -> set[int | None]:
    """The indices of what the tools with these names returned."""
    return {step.result for step in tool_steps(messages) if step.call.name in tools} if tools else set()


def action_step(messages: Sequence[Message], output: int) -> Step | None:
    """The call that the message before `output` wrote as text: a shell script, or a ReAct action."""
    text = messages[output - 1].text if output else ""
    if scripts := _SCRIPT.findall(text):
        call = ToolCall("", "bash", json.dumps({"command": scripts[-1]}))
    elif action := _ACTION.search(text):
        call = ToolCall("", action[1], action[2].strip())
    else:
        return None
    use = tool_use(call)
    return Step(output - 1, call, use, output, has_failed(messages[output], shell=use.command is not None))


def without_action(text: str) -> str:
    return _THOUGHT.sub("", _ACTION.sub("", _SCRIPT.sub("", text)))
