"""How the work stands: what is open, running, failing and changed."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Literal

from msgspec import Struct

from compactdiff.config.settings import ToolSettings
from compactdiff.context.message import Message
from compactdiff.context.text import deferred, shorten
from compactdiff.facts.shapes import (
    bare_output,
    call_title,
    decoded,
    title,
    viewed_file,
    without_numbers,
    without_plumbing,
)
from compactdiff.facts.todos import open_todos
from compactdiff.facts.tools import Step, commands, is_search, name_words, telling_line
from compactdiff.text.records import abridged, parsed


def find_state(
    messages: Sequence[Message], steps: Sequence[Step], tools: ToolSettings, mask: Callable[[str], str]
) -> "list[Item]":
    """`mask` hides secrets. It is applied before anything is cut, as half a key is not known for one."""
    todos = [Item(status, message, mask(text)) for status, message, text in open_todos(messages, steps)]
    changes = _find_changes(messages, steps, tools, mask)
    changed = {item.message for item in changes}
    return [
        *todos,
        *_find_jobs(messages, steps, mask),
        *_find_runs(messages, [step for step in steps if step.result not in changed], mask),
        *_find_repository(messages, steps, mask),
        *changes,
        *_find_guidance(messages, steps, mask),
    ]


# One thing that is true of the work at the end of a conversation.

ItemKind = Literal[
    "doing",
    "todo",
    "finished",
    "job",
    "error",
    "check",
    "tried",
    "branch",
    "commit",
    "ticket",
    "write",
    "skill",
    "filed",
]


class Item(Struct, frozen=True):
    kind: ItemKind
    message: int
    """The latest message that shows it."""
    text: str = ""
    """Exact words: a to-do, the outcome of a call, a commit's subject."""
    source: str = ""
    """What it is known by: a call, a job's id, a branch, a hash. A later item with the same replaces it."""
    weight: float = 0.5


# Commands and subagents that were started in the background and have not been seen to end.

_STARTS = frozenset({"spawn", "start", "launch", "submit", "dispatch", "delegate", "monitor", "background"})
_STOPS = frozenset({"stop", "kill", "cancel", "close", "terminate", "abort", "shutdown"})
_IN_THE_BACKGROUND = deferred(r'"\w*(?:background|async|detach\w*)": ?true', re.IGNORECASE)
_IS_RUNNING = deferred(
    r'in (?:the )?background|"(?:status|state)": ?"(?:running|started|queued|pending|in_progress)'
    r"|(?:is|still|now|process) running|async \w+ launched|后台|运行中",
    re.IGNORECASE,
)
_ID = deferred(
    r"""(?:\b(?:(?:agent|task|job|session|shell|bash|process|run|thread)[ _-]?id|p?id|task|job)|任务号?|编号)
    ["']?\ ?[:=：\ ]\ ?["'\#]?((?=[\w.-]*[\d@_-])\w[\w@.-]{0,80}(?<![.-]))""",
    re.IGNORECASE | re.VERBOSE | re.ASCII,
)
_HAS_ENDED = deferred(
    r"\b(?:completed?|finished|succeeded|success|done|failed|errored|exited|exit code|killed|stopped"
    r"|cancell?ed|terminated|timed out|shut ?down|not found)\b|已?完成|已?结束|失败|已?停止|已?退出",
    re.IGNORECASE,
)
_PURPOSES = ("description", "task", "name", "command", "cmd", "prompt", "message")
_OPENING = 600
_NEARBY = 300


