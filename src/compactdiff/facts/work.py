"""Find the state of the work: to-dos, decisions, errors and files."""

import posixpath
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import Literal

from compactdiff.context.fact import Fact
from compactdiff.context.masking import mask_secrets
from compactdiff.context.message import Message, Role
from compactdiff.context.text import deferred, shorten
from compactdiff.facts.mentions import Mentions, has_any, own_words, prose_lines
from compactdiff.facts.todos import add_tool_todos, todo_key
from compactdiff.facts.tools import Step, telling_line, tool_steps
from compactdiff.text.sentences import LIST_ITEM, sentences


def find_work(messages: Sequence[Message]) -> list[Fact]:
    """The facts of kinds `todo`, `decision`, `error` and `file`, in the order of their first mention."""
    steps = tool_steps(messages)
    progress = Progress(messages, steps)
    todos = Mentions()
    _add_prose_todos(todos, messages, progress)
    # The tool comes second, because it knows better than prose whether an item is still open.
    add_tool_todos(todos, messages, steps)
    facts = todos.facts() + _find_decisions(messages, progress)
    facts += _find_errors(messages, steps, progress) + find_files(steps)
    return sorted(facts, key=lambda fact: fact.message)


# Tell when the work has moved on from something that nobody closed.


class Progress:
    """Where a conversation's tool calls and user turns stand."""

    def __init__(self, messages: Sequence[Message], steps: Sequence[Step]) -> None:
        self._steps = [step.message for step in steps]
        self._turns = [index for index, message in enumerate(messages) if message.user_words]

    def moved_on(self, message: int, *, steps: int, turns: int | None = None) -> int | None:
        """The message by which so many tool calls, or else so many user turns, have followed."""
        ends = [_nth_after(self._steps, message, steps)]
        if turns is not None:
            ends.append(_nth_after(self._turns, message, turns))
        return min((end for end in ends if end is not None), default=None)


def _nth_after(positions: list[int], message: int, count: int) -> int | None:
    index = bisect_right(positions, message) + count - 1
    return positions[index] if index < len(positions) else None


# To-dos that the user or the assistant wrote out: boxes, marked lists and plain statements.

# marked: called a to-do in so many words; stated: said to be left; done: ticked off
_Form = Literal["marked", "stated", "done"]

_TODO_CUES = (
    *(
        "[ ]",
        "[x]",
        "todo",
        "to-do",
        "to do",
        "still ",
        "remain",
        "next step",
        " yet",
        "outstanding",
        "open ",
    ),
    *("later", "待", "还", "尚未", "剩", "下一步", "之后", "稍后"),
)
_MARK = r"to-?dos?(?: list)?|still to do|left to do|待办(?:事项)?"
_LEFT = (
    r"(?:remaining|outstanding|open) (?:work|tasks?|items?|steps?)|remaining"
    r"|still (?:open|missing|needed|pending)|what remains|next steps?"
    r"|剩余(?:工作|任务)|待(?:完成|处理)|下一步(?:计划)?"
)
_LABEL = deferred(rf"(?i)[#*\s-]{{0,8}}(?:(?P<mark>{_MARK})|{_LEFT})\**(?:[:：]\**\s*(?P<rest>.*)|\s*)")
_BOX = deferred(r"\s*(?:[-*+]|\d{1,3}[.)])?\s?\[([ xX])\] ")
_STATEMENT = deferred(
    r"""(?ix)\b(?:(?:I|we)(?:['’]ll|\ will)?\ still\ (?:need|have)\ to
      | still\ (?:needs?|has|have)\ to\ be\ \w+(?:ed|en|ne)\b | remains?\ to\ be\ (?:done|\w+ed|written)
      | (?:I|we)\ have(?:n['’]t|\ not)\ (?:yet\ \w+|(?:\S+\ ){1,8}yet\b)
      | ^(?:the\ )?(?:only\ )?remaining\ (?:work|task|step|item)s?\ (?:is|are)\ to
      | ^later,?\ we\ (?:need\ to|must|have\ to) | ^we\ (?:need|have)\ to\ (?:\S+\ ){1,12}later\b)
    | (?:我|我们|^)(?:还需要?|还得|之后还要|稍后还?要|还剩下?)(?!什么|其他|别的|注意|考虑|说明|您|你)
    | (?:尚未|还没有?)(?:实现|完成|写|做|改|修|加|测|部署|迁移|处理) | 待(?:实现|完成|修复)"""
)
_NOT_WORK = deferred(
    r"(?i)[?？:：]\**$|^\W*(?:if|when|none|nothing)\b|^[\W\d]*(?:\d|$)|^如果|^无$|[吗呢][。]?$|✅|~~"
)
_LONGEST_LINE = 2000


