"""The pieces that several pages are made of."""

from collections.abc import Iterable, Mapping, Sequence

from rapidfuzz.distance import Postfix, Prefix

from compactdiff.audit.changes import changed_spans
from compactdiff.context.report import Finding
from compactdiff.context.text import shorten
from compactdiff.render.html.markup import Content, Markup, join, language, tag
from compactdiff.render.wording import count, joined, mark, moment, percent

Row = tuple[Content, Content]
TONE_SIGNS = {"bad": "✗", "doubt": "?", "good": "✓"}
_LONGEST = 600
_MOST_COMPARED = 100_000  # Characters. Comparing is quadratic.


def badge(state: str) -> Markup:
    tone, sign, word = mark(state)
    return tag(f"span.badge.{tone}", tag("i", sign, aria_hidden="true"), word)


def hero(name: str, about: Content, headline: str, *rest: Content) -> Markup:
    eyebrow = tag("p.eyebrow", tag("b", shorten(name, 160), lang=language(name)), tag("span", about))
    return tag("section.hero", eyebrow, tag("h1", headline), rest)


def section(name: str, title: str, note: Content, *content: Content) -> Markup:
    heading = tag("header", tag("h2", title), note and tag("p.note", note))
    return tag("section", heading, content, id=name, aria_label=title)


def quotation(text: str) -> Markup:
    return tag("q", shorten(text, _LONGEST), lang=language(text))


def rows(entries: Iterable[Row]) -> Markup:
    """Labels in a column, each with its text beside it."""
    pairs = [tag("div", tag("dt", label), tag("dd", text)) for label, text in entries]
    return tag("dl.rows", pairs) if pairs else Markup()


def table(headings: Sequence[str], lines: Iterable[Sequence[Content]], figures: Sequence[str] = ()) -> Markup:
    """The columns named in `figures` are set to the right."""
    styles = {heading: ".figure" * (heading in figures) for heading in headings}
    head = (tag(f"th{style}", heading, scope="col") for heading, style in styles.items())
    body = (
        tag("tr", (tag(f"td{styles[h]}", cell, data_label=h) for h, cell in zip(headings, line, strict=True)))
        for line in lines
    )
    cards = tag("table.cards", tag("thead", tag("tr", head)), tag("tbody", body))
    return tag("div.scroller", cards, tabindex=0)


def choice(name: str, label: str, options: Mapping[str, str], chosen: str = "") -> Markup:
    """`options` are the words to show, by value."""
    tags = [tag("option", text, value=v, selected="" if v == chosen else None) for v, text in options.items()]
    return tag("label", tag("span", label), tag("select", tags, name=name))


def local_time(time: str | None) -> Content:
    """In UTC, until the page's script has put it in the reader's zone."""
    return time and tag("time", moment(time), datetime=time)


def damage(warnings: Sequence[str]) -> Content:
    more = f" (and {count(len(warnings) - 1, 'more warning')})" if warnings[1:] else ""
    return warnings and tag("p.damage", badge("warning"), f" {shorten(warnings[0], _LONGEST)}{more}")


def meter(share: float, text: str = "") -> Markup:
    bar = tag("svg", tag("rect", width=f"{share:.1%}", height="100%"), aria_hidden="true")
    return tag("span.meter", bar, tag("span", text or percent(share)))


def finding_row(finding: Finding, where: str = "") -> Row:
    remedy = tag("span.note", finding.remedy, " ", tag("code", joined(finding.code, where)))
    return badge(finding.severity), [tag("span", shorten(finding.text, _LONGEST)), remedy]


def folded(summary: str, *content: Content) -> Markup:
    return tag("details", tag("summary", summary), content)


def first_few(entries: Sequence[Markup], shown: int) -> Content:
    rest = entries[shown:]
    return [entries[:shown], rest and folded(f"{len(rest):,} more", rest)]


def copy_button(label: str, source: str) -> Markup:
    """Copies the text of the element whose id is `source`."""
    return tag("button.primary", label, type="button", data_copy=source)


def notes(name: str, title: str, texts: Iterable[str]) -> Markup:
    items = [tag("li", text) for text in dict.fromkeys(texts)]
    return section(name, title, None, tag("ul.notes", items)) if items else Markup()


def compare_words(before: str, after: str) -> tuple[list[str], list[str]]:
    """Two versions of a text, each cut into pieces that are by turns the same and changed."""
    if max(len(before), len(after)) <= _MOST_COMPARED:
        spans = changed_spans(before, after)
    else:
        start = Prefix.similarity(before, after)
        end = Postfix.similarity(before[start:], after[start:])
        spans = [(slice(start, len(before) - end), slice(start, len(after) - end))]
    return _pieces(before, (old for old, _ in spans)), _pieces(after, (new for _, new in spans))


def highlighted(pieces: list[str], element: str) -> Markup:
    return join(tag(element, piece) if n % 2 and piece else piece for n, piece in enumerate(pieces))


def _pieces(text: str, spans: Iterable[slice]) -> list[str]:
    pieces, position = [], 0
    for span in spans:
        changed = text[span].rstrip()
        pieces += [text[position : span.start], changed]
        position = span.start + len(changed)
    return [*pieces, text[position:]]
