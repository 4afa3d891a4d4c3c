"""Find what a source file defines, with tree-sitter, and give it as an outline."""

import re
from bisect import bisect_right
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from msgspec import Struct

from compactdiff.context.errors import MissingExtraError
from compactdiff.context.text import well_formed
from compactdiff.curate.code.languages import LANGUAGES
from compactdiff.curate.cuts import shortened

if TYPE_CHECKING:
    import tree_sitter
    from tree_sitter import Node


_ROLES = ("type", "function", "block", "value")
_LONGEST_SIGNATURE, _LONGEST_VALUE = 200, 80
# Queries slow down with the square of the depth, and no definition worth listing lies deeper.
_DEEPEST = 24
_COMMENT = re.compile(r"(?<=\s)(?:#|//) .*")
_PADDING = re.compile(r"(?<=[(\[]) |(?<=\w<) |,? (?=[)\]])|, (?=>)")
_PREAMBLE = ("//", "/*", "*", "#", "@")
_MACRO_OPENING = re.compile(rb"\w+! ?\{\r?")


class Definition(Struct, frozen=True, array_like=True):
    """Lines count from 1."""

    name: str
    role: str
    """type, function, value or block."""
    owner: str
    """The type, block or function that it belongs to, if any."""
    depth: int
    first_line: int
    """Where its comments and decorators begin."""
    line: int
    last_line: int
    signature: str


def definitions(text: str, language: str) -> list[Definition]:
    """In the order of the file, without what is local to a function."""
    source = well_formed(text).encode()
    if language == "rust":
        source = _open_macros(source)
    lines = text.split("\n")
    starts = [0, *(match.end() for match in re.finditer(b"\n", source))]
    found: list[Definition] = []
    around: list[tuple[int, Definition]] = []
    for role, node, name in _matches(source, language):
        while around and around[-1][0] <= node.start_byte:
            around.pop()
        parent = around[-1][1] if around else None
        if (parent and parent.role == "function") or _text(name) == "_":
            continue
        line = bisect_right(starts, name.start_byte)
        opening = bisect_right(starts, _decorated(node).start_byte)
        receiver = node.child_by_field_name("receiver")
        definition = Definition(
            name=_type_name(name) if role == "block" else _text(name),
            role=role,
            owner=_type_name(receiver) if receiver else parent.name if parent else "",
            depth=len(around),
            first_line=_with_preamble(lines, opening, found[-1].line if found else 0),
            line=line,
            last_line=bisect_right(starts, node.end_byte - 1),
            signature=_signature(source, starts[line - 1], node, role),
        )
        found.append(definition)
        around.append((node.end_byte, definition))
    return found


@cache
def _grammar(language: str) -> tuple["tree_sitter.Language", "tree_sitter.Query"]:
    module, function = LANGUAGES[language].grammar
    try:
        import tree_sitter

        grammar = tree_sitter.Language(getattr(import_module(module), function)())
    except ImportError:
        raise MissingExtraError("reading source code", "curate") from None
    return grammar, tree_sitter.Query(grammar, LANGUAGES[language].definitions)


def _matches(source: bytes, language: str) -> list[tuple[str, "Node", "Node"]]:
    """Each definition's role, node and name, outermost first. A function held in a value comes once."""
    grammar, query = _grammar(language)
    from tree_sitter import Parser, QueryCursor

    cursor = QueryCursor(query)
    cursor.set_max_start_depth(_DEEPEST)
    by_name: dict[int, tuple[str, Node, Node]] = {}
    for _, captures in cursor.matches(Parser(grammar).parse(source).root_node):
        role = next(role for role in _ROLES if role in captures)
        name = captures["name"][0]
        if role != "value" or name.start_byte not in by_name:
            by_name[name.start_byte] = role, captures[role][0], name
    return sorted(by_name.values(), key=lambda match: (match[1].start_byte, -match[1].end_byte))


def _open_macros(source: bytes) -> bytes:
    """Blank out a Rust macro that wraps whole items, as the grammar sees only tokens inside one."""
    lines = source.split(b"\n")
    opening = None
    for number, line in enumerate(lines):
        if _MACRO_OPENING.fullmatch(line):
            opening = number
        elif opening is not None and line.startswith(b"}"):
            lines[opening], lines[number], opening = b"", b"", None
    return b"\n".join(lines)


def _decorated(node: "Node") -> "Node":
    parent = node.parent
    return parent if parent and parent.type == "decorated_definition" else node


def _with_preamble(lines: list[str], line: int, previous_definition: int) -> int:
    while line - 1 > previous_definition and lines[line - 2].lstrip().startswith(_PREAMBLE):
        line -= 1
    return line


def _signature(source: bytes, line_start: int, node: "Node", role: str) -> str:
    """From the start of the name's line, which takes in `export` and the like, up to the body."""
    holder = node.child_by_field_name("value") or node.child_by_field_name("right") or node
    body = holder.child_by_field_name("body") if role != "value" else None
    start = max(line_start, node.start_byte - _LONGEST_VALUE)
    end = body.start_byte if body else node.end_byte
    text = source[start : min(end, start + 8 * _LONGEST_SIGNATURE)].decode(errors="ignore")
    text = _COMMENT.sub("", text) if "\n" in text else text
    is_head = body or (role == "function" and node.type != "macro_definition")
    if not is_head and "\n" in text:
        text = text.partition("\n")[0].rstrip() + "…"
    limit = _LONGEST_VALUE if role == "value" else _LONGEST_SIGNATURE
    return shortened(_PADDING.sub("", " ".join(text.split())).removesuffix(" {…").rstrip(" {:;"), limit)


def _text(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")


def _type_name(node: "Node") -> str:
    """`Queue`, from `(q *Queue[T])` or `crate::Queue<T>`."""
    words = re.findall(r"\w+", re.split(r"[<\[]", _text(node), maxsplit=1)[0])
    return words[-1] if words else ""


# A source file as its signatures.


def outline(text: str, language: str) -> str:
    """One line for each definition, with its line numbers. Empty if the text defines nothing."""
    return "\n".join(map(outline_line, definitions(text, language)))


def outline_line(definition: Definition) -> str:
    first, last = definition.line, definition.last_line
    span = f"{first}-{last}" if last > first else str(first)
    return f"{'  ' * definition.depth}{span}: {definition.signature}"
