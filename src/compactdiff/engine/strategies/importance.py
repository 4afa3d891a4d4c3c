"""Keep the steps that matter most, word for word and in their order, with no handoff."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from compactdiff.context.message import Message
from compactdiff.context.validity import steps
from compactdiff.engine.cutting import marker
from compactdiff.engine.handoff.notes import Note, NoteKind
from compactdiff.engine.handoff.record import ranking
from compactdiff.engine.job import Job
from compactdiff.engine.plan import current_request, make_plan
from compactdiff.engine.strategies.base import BaseCompactor
from compactdiff.facts.content_types import content_type
from compactdiff.facts.ranker import standing_chance
from compactdiff.models.local import LocalModels
from compactdiff.text.ranking import rarity
from compactdiff.text.sentences import sentences
from compactdiff.text.terms import terms

_SAMPLE = 2000
_MOST_EMBEDDED = 2000
_KINDS: dict[str, NoteKind] = {"user": "said", "assistant": "answer", "system": "system", "tool": "excerpt"}
_BASE_VALUE = {"user": 3.0, "system": 3.0, "assistant": 0.5, "tool": 0.3}
_RELEVANCE, _INSTRUCTION = 15, 40


class _Step(NamedTuple):
    messages: tuple[Message, ...]
    opening: int
    """The step that opens its turn, without which it would seem to answer another request."""

    @property
    def text(self) -> str:
        return "\n".join(message.full_text[:_SAMPLE] for message in self.messages)


class Importance(BaseCompactor):
    """Ranks by who spoke, the rules given, age, and TF-IDF likeness to the current request and the focus."""

    def shrink(self, job: Job) -> Sequence[Message]:
        plan = make_plan(job)
        found = list(_steps(plan.dropped))
        values = self._values(job, found)
        gap = job.meter.message(_gap())
        sizes = [job.meter.total(step.messages) for step in found]
        costs = [size + gap * (found[n].opening == n) for n, size in enumerate(sizes)]
        chosen: set[int] = set()
        left = plan.room
        # By the root of the size: by the size itself, every "ok" would come before a useful answer.
        for number in sorted(range(len(found)), key=lambda n: -values[n] / math.sqrt(sizes[n])):
            needed = {number, found[number].opening} - chosen
            if values[number] > 0 and (cost := sum(costs[n] for n in needed)) <= left:
                chosen |= needed
                left -= cost
        # Steps of the current turn belong after its request.
        later = set(job.messages[min(current_request(job.messages), default=len(job.messages)) :])
        kept = [found[number].messages for number in sorted(chosen)]
        before = _with_gaps([step for step in kept if step[0] not in later])
        after = [message for step in kept if step[0] in later for message in step]
        return [*plan.head, *before, *plan.request, *after, *plan.tail]

    def _values(self, job: Job, found: Sequence[_Step]) -> list[float]:
        rank = ranking(job)
        request = [job.messages[index].text[:_SAMPLE] for index in current_request(job.messages)]
        texts = [step.text for step in found]
        likeness = self._likeness(job, " ".join([job.focus or "", *request]), texts)
        values = []
        for number, step in enumerate(found):
            last = step.messages[-1]
            note = Note(kind=_KINDS[last.role], text=texts[number], content_type=content_type(last))
            binds = max(map(standing_chance, sentences(last.user_words[:_SAMPLE])), default=0)
            value = _BASE_VALUE[last.role if last.voice == "own" else "tool"] + _RELEVANCE * likeness[number]
            value *= (1 + number / len(found)) / 2
            value += _INSTRUCTION * (1 if last.voice == "summary" else binds**2)
            values.append(value * rank(note) * self.weigh(note))
        return values

    def _likeness(self, job: Job, query: str, texts: Sequence[str]) -> list[float]:
        """The cosine of each text with the query."""
        held = [set(terms(text)) for text in texts]
        spread = Counter(word for words in held for word in words)
        weight = {word: rarity(count, len(texts)) ** 2 for word, count in spread.items()}

        def mass(words: set[str]) -> float:
            return math.fsum(weight[word] for word in words)

        asked = weight.keys() & terms(query)
        whole = mass(asked)
        return [mass(asked & words) / (math.sqrt(whole * mass(words)) or 1) for words in held]


class LocalImportance(Importance):
    """Likeness is by the embeddings of the `local` extra, so that it holds across wordings and languages."""

    def without_model(self) -> BaseCompactor:
        return Importance()

    def _likeness(self, job: Job, query: str, texts: Sequence[str]) -> list[float]:
        likeness, start = [0.0] * len(texts), max(len(texts) - _MOST_EMBEDDED, 0)
        (nearest,) = LocalModels(job.settings.local).nearest([query], texts[start:], len(texts))
        for place, similarity in nearest:
            # Unrelated texts are somewhat alike too, so only what exceeds the median counts.
            likeness[start + place] = max(similarity - nearest[len(nearest) // 2].similarity, 0)
        return likeness


def _steps(messages: Sequence[Message]) -> Iterator[_Step]:
    opening = 0
    for number, step in enumerate(steps(messages)):
        if messages[step.start].role == "user" and messages[step.start].voice in ("own", "summary"):
            opening = number
        yield _Step(tuple(messages[index] for index in step), opening)


def _with_gaps(kept: Sequence[tuple[Message, ...]]) -> Iterator[Message]:
    """A turn left without its answer would be taken up again."""
    for step, following in zip(kept, [*kept[1:], None], strict=False):
        yield from step
        ends_turn = following is None or following[0].role == "user"
        if ends_turn and step[-1].role != "assistant" and step[-1].voice != "summary":
            yield _gap()


def _gap() -> Message:
    return Message("assistant", marker("the rest of this earlier turn was dropped", None), voice="injected")
