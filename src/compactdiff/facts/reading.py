"""One reading of a conversation: who said what in each turn, and how the work stands at its end."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any, Literal

from msgspec import Struct

from compactdiff.config.settings import Settings
from compactdiff.context.masking import mask_secrets
from compactdiff.context.message import Message, ToolCall
from compactdiff.context.session import Session
from compactdiff.context.text import deferred, shorten
from compactdiff.facts.shapes import decoded
from compactdiff.facts.speakers import outputs
from compactdiff.facts.state import Item, find_state
from compactdiff.facts.tools import Step, action_step, name_words, tool_steps, without_action
from compactdiff.text.cues import STAMP
from compactdiff.text.sentences import is_question, length, sentences
from compactdiff.text.terms import terms

Speech = Literal["said", "chose", "answer", "progress", "asked", "injected", "summary", "system"]
"""The user's message, or answer to a tool's question; the agent's reply, remark between calls, or question
through a tool; and what no one in the conversation said."""

_MEDIA = ("image", "document", "audio")
_CALLS_READ = 2000
_QUESTION = 240


class Said(Struct, frozen=True):
    """Words in the conversation, with a mark for each image.

    `date` is the day, where the message or its log tells it.
    """

    speech: Speech
    message: int
    turn: int
    text: str
    date: str = ""


class Reading:
    """`messages` have their true voices: see `speakers`. Turns count on from `turns_before`."""

    def __init__(
        self,
        messages: Sequence[Message],
        settings: Settings,
        *,
        turns_before: int = 0,
        mask: Callable[[str], str] = mask_secrets,
    ) -> None:
        self.messages = messages
        self.settings = settings
        self.mask = mask
        self.turns = list(accumulate(map(opens_a_turn, messages), initial=turns_before))[1:]
        self.last_turn = self.turns[-1] if messages else turns_before

    @cached_property
    def steps(self) -> list[Step]:
        """The latest tool calls, those too that were written as text and answered in the user's role."""
        written = (action_step(self.messages, index) for index in self._outputs)
        steps = [*tool_steps(self.messages), *filter(None, written)]
        return sorted(steps, key=lambda step: step.message)[-_CALLS_READ:]

    @cached_property
    def said(self) -> list[Said]:
        """All that was said, in order. Tool traffic is not."""
        asking = {step.result: step for step in self.steps}
        days = {message.time[:10] for message in self.messages if message.time}
        said, date = [], ""
        for index, message in enumerate(self.messages):
            date = message.time[:10] if message.time and len(days) > 1 else date
            for speech, text in self._speeches(index, asking.get(index)):
                if speech in ("said", "answer") and (stamp := STAMP.match(text)):
                    date, text = stamp[1], text[stamp.end() :]
                marks = [
                    f"[{item.kind}]"
                    for item in message.attachments
                    if speech == "said" and item.kind in _MEDIA
                ]
                if text := " ".join([*marks, text.strip()]).strip():
                    said.append(Said(speech, index, self.turns[index], text, date))
        return said

    @property
    def is_unfinished(self) -> bool:
        """Whether the conversation stops before the agent's reply to the last request."""
        spoken = (
            m for m in reversed(self.messages) if opens_a_turn(m) or (m.role, m.voice) == ("assistant", "own")
        )
        last = next(spoken, None)
        return last is not None and self.last_turn > 0 and (last.role == "user" or bool(last.calls))

    def answered(self, place: int) -> str:
        """The question or option to which the user's words at this place in `said` refer, if any."""
        said, before = self.said[place], self.said[place - 1]
        if not place or before.speech not in ("answer", "asked"):
            return ""
        return (
            shorten(before.text, _QUESTION)
            if before.speech == "asked"
            else referred_to(said.text, before.text)
        )

    @cached_property
    def state(self) -> list[Item]:
        quiet = self.settings.noise.tools
        steps = [step for step in self.steps if step.call.name not in quiet]
        return find_state(self.messages, steps, self.settings.tools, self.mask)

    @cached_property
    def _outputs(self) -> set[int]:
        return outputs(self.messages, self.settings.tools)

    def _speeches(self, index: int, step: Step | None) -> Iterator[tuple[Speech, str]]:
        message = self.messages[index]
        if message.role == "tool":
            for question, answer in answers_in(message, step.call if step else None):
                yield "asked", question
                yield "chose", answer
        elif message.voice == "summary":
            yield "summary", message.text
        elif opens_a_turn(message):
            yield "said", message.user_words
        elif message.role == "system" and message.voice == "own":
            yield "system", message.text
        elif message.role == "user" and message.voice == "injected" and index not in self._outputs:
            yield "injected", message.text
        elif message.role == "assistant" and message.voice == "own":
            if index + 1 in self._outputs:
                yield "progress", without_action(message.text)
            else:
                yield "progress" if message.calls else "answer", message.text


