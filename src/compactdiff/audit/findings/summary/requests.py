"""Check that what a summary gives as the user's wish comes from the user."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from compactdiff.audit.findings.summary.answers import Answer
from compactdiff.audit.findings.summary.claims import Claim
from compactdiff.audit.findings.summary.sources import Sources
from compactdiff.audit.findings.summary.topics import Topic, spelling, topic
from compactdiff.context.text import has_chinese
from compactdiff.text.sentences import sentences

_CANDIDATES = 6
_PLACES = 12
_REACH = 200

# A claim that mentions where the words stood does not pass them off as the user's.
_CITES_A_SOURCE = re.compile(
    r"(?i)\b(?:says?|saying|claim\w*|according|past(?:ed|e)|forwarded|quot(?:ed|ing)|whether|about|explan\w+|explain\w*"
    r"|summar\w+|translat\w+|opinion|advice|help|know|understand|reply|response|review"
    r"|consult|think|decid\w+|wait|time to|before)\b"
    r"|是否|转发|粘贴|翻译|解释|总结|评估|了解|回复|看看|判断|考虑|商量|想想"
)
_LAYS_DOWN = re.compile(r"(?i)\b(?:insist|forb[ai]d|prohibit|stipulat|mandat|require|rule)|规定|禁止|强调")


def doubt_request(claim: Claim, answers: Sequence[Answer], sources: Sources, summary: str) -> str | None:
    """Where the request came from if not from the user."""
    matter = topic(claim.matter)
    near = [answers[i] for i in matter.nearest([_lowered(answer) for answer in answers], _CANDIDATES)]
    unbacked = _unbacked(matter, near)
    if unbacked.weight < (1 if sources.is_small else 2) or unbacked.weight < 0.5 * matter.weight:
        return None
    if claim.names_user and not _CITES_A_SOURCE.search(claim.matter):
        for answer in near:
            is_open = claim.act == "request" and not answer.accepts
            if is_open and unbacked.share_in(topic(" ".join(answer.proposals))) >= 0.6:
                return "it was the assistant's proposal"
            if unbacked.weight >= 2 and unbacked.share_in(topic(answer.turn.words)) >= 0.6:
                return "it stood in text that the user only pasted"
        passages = _tool_passages(unbacked, sources) if unbacked.weight >= 2 else ()
        if any(unbacked.share_in(passage) >= 0.7 for passage in passages):
            return "it stood in a tool's output"
    if sources.is_conclusive and _comes_from_nowhere(claim, unbacked, answers, sources, summary):
        return "no message says so"
    return None


def _lowered(answer: Answer) -> str:
    return f"{answer.turn.offer.lower()}\n{answer.lowered}"


def _unbacked(matter: Topic, answers: Sequence[Answer]) -> Topic:
    """What is left of `matter` without all that the user said or accepted."""
    for answer in answers:
        spelt = answer.own_words.lower()
        matter = Topic(term for term in matter.terms if spelling(term) not in spelt)
    for answer in answers:
        if matter.weight >= 2:
            accepted = answer.turn.offer if answer.accepts or not answer.proposals else ""
            matter = matter.without(topic(answer.own_words), topic(accepted if answer.turn.words else ""))
    return matter


def _tool_passages(matter: Topic, sources: Sources) -> Iterator[Topic]:
    """The tool output around the longest word of `matter`; in a long session, only lines that give orders."""
    word = max(matter.spellings(), key=len)
    results = (m.text for m in reversed(sources.messages) if m.role == "tool" and word in m.text)
    for text in islice(results, _PLACES):
        place = text.find(word)
        start = max(text.rfind("\n", 0, place), place - _REACH, 0)
        passage = text[start : place + _REACH].strip()
        if sources.is_small:
            yield topic(passage)
        elif (line := topic(passage.partition("\n")[0])).has("firm", "wish"):
            yield line


def _comes_from_nowhere(
    claim: Claim, unbacked: Topic, answers: Sequence[Answer], sources: Sources, summary: str
) -> bool:
    """New words alone may be a paraphrase. They are not if nothing is left for them to paraphrase."""
    matter = topic(claim.matter)
    words = "\n".join(answer.turn.words for answer in answers)
    if has_chinese(claim.matter) != has_chinese(words) or not (has_chinese(words) or _is_english(words)):
        return False
    new = unbacked.without(*(topic(message.full_text) for message in sources.messages))
    new = Topic(term for term in new.terms if spelling(term) not in sources.recent)
    if new.weight < 2 or new.weight < 0.6 * matter.weight:
        return False
    start = claim.sentence.start + max(0, claim.sentence.text.find(claim.matter))
    rest = topic(f"{summary[:start]}\n{summary[start + len(claim.matter) :]}")
    # A request can be read into a complaint, but a rule restates an instruction.
    is_rule = matter.has("not", "firm", "all", "only") or _LAYS_DOWN.search(claim.sentence.text)
    clauses = [c.text for answer in answers for c in answer.clauses if not (is_rule and c.describes)]
    spare = [
        said.weight
        for said in map(topic, clauses)
        if said.terms and said.share_in(rest) < (0.3 if is_rule else 0.5)
    ]
    return not spare or (bool(is_rule) and new.weight >= max(3.5, 2 * max(spare)))


def _is_english(words: str) -> bool:
    return any(topic(sentence).has("filler") for sentence in sentences(words[:2000]))
