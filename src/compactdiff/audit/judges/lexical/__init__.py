"""The default judge: offline, from wording alone."""

from collections.abc import Sequence

from msgspec.structs import replace

from compactdiff.audit.judges.base import Sides
from compactdiff.audit.judges.lexical.restatements import METHOD, judge_sentence
from compactdiff.audit.judges.literals import Literals
from compactdiff.context.fact import Fact, Judgement
from compactdiff.facts.wording.overlap import Overlap
from compactdiff.facts.wording.statement import read
from compactdiff.text.sentences import sentences

__all__ = ["LexicalJudge"]

_WORST_FIRST = ("altered", "lost", "unknown", "reworded", "kept")


class LexicalJudge:
    """Decides by words, their synonyms and the grammar around them. See docs/judges.md."""

    name = METHOD

    def judge(self, facts: Sequence[Fact], sides: Sides) -> list[Judgement]:
        return [_judge(fact, sides.literals, sides) for fact in facts]


def _judge(fact: Fact, literals: Literals, sides: Sides) -> Judgement:
    if fact.kind in ("name", "file", "value", "entity"):
        return _judge_literal(fact, literals, sides)
    if fact.kind == "protected":
        return _judge_declared(fact, literals, sides)
    if fact.kind in ("error", "todo") and (found := literals.find(fact.text)):
        return Judgement("kept", METHOD, found)
    return judge_sentence(fact, sides)


def _judge_declared(fact: Fact, literals: Literals, sides: Sides) -> Judgement:
    """A keyword counts wherever it stands, a rule only in prose, and several rules only all together."""
    said = read(fact.text)
    if not said.mentions or (said.weight <= 3 and said.mood == "plain" and len(fact.text.split()) <= 2):
        literal = _judge_literal(fact, literals, sides)
        if literal.verdict != "lost" or len(said.mentions) < 2:
            return literal
    if fact.role == "tool" and (found := literals.find(fact.text)):
        return Judgement("kept", METHOD, found)
    parts = [judge_sentence(replace(fact, text=text), sides) for text in sentences(fact.text) or [fact.text]]
    return min(parts, key=lambda part: _WORST_FIRST.index(part.verdict))


def _judge_literal(fact: Fact, literals: Literals, sides: Sides) -> Judgement:
    if found := literals.find(fact.text):
        return Judgement("kept", METHOD, found)
    if fact.kind == "file" and (tail := literals.find_tail(fact.text)):
        return Judgement("reworded", METHOD, tail, "named by the end of its path")
    if fact.kind == "file" and (name := _bare_name(fact.text, literals, sides)):
        return Judgement("unknown", METHOD, name, "a file of that name is there, perhaps another")
    if fact.kind == "protected" and (passage := next(sides.passages.quoting(fact.text), None)):
        return Judgement("kept", METHOD, passage.text)
    if fact.kind in ("value", "protected") and (evidence := _in_another_notation(fact.text, sides)):
        return Judgement("reworded", METHOD, evidence, "written another way")
    return Judgement("lost", METHOD)


def _bare_name(path: str, literals: Literals, sides: Sides) -> str | None:
    """The file's name, if it stands somewhere with no folder to say that another file is meant."""
    name = literals.find(path.rpartition("/")[2])
    is_bare = name and any(m.text.count(name) > m.text.count(f"/{name}") for m in sides.after)
    return name if is_bare else None


def _in_another_notation(value: str, sides: Sides) -> str | None:
    said = read(value)
    summarised = any(message.voice == "summary" and message.text for message in sides.after)
    if not summarised or not any(mention.term.quantity for mention in said.mentions):
        return None
    candidates = (passage.text for passage in sides.passages.nearest(said, 3))
    return next((text for text in candidates if not Overlap(said, read(text)).missing), None)