def _add_prose_todos(todos: Mentions, messages: Sequence[Message], progress: Progress) -> None:
    for index, role, text in own_words(messages):
        if not has_any(text, _TODO_CUES):
            continue
        for form, words in _candidates(text):
            key = todo_key(words)
            if form == "done":
                todos.supersede(key, index)
            elif 4 <= len(words) <= 300 and not _NOT_WORK.search(words):
                weight = (0.6 if form == "marked" else 0.4) + (0.3 if role == "user" else 0)
                stale = _stale_at(progress, index, role, form)
                todos.add(
                    key,
                    Fact(
                        kind="todo",
                        text=words,
                        role=role,
                        message=index,
                        weight=round(weight, 2),
                        superseded_at=stale,
                    ),
                )


def _stale_at(progress: Progress, message: int, role: Role, form: _Form) -> int | None:
    """Nobody ticks prose off, so work that follows is taken to do it. Mere talk leaves a marked one open."""
    turns = None if form == "marked" or role == "user" else 3
    return progress.moved_on(message, steps=30 if role == "user" else 10, turns=turns)


def _candidates(text: str) -> Iterator[tuple[_Form, str]]:
    heading: _Form | None = None
    for line in prose_lines(text):
        if len(line) > _LONGEST_LINE or line.startswith("|"):
            continue
        item = LIST_ITEM.match(line)
        if box := _BOX.match(line):
            yield from _opening("marked" if box[1] == " " else "done", line[box.end() :])
        elif label := _LABEL.fullmatch(line):
            form: _Form = "marked" if label["mark"] else "stated"
            heading = None if label["rest"] else form
            yield from _opening(form, label["rest"] or "")
        elif heading and item:
            if len(item[1]) < 2:
                yield from _opening(heading, line)
        else:
            heading = heading if line[0].isspace() else None
            yield from _statements(line)


def _opening(form: _Form, line: str) -> Iterator[tuple[_Form, str]]:
    for sentence in sentences(line)[:1]:
        yield form, sentence


def _statements(line: str) -> Iterator[tuple[_Form, str]]:
    if has_any(line, _TODO_CUES):
        for sentence in sentences(line):
            if (label := _LABEL.fullmatch(sentence)) and label["mark"] and label["rest"]:
                yield "marked", label["rest"]
            elif _STATEMENT.search(sentence):
                yield "stated", sentence


# The assistant's choices, and the approaches that it rejected.

