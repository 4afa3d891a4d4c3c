"""`map`: the signatures that a repository refers to most, within a budget."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from math import fsum
from typing import NamedTuple

from compactdiff.context.tokens import count_text
from compactdiff.curate.code.files import Location, module_path, standing
from compactdiff.curate.code.index import Outline, parts, with_index
from compactdiff.curate.code.syntax import Definition, language_of_file, outline_line
from compactdiff.curate.result import Fitted, Result, check_budget, counted, fit, fits

_NOTHING = "[no definitions in Python, JavaScript, TypeScript, Go, Rust or Java]"


def repository_map(folder: Location = ".", *, budget: int = 2000) -> Result:
    """Files come in the order of their best signature, and a file's signatures in their own order."""
    check_budget(budget)
    outlines, skipped = with_index(folder, lambda index: (list(index.outlines()), index.skipped()))
    entries = sorted(_weigh(outlines), key=lambda entry: -entry.weight)
    by_path = {outline.path: outline for outline in outlines}
    file_count = len({entry.path for entry in entries})

    def cut(number: int) -> Fitted:
        shown = _shown(entries[:number], by_path)
        lines = ["\n  ".join([path, *map(outline_line, held)]) for path, held in shown.items()]
        missing = len(entries) - sum(each.role != "block" for held in shown.values() for each in held)
        if not missing:
            return Fitted("\n".join(lines) or _NOTHING)
        what = f"{missing:,} of {counted(len(entries), 'signature')}"
        if len(shown) < file_count:
            what += f" and {file_count - len(shown):,} of {counted(file_count, 'file')}"
        notice = f"[{what} left out to fit {budget:,} tokens]"
        return Fitted("\n".join([*lines, notice]), (f"{what}, to fit the budget",))

    # A signature costs a token at least. All of them may fit where one fewer and a notice do not.
    number = min(len(entries), budget)
    if not fits(cut(number).text, budget):
        number = bisect_left(range(1, number), True, key=lambda some: not fits(cut(some).text, budget))
    text, left_out, _ = cut(number)
    text = fit(text, budget).text
    return Result(text, "code", None, count_text(text), (*left_out, *skipped))


def _shown(entries: "Sequence[_Entry]", outlines: dict[str, Outline]) -> dict[str, list[Definition]]:
    """The chosen definitions of each file, with those that they stand in."""
    chosen: dict[str, set[Definition]] = {}
    for entry in entries:
        chosen.setdefault(entry.path, set()).add(entry.definition)
    shown = {}
    for path, wanted in chosen.items():
        kept: list[Definition] = []
        depth = 0
        for definition in reversed(outlines[path].definitions):
            if definition in wanted or definition.depth < depth:
                kept.append(definition)
                depth = definition.depth
        shown[path] = kept[::-1]
    return shown


# How much the rest of a repository refers to each definition, judged by names alone.

_PRIVATE = 0.1
_ROLE_WEIGHTS = {"type": 1.0, "function": 0.8, "value": 0.4}
_UNREFERENCED = 0.1


class _Entry(NamedTuple):
    path: str
    definition: Definition
    weight: float


def _weigh(outlines: Sequence[Outline]) -> Iterator[_Entry]:
    """Every definition but the blocks. An overload counts for much less than the first of its name."""
    votes = _Votes(outlines)
    for path, definitions, _ in outlines:
        repeats: Counter[tuple[str, str]] = Counter()
        for definition in definitions:
            if definition.role != "block":
                key = definition.owner, definition.name
                repeats[key] += 1
                weight = (_UNREFERENCED + votes.received(definition, path)) / repeats[key] ** 2
                weight *= _ROLE_WEIGHTS[definition.role] * standing(path, owner=definition.owner) ** 2
                yield _Entry(path, definition, weight * (_PRIVATE if _is_private(definition, path) else 1))


class _Votes:
    """A file that mentions a name has a vote, shared among the files that define it. A test's counts less."""

    def __init__(self, outlines: Sequence[Outline]) -> None:
        self._standing = {outline.path: standing(outline.path) for outline in outlines}
        self._mentioned_in: defaultdict[str, set[str]] = defaultdict(set)
        self._defined_in: defaultdict[str, set[str]] = defaultdict(set)
        self._shares: dict[tuple[str, str], float] = {}
        for path, definitions, mentions in outlines:
            for name in mentions:
                self._mentioned_in[name].add(path)
            for definition in definitions:
                if definition.role != "block":
                    self._defined_in[definition.name].add(path)

    def received(self, definition: Definition, path: str) -> float:
        name = definition.name
        if len(parts(name)) > 1 or (definition.role == "type" and not definition.owner):
            return self._share(name, name)
        # A plain word such as `get` may mean this one only where its type or module is named too.
        return self._share(name, definition.owner or module_path(path)[-1]) / 2

    def _share(self, name: str, beside: str) -> float:
        if (name, beside) not in self._shares:
            rivals = self._defined_in[name]
            voters = (self._mentioned_in[name] & self._mentioned_in[beside]) - rivals
            self._shares[name, beside] = self._total(voters) / max(self._total(rivals), 1)
        return self._shares[name, beside]

    def _total(self, paths: set[str]) -> float:
        return fsum(self._standing[path] for path in paths)  # The same in whatever order a set gives them.


def _is_private(definition: Definition, path: str) -> bool:
    """Other files' mentions of such a name mostly mean something else, such as the standard library's."""
    name, signature = definition.name, definition.signature
    if name.startswith(("_", "#")) or signature.startswith("private "):
        return True
    match language_of_file(path):
        case "go":
            return name[:1].islower()
        case "rust":
            return not signature.startswith("pub ")
        case "typescript" | "tsx":
            return not (definition.owner or signature.startswith("export "))
    return False
