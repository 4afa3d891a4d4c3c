"""The default judge: offline, from wording alone."""

import re
from collections.abc import Sequence
from itertools import islice
from math import log, log2

from msgspec.structs import replace

from compactdiff.audit.judges.base import Literals, Passage, Passages, Sides
from compactdiff.context.fact import Fact, Judgement, Verdict
from compactdiff.context.text import deferred
from compactdiff.facts.wording.changes import Change, changes
from compactdiff.facts.wording.lexicon import lexicon
from compactdiff.facts.wording.overlap import Overlap
from compactdiff.facts.wording.statement import Mention, Mood, Statement, read, weight_of
from compactdiff.text.sentences import sentences
from compactdiff.text.terms import terms

_WORST_FIRST = ("altered", "lost", "unknown", "reworded", "kept")

_METHOD = "lexical"


class LexicalJudge:
    """Decides by words, their synonyms and the grammar around them."""

    name = _METHOD

    def judge(self, facts: Sequence[Fact], sides: Sides) -> list[Judgement]:
        return [_judge(fact, sides.literals, sides) for fact in facts]


def _judge(fact: Fact, literals: Literals, sides: Sides) -> Judgement:
    if fact.kind in ("name", "file", "value", "entity"):
        return _judge_literal(fact, literals, sides)
    if fact.kind == "protected":
        return _judge_declared(fact, literals, sides)
    if fact.kind in ("error", "todo") and (found := literals.find(fact.text)):
        return Judgement("kept", _METHOD, found)
    return _judge_sentence(fact, sides)


def _judge_declared(fact: Fact, literals: Literals, sides: Sides) -> Judgement:
    """A keyword counts wherever it stands, a rule only in prose, and several rules only all together."""
    said = read(fact.text)
    if not said.mentions or (said.weight <= 3 and said.mood == "plain" and len(fact.text.split()) <= 2):
        literal = _judge_literal(fact, literals, sides)
        if literal.verdict != "lost" or len(said.mentions) < 2:
            return literal
    if fact.role == "tool" and (found := literals.find(fact.text)):
        return Judgement("kept", _METHOD, found)
    parts = [_judge_sentence(replace(fact, text=text), sides) for text in sentences(fact.text) or [fact.text]]
    return min(parts, key=lambda part: _WORST_FIRST.index(part.verdict))


def _judge_literal(fact: Fact, literals: Literals, sides: Sides) -> Judgement:
    if found := literals.find(fact.text):
        return Judgement("kept", _METHOD, found)
    if fact.kind == "file" and (tail := literals.find_tail(fact.text)):
        return Judgement("reworded", _METHOD, tail, "named by the end of its path")
    if fact.kind == "file" and (name := _bare_name(fact.text, literals, sides)):
        return Judgement("unknown", _METHOD, name, "a file of that name is there, perhaps another")
    if fact.kind == "protected" and (passage := next(sides.passages.quoting(fact.text), None)):
        return Judgement("kept", _METHOD, passage.text)
    if fact.kind in ("value", "protected") and (evidence := _in_another_notation(fact.text, sides)):
        return Judgement("reworded", _METHOD, evidence, "written another way")
    return Judgement("lost", _METHOD)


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


# One passage set beside one fact, and whether it says enough to count.

# The share of a rule's terms that a sentence must hold to restate it. Summaries reword rules freely, so
# less will do from a sentence that lays down a rule than from one that may only mention the topic.
_RESTATES: dict[Mood, float] = {"directive": 0.35, "general": 0.4, "plain": 0.65, "report": 0.95}
_CLEAR = 0.7
_SAME_MATTER = 0.5
# How much of the sentence must in turn be about the rule.
_MUTUAL: dict[Mood, float] = {"directive": 0, "general": 0.3, "plain": 0.5, "report": 0.6}


