"""What the user said in one project, across its sessions."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from compactdiff.audit.privacy import Mask, Masking
from compactdiff.audit.trail import Trail
from compactdiff.config.settings import Settings
from compactdiff.context.fact import Fact
from compactdiff.context.message import Message
from compactdiff.context.report import JudgedFact
from compactdiff.context.session import Session
from compactdiff.evaluate.rules.results import Evidence
from compactdiff.facts.declared import is_noise
from compactdiff.facts.instructions import instructions_in
from compactdiff.facts.reading import Reading, originals


class Turn(NamedTuple):
    """`place` has no quotation yet. `gone` are the statements that compactions lost, with their numbers."""

    words: str
    answered: str
    place: Evidence
    statements: Sequence[Fact]
    gone: Sequence[tuple[JudgedFact, int]]

    def evidence(self, quote: str) -> Evidence:
        lost = (number for fact, number in self.gone if fact.text in quote or quote in fact.text)
        return replace(self.place, quote=quote, lost_in=next(lost, None))


class Project:
    """It holds the user's words alone, so that thousands of logs fit in memory."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.reloaded: tuple[str, Sequence[str]] = "", ()
        """The time of the newest log that shows the rules files, and their text in it."""
        self._sessions: list[list[Turn]] = []

    def add(self, session: Session, settings: Settings) -> None:
        messages = originals(session)
        reading = Reading(messages, settings)
        statements = [fact for fact in instructions_in(reading) if not is_noise(fact.text, settings.noise)]
        # A model is asked once for the project, if at all. Its readings of compactions count where cached.
        cases = Trail().follow(
            session.compactions, replace(settings, judge="lexical"), only_instructions=True
        )
        gone = [(f, case.crossing.index or 0) for case in cases for f in case.facts if f.newly_lost]
        turns = []
        for place, said in enumerate(reading.said):
            if said.speech in ("said", "chose"):
                time = messages[said.message].time
                turns.append(
                    Turn(
                        said.text,
                        reading.answered(place),
                        Evidence(quote="", session=session.id, path=session.path, turn=said.turn, time=time),
                        [
                            fact
                            for fact in statements
                            if fact.message == said.message and fact.text in said.text
                        ],
                        [each for each in gone if each[0].origin.turn == said.turn],
                    )
                )
        self._sessions += [turns] * bool(turns)
        if files := [message.text for message in session.messages if message.voice == "reloaded"]:
            self.reloaded = max(self.reloaded, (session.updated or "", files))

    @cached_property
    def turns(self) -> list[Turn]:
        """In the order said. A fork or a resumed session copies turns, which were not said twice.

        A copy has the time of its original or, where a log gives none, one of its neighbours.
        """
        kept: list[Turn] = []
        places: dict[tuple[str, str, str], int] = {}
        for turns in sorted(self._sessions, key=lambda turns: turns[0].place.time or "~"):
            words, known = ["", *(turn.words for turn in turns), ""], dict(places)
            for at, turn in enumerate(turns):
                time = ("at", turn.place.time or "", turn.words)
                near = [("after", words[at], turn.words), ("before", words[at + 2], turn.words)]
                signs = [sign for sign in (time, *near) if sign[1]]
                own = signs[:1] if turn.place.time else signs
                place = next((known[sign] for sign in own if sign in known), len(kept))
                if place == len(kept):
                    kept.append(turn)
                elif turn.gone and not kept[place].gone:
                    kept[place] = kept[place]._replace(gone=turn.gone, place=turn.place)
                places.update(dict.fromkeys(signs, place))
        return sorted(kept, key=lambda turn: turn.place.time or "~")

    def mask(self, masking: Masking) -> Mask:
        return Mask(masking, (Message("user", turn.words) for turn in self.turns))