_DECISION_CUES = (
    *("decid", "decision", "chose", "opted", "go with", "going with", "went with", "settled", "ruled out"),
    *(
        "reject",
        "because",
        "since",
        "instead",
        "rather than",
        "to avoid",
        "tried",
        "deliberately",
        "intentionally",
    ),
    *("决定", "决策", "选", "用", "放弃", "排除", "行不通", "不可行"),
)
_WE = r"\b(?:I|we)(?:['’](?:ve|m|re|ll)|\ (?:have|am|are|will))?(?:\ (?:also|therefore|now|just))?"
_DECLARED = deferred(
    rf"""(?ix){_WE}\ (?:decided|chose|chosen|opted|settled\ on|(?:go|going|went)\ with|ruled\ out|rejected)\b
    | ^(?:decided\ (?:to|on|against)|chose|opted\ (?:for|to)|(?:going|went|let['’]s\ go)\ with|ruled\ out)\ \S
    | ^\W{{0,2}}(?:design\ |final\ )?(?:decision|决定|决策)\W{{0,2}}[:：]\W{{0,3}}\w
    | (?:我们?|最终|最后|^|[，,]\ ?)(?:已经?|最终)?
      (?:决定(?!了?(?:性|因素|权|于))|选定|选择了|选用|放弃了?|排除了)"""
)
_CHOICE = deferred(
    rf"""(?ix)(?<!since\ )(?<!because\ )(?<!that\ )(?:{_WE}|^let['’]s)
      \ (?:deliberately\ |intentionally\ )?(?:not\ |won['’]t\ |didn['’]t\ |did\ not\ )?
      (?:us(?:e|ed|ing)|ke(?:ep|pt|eping)|switch(?:ed|ing)?\ (?:to|from)|stick(?:ing)?\ with|stor(?:e|ed|ing)
        |le(?:ave|ft|aving)|pick(?:ed|ing)?|adopt(?:ed|ing)?|avoid(?:ed|ing)?)\ \S
    | ^the\ (?:right|best|better|cleanest|simplest|safest|correct)\ (?:approach|fix|solution|option)\ is\ to\b
    | (?:我们?|^|[，,])(?:将|会|就)?(?:采用|改用|使用|选择|不用|用(?![户于来途法例量]))"""
)
_GROUNDS = deferred(
    r"(?i)\b(?:because|since|to avoid|deliberately|intentionally)\b|因为|由于|以免|以避免|原因是"
)
_CONTRAST = deferred(r"(?i)\b(?:instead of|rather than)\b|而不是|而非")
_DEAD_END = deferred(
    r"(?i)\b(?:(?:won['’]t|will not|wouldn['’]t) (?:work|scale)"
    r"|is(?:n['’]t| not) (?:an option|viable|feasible))\b"
    r"|行不通|不可行"
)
_TRIED = deferred(r"(?i)\b(?:I|we) tried \S.{3,160}\bbut\b")
_UNSETTLED = deferred(
    r"(?i)[?？]\W*$|^\W*(?:if|unless|once|when|whether|option)\b|\b(?:if we|if I|let me|maybe|might|could)\b"
    r"|如果|可以|是否|建议|还没|尚未|让我"
)
# Choosing how to look at something settles nothing about the work.
_LOOKING = deferred(
    r"(?i)\b(?:to|and|I['’]m|I['’]ll) "
    r"(?:check|look|inspect|read|search|find|see|verify|confirm|wait|poll)(?:ing)?\b"
    r"|\b(?:use|using) (?:the )?(?:\S+ )?(?:tool|skill|grep|rg)\b|查看|搜索|看看"
)
_CHOSEN = deferred(
    r"(?i)(?:\b(?:use|using|with|chose|on|switch(?:ing)? to) |[用择]了? ?)(?:the |an? )?`?([\w.-]*\w)", re.A
)
_DROPPED = deferred(
    r"(?i)(?:(?:instead of|rather than|switch(?:ing|ed)? from|ruled out|against) "
    r"|(?:而不是|而非|放弃|不用)了? ?)"
    r"(?:the |an? )?`?([\w.-]*\w)",
    re.A,
)
_IN_PASSING = 0.4
"""The weight of a choice that is hardly argued for. It matters only while its step is under way."""


def _find_decisions(messages: Sequence[Message], progress: Progress) -> list[Fact]:
    decisions = Mentions()
    by_choice: dict[str, str] = {}
    for index, role, text in own_words(messages):
        if role != "assistant":
            continue
        for sentence in _cued_sentences(text):
            if not (weight := _weight(sentence)):
                continue
            dropped, chosen = _DROPPED.search(sentence), _CHOSEN.search(sentence)
            earlier = by_choice.pop(dropped[1].lower(), None) if dropped else None
            if earlier and decisions[earlier].message < index:
                decisions.supersede(earlier, index)
            if chosen:
                by_choice[chosen[1].lower()] = sentence
            stale = progress.moved_on(index, steps=15) if weight == _IN_PASSING else None
            fact = Fact(
                kind="decision", text=sentence, role=role, message=index, weight=weight, superseded_at=stale
            )
            decisions.add(sentence, fact)
    return decisions.facts()


def _cued_sentences(text: str) -> Iterator[str]:
    if has_any(text, _DECISION_CUES):
        for line in prose_lines(text):
            if len(line) <= _LONGEST_LINE and not line.startswith("|") and has_any(line, _DECISION_CUES):
                yield from (sentence for sentence in sentences(line) if has_any(sentence, _DECISION_CUES))


