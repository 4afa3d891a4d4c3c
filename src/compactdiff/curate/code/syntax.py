"""The languages that have a grammar: which one a text is in, and what it defines, by tree-sitter."""

import re
from bisect import bisect_right
from functools import cache
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import Struct

from compactdiff.context.text import well_formed
from compactdiff.curate import library
from compactdiff.curate.cuts import shortened

if TYPE_CHECKING:
    from tree_sitter import Node


class Language(NamedTuple):
    suffixes: str
    grammar: str
    """Its module without `tree_sitter_`, and the function there that returns it."""
    definitions: str
    """A tree-sitter query. Each match has a `name`, and a `type`, `function`, `value` or `block` around it.

    A block gathers definitions under a name that is defined elsewhere, as Rust's `impl` does.
    """


def _named(role: str, nodes: str) -> str:
    return " ".join(f"({node} name: (_) @name) @{role}" for node in nodes.split()) + "\n"


_PYTHON = (
    _named("type", "class_definition")
    + _named("function", "function_definition")
    + "(module (expression_statement (assignment left: (identifier) @name) @value))"
)
_SCRIPT = (
    _named("type", "class_declaration")
    + _named("function", "function_declaration generator_function_declaration method_definition")
    + """
    (variable_declarator name: (identifier) @name value: [(arrow_function) (function_expression)]) @function
    (assignment_expression
      left: (member_expression property: (_) @name) right: [(arrow_function) (function_expression)]) @function
    (program (_ (variable_declarator name: (identifier) @name) @value))
    (export_statement (_ (variable_declarator name: (identifier) @name) @value))
    """
)
_JAVASCRIPT = _SCRIPT + "(field_definition property: (_) @name value: (arrow_function)) @function"
_TYPESCRIPT = (
    _SCRIPT
    + _named("type", "abstract_class_declaration interface_declaration type_alias_declaration")
    + _named("type", "enum_declaration")
    + _named("function", "function_signature method_signature abstract_method_signature")
    + _named("block", "internal_module")
    + "(public_field_definition name: (_) @name value: (arrow_function)) @function"
)
_GO = (
    _named("type", "type_spec type_alias")
    + _named("function", "function_declaration method_declaration method_elem")
    + _named("value", "const_spec var_spec")
)
_RUST = (
    _named("type", "struct_item enum_item union_item trait_item type_item")
    + _named("function", "function_item function_signature_item macro_definition")
    + _named("value", "const_item static_item")
    + "(impl_item type: (_) @name) @block (mod_item name: (_) @name body: (_)) @block"
)
_JAVA = _named(
    "type",
    "class_declaration interface_declaration enum_declaration record_declaration annotation_type_declaration",
) + _named("function", "method_declaration constructor_declaration")

LANGUAGES = {
    "python": Language(".py .pyi .pyw", "python.language", _PYTHON),
    "javascript": Language(".js .jsx .mjs .cjs", "javascript.language", _JAVASCRIPT),
    "typescript": Language(".ts .mts .cts", "typescript.language_typescript", _TYPESCRIPT),
    "tsx": Language(".tsx", "typescript.language_tsx", _TYPESCRIPT),
    "go": Language(".go", "go.language", _GO),
    "rust": Language(".rs", "rust.language", _RUST),
    "java": Language(".java", "java.language", _JAVA),
}

_BY_SUFFIX = {suffix: name for name, language in LANGUAGES.items() for suffix in language.suffixes.split()}
_INTERPRETERS = {"python": "python", "node": "javascript", "deno": "typescript"}
_SCRIPT_LINE = (
    r"import .*['\"];?$|export (?:default|const|class|function|async) |(?:async )?function\*? \w+\("
    r"|(?:const|let) [\w{\[].* = |module\.exports"
)
# How a line opens, once stripped. JavaScript stands before TypeScript, which has to show more to win.
_TELLING_LINES = {
    "python": r"(?:async )?def \w+\(|class \w+[(:].*(?<=:)$|from [\w.]+ import |import [\w.]+(?: as \w+)?$",
    "go": r"package \w+$|import [(\"]|func [\w(]|type \w+ (?:struct|interface) \{",
    "rust": r"(?:pub(?:\(\w+\))? )?(?:(?:async )?fn \w+[(<]|use \w+::|(?:struct|trait|mod) \w+)|impl[ <]|#\[",
    "java": r"(?:package|import) [\w.* ]+;$|(?:public|private|protected) [\w<>\[\], ]+ \w+ ?[({]|@Override",
    "javascript": _SCRIPT_LINE,
    "typescript": _SCRIPT_LINE
    + r"|(?:export )?(?:interface \w+.*\{|type \w+.* = )|.*\w\??: (?:string|number|boolean)\b",
}
_LINES_READ, _COLUMNS_READ = 400, 200
_LEAST_LINES, _LEAST_SHARE = 3, 0.03


def language_of_file(name: str) -> str | None:
    return _BY_SUFFIX.get(PurePath(name).suffix.lower())


def detect_language(name: str | None, text: str) -> str | None:
    """A key of LANGUAGES: by the file's suffix if it has one, else by its `#!` line or how its lines open."""
    if name and PurePath(name).suffix:
        return language_of_file(name)
    start = text[: _LINES_READ * _COLUMNS_READ].split("\n")[:_LINES_READ]
    lines = [line.strip()[:_COLUMNS_READ] for line in start if line.strip()]
    if lines and lines[0].startswith("#!"):
        return next((language for program, language in _INTERPRETERS.items() if program in lines[0]), None)
    if any(line.startswith("```") for line in start):
        return None  # Prose that quotes code.
    votes = {
        language: sum(map(bool, map(re.compile(pattern).match, lines)))
        for language, pattern in _TELLING_LINES.items()
    }
    best = max(votes, key=votes.__getitem__)
    return best if votes[best] >= max(_LEAST_LINES, _LEAST_SHARE * len(lines)) else None


_FEATURE = "reading source code"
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
        decorated = node.parent if node.parent and node.parent.type == "decorated_definition" else node
        opening = bisect_right(starts, decorated.start_byte)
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
def _grammar(language: str) -> tuple[Any, Any]:
    """Tree-sitter's language, and its query for definitions."""
    module, function = LANGUAGES[language].grammar.split(".")
    tree_sitter, package = library("tree_sitter", _FEATURE), library(f"tree_sitter_{module}", _FEATURE)
    grammar = tree_sitter.Language(getattr(package, function)())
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


def outline(text: str, language: str) -> str:
    """One line for each definition, with its line numbers. Empty if the text defines nothing."""
    return "\n".join(map(outline_line, definitions(text, language)))


def outline_line(definition: Definition) -> str:
    first, last = definition.line, definition.last_line
    span = f"{first}-{last}" if last > first else str(first)
    return f"{'  ' * definition.depth}{span}: {definition.signature}"
