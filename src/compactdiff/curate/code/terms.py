"""The terms that code is found by: the parts of identifiers, and pairs of Chinese characters."""

import re
from functools import lru_cache
from itertools import chain
from pathlib import PurePosixPath

from compactdiff.context.text import HAN, has_chinese
from compactdiff.text.inflection import stem
from compactdiff.text.terms import character_pairs, word_parts

WORD = re.compile(rf"[{HAN}]+|[^\W{HAN}]+")
_LONGEST_WORD = 80
_NAMED_BY_FOLDER = frozenset({"__init__", "index", "mod", "lib", "main"})


def terms(text: str) -> list[str]:
    return list(chain.from_iterable(map(_word_terms, WORD.findall(text))))


def parts(text: str) -> list[str]:
    """Lower-case words as they stand, without stemming: "parse", "http" and "date" for `parseHTTPDate`."""
    return [part for word in WORD.findall(text) for part in _word_parts(word)]


def whole_term(identifier: str) -> str:
    """The same for `read_file`, `readFile` and `readfile`."""
    return stem(identifier.replace("_", "").lower())


def module_path(path: str) -> list[str]:
    """Folders, then the name that a file goes by: "wheel" for both `wheel.rs` and `wheel/mod.rs`."""
    *folders, name = PurePosixPath(path).with_suffix("").parts
    return folders if folders and name in _NAMED_BY_FOLDER else [*folders, name]


def _word_parts(word: str) -> list[str]:
    if has_chinese(word):
        return character_pairs(word)
    return word_parts(word) if len(word) <= _LONGEST_WORD else []


@lru_cache(maxsize=1 << 16)
def _word_terms(word: str) -> tuple[str, ...]:
    found = [stem(part) for part in _word_parts(word)]
    return (*found, whole_term(word)) if len(found) > 1 and not has_chinese(word) else tuple(found)
