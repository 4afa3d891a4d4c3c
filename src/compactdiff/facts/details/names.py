"""Identifiers, ids, URLs, tables and branches in a line of prose."""

import re
from collections.abc import Iterator

from compactdiff.context.text import has_chinese
from compactdiff.text.names import is_id, name_spans

_URL = re.compile(r"""\b[a-z][a-z0-9+]{1,15}://(?:(?![<>"'`)\]|*\\])[!-~]){3,300}(?<![.,;:!?])""", re.ASCII)
_CODE_SPAN = re.compile(r"`([^`]{1,200})`")
_CODE_NAME = re.compile(
    r"(-{0,2}[.@~/$]{0,2}[A-Za-z_][\w./:@-]{1,98}?\w)(?:\(.*\)|/|:\d+(?:[-:]\d+)?)?", re.ASCII
)
_THING = "branch|table|database|bucket|cluster|namespace|queue|topic|server|host|service|project|repo|column"
_NAMING_CUE = re.compile(rf"{_THING}|name|\d{{5}}")
_NAMED = re.compile(
    rf"""(?: \b(?:{_THING})(?:\ is)?\ (?:called|named) | \b(?:code\ ?name|(?:{_THING})\ name)(?:\ is|:)
          | (?:分支|表|数据库|集群|项目|服务|仓库|字段)名?(?:叫做?|是|为|：) | 代号(?:是|为|：)?
         )\ ?["'“]?(?P<called>[A-Za-z][\w./-]+\w)
    | \b(?:{_THING})(?:\ is)?\ (?P<joined>[a-z0-9]+(?:[-/][a-z0-9]+)+)
    | (?:\b(?:id|number|code)(?:\ is|:)?\ \#?|[编单账工学]号[是为：]?\ ?)
      (?P<number>[A-Z]{{0,4}}\d{{5,30}})\b""",
    re.VERBOSE | re.ASCII | re.IGNORECASE,
)
_NAMED_IN_CHINESE = re.compile(r"(?:代号|名为|叫做|命名为)(?:是|为|：)?[“「]([^”」]{2,16})[”」]")


def url_spans(line: str) -> Iterator[tuple[int, int]]:
    if "://" in line:
        yield from (url.span() for url in _URL.finditer(line))


def named_spans(line: str) -> Iterator[tuple[int, int]]:
    """Spans may overlap; the fuller reading of a name comes first."""
    for span in _CODE_SPAN.finditer(line):
        name = _CODE_NAME.fullmatch(line, *span.span(1))
        # A short, plain word in backquotes (`true`, `main`) would be found again anywhere.
        if name and not (name[1].isalpha() and name[1].islower() and len(name[1]) < 8):
            yield name.span(1)
    yield from name_spans(line)
    chinese = has_chinese(line)
    if chinese or _NAMING_CUE.search(line.lower()):
        yield from (named.span(named.lastgroup or 0) for named in _NAMED.finditer(line))
    if chinese:
        yield from (named.span(1) for named in _NAMED_IN_CHINESE.finditer(line))


def argument_ids(arguments: str) -> Iterator[str]:
    """The ids and URLs among a tool call's arguments."""
    yield from (arguments[start:end] for start, end in url_spans(arguments))
    arguments = arguments.replace("\\n", " ")
    yield from filter(is_id, (arguments[start:end] for start, end in name_spans(arguments)))
