"""Get a narrative that can be trusted, or say why there is none."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial

from msgspec.structs import replace

from compactdiff.audit.privacy import Mask
from compactdiff.context.text import one_line
from compactdiff.engine.handoff.notes import SECTIONS, USER_KINDS, Note
from compactdiff.engine.handoff.past import Past
from compactdiff.engine.handoff.record import Narration
from compactdiff.engine.handoff.writing import parts_of, summarizer_of, within, write_narrative
from compactdiff.facts.reading import closing_question, is_passed_over
from compactdiff.models.failures import ModelError
from compactdiff.text.quotations import find_quotation, whole_sentences
from compactdiff.text.sentences import sentence_spans
from compactdiff.text.terms import terms

Narrator = Callable[[Past, int, Mask], str]
"""Writes about the dropped messages in a number of tokens, from masked text. It fails with ModelError."""

_FEWEST_TOKENS = 20


def narrate(past: Past, tokens: int, most: int, narrator: Narrator | None = None) -> Narration:
    """Asked for in `tokens`, and cut only beyond `most`. If there is none, the job's warnings say why."""
    narrator = narrator or partial(write_narrative, summarizer_of(past.job))
    try:
        return _checked(narrator, past, tokens, most)
    except ModelError as error:
        cause = past.job.mask(str(error))
        past.warn(
            f"The summariser failed ({cause}), so the handoff was written without a model.",
            f"摘要模型未能使用（{cause}），已改用不需要模型的摘要。",
        )
        return Narration()


def _checked(narrator: Narrator, past: Past, tokens: int, most: int) -> Narration:
    job, ground = past.job, _Ground(past)
    if tokens < _FEWEST_TOKENS:
        raise ModelError("the budget leaves it no room")
    # Unlike the job's own mask, this one learns the secrets that tools printed, too.
    mask = Mask("secrets", job.messages)
    written, in_force, ended = parts_of(mask(narrator(past, tokens, mask)))
    grounded, removed = ground.without_inventions(written)
    if not (text := within(grounded, most, job.meter.text)):
        raise ModelError("nothing that it wrote was both short enough and borne out by the conversation")
    if removed:
        sentences = f"{removed} sentence{'s' * (removed > 1)}"
        past.warn(
            f"Took {sentences} that the conversation does not bear out from the summary.",
            f"已从摘要中删去 {removed} 句对话中没有依据的话。",
        )
    over = [note.text for note in past.carried("standing") if _is_cited(note, ended)]
    return Narration(text, ground.statements(in_force), over)


# Hold what a model wrote against what the user really said. Words cannot tell a free paraphrase from an
# invention, so a sentence goes only where the conversation shows that it is not the user's. Everything else
# stays.

_CREDITS = re.compile(
    r"""\buser\ (?:\w+ly\ |also\ |later\ |then\ |has\ )*
        (?:(?P<approves>approved|agreed|confirmed|authori[sz]ed|allowed|accepted|okayed)|said|says|stated|mentioned
          |noted|told\ \w+|asked|asks|wants?|wanted|requested|instructed|requires?|required|insisted)\b
    | 用户[还也又曾已]?经?(?:明确)?
        (?:(?P<agrees>同意|批准|确认|允许|授权)|说|表示|提到|指出|要求|希望|想要)""",
    re.IGNORECASE | re.VERBOSE,
)
_QUOTATION = re.compile(r'[^"“「,，;；]{0,12}["“「]([^"”」]{4,400})')
_BINDING_HEADING = re.compile(r"#+ *(?:constraints|rules|约束|规则)", re.IGNORECASE)
_CITATION = re.compile(
    r"\s*(?:[-*•]\s*)?(?:\W?(?:turn|第)\s*(\d{1,6})\s*轮?[^:：]{0,12}[:：]\s*)?(.*)", re.IGNORECASE
)
_MOSTLY = 0.75
_LONGEST_STATEMENT = 600
_TOOL_TEXT_READ = 20_000


