"""Which of the user's turns a context still tells of. Words alone can show that, whatever they meant."""

from collections.abc import Iterable

from msgspec import Struct

from compactdiff.audit.crossing import Crossing
from compactdiff.audit.history import History
from compactdiff.audit.judges.base import Sides
from compactdiff.context.fact import SURVIVED
from compactdiff.context.report import JudgedFact
from compactdiff.context.text import remembered
from compactdiff.facts.reading import opens_a_turn
from compactdiff.facts.speakers import typed_lines
from compactdiff.text.terms import terms

_OPENING = 300
_FEWEST_TERMS = 3
_MOST_UNCHECKED, _LOOKED_AT_AGAIN = 500, 20
_HELD = 0.5
"""The share of a turn's terms that one sentence must have, with its neighbours, to tell of it."""

_Held = tuple[tuple[int, str], ...]


class Turns(Struct, frozen=True):
    """This is part of a stored format."""

    held: _Held = ()
    """The turns that have left the context and are still told of, each with its opening words."""
    lost: tuple[tuple[int, int], ...] = ()
    """The first and last of each run of those that are not."""

    def after(
        self, crossing: Crossing, history: History, sides: Sides, facts: Iterable[JudgedFact]
    ) -> "Turns":
        """A turn of a word or two, such as "go on", shares the fate of the one before it."""
        settled, unsettled = _by_need_of_a_look(self.held, crossing)
        left = dict(unsettled) | {
            history.turn(message): opening(message.user_words)
            for message, status in zip(crossing.before, crossing.statuses, strict=True)
            if status == "dropped" and opens_a_turn(message)
        }
        if crossing.compaction.hidden_summary or not crossing.index:
            return Turns(tuple(left.items())[-_MOST_UNCHECKED:], self.lost)
        restated = {fact.origin.turn for fact in facts if fact.verdict in SURVIVED and fact.is_instruction}
        held = list(settled[-_MOST_UNCHECKED:])
        lost = list(self.lost)
        for turn, words in sorted(left.items()):
            said = set(terms(words))
            if len(said) < _FEWEST_TERMS:
                is_lost = any(last == turn - 1 for _, last in lost)
            else:
                is_lost = turn not in restated and sides.passages.share_of(said) < _HELD
            if is_lost:
                lost = _joined([*lost, (turn, turn)])
            elif len(said) >= _FEWEST_TERMS or (held and held[-1][0] == turn - 1):
                held.append((turn, words))
        return Turns(tuple(held), tuple(lost))


@remembered
def opening(words: str) -> str:
    """The start of what the user typed, without what they pasted."""
    return "\n".join(line.text for line in typed_lines(words))[:_OPENING]


def _by_need_of_a_look(held: _Held, crossing: Crossing) -> tuple[_Held, _Held]:
    """A window that slides over plain dialogue leaves old turns as they were told. That keeps it linear."""
    is_slide = crossing.kind == "trim" and all(
        m.voice == "own" and m.role != "system" for m in crossing.changed
    )
    return (held[:-_LOOKED_AT_AGAIN], held[-_LOOKED_AT_AGAIN:]) if is_slide else ((), held)


def _joined(runs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    joined: list[tuple[int, int]] = []
    for first, last in sorted(runs):
        if joined and first <= joined[-1][1] + 1:
            first, last = joined[-1][0], max(last, joined.pop()[1])
        joined.append((first, last))
    return joined
