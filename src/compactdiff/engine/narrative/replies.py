"""Read what a model wrote: is it a summary at all, which statements it cites, and how much fits."""

import re

from compactdiff.audit.failures import is_cut_off, unusable
from compactdiff.context.tokens import TokenCounter
from compactdiff.engine.narrative.prompts import ENDED, IN_FORCE, TRANSCRIPT_TAG
from compactdiff.models.failures import UnusableReplyError
from compactdiff.text.sentences import sentence_spans

_ECHO_TIMES, _ECHO_TOKENS = 5, 2000
_LINE_TOKENS = 2
_FAILURES = {
    "empty": "its reply was empty",
    "refused": "it refused",
    "placeholder": "it gave an error message or a placeholder",
    "tool call": "it called a tool instead of answering",
    "loop": "it fell into repeating itself",
}
_THINKING = re.compile(r"\A\s*<(think|thinking|analysis)>.*?(?:</\1>|\Z)", re.DOTALL)
_FULL_STOPS = tuple(".!?。！？")
_COLONS = (":", "：")
_TITLE = re.compile(r"#{1,6} +\S")
_WRAPPING = re.compile(r"```\w*|</?summary>|[-*_]{3,}")
_NOTHING = re.compile(r"\W*(?:none|nothing|n/a|无|暂无)?\W*", re.IGNORECASE)


def usable(reply: str, tokens: int, count: TokenCounter) -> str:
    """The reply without its reasoning. A function gives no stop reason, so the text itself has to tell."""
    text = _THINKING.sub("", reply).strip()
    if TRANSCRIPT_TAG in text or count(text) > max(_ECHO_TIMES * tokens, _ECHO_TOKENS):
        raise UnusableReplyError("it repeated its input, or wrote far more than was asked")
    if failure := unusable(text):
        raise UnusableReplyError(_FAILURES[failure])
    if is_cut_off(parts_of(text)[0]):
        raise UnusableReplyError("its reply was cut off")
    return text


def parts_of(reply: str) -> tuple[str, list[str], list[str]]:
    """The narrative, the lines that cite statements in force, and those that cite ended ones."""
    parts: dict[str, list[str]] = {"": [], IN_FORCE.lower(): [], ENDED.lower(): []}
    lines = parts[""]
    for line in reply.splitlines():
        if (name := line.strip("#*_: ：").lower()) in parts and name:
            lines = parts[name]
        elif _TITLE.match(line):
            (lines := parts[""]).append(line.rstrip())
        elif not (_NOTHING.fullmatch(line) or _WRAPPING.fullmatch(line.strip())):
            lines.append(line.rstrip())
    narrative, in_force, ended = parts.values()
    return "\n".join(narrative), in_force, ended


def within(narrative: str, tokens: int, count: TokenCounter) -> str:
    """Without idle headings. The longest section gives way first, from its middle: its end is the latest."""
    sections: list[list[tuple[str, int]]] = [[]]
    for line in narrative.split("\n"):
        if _TITLE.match(line):
            sections.append([])
        parts = _sentences(line) if count(line) > tokens // 4 else [line]
        sections[-1] += ((part, count(part) + _LINE_TOKENS) for part in parts)
    sizes = [sum(size for _, size in section) for section in sections]
    while sum(sizes) > tokens:
        longest = sizes.index(max(sizes))
        sizes[longest] -= sections[longest].pop(len(sections[longest]) // 2)[1]
    told = ([line for line, _ in section if line] for section in sections)
    return "\n".join(line for lines in told if not all(map(_introduces, lines)) for line in lines)


def _introduces(line: str) -> bool:
    return (bool(_TITLE.match(line)) and not line.endswith(_FULL_STOPS)) or line.endswith(_COLONS)


def _sentences(line: str) -> list[str]:
    starts = [start for start, _ in sentence_spans(line)][1:]
    return [line[start:end].rstrip() for start, end in zip([0, *starts], [*starts, len(line)], strict=True)]
