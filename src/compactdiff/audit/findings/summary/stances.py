"""Cut a user's message into clauses, each with its stance towards what was proposed."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from compactdiff.audit.findings.summary.topics import topic
from compactdiff.context.text import has_chinese
from compactdiff.facts.instructions.voice import typed_lines
from compactdiff.text.sentences import sentences

# remark: neither accepts nor refuses, as in "thanks" or "nobody reads those"
Stance = Literal["yes", "no", "unsure", "question", "remark", "plain"]

_CLAUSE_BREAK = re.compile(
    r"[,;，；]|\s[-–—]\s|\b(?=(?:but|except|though|and (?:don|leave|skip|not))\b)|(?=但|不过)"
    r"|(?:(?<=^nah)|(?<=^nope)|(?<=^no)(?= (?:just|use|go|do|let)\b)) "
)
_QUESTION = re.compile(
    r"(?i)^(?:(?:and|so|but|btw|also|wait|ok) )?"
    r"(?:whats?|how|why|who|which|where|when (?:is|do)|is|are|does|did|w(?:ould|ill) (?:it|that))\b"
    r"|[?？]\W*$|多少|多久|什么|怎么|啥|哪|会不会|是不是|[吗呢]\W*$"
)
_POLITE = re.compile(r"(?i)\b(?:(?:can|could|would|will) (?:you|u|we)|why not|please)\b|能不能|帮我|麻烦")
_UNSURE = re.compile(
    r"(?i)\b(?:maybe|perhaps|might|not sure|unsure|dunno|idk|tempt\w+|wonder\w*|sleep on|get back to"
    r"|we['’]?ll see|think(?:ing)? (?:about|it|on|of)|let me (?:think|check|ask|see|talk|look|read)"
    r"|(?:ask|check with|talk to) (?:my|the|our)|run (?:it|this|that) (?:by|past)|later|some ?day"
    r"|nervous|worr(?:y|ied)|risky|scar(?:y|es)|uneasy|overkill|too (?:much|pricey|expensive))\b"
    r"|想想|想一下|考虑|再说|再看|商量|请示|问问|问一下|不确定|也许|或许|说不定|没想好|回头|改天"
    r"|担心|不急|太贵|太冒险"
)
_NO = re.compile(
    r"(?i)^\W*(?:but )?not\b|\b(?:no|nope|nah|leave|skip|waits?|hold|stays?|forget|except|pass on|myself"
    r"|rather not|not (?:yet|now|worth)|isn['’]?t worth)\b|算了|免了|先放|放一放|等(?![级于])|留着|自己来"
)
_ASSENT = (
    r"\b(?:y|ye[sapth]\w?|yup|ok(?:ay)?|k|sure|fine|alright|all right|agreed?|approved?|lgtm|deal|proceed"
    r"|go (?:ahead|for it)|do (?:it|that|so|both|them)|ship it|sounds (?:good|great|right|like|useful)"
    r"|perfect|good (?:idea|call|plan)|why not|no (?:problem|objections?|worries)|of course|definitely"
    r"|absolutely)\b|👍|^(?:好(?![像贵多几])|行|嗯|对(?!了)|是的|要的?$|成$|中$)|(?<!不)同意"
    r"|没问题|没意见|不错|[照按听]你"
)
# These urge on whatever their clause is about, which need not be the proposal.
_URGING = (
    r"\b(?:please|pls|let['’]?s|go (?:on|with)|do the|continue|works|great|makes sense|both)\b"
    r"|(?<!不)可以|就这|就按|[就也]行|吧\W*$"
)
_YES = re.compile(f"{_ASSENT}|{_URGING}", re.IGNORECASE)
_OPENS_WITH_ASSENT = re.compile(_ASSENT, re.IGNORECASE)
_CONDITIONAL_YES = re.compile(
    r"(?i)^\W*(?:only if|as long as|provided)\b|[就才也](?:行|好|可以|能)|^只要|^前提"
)
_ACKNOWLEDGES = re.compile(
    r"(?i)\W*(?:thanks?(?: you)?|thx|interesting|i see|noted|hm+|huh|oh|ah|good to know|got it|brb|one sec"
    r"|谢谢|多谢|知道了|了解了?|明白了?|有意思|[哦噢]+|这样啊|原来如此)\W*"
)
_STATEMENT = re.compile(r"(?i)(?:(?:also|and|oh) )?(?:it['’]?s?|they|th(?:e|is|at)|there|my|our|last)\b")
LIMIT = re.compile(
    r"(?i)\b(?:only|just (?:the|th\w+|for|on|one)|if|unless|provided|as long as|except|after|once|first$"
    r"|the rest|others?|(?:nothing|anything|everything) else)\b"
    r"|[只仅才]|[完之]后|前提|如果|的话|除了|就这[一个次]|就那|先|其[他它余]|别的|剩下"
)

# The words with which people introduce somebody else's text.
_SHOWS = re.compile(
    r"(?i)\b(?:says?|said|wrote|sent|got this|received|found this|forward\w*|fwd|past(?:e|ed|ing)|fyi"
    r"|some(?:one|body)|from (?:my|our|the|a|an)|e-?mail|message|note|memo|notice|post|comment|ticket"
    r"|(?:this|these)\b.*\?|(?:is|does|what['’]?s|summari[sz]e|translate|explain) this)(?!\w)"
    r"|发来|发的|收到|转发|[他她们方]说|写着|写道|邮件|消息|通知|留言|公告|工单|原文|这段|啥意思|什么意思"
)
_FRAME = re.compile(r"""([^\n"“「]{1,200}?)(?:[:：](?![\d/])|\n|(?=["“「]| '))\s*(?=\S)""")
_QUOTATION = re.compile(r""""[^"]{15,2000}"|“[^”]{8,2000}”|「[^」]{8,2000}」|'.{15,2000}'(?!\w)""")
_ADOPTS = re.compile(
    r"(?i)(?:^|\b(?:please|pls|you|and|now|just|let['’]?s|to) )(?:implement|follow|apply|fix|address|do"
    r"|carry out|stick to|remember|handle|make|go ahead|write|draft|change|add|use)\b"
    r"|\b(?:rules?|requirements?|spec|plan)\b|按|照|执行|实现|修|记住|遵守|规则|处理|改|帮我写"
)


class Clause(NamedTuple):
    text: str
    stance: Stance

    @property
    def is_bare_yes(self) -> bool:
        rest = topic(_YES.sub("", self.text))
        return self.stance == "yes" and not rest.terms and not rest.has("temporary")

    @property
    def assents(self) -> bool:
        """Whether it says yes to whatever came before it, if only on a condition."""
        if self.stance == "yes":
            return self.is_bare_yes or bool(_OPENS_WITH_ASSENT.match(self.text) or LIMIT.search(self.text))
        return self.stance == "plain" and bool(LIMIT.match(self.text))

    @property
    def describes(self) -> bool:
        """Whether it only says, or asks, how things are."""
        is_statement = self.stance == "question" or (self.stance != "yes" and _STATEMENT.match(self.text))
        return bool(is_statement) and not topic(self.text).has("firm", "wish", "lean", "only", "below")


def clauses(words: str) -> Iterator[Clause]:
    for sentence in sentences(words):
        for text in filter(None, map(str.strip, _CLAUSE_BREAK.split(sentence))):
            yield Clause(text, _stance(text))


def without_pastes(words: str) -> str:
    """A message without what it only shows. A paste that the user says to act on is theirs."""
    typed = "\n".join(line.text for line in typed_lines(_frame(words)))
    adopts = any(c.stance in ("yes", "plain") and _ADOPTS.search(c.text) for c in clauses(typed))
    return words if adopts or not typed else typed


def _frame(words: str) -> str:
    """What stands around the text that an opening such as "my landlord sent this:" introduces."""
    opening = _FRAME.match(words)
    if not opening or not _SHOWS.search(opening[1]):
        return words
    rest = words[opening.end() :]
    quotation = _QUOTATION.match(rest)
    closing = rest[quotation.end() :] if quotation else "".join(rest.rsplit("\n", 1)[1:])
    return f"{opening[1]}\n\n{closing}"


def _stance(clause: str) -> Stance:
    if _ACKNOWLEDGES.fullmatch(clause):
        return "remark"
    if _UNSURE.search(clause):
        return "unsure"
    if _QUESTION.search(clause) and not _POLITE.search(clause):
        return "question"
    if LIMIT.search(clause) and (_YES.match(clause) or _CONDITIONAL_YES.search(clause)):
        return "yes"
    rest = _YES.sub("", clause)
    said = topic(rest)
    if _NO.search(rest) or said.has("lifted"):
        return "no"
    if said.has("not"):
        return "no" if said.has("firm", "wish", "free", "temporary") or has_chinese(rest) else "remark"
    return "yes" if rest != clause else "plain"