def opens_a_turn(message: Message) -> bool:
    """An image alone is something said too."""
    return message.role == "user" and (
        bool(message.user_words) or (message.voice == "own" and bool(message.attachments))
    )


def originals(session: Session) -> list[Message]:
    """Every message of a session once, as it first stood, without the summaries that later replaced some."""
    found: dict[Message, None] = {}
    rewritten: set[Message] = set()
    for compaction in session.compactions:
        found.update((message, None) for message in compaction.before if message not in rewritten)
        rewritten.update(message for message in compaction.after if message not in found)
    found.update((message, None) for message in session.messages if message not in rewritten)
    return list(found)


# What the user's short answers are answers to.

_ASKING_TOOLS = (
    {"ask", "user", "question"},
    {"ask", "user"},
    {"question"},
    {"request", "user", "input"},
    {"clarify"},
)
_AFTER_AN_ANSWER = deferred(r'"(?:, "|\. (?:You can now|Read the)| user notes:| selected preview:|\.?\s*$)')
_ASSENT_OR_REFUSAL = deferred(
    r"\W*(?:y(?:es|eah|ep|up)?|no(?:pe)?|ok(?:ay)?|sure|go (?:ahead|for)|do (?:it|that)|sounds|agreed?|both"
    r"|neither|please do|let['’]s|lgtm)\b|\W*(?:好|行|对|是|可以|不用|不要|不了|同意|就|按|嗯|都)",
    re.IGNORECASE,
)
_A_MATTER = 3  # Terms.
_ASKS_LEAVE = deferred(
    r"\b(?:shall|should|may|can) (?:I|we)\b|\bok(?:ay)? to\b|\bwhich\b"
    r"|要不要|是否|要我|可以.{0,40}吗|哪|还是",
    re.I,
)
_SHORT = 60


def asks_the_user(call: ToolCall) -> bool:
    """An agent's own tool for that. An MCP server's tool of the same name could return anything."""
    return name_words(call.name) in _ASKING_TOOLS and "__" not in call.name


def answers_in(result: Message, call: ToolCall | None) -> Iterator[tuple[str, str]]:
    """Each question with the user's answer, where the tool that was called is one that asks the user.

    The question comes with the description of the option chosen. Words typed into a refusal have none.
    """
    if call is None or result.is_error or not asks_the_user(call):
        yield from [("", result.user_words)] * bool(result.user_words)
        return
    arguments = decoded(call.arguments)
    listed = arguments.get("questions")
    questions = [q for q in listed if isinstance(q, dict)] if isinstance(listed, list) else [arguments]
    quoted = [_quoted_answer(str(question.get("question")), result.text) for question in questions]
    typed = result.user_words.split("\n") if result.user_words else []
    typed = [result.user_words] if typed and len(questions) == 1 else typed
    answers = quoted if any(quoted) else typed if len(typed) == len(questions) else []
    for question, answer in zip(questions, answers, strict=False):
        if answer:
            yield _with_option(question, answer), answer
    if rest := "\n".join(
        line
        for line in result.user_words.split("\n")
        if line and not any(line in answer for answer in answers)
    ):
        yield "" if answers else "\n".join(str(question.get("question", "")) for question in questions), rest


