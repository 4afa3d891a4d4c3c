"""Read a user's message as an answer to what the assistant proposed."""

import re
from collections.abc import Iterator
from functools import cached_property

from compactdiff.audit.findings.summary.finished import reports_done
from compactdiff.audit.findings.summary.sources import Turn
from compactdiff.audit.findings.summary.stances import LIMIT, Clause, Stance, clauses, without_pastes
from compactdiff.audit.findings.summary.topics import Topic, topic
from compactdiff.facts.instructions.replies import chosen_option
from compactdiff.text.sentences import sentences

_LONGEST_ANSWER = 1_500
_SHORT_OFFER = 6  # sentences
_END = 20_000  # People write before and after a huge paste.
_PROPOSAL = re.compile(
    r"(?i)[?？]\W*$|\b(?:(?:I|we|you)(?: also)? (?:could|can|might|should)|I['’]d|would|suggest\w*"
    r"|recommend\w*|propos\w+|options?|ideas?|how about|if you|let me know|say the word|want me|happy to"
    r"|my plan|worth|ready to|one way|consider|(?:best|simplest|easiest) (?:to|fix|way))\b"
    r"|建议|可以|要不|不如|办法|方案|考虑|是否|如果你|如需|我打算|推荐|最好|提议|的话"
)
_ITEM = re.compile(r"^ {0,8}(?:[-*•] |\d[.)、]|[A-E][.)] )(.+)", re.MULTILINE)
_PART_BREAK = re.compile(
    r"[,;:，；：、]|\b(?:and|or|also|plus|then|as well as)\b|另外|同时|顺便|以及|还是|[和并再或]"
)
_NEW_SUBJECT = re.compile(
    r"(?i)\b(?:unrelated|by the way|btw|anyway|before (?:that|i forget)|(?:different|other|separate) "
    r"(?:thing|question|topic))\b|对了|顺便问|另外问|先不说|换个"
)
_MERE_OKAY = re.compile(r"(?i)\W*(?:ok(?:ay)?|k|great|makes sense|嗯+|好的?)\W*")
_POINTS_BACK = re.compile(r"(?i)\b(?:it|that|them|those|one|idea)\b|[这那它]")
_EVERYTHING = re.compile(r"(?i)\b(?:both|all|everything|too|as well)\b|都|全|一起|也")


class Answer:
    def __init__(self, turn: Turn) -> None:
        self.turn = turn
        words = turn.words
        self._ends = words if len(words) <= 2 * _END else f"{words[:_END]}\n{words[-_END:]}"
        self.lowered = self._ends.lower()

    @cached_property
    def own_words(self) -> str:
        words = self.turn.words
        return without_pastes(words) if len(words) <= _LONGEST_ANSWER else self._ends

    @cached_property
    def clauses(self) -> list[Clause]:
        return list(clauses(self.own_words[:_LONGEST_ANSWER]))

    @cached_property
    def proposals(self) -> list[str]:
        """The sentences and list items in which the assistant proposed something."""
        offer = self.turn.offer
        proposed = [sentence for sentence in sentences(offer) if _PROPOSAL.search(sentence)]
        return list(dict.fromkeys(proposed + _ITEM.findall(offer))) if proposed else []

    @cached_property
    def offered(self) -> Topic:
        """The subject of the proposal, without the report of finished work that often comes before it."""
        said = [text for text in sentences(self.turn.offer) if not reports_done(text)]
        asked = {i for i, text in enumerate(said) if _PROPOSAL.search(text)}
        if len(said) > _SHORT_OFFER:
            said = [text for i, text in enumerate(said) if not asked.isdisjoint((i - 1, i, i + 1))]
        return topic("\n".join(said) if asked else "")

    @cached_property
    def wanted(self) -> Topic:
        """What the user speaks of with no refusal, doubt or question."""
        return topic("\n".join([self._chosen, *self._said("yes", "plain")]))

    @cached_property
    def withheld(self) -> Topic:
        return topic("\n".join(self._said("no", "unsure")))

    @cached_property
    def limit(self) -> str:
        """The clause that puts a condition on a yes."""
        return next((text for text in self._said("yes", "plain", "no") if LIMIT.search(text)), "")

    @cached_property
    def accepts(self) -> bool:
        """Whether any of the proposal is accepted. A short answer that cannot be read is taken as a yes."""
        if not self.clauses or _NEW_SUBJECT.search(self.clauses[0].text):
            return False
        stances = {clause.stance for clause in self.clauses}
        # "Ok, let me think" and "ok, what would it cost?" only acknowledge.
        only_acknowledges = "unsure" in stances or self._asks_back()
        if any(c.assents and not (only_acknowledges and c.is_bare_yes) for c in self.clauses):
            return True
        if self.takes_up(self.proposals):
            return True
        if "question" in stances or only_acknowledges or not self._said("yes", "plain"):
            return False
        if "no" in stances:
            # "The test one, not production" refuses a part, and "no, use ..." the whole.
            return self.clauses[0].stance != "no" and not self.clauses[0].describes
        is_short = self.wanted.weight <= (2 if _POINTS_BACK.search(self.own_words) else 1)
        return is_short or self._was_acted_on()

    def parts_left_out(self) -> Iterator[Topic]:
        """Of a proposal of several things, those that were refused, or passed over for another."""
        parts = [topic(part) for text in self.proposals for part in _PART_BREAK.split(text)]
        parts = [part.without(*(other for other in parts if other is not part)) for part in parts]
        is_general = any(clause.is_bare_yes for clause in self.clauses) and not self.limit
        picks = (
            any(part.share_in(self.wanted) for part in parts)
            and not is_general
            and not _EVERYTHING.search(" ".join(self._said("yes", "plain")))
        )
        for part in parts:
            # The first part holds the verb of them all, which the user repeats whichever they pick.
            if part.share_in(self.wanted) < 0.4 and (picks or part.share_in(self.withheld)):
                yield part

    def takes_up(self, proposals: list[str]) -> bool:
        """Whether the user asks, in their own words, for something that was proposed."""
        asked = [c.text for c in self.clauses if c.stance in ("yes", "plain") and not c.describes]
        proposed = topic(" ".join(proposals))
        return any(topic(text).share_in(proposed) > 0.3 for text in [self._chosen, *asked])

    @cached_property
    def _chosen(self) -> str:
        return chosen_option(self.own_words[:_LONGEST_ANSWER], self.turn.offer)

    def _was_acted_on(self) -> bool:
        done = [text for text in sentences(self.turn.response) if not _PROPOSAL.search(text)]
        return topic(" ".join(self.proposals)).share_in(topic(" ".join(done))) >= 0.4

    def _asks_back(self) -> bool:
        return bool(self._said("question")) and all(map(_MERE_OKAY.fullmatch, self._said("yes")))

    def _said(self, *stances: Stance) -> list[str]:
        return [clause.text for clause in self.clauses if clause.stance in stances]
