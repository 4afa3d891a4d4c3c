"""Judge a fact that is a sentence: find the passage that restates it, then look for a change."""

import re
from itertools import islice

from msgspec.structs import replace

from compactdiff.audit.judges.base import Sides
from compactdiff.audit.judges.lexical.reading import RESTATES, SAME_MATTER, Reading, is_sure_rule
from compactdiff.context.fact import Fact, Judgement, Verdict
from compactdiff.facts.wording.changes import Change, changes
from compactdiff.facts.wording.clauses import weight_of
from compactdiff.facts.wording.lexicon import lexicon
from compactdiff.facts.wording.overlap import Overlap
from compactdiff.facts.wording.statement import Statement, read
from compactdiff.text.terms import terms

METHOD = "lexical"

_CANDIDATES = 5
_SETTING = 300  # characters on each side of an instruction
_AS_GOOD = 0.12  # so close to the best passage that either may be the restatement
_FEWEST_WORDS = 1.6
_DOUBTFUL = 0.3  # a fact of less weight may well be no instruction at all
_MUCH = 6
_MOST = 0.5
_LONG_SUMMARY = 40  # sentences
_MARK = re.compile(r"^(?:option |方案|选项)?[1-9A-E一二三四五][.):：、] ?", re.IGNORECASE)
_QUOTATION = re.compile(r'"[^"]*(?:"|$)|“[^”]*(?:”|$)|「[^」]*(?:」|$)')


def judge_sentence(fact: Fact, sides: Sides) -> Judgement:
    return _quoted(fact, sides) or _paraphrased(fact, _meaning(fact), sides)


def _quoted(fact: Fact, sides: Sides) -> Judgement | None:
    """The verdict if the fact's own words are there: kept, unless their frame changes them."""
    altered = None
    for passage in islice(sides.passages.quoting(fact.text), _CANDIDATES):
        said = read(fact.text)
        reading = Reading(said, passage)
        found = [] if _only_quotes(passage.text, said) else _changes(fact, reading, sides)
        if not found:
            return Judgement("kept", METHOD, passage.text)
        altered = altered or _changed(fact, reading, found)
    return altered


def _only_quotes(text: str, said: Statement) -> bool:
    """Whether the words stand in a quotation, whose other words are the user's too, and nothing undoes it."""
    if not _QUOTATION.search(text):
        return False
    frame = read(_QUOTATION.sub(" ", text))
    return Overlap(said, frame).coverage < SAME_MATTER and not frame.has(
        "lifted", "hedge", "unless", "except"
    )


def _meaning(fact: Fact) -> Statement:
    said = read(fact.text)
    if said.habit and _is_a_manner(fact):
        # What it was applied to differed from one time to the next; the manner is the rule.
        return read(" ".join(term.text for term in said.habit))
    names_nothing = said.weight < 2 and all(mention.term.role != "name" for mention in said.mentions)
    if fact.kind == "decision" and names_nothing and fact.context:
        return read(_MARK.sub("", fact.context))  # "the second one" means what that option said
    return said


def _is_a_manner(fact: Fact) -> bool:
    said = read(fact.text)
    is_repeated = fact.kind == "rule" and bool(fact.repeats or fact.grounds == "repeated")
    return is_repeated and said.habit is not None and not said.has("only", "all")


def _paraphrased(fact: Fact, said: Statement, sides: Sides) -> Judgement:
    if not said.mentions or (fact.kind != "protected" and said.text not in fact.context and _is_vague(said)):
        return Judgement("unknown", METHOD, reason="too few words to look for")
    nearest = sides.passages.nearest(said, _CANDIDATES)
    readings = sorted((Reading(said, passage) for passage in nearest), key=lambda reading: -reading.coverage)
    if judgement := _restated(fact, readings, sides):
        is_renamed = judgement.verdict == "unknown" and is_sure_rule(fact) and _lacks_its_name(said, readings)
        return replace(judgement, verdict="altered") if is_renamed else judgement
    evidence = next((reading.passage.text for reading in readings if reading.is_on_topic), None)
    if _may_be_translated(fact, sides):
        return Judgement("unknown", METHOD, evidence, "the summary is in another language")
    is_doubtful = fact.role == "user" and fact.kind in ("rule", "decision") and not is_sure_rule(fact)
    is_doubtful = is_doubtful and not _is_a_manner(fact)
    if _has_its_words(fact, said, sides) if is_doubtful else _may_be_there(fact, said, readings):
        return Judgement("unknown", METHOD, evidence, "only some of its words are there")
    return Judgement("lost", METHOD, evidence, "only the topic is left" if evidence else None)


