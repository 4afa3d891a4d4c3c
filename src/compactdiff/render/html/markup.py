"""Build HTML so that a string is text unless this module made it markup, and frame it as a page."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from hashlib import sha256
from html import escape
from importlib.metadata import version
from importlib.resources import files
from typing import TypeAlias

from compactdiff.context.text import has_chinese, well_formed
from compactdiff.render.terminal import harmless

_VOID = frozenset({"input", "link", "meta"})


class Markup(str):
    """HTML that is safe to write as it stands."""


Content: TypeAlias = "str | int | Iterable[Content] | None"
"""Whatever is false is left out, so that `condition and tag(...)` can stand among children."""


def tag(selector: str, /, *children: Content, **attributes: str | float | None) -> Markup:
    """`tag("p.note", "Hi", aria_label="x")`. An attribute that is None is left out."""
    name, *classes = selector.split(".")
    pairs = {"class": " ".join(classes) or None} | {k.replace("_", "-"): v for k, v in attributes.items()}
    written = "".join(f' {key}="{escape(str(value))}"' for key, value in pairs.items() if value is not None)
    opening = f"<{name}{_printable(written)}>"
    return Markup(opening if name in _VOID else f"{opening}{join(children)}</{name}>")


def join(content: Content) -> Markup:
    if isinstance(content, Markup):
        return content
    if not content:
        return Markup()
    if isinstance(content, str | int):
        return Markup(escape(_printable(str(content)), quote=False))
    return Markup("".join(map(join, content)))


def language(text: str) -> str | None:
    """For a `lang` attribute: it picks the right glyphs, and a screen reader's voice."""
    return "zh" if has_chinese(text) else None


def _printable(text: str) -> str:
    """A page may be written to a terminal, which would obey control characters."""
    return harmless(well_formed(text))


# The frame of every page, with its styles and scripts inside it and a policy that allows nothing else.


_ICON = (
    "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'%3E"
    "%3Cpath d='M1 14 9 2v9l6-4v7z' fill='%234a6fa5'/%3E%3C/svg%3E"
)


def assets(*names: str, package: str = "compactdiff.render.html") -> list[str]:
    return [(files(package) / "assets" / name).read_text(encoding="utf-8") for name in names]


@dataclass(frozen=True)
class Page:
    """`scripts` run in order as one module, so each may use what an earlier one declares."""

    title: str
    main: Content
    navigation: Content = None
    overlays: Content = None
    styles: Sequence[str] = ()
    scripts: Sequence[str] = ()
    is_served: bool = False
    """Whether it may talk to the server that it came from."""

    @property
    def policy(self) -> str:
        """The content security policy."""
        own = "'self'" if self.is_served else "'none'"
        return (
            f"default-src 'none'; script-src {_hash(self._script())}; style-src {_hash(self._style())}; "
            f"img-src data:; connect-src {own}; form-action {own}; base-uri 'none'; "
            "require-trusted-types-for 'script'"
        )

    def html(self) -> str:
        head = tag(
            "head",
            tag("meta", charset="utf-8"),
            tag("meta", http_equiv="Content-Security-Policy", content=self.policy),
            tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
            tag("title", f"{self.title} · compactdiff"),
            tag("link", rel="icon", href=_ICON),
            tag("style", self._style()),
        )
        body = tag(
            "body",
            self._masthead(),
            tag("main", self.main),
            tag("footer.colophon", f"Made by compactdiff {version('compactdiff')}"),
            self.overlays,
            tag("p.toast", id="toast", role="status"),
            tag("script", self._script(), type="module"),
        )
        return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"

    def _masthead(self) -> Markup:
        name = tag("a.wordmark", "compact", tag("b", "diff"), href="/" if self.is_served else None)
        hint = "Switch between light and dark"
        theme = tag("button.quiet", "◐", id="theme", type="button", aria_label=hint)
        return tag("header.masthead", name, tag("nav", self.navigation, aria_label="Sections"), theme)

    def _style(self) -> Markup:
        return Markup("\n".join([*assets("base.css", "parts.css"), *self.styles]))

    def _script(self) -> Markup:
        return Markup("\n".join([*assets("page.js"), *self.scripts]))


def _hash(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
