"""HTML: the main text as Markdown, or a tree of what can be read and operated."""

import re
import warnings
from collections.abc import Iterator
from copy import deepcopy
from functools import partial
from html import unescape
from itertools import chain, islice
from typing import Any

from compactdiff.context.text import one_line, well_formed
from compactdiff.curate import library
from compactdiff.curate.content.base import Request
from compactdiff.curate.content.text import TextReader
from compactdiff.curate.cuts import preview, shortened
from compactdiff.curate.result import Fitted

_FEATURE = "reading HTML"
_HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_EMPHASIS = ("b", "strong", "i", "em", "u", "mark")
_CODE_OR_ESCAPE = re.compile(r"^```.*?^```|`[^`\n]*`|\\([_*\[\]<>#~])", re.MULTILINE | re.DOTALL)
_BLOCKS = ("p", "div", "li", "tr", "br", "h1", "h2", "h3", "h4", "pre", "dt", "dd", "section")
_TITLE = re.compile(r"<(title|h[12])\b[^<>]*+>(?:\s*+<[^<>/]*+>)*+([^<]++)", re.IGNORECASE)
_TITLES_SHOWN = 8


class PageReader(TextReader):
    """Lines are those of the source; the summary is the main text."""

    def structure(self) -> list[str]:
        titles = _TITLE.findall(self.whole or self.file.opening)
        lines = (f"{tag.lower()}: {preview(unescape(text), 100)}" for tag, text in titles if text.strip())
        return list(dict.fromkeys(lines))[:_TITLES_SHOWN]

    def summary(self, budget: int | None) -> str:
        whole = self.whole
        return filter_page(whole, Request(self.file.name)).text if whole else super().summary(budget)


def filter_page(text: str, request: Request) -> Fitted:
    page = _parse(text)
    if page is None:
        return Fitted("", ("markup",))
    if request.html == "tree":
        title = one_line(page.findtext(".//title") or "")
        lines = [f'page "{title}"' if title else "page", *_Tree(page).content(page, "  ")]
        return Fitted("\n".join(lines), ("markup, scripts and hidden elements",))
    links = request.html == "links"
    left_out = f"markup, {'' if links else 'link targets, '}navigation and other boilerplate"
    return Fitted(_main_text(page, links) or _all_text(page), (left_out,))


def _parse(text: str) -> Any:
    html, etree = library("lxml.html", _FEATURE), library("lxml.etree", _FEATURE)
    parser = html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True)
    try:
        page = html.document_fromstring(well_formed(text).encode(), parser)
    except etree.ParserError:
        return None
    for element in list(page.iter("script", "style", "template")):
        if element.get("type") != "application/ld+json":  # It tells an article from a forum.
            _empty(element)
    whole = _text_length(page)
    for element in list(filter(_is_hidden, page.iterdescendants())):
        # Some pages hide all of their content until a script has run, or behind a dialog.
        if _text_length(element) <= whole / 2:
            _empty(element)
    return page


def _is_hidden(element: Any) -> bool:
    if element.get("hidden") is not None or element.get("aria-hidden") == "true":
        return True
    return element.get("type") == "hidden" or _HIDING_STYLE.search(element.get("style", "")) is not None


def _empty(element: Any) -> None:
    """Removing it would copy the text before it, again for each of its siblings."""
    element.clear(keep_tail=True)
    element.tag = "span"


def _text_length(element: Any) -> int:
    texts = (part.text for part in element.iter() if part.tag != "script")
    tails = (part.tail for part in element.iterdescendants())
    return sum(len(text.strip()) for text in chain(texts, tails) if text)


def _main_text(page: Any, links: bool) -> str:
    with warnings.catch_warnings(action="ignore"):  # Its HTTP client, unused here, warns as it loads.
        trafilatura = library("trafilatura", _FEATURE)
    page = deepcopy(page)
    _mark_as_content(page)
    _unlink_headings(page)
    library("lxml.etree", _FEATURE).strip_tags(page, *_EMPHASIS)
    options = {"output_format": "markdown", "include_comments": False, "include_links": links}
    extract = partial(trafilatura.extract, **options)
    strict, generous = (extract(deepcopy(page), favor_precision=precise) or "" for precise in (True, False))
    # The strict pass has no second try when it misses the article, and then finds far less.
    markdown = strict if len(strict) >= 0.55 * len(generous) else generous
    # A model does not render Markdown, and `max\_size` is not a name that it could use.
    return _CODE_OR_ESCAPE.sub(lambda found: found[1] or found[0], markdown)


def _mark_as_content(page: Any) -> None:
    """Quotations and code belong to the text, though their wrappers are often classed as widgets."""
    for element in page.iter("blockquote", "pre"):
        length = len(one_line(element.text_content()))
        if element.tag == "blockquote":
            element.attrib.clear()
        for wrapper in element.iterancestors("div", "figure"):
            if len(list(islice(wrapper, 4))) > 3 or len(one_line(wrapper.text_content())) > length:
                break
            wrapper.tag = "div"
            wrapper.attrib.clear()


def _unlink_headings(page: Any) -> None:
    """A manual's headings link to themselves, and would be taken for navigation."""
    for heading in page.iter("h1", "h2", "h3", "h4", "h5", "h6"):
        for link in heading.xpath(".//a[starts-with(@href, '#')]"):
            heading.attrib.clear()
            link.tag = "span"
            link.attrib.clear()
            if not any(map(str.isalnum, link.text_content())):
                _empty(link)


