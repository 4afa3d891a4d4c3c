"""What a handoff is written from: the handoff before it, and the messages since."""

import posixpath
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from msgspec.structs import replace

from compactdiff.audit.dismissals import Dismissed
from compactdiff.context.message import Message
from compactdiff.engine.cutting.plan import Plan
from compactdiff.engine.handoff.format import CHINESE, ENGLISH, is_handoff, read_handoff
from compactdiff.engine.handoff.notes import Handoff, Note, NoteKind
from compactdiff.engine.job import Job
from compactdiff.facts.reading import Reading, Said, opens_a_turn
from compactdiff.facts.rules import unmistakable_rules

_A_LONG_FOLDER = 16
_MOST_PATHS = 0.4


class Past:
    """`messages` includes the part that is kept, since that shows what is done and what was taken back."""

    def __init__(self, job: Job, plan: Plan, pins: Sequence[str] = ()) -> None:
        self.pins = pins
        self.dismissed = Dismissed()
        self.marks_replies = False
        """Whether a turn is called answered even if no tool was used, lest its request be done again."""
        self.job = job
        self.plan = plan
        last = next(filter(is_handoff, reversed(plan.dropped)), None)
        self.earlier = read_handoff(last.text) if last else Handoff()
        self.messages = [m for m in job.messages[len(plan.head) :] if not _is_ours(m)]
        leaving = set(plan.dropped)
        self.dropped = [index for index, message in enumerate(self.messages) if message in leaving]
        self.is_dropped = frozenset(self.dropped).__contains__
        self.reading = Reading(self.messages, job.settings, turns_before=self.earlier.turns, mask=job.mask)

    @cached_property
    def extent(self) -> Handoff:
        """An empty handoff that says how much it stands for. The kept turns go on counting from it."""
        kept = sum(map(opens_a_turn, self.plan.request + self.plan.tail))
        if not self.plan.tail and self.reading.is_unfinished:
            kept = 1  # Its last turn is still to be finished, and is told as such.
        messages = self.earlier.messages + len(self.dropped)
        return Handoff(messages=messages, turns=self.reading.last_turn - kept, folder=self._folder())

    @cached_property
    def typed(self) -> list[tuple[Said, tuple[str, ...]]]:
        """All that the user said, with the unmistakable rules in it."""
        spoken = (said for said in self.reading.said if said.speech in ("said", "chose"))
        return [(said, unmistakable_rules(said.text)) for said in spoken]

    def carried(self, *kinds: NoteKind) -> list[Note]:
        """Notes of the earlier handoff. They are ordered ahead of every new one."""
        offset = len(self.earlier.notes)
        return [replace(n, order=(n.order[0] - offset, 0)) for n in self.earlier.notes if n.kind in kinds]

    def freshness(self, turn: int) -> float:
        """1 for the current turn, falling slowly: old words matter less, but never nothing."""
        return 1 / (1 + max(self.reading.last_turn - turn, 0) / 8)

    def _folder(self) -> str:
        """The one that saves most by being said once."""
        paths = {path for step in self.reading.steps for path in (*step.use.reads, *step.use.edits)}
        paths |= {note.source.partition(" ")[0] for note in self.earlier.notes}
        paths = {path for path in paths if path.startswith("/") and self.job.mask(path) == path}
        folders: Counter[str] = Counter()
        for path in paths:
            while len(path := posixpath.dirname(path)) >= _A_LONG_FOLDER:
                folders[path] += 1
        shared = [folder for folder, count in folders.items() if count >= max(_MOST_PATHS * len(paths), 3)]
        return max(
            filter(str.isprintable, sorted(shared)), key=lambda f: folders[f] ** 3 * len(f), default=""
        )


def _is_ours(message: Message) -> bool:
    if message.role == "assistant":
        return not message.calls and message.text in (ENGLISH.bridge, CHINESE.bridge)
    return is_handoff(message)
