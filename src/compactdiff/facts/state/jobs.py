"""Commands and subagents that were started in the background and have not been seen to end."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from compactdiff.context.message import Message
from compactdiff.context.text import shorten
from compactdiff.facts.state.item import Item
from compactdiff.facts.tools import Step
from compactdiff.facts.tools.shapes import decoded
from compactdiff.facts.tools.use import name_words

_STARTS = frozenset({"spawn", "start", "launch", "submit", "dispatch", "delegate", "monitor", "background"})
_STOPS = frozenset({"stop", "kill", "cancel", "close", "terminate", "abort", "shutdown"})
_IN_THE_BACKGROUND = re.compile(r'"\w*(?:background|async|detach\w*)": ?true', re.IGNORECASE)
_IS_RUNNING = re.compile(
    r'in (?:the )?background|"(?:status|state)": ?"(?:running|started|queued|pending|in_progress)'
    r"|(?:is|still|now|process) running|async \w+ launched|后台|运行中",
    re.IGNORECASE,
)
_ID = re.compile(
    r"""(?:\b(?:(?:agent|task|job|session|shell|bash|process|run|thread)[ _-]?id|p?id|task|job)|任务号?|编号)
    ["']?\ ?[:=：\ ]\ ?["'\#]?((?=[\w.-]*[\d@_-])\w[\w@.-]{0,80}(?<![.-]))""",
    re.IGNORECASE | re.VERBOSE | re.ASCII,
)
_HAS_ENDED = re.compile(
    r"\b(?:completed?|finished|succeeded|success|done|failed|errored|exited|exit code|killed|stopped"
    r"|cancell?ed|terminated|timed out|shut ?down|not found)\b|已?完成|已?结束|失败|已?停止|已?退出",
    re.IGNORECASE,
)
_PURPOSES = ("description", "task", "name", "command", "cmd", "prompt", "message")
_OPENING = 600
_NEARBY = 300


def find_jobs(
    messages: Sequence[Message], steps: Sequence[Step], mask: Callable[[str], str]
) -> Iterator[Item]:
    started: dict[str, Step] = {}
    for step in steps:
        if (
            step.result is not None
            and not step.failed
            and (job := _started(step, messages[step.result].text))
        ):
            started.setdefault(job, step)
    for job, step in started.items():
        assert step.result is not None
        if not has_ended(
            job, messages, (later for later in steps if later.message > step.result), step.result
        ):
            arguments = decoded(step.call.arguments)
            purpose = next((arguments[key] for key in _PURPOSES if isinstance(arguments.get(key), str)), "")
            yield Item("job", step.result, shorten(mask(purpose or step.call.name), 160), job, 0.9)


def has_ended(job: str, messages: Sequence[Message], steps: Iterable[Step], start: int = -1) -> bool:
    """Whether a call stopped it, a poll found it over, or a notice after `start` says that it is."""
    named = re.compile(rf"(?<![\w-]){re.escape(job)}(?![\w-])")
    for step in steps:
        if step.result is not None and job in step.call.arguments and named.search(step.call.arguments):
            words = {*name_words(step.call.name), *(step.use.command or "").split()[:1]}
            reply = messages[step.result].text[:_OPENING]
            if (words & _STOPS and not step.failed) or (_says_it_ended(reply) and job not in reply):
                return True
    for message in messages[start + 1 :]:
        if job in message.text and (message.role == "tool" or message.voice == "injected"):
            for found in named.finditer(message.text):
                line = message.text[max(found.start() - _NEARBY, 0) : found.end() + _NEARBY]
                # In a list of jobs each has a line or a record of its own.
                own = next(part for part in re.split(r"\n|\}, ?", line) if job in part)
                if not _IS_RUNNING.search(own) and (_HAS_ENDED.search(own) or _says_it_ended(line)):
                    return True
    return False


def _says_it_ended(text: str) -> bool:
    return _HAS_ENDED.search(text) is not None and _IS_RUNNING.search(text) is None


def _started(step: Step, reply: str) -> str | None:
    is_asked = _IN_THE_BACKGROUND.search(step.call.arguments) or _STARTS & name_words(step.call.name)
    could_run = step.use.command or name_words(step.call.name) & {"agent", "task", "job", "run", "subagent"}
    if not (is_asked or (could_run and _IS_RUNNING.search(reply, 0, _NEARBY))):
        return None
    found = _ID.search(reply, 0, _OPENING)
    # A call that names the job only asks after it.
    is_new = found and found[1] not in step.call.arguments
    return (
        found[1]
        if found and is_new and not _says_it_ended(reply[: found.end() + 40].replace("success", ""))
        else None
    )