class _Ground:
    """The conversation that a narrative is about, the earlier handoff included."""

    def __init__(self, past: Past) -> None:
        self._past = past
        self._carried = past.carried(*SECTIONS["constraints"], "standing", *SECTIONS["story"])

    def without_inventions(self, narrative: str) -> tuple[str, int]:
        """The narrative, and how many sentences were taken out."""
        lines, removed, is_binding = [], 0, False
        for line in narrative.split("\n"):
            is_binding = bool(_BINDING_HEADING.match(line)) if line.startswith("#") else is_binding
            spans = [] if line.startswith("#") else list(sentence_spans(line))
            faults = [span for span in spans if self._is_invented(line[slice(*span)], is_binding)]
            for start, end in reversed(faults):
                line = line[:start] + line[end:].lstrip(" ")
            removed += len(faults)
            lines += [line.rstrip()] * (not faults or len(faults) < len(spans))
        return "\n".join(lines), removed

    def statements(self, cited: Sequence[str]) -> list[Note]:
        """What the model cited, in the words of the originals. What the user never said gives nothing."""
        found: dict[tuple[int, str], Note] = {}
        for turn, quotation in _citations(cited):
            by_nearness = sorted(self._users, key=lambda note: abs(note.turn - turn))
            for said in by_nearness:
                if span := find_quotation(said.text, quotation):
                    text, order = whole_sentences(said.text, *span), (len(found), 0)
                    found[said.turn, text] = replace(said, kind="standing", text=text, order=order, value=2)
                    break
        return [note for note in found.values() if len(note.text) <= _LONGEST_STATEMENT]

    @cached_property
    def _users(self) -> list[Note]:
        """The user's words that are leaving, each with what it answered as its source."""
        reading, mask = self._past.reading, self._past.job.mask
        new = [
            Note(kind="said", text=mask(said.text), turn=said.turn, source=mask(reading.answered(number)))
            for number, said in enumerate(reading.said)
            if said.speech in ("said", "chose") and self._past.is_dropped(said.message)
        ]
        return [*(note for note in self._carried if note.kind in USER_KINDS), *new]

    @cached_property
    def _speeches(self) -> list[set[str]]:
        spoken = (said.text for said in self._past.reading.said if said.speech != "injected")
        texts = [*spoken, *(note.text for note in self._carried), self._past.earlier.narrative]
        return [set(terms(text)) for text in texts]

    @cached_property
    def _tool_lines(self) -> list[set[str]]:
        outputs = (m.text for m in self._past.messages if m.role == "tool" or m.voice == "injected")
        starts = (text[:_TOOL_TEXT_READ] for text in outputs)
        return [set(terms(text[start:end])) for text in starts for start, end in sentence_spans(text)]

    @cached_property
    def _passed_over(self) -> list[set[str]]:
        said = self._past.reading.said
        asked = [(each.turn, closing_question(each.text)) for each in said if each.speech == "answer"]
        replies = [each for each in said if each.speech in ("said", "chose")]
        return [
            set(terms(question))
            for turn, question in asked[-100:]
            if question and is_passed_over(question, [each.text for each in replies if each.turn > turn])
        ]

    def _is_invented(self, sentence: str, is_binding: bool) -> bool:
        credit = _CREDITS.search(sentence)
        if not (credit or is_binding):
            return False
        rest = sentence[credit.end() :] if credit else sentence
        quoted = _QUOTATION.match(rest)
        if len(matter := set(terms(quoted[1] if quoted else rest))) < 2:
            return False
        if credit and (credit["approves"] or credit["agrees"]) and _is_in(matter, self._passed_over):
            return True
        if _is_in(matter, self._speeches, 0.5):
            return False
        is_new = all(map(matter.isdisjoint, self._speeches))
        return bool(quoted) or is_new or _is_in(matter, self._tool_lines)


def _is_cited(note: Note, cited: Sequence[str]) -> bool:
    quotations = (quotation for _, quotation in _citations(cited) if 2 * len(quotation) >= len(note.text))
    return any(quotation in one_line(note.text) for quotation in quotations)


def _is_in(matter: set[str], texts: Sequence[set[str]], share: float = _MOSTLY) -> bool:
    return any(len(matter & text) >= share * len(matter) for text in texts)


def _citations(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    for found in filter(None, map(_CITATION.match, lines)):
        if quotation := one_line(found[2]).strip(' "“”「」'):
            yield int(found[1] or 0), quotation