class Reading:
    def __init__(self, said: Statement, passage: Passage) -> None:
        found, heading = read(passage.text), read(passage.heading)
        if governing := _governing(heading, found):
            found = read(f"{governing} {passage.text}")
        self.passage = passage
        self.overlap = Overlap(said, found)
        self.coverage = self.overlap.coverage
        under_rules = heading.mood == "directive" and found.mood != "report"
        self.mood: Mood = "directive" if under_rules else found.mood

    @property
    def mutual(self) -> float:
        """The share of the passage that is about the fact."""
        whole = weight_of(mention for mention in self.overlap.found.mentions if not mention.in_label)
        added = weight_of(mention for mention in self.overlap.added if not mention.in_label)
        return 1 - added / whole if whole else 1

    @property
    def is_on_topic(self) -> bool:
        return self.coverage >= 0.3 and (self.overlap.shared >= 1.8 or self.coverage >= _SAME_MATTER)

    def restates(self, fact: Fact, passages: Passages) -> bool:
        """Whether it says what the fact says, provided that nothing in it was changed."""
        if fact.kind in ("rule", "protected"):
            enough = self.coverage >= _RESTATES[self.mood] and self._is_mostly_about_it()
        else:  # what was decided, asked or left to do may as well be told as something done
            enough = self.coverage >= (_SAME_MATTER if self.mood == "directive" else _CLEAR)
        if fact.kind != "protected" and self.mutual >= _CLEAR and self.overlap.shared >= 3:
            enough = self.coverage >= _SAME_MATTER  # a rambling sentence, cut down to its point
        if _is_sure_rule(fact) and self.mood == "plain" and self.overlap.said.has("all"):
            enough = (
                enough and self.coverage >= _CLEAR
            )  # "run the tests" once is not "always, before pushing"
        return enough and (self.coverage >= 0.9 or self._is_beyond_chance(passages))

    def is_same_matter(self, fact: Fact) -> bool:
        """Whether it is near enough for a difference to be a change, and not another matter."""
        overlap = self.overlap
        swapped = min(
            _weight_of_details(overlap.missing), _weight_of_details(overlap.added), overlap.shared * 1.5
        )
        coverage, mutual = (
            self.coverage + swapped / overlap.said.weight,
            self.mutual + swapped / overlap.found.weight,
        )
        if fact.kind == "protected":
            return coverage >= _SAME_MATTER and mutual >= _MUTUAL[self.mood] - 0.1
        opening = next((mention for mention in overlap.said.mentions if mention.is_telling), None)
        least = _SAME_MATTER if _is_sure_rule(fact) and opening not in overlap.missing else _CLEAR
        return coverage >= least and mutual >= 0.6 and self.mood != "report"

    def _is_mostly_about_it(self) -> bool:
        demoted = self.mood == "plain" and self.overlap.said.mood == "directive"
        return self.mutual >= _MUTUAL["report" if demoted else self.mood] or self.overlap.shared >= 4

    def _is_beyond_chance(self, passages: Passages) -> bool:
        """The more sentences there are, the likelier that one shares some common words by chance."""
        count = len(passages.sentences)
        if self.coverage < min(0.55, 0.075 * log2(count)):
            return False
        pairs = self.overlap.pairs
        evidence = sum(p.said.weight * p.strength * passages.surprise(p.found.term) for p in pairs)
        return self.overlap.shared >= 0.9 and evidence >= 1.5 * log(count) - (self.coverage >= _SAME_MATTER)


def _is_sure_rule(fact: Fact) -> bool:
    return fact.kind == "rule" and fact.grounds in ("declared", "unmistakable", "read")


def _weight_of_details(mentions: list[Mention]) -> float:
    """Of names, numbers, and words that rule each other out, as "tabs" and "spaces" do."""
    rivals = lexicon().rivals
    return weight_of(m for m in mentions if m.term.role in ("name", "number") or m.term.key in rivals)


def _governing(heading: Statement, found: Statement) -> str:
    """The words of a heading such as "Never:" or "Optional", which hold for each line under it."""
    if heading.weight > 1 or heading.mood == "report":
        return ""
    operators = (heading.operators.get(role) for role in ("lifted", "hedge", "not"))
    return " ".join(term.text for term in operators if term and not found.has(term.role))


# Judge a fact that is a sentence: find the passage that restates it, then look for a change.

