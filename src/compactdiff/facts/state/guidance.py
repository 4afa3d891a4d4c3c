"""What the agent was told by a file that it read: a rules file such as AGENTS.md, or a skill."""

import re
from collections.abc import Callable, Iterator, Sequence

from compactdiff.context.message import Message
from compactdiff.facts.state.item import Item
from compactdiff.facts.tools import Step
from compactdiff.facts.tools.shapes import bare_output, decoded, viewed_file, without_numbers
from compactdiff.facts.tools.use import name_words

RULES_FILE = re.compile(
    r"(?:^|/)(?:(?:AGENTS|CLAUDE|GEMINI|copilot-instructions)\.md|\.(?:cursor|cline)rules)$"
)
_SKILL_FILE = re.compile(r"([^/\\]+)[/\\]SKILL\.md$")
_SKILL_BODY = re.compile(r"Base directory for this skill: (?:.*[/\\])?(.+)\n+")
_LOADS = frozenset({"skill", "skills", "use", "load", "activate", "view", "read", "get", "invoke", "run"})
_TURNS_IN_USE = 3
_LONGEST = 24_000


def find_guidance(
    messages: Sequence[Message], steps: Sequence[Step], mask: Callable[[str], str]
) -> Iterator[Item]:
    """The latest read of each rules file, and the skill that was loaded last, if that was lately."""
    files: dict[str, int] = {}
    skills: dict[int, str] = {}
    for step in steps:
        if step.result is None or step.failed or messages[step.result].text.startswith("[compactdiff"):
            continue
        path, words = viewed_file(step) or "", name_words(step.call.name)
        if RULES_FILE.search(path):
            files[path] = step.result
        elif "skill" in words and words <= _LOADS:
            named = (value for value in decoded(step.call.arguments).values() if isinstance(value, str))
            skills[step.result] = next(named, step.call.name)
        elif (found := _SKILL_FILE.search(path)) and not any(path in other.use.edits for other in steps):
            skills[step.result] = found[1]
    for index, message in enumerate(messages):
        if message.voice == "injected" and (found := _SKILL_BODY.match(message.text)):
            skills[index] = found[1]

    def body(index: int) -> str:
        text = mask(bare_output(messages[index].text))[:_LONGEST]
        return _SKILL_BODY.sub("", without_numbers(text)[0], 1)

    yield from (Item("filed", index, body(index), mask(path), 1) for path, index in files.items())
    if (
        skills
        and sum(bool(m.user_words) and m.role == "user" for m in messages[max(skills) :]) <= _TURNS_IN_USE
    ):
        text = body(max(skills))
        yield Item("skill", max(skills), text if "\n" in text else "", mask(skills[max(skills)][:80]), 1)