def _weight(sentence: str) -> float:
    """How surely a sentence records a decision; 0 if it does not."""
    if len(sentence) > 400 or sentence.endswith((":", "：")):
        return 0
    grounded = _GROUNDS.search(sentence)
    if _DECLARED.search(sentence):
        weight = 0.9 if grounded else 0.7
    elif _TRIED.search(sentence) or (grounded and _DEAD_END.search(sentence)):
        weight = 0.7
    elif (
        (grounded or _CONTRAST.search(sentence))
        and _CHOICE.search(sentence)
        and not _LOOKING.search(sentence)
    ):
        explained = grounded and (grounded[0].lower() != "since" or _CONTRAST.search(sentence))
        weight = 0.6 if explained else _IN_PASSING
    else:
        return 0
    return 0 if _UNSETTLED.search(sentence) else weight


# What went wrong in tool calls, and whether it still stands.

_FILTERS = deferred(r" 2>&1| \| ")


def _find_errors(messages: Sequence[Message], steps: Sequence[Step], progress: Progress) -> list[Fact]:
    errors = Mentions()
    standing: dict[str, str] = {}
    for step in steps:
        if step.result is None or not (step.failed or standing):
            continue
        attempt = _attempt(step)
        shell = step.use.command is not None
        line = telling_line(messages[step.result], shell=shell) if step.failed else None
        # The same attempt has now succeeded, or failed in another way.
        if (line or not step.failed) and attempt in standing:
            errors.supersede(standing.pop(attempt), step.result)
        if line:
            standing[attempt] = line
            # A mistyped path or a missed edit is a slip, mended or dropped within a few calls.
            slip = not shell and bool(step.use.reads or step.use.edits)
            fact = Fact(
                kind="error",
                text=line,
                role="tool",
                message=step.result,
                weight=0.2 if slip else 0.6,
                context=shorten(mask_secrets(attempt), 120),
                superseded_at=progress.moved_on(step.result, steps=3 if slip else 15, turns=2),
            )
            errors.add(line, fact)
    return errors.facts()


def _attempt(step: Step) -> str:
    """What a call tries to do, in words that are the same when it is tried again."""
    if step.use.command:
        return _FILTERS.split(step.use.command, maxsplit=1)[0].strip()
    return " ".join((step.call.name, *step.use.reads, *step.use.edits))


# The files that the agent read or edited.

_SCRATCH = ("/tmp/", "/private/tmp/", "/var/folders/", "/private/var/folders/")
_DEEPEST = 12


def find_files(steps: Sequence[Step]) -> list[Fact]:
    touches = list(_touches(steps))
    fullest = _fullest_paths({place for place, _ in touches})
    files = Mentions()
    for place, fact in touches:
        files.add(fullest.get(place, place), fact)
    return files.facts()


def _touches(steps: Sequence[Step]) -> Iterator[tuple[str, Fact]]:
    """Each use of a file, with its path made as full as the calls allow."""
    directory = ""
    for step in steps:
        directory = step.use.directory or directory
        if step.failed:
            continue
        uses: dict[Literal["read", "edited"], tuple[str, ...]] = {
            "read": step.use.reads,
            "edited": step.use.edits,
        }
        for action, paths in uses.items():
            for path in paths:
                place = posixpath.normpath(posixpath.join(directory, path.replace("\\", "/")))
                weight = (0.8 if action == "edited" else 0.3) / (2 if path.startswith(_SCRATCH) else 1)
                yield (
                    place,
                    Fact(
                        kind="file",
                        text=path,
                        role="assistant",
                        message=step.message,
                        weight=weight,
                        action=action,
                    ),
                )


def _fullest_paths(places: set[str]) -> dict[str, str]:
    """For each relative path, the shortest absolute one that ends with it."""
    fullest: dict[str, str] = {}
    for place in sorted(places, key=lambda place: (place.count("/"), place)):
        if place.startswith("/"):
            parts = place.split("/")[1:][-_DEEPEST:]
            for start in range(len(parts)):
                if (ending := "/".join(parts[start:])) in places:
                    fullest.setdefault(ending, place)
    return fullest