def referred_to(words: str, reply: str) -> str:
    """The option in the agent's reply that the user's words pick, or the question that they answer."""
    if option := chosen_option(words[: 2 * _SHORT], reply):
        return option
    is_brief = length(words) <= _SHORT and not is_question(words)
    return closing_question(reply) if is_brief or _ASSENT_OR_REFUSAL.match(words) else ""


def is_passed_over(question: str, later: list[str]) -> bool:
    """Whether the agent asked for leave or a choice, and the user's later words never came to it."""
    if not _ASKS_LEAVE.search(question) or len(subjects := set(terms(question))) < _A_MATTER:
        return False  # "Which ones should I fix?" has no words by which to know its answer.
    if later and (length(later[0]) <= _SHORT // 3 or any(map(_ASSENT_OR_REFUSAL.match, later[:3]))):
        return False
    return all(subjects.isdisjoint(terms(words[:600])) for words in later)


def _quoted_answer(question: str, text: str) -> str:
    _, found, rest = text.partition(f'"{question}"="')
    return _AFTER_AN_ANSWER.split(rest, 1)[0] if found else ""


def _with_option(question: dict[str, Any], answer: str) -> str:
    listed = question.get("options")
    options = [option for option in listed if isinstance(option, dict)] if isinstance(listed, list) else []
    chosen = [o for o in options if o.get("description") and str(o.get("label")) == answer]
    return "\n".join(
        [str(question.get("question", "")), *(f"{o['label']}: {o['description']}" for o in chosen)]
    )


# Find what a short reply refers to in the assistant's last message.

_LOOK_BACK = 6_000
_CONTEXT_LIMIT = 240

_ORDINALS = {
    word: str(number)
    for words in ("first second third fourth fifth", "一 二 三 四 五")
    for number, word in enumerate(words.split(), 1)
}
_CHOICE = deferred(
    r"(?:^|(?=[oOaA方选第dwtpl]))"  # Most characters then fail one test.
    r"(?:(?i:option|approach|方案|选项|选) ?#?([1-9A-Ea-e一二三四五])(?![A-Za-z\d])"
    r"|(?:\bthe |第)(first|second|third|fourth|fifth|[一二三四五])(?= one| option| approach|[个种条])"
    r"|(?:^|\b(?:do|with|take|pick|prefer|like) )#?([1-9B-E]|A(?! [a-z]))"
    r"(?=$|[,.!，。吧]| (?:and|but|for|please|is|then)\b))"
)
_OFFER = deferred(
    r"^[#*|\- ]{0,9}(?:(?:option|approach|方案|选项) ?([1-9A-E一二三四五])(?![a-z\d])"
    r"|\(?([1-9A-E])[.):、）])[^\n]+",
    re.IGNORECASE | re.MULTILINE,
)


def chosen_option(reply: str, offered: str) -> str:
    """The line of `offered` that a reply such as "go with B" picks; empty if it picks none."""
    choice = _CHOICE.search(reply)
    if choice is None:
        return ""
    offers = [offer for offer in _OFFER.finditer(offered[-_LOOK_BACK:]) if _mark(offer) == _mark(choice)]
    # "Option 2" outranks the second item of some other list.
    named = [offer for offer in offers if offer[1]] or offers
    if not named:
        return ""
    # An option's name may stand alone, with its description on the lines below.
    offer = named[-1]
    end = offer.end() + (_CONTEXT_LIMIT if offer[0].rstrip("* ").endswith((":", "：")) else 0)
    description = offer.string[offer.start() : end].split("\n\n")[0]
    return shorten(description.replace("**", "").lstrip("#|- "), _CONTEXT_LIMIT)


def closing_question(text: str) -> str:
    """The question with which a message ends; empty if it ends with none."""
    questions = [sentence for sentence in sentences(text[-600:]) if is_question(sentence.rstrip("*"))]
    return shorten(questions[-1], _CONTEXT_LIMIT) if questions else ""


def _mark(match: re.Match[str]) -> str:
    mark = match[match.lastindex or 0].lower()
    return _ORDINALS.get(mark, mark)
