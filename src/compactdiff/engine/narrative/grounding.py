"""Take out of a narrative what the conversation does not bear out.

The audit raises a finding only where it can show an invention. Here the burden is the other way round:
whatever is credited to the user goes unless their words support it, as those words are quoted anyway.
"""

import re
from collections.abc import Iterator, Mapping, Sequence

from compactdiff.audit.findings.summary import find_inventions
from compactdiff.audit.findings.summary.answers import Answer
from compactdiff.audit.findings.summary.claims import Claim, find_claims
from compactdiff.audit.findings.summary.layout import Layout, read_layout
from compactdiff.audit.findings.summary.sources import Sources
from compactdiff.audit.findings.summary.topics import Topic, spelling, topic
from compactdiff.engine.handoff.material import Material
from compactdiff.engine.handoff.notes import SECTIONS, USER_KINDS, Section
from compactdiff.engine.handoff.text.labels import ENGLISH
from compactdiff.engine.narrative.replies import Narrative, read_sections, write_sections
from compactdiff.text.sentences import sentence_spans

_IN_THE_USERS_NAME = ("approval", "request", "quotation")
_LATEST_TURNS = 1000
_NEAREST_TURNS = 2
_REPORTED = re.compile(
    r"\buser (?:also |later |then )?(?:said|says|stated|mentioned|noted|explained|told \w+)\b"
    r"|用户[还也又曾]?(?:说|表示|提到|指出)",
    re.IGNORECASE,
)


def without_inventions(narrative: Mapping[Section, str], material: Material) -> tuple[Narrative, int]:
    """The narrative, and how many sentences were taken out."""
    # With the headings, since "Constraints" alone makes a line a claim about the user.
    text = write_sections(narrative, ENGLISH.sections)
    inventions = find_inventions(text, material.job.messages)
    said = [words.lower() for words in _users_words(material)]
    faults = [
        *((found.start, found.end) for found in inventions if found.sure or found.sort in _IN_THE_USERS_NAME),
        *((c.sentence.start, c.sentence.end) for c in _claims(read_layout(text)) if _is_unsupported(c, said)),
    ]
    spans = [(a, b) for a, b in sentence_spans(text) if any(a < end and start < b for start, end in faults)]
    for start, end in reversed(spans):
        text = text[:start] + text[end:].lstrip(" ")
    return read_sections(text), len(spans)


def _claims(layout: Layout) -> Iterator[Claim]:
    """What the user is said to have approved or asked for, and whatever else they are said to have said."""
    claims = list(find_claims(layout))
    yield from claims
    judged = {claim.sentence.start for claim in claims}
    for sentence in layout.sentences:
        if sentence.start not in judged and (verb := _REPORTED.search(sentence.text)):
            yield Claim("request", sentence.text[verb.end() :], sentence)


def _users_words(material: Material) -> Iterator[str]:
    """Each turn with the offer that it accepted, and what an earlier handoff has of the turns before."""
    yield from (note.text for note in material.carried(*USER_KINDS, *SECTIONS["constraints"]))
    yield from material.earlier.narrative.values()
    for turn in Sources(material.messages).turns[-_LATEST_TURNS:]:
        if turn.words:
            answer = Answer(turn)
            yield f"{turn.words}\n{turn.offer}" if answer.accepts or not answer.proposals else turn.words


def _is_unsupported(claim: Claim, said: Sequence[str]) -> bool:
    """Whether half or more of what it credits to the user is in none of the turns that come nearest."""
    if claim.act == "settled":
        return False
    matter = topic(claim.matter)
    near = [said[index] for index in matter.nearest(said, _NEAREST_TURNS)]
    unspelt = Topic(term for term in matter.terms if not any(spelling(term) in words for words in near))
    return 2 * unspelt.without(*map(topic, near)).weight >= matter.weight > 0
