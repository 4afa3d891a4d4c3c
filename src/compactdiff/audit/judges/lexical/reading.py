"""One passage set beside one fact, and whether it says enough to count."""

from math import log, log2

from compactdiff.audit.judges.passages import Passage, Passages
from compactdiff.context.fact import Fact
from compactdiff.facts.wording.clauses import Mention, weight_of
from compactdiff.facts.wording.lexicon import lexicon
from compactdiff.facts.wording.overlap import Overlap
from compactdiff.facts.wording.statement import Mood, Statement, read

# The share of a rule's terms that a sentence must hold to restate it. Summaries reword rules freely, so
# less will do from a sentence that lays down a rule than from one that may only mention the topic.
RESTATES: dict[Mood, float] = {"directive": 0.35, "general": 0.4, "plain": 0.65, "report": 0.95}
CLEAR = 0.7
SAME_MATTER = 0.5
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
        return self.coverage >= 0.3 and (self.overlap.shared >= 1.8 or self.coverage >= SAME_MATTER)

    def restates(self, fact: Fact, passages: Passages) -> bool:
        """Whether it says what the fact says, provided that nothing in it was changed."""
        if fact.kind in ("rule", "protected"):
            enough = self.coverage >= RESTATES[self.mood] and self._is_mostly_about_it()
        else:  # what was decided, asked or left to do may as well be told as something done
            enough = self.coverage >= (SAME_MATTER if self.mood == "directive" else CLEAR)
        if fact.kind != "protected" and self.mutual >= CLEAR and self.overlap.shared >= 3:
            enough = self.coverage >= SAME_MATTER  # a rambling sentence, cut down to its point
        if is_sure_rule(fact) and self.mood == "plain" and self.overlap.said.has("all"):
            enough = enough and self.coverage >= CLEAR  # "run the tests" once is not "always, before pushing"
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
            return coverage >= SAME_MATTER and mutual >= _MUTUAL[self.mood] - 0.1
        opening = next((mention for mention in overlap.said.mentions if mention.is_telling), None)
        least = SAME_MATTER if is_sure_rule(fact) and opening not in overlap.missing else CLEAR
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
        return self.overlap.shared >= 0.9 and evidence >= 1.5 * log(count) - (self.coverage >= SAME_MATTER)


def is_sure_rule(fact: Fact) -> bool:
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
