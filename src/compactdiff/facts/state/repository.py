"""The branch, commits, pull requests and tickets that the work is on."""

import re
from collections.abc import Callable, Iterator, Sequence

from compactdiff.context.message import Message
from compactdiff.context.text import shorten
from compactdiff.facts.state.item import Item
from compactdiff.facts.tools import Step
from compactdiff.facts.tools.shell import commands
from compactdiff.facts.tools.use import name_words

_COMMIT = re.compile(r"^\[(\S+)(?: \([\w -]+\))? ([\da-f]{7,40})\] (.+)", re.MULTILINE)
_ON_A_BRANCH = re.compile(
    r"^(?:On branch (\S+)$|(?:Switched to (?:a new )?branch|Already on|切换到(?:一个新)?分支) '([^']+)'"
    r"|位于分支 (\S+))",
    re.MULTILINE,
)
_ADDRESS = re.compile(r"https://[\w.-]+/[\w./-]*/(?:pull|issues?|merge_requests|browse)/(?:[A-Z]+-)?\d+")
_MENTION = re.compile(
    rf"{_ADDRESS.pattern}|\b(?i:PR|MR|pull request|issue) ?#\d{{1,7}}\b"
    rf"|(?<![\w/-])[A-Z]{{2,10}}-\d{{2,6}}(?![\w.-]\w)",
    re.ASCII,
)
_STANDARDS = ("UTF-", "SHA-", "ISO-", "AES-", "RFC-", "CVE-", "GPT-", "RSA-")
_OPENS = frozenset({"create", "open", "new"})
_TYPED = 1500


def find_repository(
    messages: Sequence[Message], steps: Sequence[Step], mask: Callable[[str], str]
) -> Iterator[Item]:
    branch: Item | None = None
    commits: list[Item] = []
    tickets: dict[str, Item] = {}
    for index, message in enumerate(messages):
        if 0 < len(message.user_words) <= _TYPED:
            named = (name for name in _MENTION.findall(message.user_words) if not name.startswith(_STANDARDS))
            tickets.update((_number(name), Item("ticket", index, "", mask(name))) for name in named)
    for step in steps:
        if step.result is None:
            continue
        output, script = messages[step.result].text, step.use.command or ""
        parts = list(commands(script)) if "git" in script or "gh " in script or "glab" in script else []
        if any(words[0] == "git" for words in parts):
            for found in sorted(
                [*_ON_A_BRANCH.finditer(output), *_COMMIT.finditer(output)], key=re.Match.start
            ):
                name = found[1] if found.re is _COMMIT else found[found.lastindex or 0]
                branch = Item("branch", step.result, "", name, 0.9)
                if found.re is _COMMIT and "commit" in script:
                    del commits[len(commits) - ("--amend" in script) :]
                    commits.append(Item("commit", step.result, shorten(mask(found[3]), 120), found[2], 0.6))
        opens = _OPENS & name_words(step.call.name) or any(_OPENS.intersection(words[1:3]) for words in parts)
        if opens and not step.failed and (address := _ADDRESS.search(output)):
            tickets[_number(address[0])] = Item("ticket", step.result, "", address[0], 0.9)
    return iter([*filter(None, [branch]), *commits, *tickets.values()])


def _number(name: str) -> str:
    return re.split("[#/]", name)[-1]
