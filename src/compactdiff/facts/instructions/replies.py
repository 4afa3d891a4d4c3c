"""Find what a short reply refers to in the assistant's last message."""

import re

from compactdiff.context.text import shorten
from compactdiff.text.sentences import is_question, sentences

_LOOK_BACK = 6_000
_CONTEXT_LIMIT = 240

_ORDINALS = {
    word: str(number)
    for words in ("first second third fourth fifth", "一 二 三 四 五")
    for number, word in enumerate(words.split(), 1)
}
_CHOICE = re.compile(
    r"(?i:option|approach|方案|选项|选) ?#?([1-9A-Ea-e一二三四五])(?![A-Za-z\d])"
    r"|(?:\bthe |第)(first|second|third|fourth|fifth|[一二三四五])(?= one| option| approach|[个种条])"
    r"|(?:^|\b(?:do|with|take|pick|prefer|like) )#?([1-9B-E]|A(?! [a-z]))"
    r"(?=$|[,.!，。吧]| (?:and|but|for|please|is|then)\b)"
)
_OFFER = re.compile(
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
