"""Rank a repository's chunks for a query, by their own words, their file's words, and their names."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple, TypeVar

from compactdiff.context.errors import InputError
from compactdiff.context.text import has_chinese
from compactdiff.curate.code.files import module_path, standing
from compactdiff.curate.code.index import WORD, Chunk, Index, Place, parts, terms, whole_term
from compactdiff.text.inflection import root, stem
from compactdiff.text.ranking import rarity

Key = TypeVar("Key")

# Each kind of evidence is scaled to 1 for its best holder, and weighed against a chunk's own words.
_CHUNK_NAME, _FILE_WORDS, _FILE_NAMES, _FILE_PATH, _SYMBOL = 0.6, 1.3, 0.4, 0.7, 3.0
_COMPOUND, _FOLDER = 0.3, 0.4
# BM25's k1 and b. A file repeats its subject more often than a chunk does.
_CHUNK_SATURATION, _FILE_SATURATION, _LENGTH_EFFECT = 1.2, 2.0, 0.5
_NAMES_POOLED = 8
_ROLE_WEIGHTS = {"type": 1.0, "function": 0.9, "value": 0.7, "block": 0.5}


class Hit(NamedTuple):
    score: float
    path: str
    chunk: Chunk


Variants = dict[str, float]
"""The terms that can stand for one word of a query, each with how well it does."""
Words = dict[str, Variants]


class Clue(NamedTuple):
    """A word of the query, with its weight, and how often it occurs in each chunk."""

    variants: Variants
    weight: float
    counts: Mapping[int, float]

    def match(self, held: Iterable[str]) -> float:
        return max((self.variants.get(term, 0.0) for term in held), default=0.0)


def rank(text: str, index: Index) -> tuple[list[Hit], list[Clue]]:
    """The best hit comes first."""
    words, compounds = _read_query(text, index)
    symbols = list(_symbols(text))
    chunk_count, lengths = index.chunk_count(), index.file_lengths()
    clues = _clues(words, compounds, index, chunk_count)
    places = index.places({key for clue in clues for key in clue.counts})
    if not places:
        return [], clues
    by_text = _chunk_scores(clues, places, sum(lengths.values()) / chunk_count)
    name_score = cache(partial(_name_score, clues=clues))
    by_name = _scaled({key: name_score(p.chunk.name) for key, p in places.items() if p.chunk.has_signature})
    by_file = _file_scores(clues, places, lengths, by_name)
    standing_of = cache(lambda path, owner: standing(path, words, owner))
    hits = []
    for key, (path, _, chunk) in places.items():
        own = by_text[key] + _CHUNK_NAME * by_name.get(key, 0)
        defines = max((_defines(symbol, path, chunk) for symbol in symbols), default=0)
        score = own + by_file[path] + _SYMBOL * defines
        hits.append(Hit(score * standing_of(path, chunk.owner), path, chunk))
    return _spread(hits), clues


def _spread(hits: Iterable[Hit]) -> list[Hit]:
    """Best first, where a hit counts for less with each better one in its file."""
    seen: Counter[str] = Counter()
    lowered = []
    for hit in sorted(hits, key=_order):
        seen[hit.path] += 1
        lowered.append(hit._replace(score=hit.score / seen[hit.path]))
    return sorted(lowered, key=_order)


def _order(hit: Hit) -> tuple[float, str, int]:
    return -hit.score, hit.path, hit.chunk.first_line


def _clues(words: Words, compounds: Words, index: Index, chunk_count: int) -> list[Clue]:
    clues = []
    for term, variants in (compounds | words).items():
        counts: defaultdict[int, float] = defaultdict(float)
        for variant, likeness in variants.items():
            for key, count in index.postings(variant):
                # A loose variant counts for less, and gains less by being repeated.
                counts[key] = max(counts[key], likeness * count**likeness)
        if counts:
            weight = rarity(sum(min(count, 1) for count in counts.values()), chunk_count)
            clues.append(Clue(variants, weight * (1 if term in words else _COMPOUND), counts))
    return clues


def _saturated(count: float, relative_length: float, saturation: float) -> float:
    """BM25's term frequency."""
    return count / (count + saturation * (1 - _LENGTH_EFFECT + _LENGTH_EFFECT * relative_length))


def _scaled(scores: Mapping[Key, float]) -> dict[Key, float]:
    best = max(scores.values(), default=0) or 1
    return {key: score / best for key, score in scores.items()}


def _chunk_scores(clues: list[Clue], places: Mapping[int, Place], usual_length: float) -> dict[int, float]:
    scores: defaultdict[int, float] = defaultdict(float)
    for clue in clues:
        for key, count in clue.counts.items():
            relative_length = places[key].length / usual_length
            scores[key] += clue.weight * _saturated(count, relative_length, _CHUNK_SATURATION)
    return _scaled(scores)


def _file_scores(
    clues: list[Clue], places: Mapping[int, Place], lengths: Mapping[str, int], by_name: Mapping[int, float]
) -> dict[str, float]:
    """A file's evidence: its words as a whole, the names that it defines, and its path."""
    usual_length = sum(lengths.values()) / len(lengths)
    words: defaultdict[str, float] = defaultdict(float)
    for clue in clues:
        counts: defaultdict[str, float] = defaultdict(float)
        for key, count in clue.counts.items():
            counts[places[key].path] += count
        for path, count in counts.items():
            words[path] += clue.weight * _saturated(count, lengths[path] / usual_length, _FILE_SATURATION)
    names: defaultdict[str, list[float]] = defaultdict(list)
    for key, score in by_name.items():
        names[places[key].path].append(score)
    by_names = _scaled({path: _pooled(scores) for path, scores in names.items()})
    by_path = _scaled({path: _path_score(path, clues) for path in words})
    return {
        path: _FILE_WORDS * score + _FILE_NAMES * by_names.get(path, 0) + _FILE_PATH * by_path[path]
        for path, score in _scaled(words).items()
    }