def _find_jobs(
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


# What fails or passes now, and what was looked for in vain.

_CHECK = deferred(
    r"(?:py|vi)?test|tests|jest|unittest|rspec|tox|[a-z]{0,12}lint|(?:type-?)?check|clippy|vet|tsc|mypy|ruff|build|compile"
)
_TESTS = deferred("test|jest|spec|tox")
_NOT_A_RUNNER = frozenset(
    {"git", "gh", "cd", "echo", "test", "mkdir", "rm", "cat", "which", "docker", "grep", "rg", "ls", "find"}
)
_FAILS = deferred(
    r"^(?:--- FAIL|FAIL(?:ED)?\b|not ok )|\b[1-9]\d* (?:failed|failing|errors?)\b|\berror TS\d", re.M
)
_VERDICT = deferred(r"\b(?:pass(?:ed|ing)?|ok|success\w*|no (?:issues|errors)|\d+ issues|built)\b|通过", re.I)
_FINDS_NOTHING = deferred(r"\W*(?:no (?:\w+ ){0,2}(?:found|match\w*|results?|output)\b|exit code \d|$)", re.I)
_RECENT = 15
"""Calls. An error that the agent has worked on from for longer is no longer in its way."""
_END = 1500


def _find_runs(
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


# The branch, commits, pull requests and tickets that the work is on.

_COMMIT = deferred(r"^\[(\S+)(?: \([\w -]+\))? ([\da-f]{7,40})\] (.+)", re.MULTILINE)
_ON_A_BRANCH = deferred(
    r"^(?:On branch (\S+)$|(?:Switched to (?:a new )?branch|Already on|切换到(?:一个新)?分支) '([^']+)'"
    r"|位于分支 (\S+))",
    re.MULTILINE,
)
_ADDRESS = deferred(r"https://[\w.-]+/[\w./-]*/(?:pull|issues?|merge_requests|browse)/(?:[A-Z]+-)?\d+")
_MENTION = deferred(
    rf"(?=[A-Zhimp])(?:{_ADDRESS.pattern}|\b(?i:PR|MR|pull request|issue) ?#\d{{1,7}}\b"
    rf"|(?<![\w/-])[A-Z]{{2,10}}-\d{{2,6}}(?![\w.-]\w))",
    re.ASCII,
)
_STANDARDS = ("UTF-", "SHA-", "ISO-", "AES-", "RFC-", "CVE-", "GPT-", "RSA-")
_OPENS = frozenset({"create", "open", "new"})
_TYPED = 1500


def _find_repository(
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
                name = found[1] or found[found.lastindex or 0]
                branch = Item("branch", step.result, "", name, 0.9)
                if found[0].startswith("[") and "commit" in script:
                    del commits[len(commits) - ("--amend" in script) :]
                    commits.append(Item("commit", step.result, shorten(mask(found[3]), 120), found[2], 0.6))
        opens = _OPENS & name_words(step.call.name) or any(_OPENS.intersection(words[1:3]) for words in parts)
        if opens and not step.failed and (address := _ADDRESS.search(output)):
            tickets[_number(address[0])] = Item("ticket", step.result, "", address[0], 0.9)
    return iter([*filter(None, [branch]), *commits, *tickets.values()])


def _number(name: str) -> str:
    return re.split("[#/]", name)[-1]


# The calls that changed something outside the conversation, and so must not be made twice.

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
_REQUEST = deferred(r"(?:-X|--request|--method) ?(?:POST|PUT|PATCH|DELETE)\b")
_STATEMENT = deferred(
    r"""["']\s*(?:INSERT INTO|UPDATE \S+ SET|DELETE FROM|(?:DROP|ALTER|CREATE) TABLE) """, re.I
)
_COMMAND, _ARGUMENTS, _OUTCOME = 120, 400, 130
LEADS_TO = "→ "


def _find_changes(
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


# What the agent was told by a file that it read: a rules file such as AGENTS.md, or a skill.

RULES_FILE = deferred(
    r"(?:^|/)(?:(?:AGENTS|CLAUDE|GEMINI|copilot-instructions)\.md|\.(?:cursor|cline)rules)$"
)
_SKILL_FILE = deferred(r"([^/\\]+)[/\\]SKILL\.md$")
_SKILL_BODY = deferred(r"Base directory for this skill: (?:.*[/\\])?(.+)\n+")
_LOADS = frozenset({"skill", "skills", "use", "load", "activate", "view", "read", "get", "invoke", "run"})
_TURNS_IN_USE = 3
_LONGEST = 24_000


def _find_guidance(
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
