"""`select`: the few snippets of a repository that answer a question or define a symbol."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from compactdiff.config.loading import Config, load_settings
from compactdiff.context.errors import InputError
from compactdiff.context.masking import find_secrets
from compactdiff.context.tokens import count_text
from compactdiff.curate.code.files import SkippedFileError, read_source
from compactdiff.curate.code.index import with_index
from compactdiff.curate.code.ranking import Clue, Hit, check_query, rank
from compactdiff.curate.code.snippets import Snippet, cut_snippet
from compactdiff.curate.code.subagent import explore, named_model
from compactdiff.curate.result import Result, check_budget, counted, fit, fits
from compactdiff.curate.roots import Location, existing_folder
from compactdiff.models.local import LocalModels

_RERANKED = 30
_USUAL_HEADING = 12
_SMALLEST_SHARE = 60
"""In tokens for each snippet. Below this, a budget is better spent on fewer."""


class Selection(Result, frozen=True):
    """The text gives each snippet under its path and lines."""

    snippets: tuple[Snippet, ...] = ()


def select(
    query: str,
    folder: Location = ".",
    *,
    top: int = 3,
    tokens: int = 150,
    budget: int | None = None,
    embeddings: bool = False,
    subagent: bool | Callable[[str], str] = False,
    config: Config = None,
) -> Selection:
    """The `top` snippets of at most `tokens` each, and of at most `budget` in all.

    `embeddings` reorders the best matches with the `local` extra. `subagent` lets a model search and choose:
    the one in the settings if True, or any function from a prompt to its answer.
    """
    check_query(query)
    check_budget(budget)
    if top < 1 or tokens < 1:
        raise InputError("top and tokens leave room for nothing; give numbers from 1")
    root = existing_folder(folder)
    if budget is not None:
        top = max(1, min(top, budget // _SMALLEST_SHARE))
        tokens = max(1, min(tokens, budget // top - _USUAL_HEADING))
    local = LocalModels(load_settings(config).local) if embeddings else None
    model = named_model(load_settings(config).model) if subagent is True else subagent
    searched = cache(lambda words: search(words, root))

    def find(words: str, count: int) -> list[Snippet]:
        snippets = searched(words).snippets(tokens)
        if local is None:
            return list(islice(snippets, count))
        return _rerank(words, list(islice(snippets, max(count, _RERANKED))), local)[:count]

    snippets = explore(query, root, top, model, find) if model else find(query, top)
    return _selection(snippets, searched(query), budget)


def _selection(snippets: list[Snippet], found: "Search", budget: int | None) -> Selection:
    """Over the budget, the longest snippet gives up its last line, until short ones have to go whole."""
    matching = {hit.path for hit in found.hits}
    kept = list(snippets)
    while kept and not fits(_text(kept, matching), budget):
        longest = max(reversed(range(len(kept))), key=lambda place: len(kept[place].text))
        shorter = kept[longest].without_last_line()
        kept[longest : longest + 1] = [shorter] if shorter else []
    left_out = _other_files(kept, matching)
    if lines := sum(len(snippet.lines) for snippet in snippets) - sum(len(snippet.lines) for snippet in kept):
        left_out.append(f"{counted(lines, 'line')}, to fit the budget")
    text = fit(_text(kept, matching), budget).text
    return Selection(text, "code", None, count_text(text), (*left_out, *found.skipped), snippets=tuple(kept))


def _other_files(snippets: Sequence[Snippet], matching: set[str]) -> list[str]:
    others = matching - {snippet.path for snippet in snippets}
    return [f"{counted(len(others), 'other file')} with a match"] if others else []


def _text(snippets: Sequence[Snippet], matching: set[str]) -> str:
    if not snippets:
        return "[no match fits; allow more tokens]" if matching else "[nothing matches; try other words]"
    notice = [f"[left out: {what}]" for what in _other_files(snippets, matching)]
    return "\n\n".join([*map(str, snippets), *notice])


# From a query to snippets, in the order of their rank.


class Search(NamedTuple):
    folder: Path
    hits: list[Hit]
    clues: list[Clue]
    skipped: list[str]

    def snippets(self, cap: int) -> Iterator[Snippet]:
        """No two share a line or say the same. Files are read only as their turn comes."""
        lines_of = cache(self._lines)
        barred = cache(lambda path: _lines_of_keys(lines_of(path)))
        texts: set[str] = set()
        for hit in self.hits:
            snippet = cut_snippet(hit, lines_of(hit.path), self.clues, cap, barred(hit.path))
            if snippet and snippet.text not in texts:
                barred(hit.path).update(snippet.lines)
                texts.add(snippet.text)
                yield snippet

    def _lines(self, path: str) -> list[str]:
        try:
            return read_source(self.folder / path).split("\n")
        except SkippedFileError:  # It has gone or changed since it was indexed.
            return []


def _lines_of_keys(lines: list[str]) -> set[int]:
    """Those of each secret that only an earlier line marks as one. In a snippet it might not be masked."""
    text = "\n".join(lines)
    numbers: set[int] = set()
    first, counted = 1, 0
    for start, end in find_secrets(text):
        first, counted = first + text.count("\n", counted, start), start
        if (breaks := text.count("\n", start, end)) or not find_secrets(lines[first - 1]):
            numbers.update(range(first, first + breaks + 1))
    return numbers


def search(query: str, folder: Path) -> Search:
    return with_index(folder, lambda index: Search(folder, *rank(query, index), index.skipped()))


# Reorder snippets by how near they are to a query in meaning.

_HEAD_START, _HALVED_AT = 0.5, 5
"""What the first place by words adds to a cosine, and the place at which half of that is left."""


def _rerank(query: str, snippets: Sequence[Snippet], models: LocalModels) -> list[Snippet]:
    """The order given still counts, as a model of sentences knows nothing of definitions or tests."""
    texts = [f"{snippet.path}\n{snippet.text}" for snippet in snippets]
    [nearest] = models.nearest([query], texts, len(texts))
    scores = {place: cosine + _HEAD_START / (1 + place / _HALVED_AT) for place, cosine in nearest}
    return [snippets[place] for place in sorted(scores, key=lambda place: -scores[place])]
