"""Everything that was said in a session, once each and in order, across its compactions."""

from collections.abc import Iterable, Sequence
from itertools import count

from compactdiff.audit.alignment import align, content_key
from compactdiff.audit.crossing import Crossing
from compactdiff.context.message import Message
from compactdiff.context.report import Place
from compactdiff.facts.reading import opens_a_turn


class History:
    """Gives every message a position. A kept copy, even a shortened one, has its original's.

    Where the session goes on from compactions that are not given, `earlier` is what they took away, each
    message with its turn, and `turns` are the numbers of the turns that follow.
    """

    def __init__(
        self,
        crossings: Sequence[Crossing],
        last_context: Sequence[Message] = (),
        *,
        earlier: Sequence[tuple[int, Message]] = (),
        turns: Iterable[int] | None = None,
    ) -> None:
        self.messages = [message for _, message in earlier]
        self._positions = {message: position for position, message in enumerate(self.messages)}
        self._turns = [turn for turn, _ in earlier]
        self._numbers = count(1) if turns is None else iter(turns)
        self._turn = 0
        self._horizons: dict[Crossing, int] = {}
        context: Sequence[Message] = ()
        for crossing in crossings:
            self._continue(context, crossing.before)
            self._horizons[crossing] = len(self.messages)
            self._add_after(crossing)
            self._add(crossing.following)
            context = crossing.after + crossing.following
        self._continue(context, last_context)
        opening = crossings[0].before if crossings else ()
        self.inherited = [message for message in opening if message.voice == "summary"]
        """The summaries that stand for what came before these compactions."""
        self._ends: dict[Crossing, int] = {}
        end = len(self.messages)
        for crossing in reversed(crossings):
            self._ends[crossing] = end
            end = self._horizons[crossing] if crossing.index else end

    def position(self, message: Message) -> int:
        return self._positions[message]

    def horizon(self, crossing: Crossing) -> int:
        """The first position that came after this compaction."""
        return self._horizons[crossing]

    def turn(self, message: Message) -> int:
        """0 ahead of the first."""
        return self._turns[self._positions[message]]

    def sequel(self, crossing: Crossing) -> range:
        """The positions between this compaction and the next, prunes aside."""
        return range(self._horizons[crossing], self._ends[crossing])

    def place(self, position: int) -> Place:
        message = self.messages[position]
        return Place(turn=self._turns[position] or None, line=message.line, time=message.time)

    def _continue(self, previous: Sequence[Message], context: Sequence[Message]) -> None:
        """Add a context that goes on from the previous one, perhaps with copies of its messages."""
        present = set(context)
        vanished = [message for message in previous if message not in present]
        unknown = [message for message in context if message not in self._positions]
        if vanished and unknown:
            for j, i in align(vanished, unknown).items():
                self._positions[unknown[j]] = self._positions[vanished[i]]
        self._add(unknown)

    def _add_after(self, crossing: Crossing) -> None:
        originals = {content_key(m): m for m in crossing.before if m.user_words}
        for j, message in enumerate(crossing.after):
            if j in crossing.pairs:
                self._positions.setdefault(message, self._positions[crossing.before[crossing.pairs[j]]])
            elif message.user_words and (original := originals.get(content_key(message))):
                # The agent sent it twice; the user did not have to say it again.
                self._positions.setdefault(message, self._positions[original])
            elif message not in self._positions:
                self._append(message, as_summary=j in crossing.summary_indices)

    def _add(self, messages: Iterable[Message]) -> None:
        for message in messages:
            if message not in self._positions:
                self._append(message)

    def _append(self, message: Message, *, as_summary: bool = False) -> None:
        self._positions[message] = len(self.messages)
        if as_summary and message.voice != "summary":
            message = Message(
                message.role, message.text, voice="summary", time=message.time, line=message.line
            )
        self._turn = next(self._numbers) if opens_a_turn(message) else self._turn
        self.messages.append(message)
        self._turns.append(self._turn)
