"""What a summary already says, so that a record beside it need not."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import chain, pairwise

from compactdiff.engine.handoff.notes import FILE_LISTS, SECTIONS, USER_KINDS, Note
from compactdiff.engine.handoff.pieces import undecorated
from compactdiff.text.records import GAP
from compactdiff.text.terms import terms

_SAID, _UNSAID = 0.85, 0.45
"""The shares of a reply's terms that, found together, mean that it is told, and that it is not."""

_MENTIONED = 0.35
"""What is left of a term's worth once the summary has it somewhere."""
_EXACT = (*USER_KINDS, *SECTIONS["constraints"], "standing")


class Known:
    def __init__(self, text: str) -> None:
        self._text = _plain(f"{text}\n{undecorated(text)}")
        lines = [set(terms(line)) for line in text.split("\n") if line.strip()]
        self._holders: dict[str, list[int]] = defaultdict(list)
        for place, (first, second) in enumerate(pairwise([*lines, set()])):
            for term in first | second:
                self._holders[term].append(place)

    def lacks(self, note: Note) -> float:
        """How much of a note it does not say, from 0 to 1.

        Of the user's words only a quotation will do: words alone cannot show that a paraphrase is true.
        """
        if not self._text:
            return 1
        if note.kind in FILE_LISTS or note.kind == "source":
            return _plain(note.source.rpartition("/")[2]) not in self._text
        if note.kind in ("branch", "ticket", "commit", "job"):
            return _plain(note.source.rpartition("/" if "://" in note.source else "\n")[2]) not in self._text
        if (words := _plain(note.text)) and words in self._text:
            return 0
        if note.kind in _EXACT:
            return 1
        said = note.covers if note.kind in SECTIONS["story"] else set(terms(f"{note.source} {note.text}"))
        found = Counter(chain.from_iterable(self._holders[term] for term in self._holders.keys() & said))
        share = max(found.values()) / len(said) if found else 0
        return min(max(_SAID - share, 0) / (_SAID - _UNSAID), 1)

    def discounted(self, worth: Mapping[str, float]) -> Mapping[str, float]:
        if not self._holders:
            return worth
        return {term: value * (_MENTIONED if term in self._holders else 1) for term, value in worth.items()}


def _plain(text: str) -> str:
    return " ".join(text.lower().split()).strip(f"{GAP}-*.。 ")
