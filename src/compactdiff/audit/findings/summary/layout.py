"""Read a summary as lines and sentences under their headings, without the agent's wrapper."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from compactdiff.text.sentences import sentence_spans

_LONGEST_READ = 100_000
_LONGEST_SENTENCE = 1_000
_LONGEST_HEADING = 80

# What agent programs and frameworks write around the model's text.
_WRAPPER = re.compile(
    r"""(?: this\ session\ is\ being\ continued\ from | the\ summary\ below\ covers
      | the\ conversation\ is\ summari[sz]ed\ below | the\ conversation\ history\ before\ this\ point
      | another\ language\ model\ started | you\ also\ have\ access\ to\ the\ state\ of
      | use\ this\ to\ build\ on\ the\ work | here\ is\ the\ summary\ produced\ by
      | if\ you\ need\ specific\ details\ from\ before | please\ continue\ the\ conversation\ from
      | continue\ with\ the\ last\ task | you\ are\ in\ the\ middle\ of\ a\ conversation\ that
      | the\ full\ conversation\ history\ has\ been\ saved | a\ condensed\ summary\ follows
      )(?:[^.:\n]|[.:](?=\S)){0,400}+(?:\.|:(?:\ \S*/\S+)?)?
    | ^[\#*\[(\ ]{0,6}(?:(?:sure|okay|certainly)[,!.]\ )?
      (?:(?:here|this|below|the\ following)\ is\ |here['’]s\ )?(?:an?\ |the\ |my\ )?
      (?:(?:brief|concise|previous|earlier|prior|conversation|context|session)\ ){0,3}summary
      (?:\ of\ (?:(?:the|our|previous|earlier|prior)\ ){0,2}(?:conversation|session|context|chat|messages))?
      (?:\ (?:to\ date|so\ far))?(?:[*\])]{0,2}:|\.?[*\])]{0,2}$)
    | ^[\#*【\[\ ]{0,6}(?:好的，)?(?:以下|下面|这)?是?(?:之前|此前|先前|以上|历史)?的?(?:对话|会话|上下文)?
      (?:内容)?的?(?:摘要|总结)(?:如下)?(?:[*】\]]{0,2}[:：]|[*】\]。]{0,2}$)
    | </?(?:summary|analysis|state_snapshot|scratchpad)>""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_WRAPPER_CUE = re.compile("summar|continu|conversation|language model|use this|if you need|摘要|总结|<")
_HEADING = re.compile(r"#{1,6} .*|.*[:：][*_ ]*|[\d.* ]*\*\*[^*]*\*\*|【[^】]*】|</?[\w-]+>")
_QUOTED = re.compile(r"[-*\d. ]{0,12}(?:>|(?:[^\"“「]{1,40}[:：\])] ?)?[\"“「])")
_ITEM = re.compile(r"[-*+•>\[] ?|\d{1,3}[.)、]")


class Line(NamedTuple):
    start: int
    text: str
    heading: str
    """The line that introduces its list or section."""
    is_heading: bool
    is_code: bool


class Sentence(NamedTuple):
    start: int
    text: str
    line: Line

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def is_quoted(self) -> bool:
        """Whether it is set off as somebody's words, and so says nothing of how things stand now."""
        return _QUOTED.match(self.line.text) is not None


class Layout:
    """Positions are those of the summary as it was given."""

    def __init__(self, summary: str) -> None:
        self.lines = list(_lines(summary[:_LONGEST_READ]))
        self.prose = [line for line in self.lines if not line.is_code]
        self.sentences = [
            Sentence(line.start + start, line.text[start:end], line)
            for line in self.prose
            for start, end in sentence_spans(line.text)
            if end - start <= _LONGEST_SENTENCE
        ]


@lru_cache(maxsize=1)
def read_layout(summary: str) -> Layout:
    """Several checks read the same summary in turn."""
    return Layout(summary)


def _lines(summary: str) -> Iterator[Line]:
    position, heading, fenced = 0, "", False
    for raw in summary.split("\n"):
        start, position = position, position + len(raw) + 1
        text = _unwrapped(raw)
        bare = text.strip()
        if bare.startswith("```") and bare.count("```") == 1:
            # A fence around the whole summary does not make it code.
            fenced = not fenced and not (start == 0 and bare[3:] in ("markdown", "md", "xml", "json"))
        elif bare:
            is_heading = not fenced and len(bare) <= _LONGEST_HEADING and bool(_HEADING.fullmatch(bare))
            if is_heading:
                heading = bare
            elif not (fenced or text[0].isspace() or _ITEM.match(bare) or heading.startswith(("#", "【"))):
                heading = ""
            yield Line(start, text, heading, is_heading, fenced)


def _unwrapped(line: str) -> str:
    if not _WRAPPER_CUE.search(line.lower()):
        return line
    return _WRAPPER.sub(lambda wrapper: " " * len(wrapper[0]), line)
