"""To-dos that the user or the assistant wrote out: boxes, marked lists and plain statements."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal

from compactdiff.context.fact import Fact
from compactdiff.context.message import Message, Role
from compactdiff.facts.mentions import Mentions, has_any, own_words, prose_lines
from compactdiff.facts.work.progress import Progress
from compactdiff.facts.work.todos import todo_key
from compactdiff.text.sentences import LIST_ITEM, sentences

# marked: called a to-do in so many words; stated: said to be left; done: ticked off
_Form = Literal["marked", "stated", "done"]

_CUES = (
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
_LABEL = re.compile(rf"(?i)[#*\s-]{{0,8}}(?:(?P<mark>{_MARK})|{_LEFT})\**(?:[:：]\**\s*(?P<rest>.*)|\s*)")
_BOX = re.compile(r"\s*(?:[-*+]|\d{1,3}[.)])?\s?\[([ xX])\] ")
_STATEMENT = re.compile(
    r"""(?ix)\b(?:(?:I|we)(?:['’]ll|\ will)?\ still\ (?:need|have)\ to
      | still\ (?:needs?|has|have)\ to\ be\ \w+(?:ed|en|ne)\b | remains?\ to\ be\ (?:done|\w+ed|written)
      | (?:I|we)\ have(?:n['’]t|\ not)\ (?:yet\ \w+|(?:\S+\ ){1,8}yet\b)
      | ^(?:the\ )?(?:only\ )?remaining\ (?:work|task|step|item)s?\ (?:is|are)\ to
      | ^later,?\ we\ (?:need\ to|must|have\ to) | ^we\ (?:need|have)\ to\ (?:\S+\ ){1,12}later\b)
    | (?:我|我们|^)(?:还需要?|还得|之后还要|稍后还?要|还剩下?)(?!什么|其他|别的|注意|考虑|说明|您|你)
    | (?:尚未|还没有?)(?:实现|完成|写|做|改|修|加|测|部署|迁移|处理) | 待(?:实现|完成|修复)"""
)
_NOT_WORK = re.compile(
    r"(?i)[?？:：]\**$|^\W*(?:if|when|none|nothing)\b|^[\W\d]*(?:\d|$)|^如果|^无$|[吗呢][。]?$|✅|~~"
)
_LONGEST_LINE = 2000


def add_prose_todos(todos: Mentions, messages: Sequence[Message], progress: Progress) -> None:
    for index, role, text in own_words(messages):
        if not has_any(text, _CUES):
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
    if has_any(line, _CUES):
        for sentence in sentences(line):
            if (label := _LABEL.fullmatch(sentence)) and label["mark"] and label["rest"]:
                yield "marked", label["rest"]
            elif _STATEMENT.search(sentence):
                yield "stated", sentence