def _all_text(page: Any) -> str:
    """For a page with no article, such as an error page."""
    for script in list(page.iter("script")):
        _empty(script)
    for element in page.iter(*_BLOCKS, "title"):
        element.tail = f"\n{element.tail or ''}"
    return "\n".join(filter(None, map(one_line, page.text_content().split("\n"))))


# A page as a screen reader has it: roles, names and the state of controls, one to a line.

_ROLES = {
    **{tag: tag for tag in ("article", "button", "dialog", "form", "img", "main", "option", "table")},
    **{f"h{level}": "heading" for level in range(1, 7)},
    "a": "link",
    "aside": "complementary",
    "fieldset": "group",
    "footer": "contentinfo",
    "header": "banner",
    "li": "listitem",
    "nav": "navigation",
    "ol": "list",
    "select": "combobox",
    "summary": "button",
    "td": "cell",
    "textarea": "textbox",
    "th": "columnheader",
    "tr": "row",
    "ul": "list",
}
_INPUT_ROLES = {
    **dict.fromkeys(("button", "submit", "reset", "image", "file"), "button"),
    "checkbox": "checkbox",
    "number": "spinbutton",
    "radio": "radio",
    "range": "slider",
    "search": "searchbox",
}
_NAMED_BY_TEXT = frozenset(["button", "heading", "link", "menuitem", "option", "tab"])
_SILENT = frozenset(["head", "script", "noscript", "svg", "iframe"])
_INLINE = frozenset(["b", "code", "em", "i", "kbd", "mark", "small", "span", "strong", "sub", "sup", "u"])
_CONTROLS = ("input", "select", "textarea")
_VALUES = ("id", "name", "href", "action", "value", "aria-expanded", "aria-checked", "aria-selected")
_STATES = ("checked", "selected", "disabled", "required", "readonly")


class _Tree:
    def __init__(self, page: Any) -> None:
        self._by_id = {element.get("id"): element for element in page.xpath("//*[@id]")}
        self._labels = {}
        for label in page.iter("label"):
            control = self._by_id.get(label.get("for"), next(label.iter(*_CONTROLS), None))
            if control is not None:
                self._labels[control] = label
        self._used_labels = set(self._labels.values())

    def content(self, element: Any, indent: str) -> Iterator[str]:
        speaks = element not in self._used_labels
        text = (element.text or "") * speaks
        for child in element:
            if child.tag in _INLINE and not len(child) and not _role(child):
                text += (child.text or "") * speaks
            elif child.tag not in _SILENT:
                yield from _text_line(text, indent)
                yield from self._node(child, indent)
                text = ""
            text += (child.tail or "") * speaks
        yield from _text_line(text, indent)

    def _node(self, element: Any, indent: str) -> Iterator[str]:
        role = _role(element)
        if not role:
            yield from self.content(element, indent)
            return
        name = self._name(element, role)
        details = list(_details(element, role))
        line = " ".join([indent + role, *([f'"{name}"'] if name else []), *details])
        is_leaf = element.tag == "textarea" or (role in _NAMED_BY_TEXT and element.find(".//a") is None)
        inner = [] if is_leaf else list(self.content(element, indent + "  "))
        if len(inner) == 1:
            yield f"{line}: {inner[0].strip()}"
        elif inner or name or details or element.tag in _CONTROLS or role in ("cell", "button"):
            yield line
            yield from inner

    def _name(self, element: Any, role: str) -> str:
        keys = element.get("aria-labelledby", "").split()
        labels = [self._by_id[key] for key in keys if key in self._by_id]
        labels += [self._labels[element]] if element in self._labels else []
        said = (text for label in labels for text in label.xpath(".//text()[not(ancestor::select)]"))
        candidates = [element.get("aria-label"), " ".join(said)]
        if role in _NAMED_BY_TEXT:
            candidates += element.text_content(), *element.xpath(".//img/@alt")
        candidates += map(element.get, ("alt", "placeholder", "title"))
        return next(filter(None, (one_line(text or "") for text in candidates)), "")


def _role(element: Any) -> str:
    if declared := element.get("role", "").split():
        return "" if declared[0] in ("none", "presentation") else str(declared[0])
    if element.tag == "input":
        return _INPUT_ROLES.get(element.get("type", "").lower(), "textbox")
    return "" if element.tag == "a" and element.get("href") is None else _ROLES.get(element.tag, "")


def _details(element: Any, role: str) -> Iterator[str]:
    if role == "heading" and element.tag[1:].isdigit():
        yield f"level={element.tag[1:]}"
    values = {name: element.get(name) for name in _VALUES}
    if element.tag == "textarea":
        values["value"] = element.text
    if element.get("type") == "password":
        values["value"] = None
    for name, value in values.items():
        if value:
            value = shortened(value, 300)
            yield f"{name.removeprefix('aria-')}=" + (f'"{value}"' if " " in value else value)
    yield from (state for state in _STATES if element.get(state) is not None)


def _text_line(text: str, indent: str) -> Iterator[str]:
    if any(map(str.isalnum, text)):
        yield f'{indent}"{one_line(text)}"'
