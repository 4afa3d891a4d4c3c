"""What fails or passes now, and what was looked for in vain."""

import re
from collections.abc import Callable, Iterator, Sequence

from compactdiff.context.message import Message
from compactdiff.context.text import shorten
from compactdiff.facts.state.item import Item
from compactdiff.facts.tools import Step, telling_line
from compactdiff.facts.tools.shapes import bare_output, title
from compactdiff.facts.tools.shell import commands
from compactdiff.facts.tools.use import is_search

_CHECK = re.compile(
    r"(?:py|vi)?test|tests|jest|unittest|rspec|tox|[a-z]{0,12}lint|(?:type-?)?check|clippy|vet|tsc|mypy|ruff|build|compile"
)
_TESTS = re.compile("test|jest|spec|tox")
_NOT_A_RUNNER = frozenset(
    {"git", "gh", "cd", "echo", "test", "mkdir", "rm", "cat", "which", "docker", "grep", "rg", "ls", "find"}
)
_FAILS = re.compile(
    r"^(?:--- FAIL|FAIL(?:ED)?\b|not ok )|\b[1-9]\d* (?:failed|failing|errors?)\b|\berror TS\d", re.M
)
_VERDICT = re.compile(
    r"\b(?:pass(?:ed|ing)?|ok|success\w*|no (?:issues|errors)|\d+ issues|built)\b|通过", re.I
)
_FINDS_NOTHING = re.compile(
    r"\W*(?:no (?:\w+ ){0,2}(?:found|match\w*|results?|output)\b|exit code \d|$)", re.I
)
_RECENT = 15
"""Calls. An error that the agent has worked on from for longer is no longer in its way."""
_END = 1500


def find_runs(
    messages: Sequence[Message], steps: Sequence[Step], mask: Callable[[str], str]
) -> Iterator[Item]:
    """Only the latest run of a command says how things stand."""
    latest: dict[str, Item | None] = {}
    checked: list[tuple[list[str], Item]] = []
    edited_at = -1
    for age, step in zip(range(len(steps) - 1, -1, -1), steps, strict=True):
        edited_at = step.message if step.use.edits else edited_at
        if step.result is None or (step.use.command is None and (step.use.reads or step.use.edits)):
            continue
        result = messages[step.result]
        if checks := checks_in(step.use.command or ""):
            item = _checked(step, step.result, result, mask)
            checked = [
                (old, i) for old, i in checked if not overtakes(checks, old, was_edited=i.message < edited_at)
            ]
            checked.append((checks, item))
        elif is_search(step.call, step.use) and (
            step.failed or _FINDS_NOTHING.match(bare_output(result.text[:200]))
        ):
            line = telling_line(result, shell=True) if step.failed else None
            latest[step.call.arguments] = Item("tried", step.result, mask(line or ""), title(step, mask), 0.3)
        elif age < _RECENT:
            line = telling_line(result, shell=step.use.command is not None) if step.failed else None
            attempt = (
                " ".join(next(commands(step.use.command), [])[:2]) if step.use.command else step.call.name
            )
            latest[attempt] = Item("error", step.result, mask(line), title(step, mask), 0.6) if line else None
    items = [*filter(None, latest.values()), *(item for _, item in checked)]
    return iter(sorted(items, key=lambda item: item.message))


def overtakes(later: Sequence[str], earlier: Sequence[str], *, was_edited: bool) -> bool:
    """Whether the same checks were run again; or, once files have changed, any of the same sort."""
    if was_edited:
        return set(map(_sort, later)).issuperset(map(_sort, earlier))
    return set(later).issuperset(earlier)


def _sort(check: str) -> str:
    return "test" if _TESTS.search(check) else "lint or build"


def checks_in(command: str) -> list[str]:
    """The parts of a command that test, lint or build."""
    if not _CHECK.search(command):
        return []
    return [
        " ".join(words)
        for words in commands(command)
        if words[0] not in _NOT_A_RUNNER
        and any(_CHECK.fullmatch(re.split("[:/]", word.lstrip("./"))[0]) for word in words[:5])
    ]


def _checked(step: Step, index: int, result: Message, mask: Callable[[str], str]) -> Item:
    """A pipe hides the exit status, so the output is read too, and only quoted: it is never called a pass."""
    ending = mask(bare_output(result.text))[-_END:]
    lines = [line.strip() for line in ending.split("\n")[len(ending) == _END :] if line.strip()]
    if step.failed or _FAILS.search(ending):
        line = telling_line(result, shell=True) or next(filter(_FAILS.search, lines), "")
        return Item("error", index, shorten(mask(line), 240), title(step, mask), 0.9)
    verdict = next(filter(_VERDICT.search, reversed(lines)), lines[-1] if lines else "")
    return Item("check", index, shorten(verdict, 100), title(step, mask))