def _pooled(scores: list[float]) -> float:
    """Each further score adds less."""
    return sum(score / place for place, score in enumerate(sorted(scores, reverse=True)[:_NAMES_POOLED], 1))


def _name_score(name: str, clues: list[Clue]) -> float:
    """The weight of the query that a name holds, less if the name says other things too."""
    held = terms(name)
    matches = [(clue.weight, clue.match(held)) for clue in clues]
    explained = min(1, sum(match for _, match in matches) / max(len(parts(name)), 1))
    return sum(weight * match for weight, match in matches) * (1 + explained) / 2


def _path_score(path: str, clues: list[Clue]) -> float:
    *folders, name = module_path(path)
    held, around = terms(name), terms(" ".join(folders))
    beyond_name = sum(clue.weight * clue.match(around) for clue in clues if not clue.match(held))
    return _name_score(name, clues) + _FOLDER * beyond_name


def _defines(symbol: "Symbol", path: str, chunk: Chunk) -> float:
    if not chunk.has_signature or whole_term(chunk.name) != whole_term(symbol.name):
        return 0
    is_exact = chunk.name == symbol.name
    is_qualified = not symbol.qualifier or whole_term(symbol.qualifier) in terms(f"{chunk.owner} {path}")
    weight = symbol.certainty * _ROLE_WEIGHTS[chunk.role]
    return weight * (1 if is_exact else 0.5) * (1 if is_qualified else 0.4)


# Read a question or a symbol as the terms to look for.

_FUNCTION_WORDS = frozenset(
    """a about an and are as at be been between by can do does during each for from how i if in into is it its
    of on or our s should that the their them then there these they this through to via was we what when where
    which while who why will with work works you across using used implemented defined""".split()  # noqa: SIM905
)
_CHINESE_FUNCTION_WORDS = re.compile("怎么样?|怎样|如何|为什么|什么|在?哪里|哪[个些儿]|[的了吗呢是]")
_DOTTED_NAME = re.compile(r"\w+(?:(?:\.|::|#)\w+)*", re.ASCII)
_LOOKS_LIKE_CODE = re.compile(r"\w[A-Z_]|_\w|[.:#]")
_MOST_WORDS = 48
_SHORTEST_ROOT, _SHORTEST_CLIPPING = 4, 3
_KINDRED, _CLIPPED = 0.7, 0.5
_PERHAPS = 0.25


class Symbol(NamedTuple):
    """A name whose definition is wanted: `Session.send` is `send`, with the qualifier `Session`."""

    name: str
    qualifier: str
    certainty: float


def check_query(text: str) -> None:
    if not parts(text):
        raise InputError("the query has no words; give a question or the name of a symbol")


def _read_query(text: str, index: Index) -> tuple[Words, Words]:
    """Its words; and neighbouring words as one, as an identifier would have them."""
    every = (parts(_CHINESE_FUNCTION_WORDS.sub(" ", text)) or parts(text))[:_MOST_WORDS]
    telling = [word for word in every if word not in _FUNCTION_WORDS] or every
    identifiers = [word for word in WORD.findall(text) if len(parts(word)) > 1][:_MOST_WORDS]
    joined = [first + second for first, second in pairwise(every)] + identifiers
    words = {stem(word): _variants(word, index) for word in telling}
    return words, {term: {term: 1.0} for term in map(whole_term, joined) if term.isascii()}


def _variants(word: str, index: Index) -> Variants:
    """A word, its kin ("validator" for "validation") and its clippings ("config" for "configuration")."""
    term = stem(word)
    if has_chinese(word):  # A single character is known only as the start of a pair.
        return dict.fromkeys(index.terms_starting(word), 1.0)
    clippings = (word[:end] for end in range(_SHORTEST_CLIPPING, len(word) - 1))
    variants = {part: _CLIPPED if len(part) > _SHORTEST_CLIPPING else _CLIPPED / 2 for part in clippings}
    family = _family(term)
    if len(family) >= _SHORTEST_ROOT:
        variants |= {other: _KINDRED for other in index.terms_starting(family) if _family(other) == family}
    return variants | {term: 1.0}


def _family(term: str) -> str:
    """What is left when no derivational ending remains: "format" and "formatter" come to the same."""
    while True:
        shorter = re.sub(r"(?<=...)(.)\1$|(?<=....)e$", r"\1", root(term))
        if shorter == term:
            return term
        term = shorter


def _symbols(text: str) -> Iterator[Symbol]:
    found = [match for match in _DOTTED_NAME.finditer(text) if match[0].lower() not in _FUNCTION_WORDS]
    found = found or list(_DOTTED_NAME.finditer(text))
    for match in found[:_MOST_WORDS]:
        *qualifiers, name = re.split(r"\W+", match[0])
        is_code = _LOOKS_LIKE_CODE.search(match[0]) or text[match.end() :].startswith(("`", "("))
        is_alone = len(found) == 1
        # A sentence opens with a capital anyway, and a lone plain word may be a topic.
        is_name = is_code or (name[0].isupper() and (is_alone or match.start() > 0))
        if is_name or is_alone:
            certainty = 1.0 if is_name and is_alone else _PERHAPS
            yield Symbol(name, qualifiers[-1] if qualifiers else "", certainty)
