"""The calls that changed something outside the conversation, and so must not be made twice."""

import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase

from compactdiff.config.settings import ToolSettings
from compactdiff.context.message import Message
from compactdiff.context.text import shorten
from compactdiff.facts.state.item import Item
from compactdiff.facts.tools import Step
from compactdiff.facts.tools.shapes import bare_output, call_title, decoded, title, without_plumbing
from compactdiff.facts.tools.shell import commands
from compactdiff.facts.tools.use import name_words
from compactdiff.text.records import abridged, parsed

_WRITING = """
    add apply approve archive assign ban block book buy cancel change charge close comment confirm create
    credit delete deploy destroy disable drop edit email enable escalate exchange grant insert install
    invite issue mark merge migrate modify move notify order patch pay place post publish purchase push put
    refund register reject release remove rename reply reschedule reserve reset restart restore return
    revert revoke rollback save scale schedule sell send set ship sign submit subscribe suspend transfer
    uninstall unsubscribe update upgrade upload upsert withdraw write
"""
_READING = """
    browse calculate check count describe diff download fetch find get inspect list load log lookup query read
    resolve retrieve search show status think track validate verify view
"""
_WRITES, _READS = frozenset(_WRITING.split()), frozenset(_READING.split())
_OWN_NOTES = frozenset({"todo", "todos", "plan", "skill"})
_LOCAL_GIT = frozenset({"add", "commit", "apply", "restore"})
"""Commits are told by what they made."""
_WRITING_PROGRAMS = frozenset({"rm", "mv", "mkdir", "tar", "unzip", "chmod", "scp", "rsync", "kill", "pkill"})
_TAKES_TEXT = frozenset(
    {"echo", "printf", "grep", "rg", "cat", "ls", "find", "sed", "awk", "cd", "which", "man"}
)
_REQUEST = re.compile(r"(?:-X|--request|--method) ?(?:POST|PUT|PATCH|DELETE)\b")
_STATEMENT = re.compile(
    r"""["']\s*(?:INSERT INTO|UPDATE \S+ SET|DELETE FROM|(?:DROP|ALTER|CREATE) TABLE) """, re.I
)
_COMMAND, _ARGUMENTS, _OUTCOME = 120, 400, 130
LEADS_TO = "→ "


def find_changes(
    messages: Sequence[Message], steps: Sequence[Step], tools: ToolSettings, mask: Callable[[str], str]
) -> list[Item]:
    """Edits of files are left out: the files themselves show them."""
    changes = []
    for step in steps:
        if step.result is not None and not step.failed and (weight := _weight(step, tools)):
            source, text = _told(step, mask(bare_output(messages[step.result].text)), mask)
            changes.append(Item("write", step.result, text, source, weight))
    return changes


def _told(step: Step, output: str, mask: Callable[[str], str]) -> tuple[str, str]:
    """A command, and its outcome; or a tool with its first argument, and the others with the outcome."""
    arguments = {} if step.use.command else decoded(mask(step.call.arguments))
    value = parsed(output)
    if isinstance(value, dict):  # What only echoes the call says nothing new.
        value = {key: item for key, item in value.items() if key not in arguments or arguments[key] != item}
    last = output.strip().rpartition("\n")[2] if step.use.command else output
    outcome = abridged(value, _OUTCOME) if value else shorten(last, _OUTCOME)
    if step.use.command:
        return shorten(without_plumbing(title(step, mask)), _COMMAND), outcome
    first, others = dict(list(arguments.items())[:1]), dict(list(arguments.items())[1:])
    rest = abridged(others, _ARGUMENTS) + " " if others else ""
    return call_title(step.call.name, first), f"{rest}{LEADS_TO}{outcome}" if outcome else rest.strip()


def _weight(step: Step, tools: ToolSettings) -> float:
    name = step.call.name
    if any(fnmatchcase(name, pattern) for pattern in tools.writes):
        return 1
    if any(fnmatchcase(name, pattern) for pattern in tools.reads):
        return 0
    if command := step.use.command:
        return 0.7 if _REQUEST.search(command) else max(map(_command_weight, commands(command)), default=0)
    words = name_words(name)
    keeps_notes = words & _OWN_NOTES or ("task" in words and "__" not in name and not step.use.edits)
    if keeps_notes or step.use.edits or words & _READS:
        return 0
    return 0.9 if words & _WRITES or _STATEMENT.search(step.call.arguments) else 0


def _command_weight(words: list[str]) -> float:
    program, *arguments = words
    if program in _WRITING_PROGRAMS:
        return 0.3
    verbs = [word for word in arguments if not word.startswith("-")][:2]
    if program == "git":
        return 0.5 if verbs and verbs[0] in (_WRITES | {"rebase", "stash", "cherry-pick"}) - _LOCAL_GIT else 0
    if program in _TAKES_TEXT or _READS.intersection(verbs) or "--dry-run" in arguments:
        return 0
    return 0.7 if _WRITES.intersection(verbs) or _STATEMENT.search(f" '{' '.join(arguments[-1:])}") else 0