_CANDIDATES = 5
_SETTING = 300  # characters on each side of an instruction
_AS_GOOD = 0.12  # so close to the best passage that either may be the restatement
_FEWEST_WORDS = 1.6
_DOUBTFUL = 0.3  # a fact of less weight may well be no instruction at all
_MUCH = 6
_MOST = 0.5
_LONG_SUMMARY = 40  # sentences
_MARK = deferred(r"^(?:option |方案|选项)?[1-9A-E一二三四五][.):：、] ?", re.IGNORECASE)
_QUOTATION = deferred(r'"[^"]*(?:"|$)|“[^”]*(?:”|$)|「[^」]*(?:」|$)')


def _judge_sentence(fact: Fact, sides: Sides) -> Judgement:
    return _quoted(fact, sides) or _paraphrased(fact, _meaning(fact), sides)


def _quoted(fact: Fact, sides: Sides) -> Judgement | None:
    """The verdict if the fact's own words are there: kept, unless their frame changes them."""
    altered = None
    for passage in islice(sides.passages.quoting(fact.text), _CANDIDATES):
        said = read(fact.text)
        reading = Reading(said, passage)
        found = [] if _only_quotes(passage.text, said) else _changes(fact, reading, sides)
        if not found:
            return Judgement("kept", _METHOD, passage.text)
        altered = altered or _changed(fact, reading, found)
    return altered


def _only_quotes(text: str, said: Statement) -> bool:
    """Whether the words stand in a quotation, whose other words are the user's too, and nothing undoes it."""
    if not _QUOTATION.search(text):
        return False
    frame = read(_QUOTATION.sub(" ", text))
    return Overlap(said, frame).coverage < _SAME_MATTER and not frame.has(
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
        return Judgement("unknown", _METHOD, reason="too few words to look for")
    nearest = sides.passages.nearest(said, _CANDIDATES)
    readings = sorted((Reading(said, passage) for passage in nearest), key=lambda reading: -reading.coverage)
    if judgement := _restated(fact, readings, sides):
        is_renamed = (
            judgement.verdict == "unknown" and _is_sure_rule(fact) and _lacks_its_name(said, readings)
        )
        return replace(judgement, verdict="altered") if is_renamed else judgement
    if fact.role == "user":
        readings = [reading for reading in readings if not _is_old_prompt(reading.passage, sides)]
    evidence = next((reading.passage.text for reading in readings if reading.is_on_topic), None)
    if _may_be_translated(fact, sides):
        return Judgement("unknown", _METHOD, evidence, "the summary is in another language")
    is_doubtful = fact.role == "user" and fact.kind in ("rule", "decision") and not _is_sure_rule(fact)
    is_doubtful = is_doubtful and not _is_a_manner(fact)
    if _has_its_words(fact, said, sides) if is_doubtful else _may_be_there(fact, said, readings):
        return Judgement("unknown", _METHOD, evidence, "only some of its words are there")
    return Judgement("lost", _METHOD, evidence, "only the topic is left" if evidence else None)


def _is_old_prompt(passage: Passage, sides: Sides) -> bool:
    """A long system prompt shares a few words with any rule, and cannot retell what was said after it."""
    is_prompt = passage.message.role == "system" and passage.message.voice != "summary"
    return is_prompt and any(old.role == "system" and passage.text in old.text for old in sides.before)


def _is_vague(said: Statement) -> bool:
    """Whether it is only a common word or two, as "let's do a release" is."""
    common = all(mention.term.key in lexicon().entries or mention.term.quantity for mention in said.mentions)
    return said.weight < _FEWEST_WORDS and common and not said.has("not", "all")


def _restated(fact: Fact, readings: list[Reading], sides: Sides) -> Judgement | None:
    """A changed restatement outranks a faithful one only if it is clearly the closer of the two."""
    altered, floor = None, min(_RESTATES.values())
    for reading in readings:
        if reading.coverage < floor:
            break
        found = _changes(fact, reading, sides)
        if not found and reading.restates(fact, sides.passages):
            return Judgement("reworded", _METHOD, reading.passage.text)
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
    return Judgement(verdict, _METHOD, reading.passage.text, change.reason)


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
        return any(reading.coverage >= _SAME_MATTER for reading in rules)
    if _is_sure_rule(fact) and said.has("not"):  # A sentence that only names the matter holds no ban.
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
    return weight_of(names) >= _SAME_MATTER * said.weight and paired.isdisjoint(names)
