"""Reduce English words so that their forms compare equal, where the exact word matters.

The Snowball stems of `terms` go further, and would make one word of "exception" and "except".
"""

from compactdiff.context.text import deferred

_IRREGULAR = {
    "broke": "break", "bought": "buy", "built": "build", "caught": "catch", "children": "child",
    "died": "die", "dying": "die", "drawn": "draw", "found": "find", "gave": "give", "given": "give",
    "held": "hold", "hidden": "hide", "kept": "keep", "made": "make", "paid": "pay", "ran": "run",
    "rewritten": "rewrit", "sent": "send", "shown": "show", "sold": "sell", "spent": "spend",
    "spoken": "speak", "taken": "take", "thrown": "throw", "took": "take", "written": "writ",
    "wrote": "writ", "overwritten": "overwrit", "added": "add", "adding": "add", "goes": "go",
    "axes": "axis",
}  # fmt: skip
# These look inflected, and would fall together with a word of quite another meaning.
_WHOLE = frozenset(
    {"always", "news", "evening", "morning", "during", "nothing", "thing", "string", "staging", "tops",
     "following", "ceiling", "banned", "requested", "standing", "lifted", "excluding", "assuming", "windows"}
)  # fmt: skip
_VERB_ENDING = deferred(r"(.*[aeiouy].*)(?:ing|(?<!e)ed)")
_SHORT_SYLLABLE = deferred(r"[^aeiou]?[aeiouy][^aeiouwxy]")
_DERIVED = deferred(
    r"(.{4,}?)(?:ication|[ai]tion|ion|ment|ness|ity|ally|ly|al|[ae]nc|abl|iv|ist|ous|ful|ic|at|er|or|y)"
)


def stem(word: str) -> str:
    """A lower-case word without its inflection."""
    if word in _IRREGULAR:
        return _IRREGULAR[word]
    if len(word) <= 3 or len(word) > 30 or word in _WHOLE:
        return word
    if word.endswith(("ies", "ied")) and len(word) > 4:
        return word[:-3] + "y"
    if word.endswith(("xes", "sses", "shes", "ches")):
        word = word[:-2]
    elif word.endswith("s") and not word.endswith(("ss", "us", "is")):
        word = word[:-1]
    if word.endswith(("ing", "ed")) and word not in _WHOLE and (verb := _VERB_ENDING.fullmatch(word)):
        word = verb[1]
        if word[-1] == word[-2:-1] and word[-1] not in "lsfz":
            return word[:-1]
        if _SHORT_SYLLABLE.fullmatch(word):
            return word + "e"
    return word[:-1] if len(word) > 4 and word.endswith("e") else word


def root(stemmed: str) -> str:
    """A stem without its derivational ending: the same for "approve" and "approval"."""
    derived = _DERIVED.fullmatch(stemmed)
    return derived[1] if derived else stemmed