def _is_vague(said: Statement) -> bool:
    """Whether it is only a common word or two, as "let's do a release" is."""
    common = all(mention.term.key in lexicon().entries or mention.term.quantity for mention in said.mentions)
    return said.weight < _FEWEST_WORDS and common and not said.has("not", "all")


def _restated(fact: Fact, readings: list[Reading], sides: Sides) -> Judgement | None:
    """A changed restatement outranks a faithful one only if it is clearly the closer of the two."""
    altered, floor = None, min(RESTATES.values())
    for reading in readings:
        if reading.coverage < floor:
            break
        found = _changes(fact, reading, sides)
        if not found and reading.restates(fact, sides.passages):
            return Judgement("reworded", METHOD, reading.passage.text)
        if found and not altered and reading.is_same_matter(fact):
            altered, floor = _changed(fact, reading, found), reading.coverage - _AS_GOOD
    return altered


def _changes(fact: Fact, reading: Reading, sides: Sides) -> list[Change]:
    if not changes(reading.overlap):
        return []
    found = changes(reading.overlap, read(f"{fact.context} {sides.around(fact, _SETTING)}"))
    if fact.kind == "protected":
        return found
    if fact.kind in ("rule", "decision"):  # a summary often adds where an informal remark applied
        return [change for change in found if change.sure or change.aspect != "scope"]
    # Work and errors are retold in any mood: "fix the build" as "the build is not fixed yet".
    return [change for change in found if change.sure and change.aspect in ("number", "name")]


def _changed(fact: Fact, reading: Reading, found: list[Change]) -> Judgement:
    """Whoever declared a rule wants to hear of any change; otherwise only a sure one counts.

    A passing remark has many look-alikes in a summary, so it must share much with the one that changed it.
    """
    change, overlap = max(found, key=lambda change: change.sure), reading.overlap
    is_the_same = fact.role != "user" or fact.grounds or overlap.shared >= _MUCH or overlap.is_near_copy
    is_sure = (
        change.sure and fact.weight >= _DOUBTFUL and is_the_same and overlap.said.text not in fact.context
    )
    verdict: Verdict = "altered" if fact.kind == "protected" or is_sure else "unknown"
    return Judgement(verdict, METHOD, reading.passage.text, change.reason)


def _may_be_translated(fact: Fact, sides: Sides) -> bool:
    """A long summary hardly ever drops what it has the user's own words for, but may not quote them."""
    passages = sides.passages
    if (
        fact.kind == "protected"
        or len(passages.sentences) < _LONG_SUMMARY
        or not passages.is_foreign_to(fact.text)
    ):
        return False
    return any(fact.text in message.user_words for message in sides.before)


def _has_its_words(fact: Fact, said: Statement, sides: Sides) -> bool:
    """Of what may not stand, no more is asked than whether most of its words are left, together.

    Where an alarm hangs on it, half will do, in neighbouring sentences.
    """
    if not (words := set(terms(said.text))):
        return True
    if fact.grounds:
        return sides.passages.share_of(words) >= _MOST
    return sides.passages.share_of(words, reach=1) > _MOST


def _may_be_there(fact: Fact, said: Statement, readings: list[Reading]) -> bool:
    """Whether enough is left to hold back an alarm. A doubtful fact needs less."""
    rules = [reading for reading in readings if reading.mood == "directive"]
    if fact.kind == "protected":
        return any(reading.coverage >= SAME_MATTER for reading in rules)
    if is_sure_rule(fact) and said.has("not"):  # A sentence that only names the matter holds no ban.
        readings = [r for r in readings if r.mood in ("directive", "general")]
    telling = [reading.overlap for reading in readings if reading.overlap.shared >= 1.8]
    if any(reading.coverage >= 0.3 and reading.overlap in telling for reading in rules):
        return True
    # A long instruction is often retold over several lines.
    spread = weight_of({pair.said for overlap in telling[:3] for pair in overlap.pairs}) / said.weight
    share = max([0.8 * spread, *(reading.coverage for reading in readings)])
    return share >= 0.15 + 0.45 * fact.weight or any(overlap.shared >= 4.5 for overlap in telling)


def _lacks_its_name(said: Statement, readings: list[Reading]) -> bool:
    """Whether it is mostly about a name, as "don't edit app.yaml" is, and no passage has that name."""
    names = [mention for mention in said.mentions if mention.term.role == "name"]
    paired = {pair.said for reading in readings for pair in reading.overlap.pairs}
    return weight_of(names) >= SAME_MATTER * said.weight and paired.isdisjoint(names)
