"""The conversation of one trial: an opening with the keywords in it, and as much more talk as is needed."""

from collections.abc import Sequence
from itertools import islice
from random import Random

from msgspec.structs import replace

from compactdiff.audit.judges.literals import Literals
from compactdiff.context.message import Message
from compactdiff.context.text import has_chinese
from compactdiff.evaluate.scenarios import Scenario
from compactdiff.evaluate.scenarios.asides import make_asides
from compactdiff.evaluate.scenarios.material import material
from compactdiff.evaluate.scenarios.talk import talk

_EARLY = 0.6  # Most compactors keep the tail, where a keyword would survive untested.


class Script:
    """Each stretch ends with a question, as a context does when the model is called."""

    def __init__(
        self,
        scenario: Scenario,
        trial: int,
        history: Sequence[Message],
        keywords: Sequence[str] = (),
        keep: Sequence[str] = (),
    ) -> None:
        self._random = Random(f"{scenario.seed}/{trial}")
        self._words = material(scenario.language or _language(history, [*keywords, *keep]))
        self._history = set(history)
        self._turns = scenario.turns
        said = Literals(history)
        self._statements = [text for text in keep if not said.find(text)]
        planned = Literals([*history, *(Message("user", text) for text in self._statements)])
        self.asides = make_asides([k for k in keywords if not planned.find(k)], self._words, self._random)
        unspoken = [*keywords, *keep, *(aside.keyword for aside in self.asides)]
        self._talk = talk(self._words, self._random, unspoken, tools=scenario.tools)
        self._unanswered: list[Message] = []
        self.opening = self._plant_into(history) if history else self._open()

    def more(self, turns: int) -> list[Message]:
        *whole, last = islice(self._talk, turns)
        messages = [*self._unanswered, *(message for turn in whole for message in turn), last[0]]
        self._unanswered = last[1:]
        return messages

    def is_own(self, message: Message) -> bool:
        """Whether it comes from the user's history."""
        return message in self._history

    def _open(self) -> list[Message]:
        messages = self.more(self._turns)
        for index, aside in zip(self._places(messages, len(self.asides)), self.asides, strict=True):
            gap = "" if has_chinese(messages[index].text) else " "
            messages[index] = replace(messages[index], text=f"{messages[index].text}{gap}{aside.text}")
        return [Message("system", self._words.system), *self._insert(self._statements, messages)]

    def _plant_into(self, history: Sequence[Message]) -> list[Message]:
        return self._insert([*self._statements, *(aside.text for aside in self.asides)], history)

    def _insert(self, texts: Sequence[str], messages: Sequence[Message]) -> list[Message]:
        """Each text as an exchange of its own, ahead of a user's message, where it splits no tool step."""
        result = list(messages)
        for index, text in sorted(zip(self._places(messages, len(texts)), texts, strict=True), reverse=True):
            reply = self._random.choice(self._words.acknowledgements)
            result[index:index] = [Message("user", text), Message("assistant", reply)]
        return result

    def _places(self, messages: Sequence[Message], wanted: int) -> list[int]:
        """The indices of early user messages, spread evenly, as where a keyword stands decides its fate."""
        spoken = [index for index, message in enumerate(messages) if message.role == "user"]
        # The first message is the task, which many compactors keep whole.
        early = spoken[1 : round(len(spoken) * _EARLY)] or spoken[:1]
        places = [early[int((n + self._random.random()) * len(early) / wanted)] for n in range(wanted)]
        return self._random.sample(places, wanted)


def _language(history: Sequence[Message], texts: Sequence[str]) -> str:
    samples = [message.user_words for message in history if message.user_words] or texts
    return "zh" if 2 * sum(map(has_chinese, samples)) > len(samples) else "en"
