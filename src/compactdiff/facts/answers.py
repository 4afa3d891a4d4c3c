"""What the user's short answers are answers to."""

import re
from collections.abc import Iterator
from typing import Any

from compactdiff.context.message import Message, ToolCall
from compactdiff.context.text import deferred, shorten
from compactdiff.facts.tools import name_words
from compactdiff.facts.tools.shapes import decoded
from compactdiff.text.sentences import is_question, length, sentences
from compactdiff.text.terms import terms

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
