"""Read what a model wrote: is it a summary at all, what belongs to which section, and how much fits."""

import re
from collections.abc import Mapping
from functools import cache
from itertools import zip_longest

from compactdiff.context.tokens import TokenCounter
from compactdiff.engine.handoff.notes import Section
from compactdiff.engine.handoff.text.labels import CHINESE, ENGLISH
from compactdiff.engine.narrative.prompts import TRANSCRIPT_TAG
from compactdiff.models.failures import UnusableReplyError
from compactdiff.text.sentences import sentence_spans, sentences

Narrative = dict[Section, str]

_ECHO_TIMES, _ECHO_TOKENS = 5, 2000
_LINE_TOKENS = 2
_LONGEST_HEADING = 60
_FAILURES = {
    "empty": "its reply was empty",
    "refused": "it refused",
    "placeholder": "it gave an error message or a placeholder",
}
_THINKING = re.compile(r"\A\s*<(think|thinking|analysis)>.*?(?:</\1>|\Z)", re.DOTALL)
_TOOL_CALL = re.compile(
    r"""^[ \t]*(?:<\|?(?:tool_?calls?|tool_use|function_calls?|function=|invoke\ )|\[TOOL_CALLS\]
    |\[assistant\ calls\ tool\ )|\A(?:```\w*+\s*+)?\[?\s*+\{[^\0]{0,200}?"(?:tool_calls|tool_use|arguments)"
    """,
    re.MULTILINE | re.VERBOSE,
)
_DANGLING = re.compile(r"(?:[,，、(（]|\b(?:the|an|and|or|but|because|of|which)|[a-z] a)\Z")
_FULL_STOPS = tuple(".!?。！？")
_COLONS = (":", "：")
_TITLE = re.compile(r"(#{1,6}) +(.+)")
_WRAPPING = re.compile(r"```\w*|</?summary>|[-*_]{3,}")
_NOTHING = re.compile(r"\W*(?:none|nothing|n/a|无|暂无)?\W*", re.IGNORECASE)
_DECORATION = re.compile(r"[#*_\s\d.、【】]+")


def usable(reply: str, tokens: int, count: TokenCounter) -> str:
    """The reply without its reasoning. A function gives no stop reason, so the text itself has to tell."""
    from compactdiff.audit.findings.summary import unusable  # Slow to load.

    text = _THINKING.sub("", reply).strip()
    if failure := unusable(text):
        raise UnusableReplyError(_FAILURES[failure])
    if TRANSCRIPT_TAG in text or count(text) > max(_ECHO_TIMES * tokens, _ECHO_TOKENS):
        raise UnusableReplyError("it repeated its input, or wrote far more than was asked")
    if _TOOL_CALL.search(text):
        raise UnusableReplyError("it called a tool instead of answering")
    if _is_cut_off(text):
        raise UnusableReplyError("its reply was cut off")
    return text


def _is_cut_off(text: str) -> bool:
    """It stops on a word that cannot end a sentence, or in mid-sentence after ending every other."""
    if _DANGLING.search(text[-20:]) or text.count("```") % 2:
        return True
    prose = "\n".join(line for line in text.splitlines() if not (line.startswith("#") or _heading(line)))
    *earlier, last = sentences(prose) or [""]
    is_unfinished = last[-1:].isalpha() and not last[-1].isupper() and not _NOTHING.fullmatch(last)
    return is_unfinished and len(earlier) >= 2 and all(said.endswith(_FULL_STOPS) for said in earlier)


def read_sections(text: str) -> Narrative:
    """What stands under no known heading goes to the current state, which calls nothing done or open."""
    runs: list[tuple[Section, list[str]]] = [("state", [])]
    for line in text.splitlines():
        if heading := _heading(line):
            runs.append((heading[0], []))
            line = heading[1]
        elif title := _TITLE.fullmatch(line.rstrip()):
            runs.append((runs[-1][0] if len(title[1]) > 2 else "state", []))
            line = title[2] if title[2].endswith((*_FULL_STOPS, *_COLONS)) else f"{title[2]}:"
        if not (_NOTHING.fullmatch(line) or _WRAPPING.fullmatch(line.strip())):
            runs[-1][1].append(line.rstrip())
    told: dict[Section, list[str]] = {}
    for section, lines in runs:
        while lines and lines[-1].endswith(_COLONS):  # It introduces nothing.
            lines.pop()
        told.setdefault(section, []).extend(lines)
    return {section: "\n".join(lines) for section, lines in told.items() if lines}


def write_sections(narrative: Mapping[Section, str], titles: Mapping[Section, str]) -> str:
    return "\n".join(f"## {titles[section]}\n{text.strip()}" for section, text in narrative.items())


def _heading(line: str) -> tuple[Section, str] | None:
    """The section that a line opens, however it is decorated, and what follows its colon."""
    title, *rest = re.split("[:：]", line, maxsplit=1)
    section = _sections().get(_DECORATION.sub("", title[:_LONGEST_HEADING]).lower())
    return (section, "".join(rest).strip("* ")) if section else None


@cache
def _sections() -> dict[str, Section]:
    return {
        title.lower().replace(" ", ""): section
        for words in (ENGLISH, CHINESE)
        for section, title in words.sections.items()
    }


def within(narrative: Mapping[Section, str], tokens: int, count: TokenCounter) -> Narrative:
    """The sections take a sentence each in turn, so that a long one does not crowd out the others."""
    kept = dict.fromkeys(narrative, "")
    full: set[Section] = set()
    for row in zip_longest(*map(_pieces, narrative.values()), fillvalue=""):
        for section, piece in zip(narrative, row, strict=True):
            cost = count(piece) + _LINE_TOKENS * piece.count("\n")
            if cost > tokens:
                full.add(section)
            elif section not in full:
                kept[section] += piece
                tokens -= cost
    return {section: text.strip("\n") for section, text in kept.items() if text.strip()}


def _pieces(text: str) -> list[str]:
    """Each sentence with the space or bullet before it."""
    ends = [*(end for _, end in sentence_spans(text))][:-1]
    return [text[start:end] for start, end in zip([0, *ends], [*ends, len(text)], strict=True)]
