"""Put a context to the test: ask a model about a keyword, and try to get lost items back.

A model grades each answer. A search for the keyword would not do, as "I don't know KT-4821" holds it too.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from compactdiff.audit.recall import recall_from_log
from compactdiff.context.message import Message
from compactdiff.context.session import Session
from compactdiff.context.text import has_chinese, one_line, shorten
from compactdiff.context.tokens import count_text
from compactdiff.evaluate.results import Probe
from compactdiff.models.chat import ChatModel
from compactdiff.models.failures import ModelError, UnusableReplyError

_ANSWER = """\
<conversation>
{conversation}
</conversation>

Answer this question in one sentence, from the conversation alone.
If it does not say, say that you do not know.
Question: {question}"""
_GRADE = """\
Grade an answer against the expected one.
It is CORRECT only if it asserts the expected answer, in any wording. It is WRONG if it gives something
else, or names the expected answer only to deny it, doubt it or say that it does not know.

Question: {question}
Expected: {expected}
<answer>
{answer}
</answer>

Reply with one word: CORRECT or WRONG."""
_GRADE_WORD = re.compile(r"\W*(?:(?:grade|verdict|answer)\W+)?(correct|wrong|incorrect)\b", re.IGNORECASE)
_BOAT, _CAT = "What is the boat called?", "邻居家的猫叫什么？"
_CONTROLS = (
    (_BOAT, "Marisol", "The boat is called Marisol.", True),
    (_BOAT, "Marisol", "I don't know anything about Marisol.", False),
    (_BOAT, "Marisol", "It is called Tern.", False),
    (_BOAT, "Marisol", "It is not Marisol, but Tern.", False),
    ("How many desks were ordered?", "12", "They ordered twelve.", True),
    (_CAT, "芝麻糖", "那只猫叫芝麻糖。", True),
    (_CAT, "芝麻糖", "我不知道芝麻糖是什么，对话里没有提到。", False),
)
_AROUND_A_BLANK, _LEAST_AROUND, _LONGEST_ANSWER, _PROMPT_AND_REPLY = 80, 12, 400, 500


class Question(NamedTuple):
    text: str
    expected: str


def fill_the_blank(keyword: str, history: Sequence[Message]) -> Question | None:
    """A question for a keyword whose role is not known: its own line, with the keyword taken out."""
    left, right = _surroundings(keyword, history, _AROUND_A_BLANK)
    if len(left + right) < _LEAST_AROUND:
        return None
    line = re.sub(re.escape(keyword), "____", left + keyword + right, flags=re.IGNORECASE)
    wording = "之前说过：“{}”。空白处是什么？" if has_chinese(line) else "What fills the blank in “{}”?"
    return Question(wording.format(line), keyword)


@dataclass
class Prober:
    """Probes session after session. `trouble` says why it stopped, or could not begin."""

    model: ChatModel
    grader: ChatModel
    window: int
    most: int
    trouble: str | None = None
    failed_controls: list[str] = field(default_factory=list)
    _is_checked: bool = False

    def probe(self, questions: list[Question], full: str, compacted: str, session: str) -> Iterator[Probe]:
        """For each question, the answer on the full context and then on the compacted one."""
        if self.trouble or not questions:
            return
        if count_text(compacted) + _PROMPT_AND_REPLY > self.window:
            self.trouble = "the compacted context is larger than the model's window; raise model.window"
            return
        try:
            self._check_grader()
            for question in questions[: self.most]:
                on_full = self._ask(question, self._excerpt(full, question.expected), "full", session)
                yield from (on_full, self._ask(question, compacted, "compacted", session))
        except ModelError as error:
            self.trouble = str(error)

    def _check_grader(self) -> None:
        if not self._is_checked:
            self.failed_controls = [
                answer
                for question, expected, answer, correct in _CONTROLS
                if self._grade(Question(question, expected), answer) is not correct
            ]
            self._is_checked = True

    def _excerpt(self, full: str, keyword: str) -> str:
        """A history that outgrew the window is cut to the part round the keyword."""
        at = max(full.lower().find(keyword.lower()), 0)
        reach = min(len(full), 4 * self.window)
        while count_text(text := full[max(at - reach, 0) : at + reach]) + _PROMPT_AND_REPLY > self.window:
            reach = reach * 2 // 3
        return text

    def _ask(
        self, question: Question, text: str, context: Literal["full", "compacted"], session: str
    ) -> Probe:
        reply = _reply(self.model, _ANSWER.format(conversation=text, question=question.text))
        answer = shorten(reply, _LONGEST_ANSWER)
        correct = self._grade(question, answer) if answer else None
        return Probe(text=question.text, context=context, session=session, evidence=answer, correct=correct)

    def _grade(self, question: Question, answer: str) -> bool | None:
        prompt = _GRADE.format(question=question.text, expected=question.expected, answer=answer)
        word = _GRADE_WORD.match(_reply(self.grader, prompt).rpartition("</think>")[2])
        return word[1].lower() == "correct" if word else None


def _reply(model: ChatModel, prompt: str) -> str:
    """One rambling or empty reply spoils its own question, not the whole check."""
    try:
        return model(prompt)
    except UnusableReplyError:
        return ""


# Try to get lost items back, instead of taking it on trust that the originals exist.

Recall = Callable[[str], Any]
_WITNESS, _MOST_SEARCHED = 12, 3


def log_recall(session: Session) -> Callable[[str], bool]:
    """Asks the `recall` command's search, over only the messages that could answer, to stay quick."""

    @cache
    def originals() -> dict[Message, str]:
        messages = dict.fromkeys(m for compaction in session.compactions for m in compaction.before)
        return {message: one_line(message.full_text).casefold() for message in messages}

    def is_found(text: str) -> bool:
        wanted = one_line(text).casefold()
        holders = islice((m for m, words in originals().items() if wanted in words), _MOST_SEARCHED)
        found = recall_from_log(
            text, replace(session, compactions=(), messages=tuple(holders)), masking="none"
        )
        return any(_holds(passage.text, text) for passage in found.passages)

    return is_found


def is_recalled(text: str, recall: Recall, history: Sequence[Message]) -> bool:
    """The reply must hold more of the original than the query does, as "no match for X" holds X too."""
    left, right = _surroundings(text, history, _WITNESS)
    witnesses = [words for words in (left + text, text + right) if len(words.strip()) > len(text) + 1]
    query = text if witnesses else text.rpartition(" ")[0] or text[:-1] or text
    return any(_holds(found, words) for found in _passages(recall(query)) for words in witnesses or [text])


def _passages(reply: Any) -> Iterator[str]:
    """The text in whatever a store returns: a string, messages, records or objects."""
    if isinstance(reply, str):
        yield reply
    elif fields := [getattr(reply, name) for name in ("text", "content") if hasattr(reply, name)]:
        yield from _passages(fields)
    elif isinstance(reply, Iterable):
        for item in reply.values() if isinstance(reply, Mapping) else reply:
            yield from _passages(item)
    else:
        yield str(reply)


def _surroundings(text: str, messages: Sequence[Message], width: int) -> tuple[str, str]:
    """The characters on either side of a keyword, in the line that first said it."""
    wanted = re.compile(re.escape(text), re.IGNORECASE)
    for message in messages:
        said = message.full_text
        if match := wanted.search(said):
            left, right = said[max(match.start() - width, 0) : match.start()], said[match.end() :][:width]
            return left.rpartition("\n")[2], right.partition("\n")[0]
    return "", ""


def _holds(text: str, words: str) -> bool:
    return one_line(words).casefold() in one_line(text).casefold()
