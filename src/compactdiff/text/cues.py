"""The words by which people deny, explain, take back or change something, and the stamps that date it."""

import re

from compactdiff.context.text import deferred

# Parts of patterns, which hold in verbose ones too.
NOT = r"(?:not|cannot|\w\w++(?<=n)['’]t)"
DONT = r"(?:do\ not|don['’]?t)"
REASON = (
    r"(?:(?:because|otherwise|(?:this|that)(?:\ is|'s)\ because|the\ reason)\b"
    r"|因为|由于|原因|否则|不然|以免)"
)
"""How a sentence opens that explains the one before it."""
DEFINES = r"[ *`”]{0,3}(?:[=＝]|(?:is defined as|means|refers to|stands for)\b|是指|指的是|定义为|等于)"
"""What follows a term where it is being defined."""
NOT_MID_WORD = r"(?![a-z ](?<=[a-z].))"
"""Put before alternatives that each start a word, it spares most places in a text the trial of them all."""

_ADMITS = (
    r"(?:^\W*|[,;:—] ?)(?:(?:a |small |quick |one )?correction\b|I meant\b|scratch that|make that\b)"
    r"|\b(?:I was wrong|my mistake|I misspoke)\b|更正|纠正|[说记写搞弄]错|我错了"
)
_SECOND_THOUGHTS = r"^\W*(?:(?:oh|no|ok|hmm|sorry|wait)\W+)*(?:actually\b|wait[,.!])|^\W*(?:不对|等等)[，,]"
_DATE = r"\d{4}[-/年]\d\d?[-/月]\d\d?日?|\d\d? [A-Z][a-z]{2,8},? \d{4}|[A-Z][a-z]{2,8} \d\d?,? \d{4}"

ADMITS = deferred(_ADMITS, re.IGNORECASE)
TAKES_BACK = deferred(f"{_ADMITS}|{_SECOND_THOUGHTS}", re.IGNORECASE)
CHANGE = deferred(
    rf"{NOT_MID_WORD}(?:{TAKES_BACK.pattern}|\b(?:instead|no longer|anymore|{NOT}\b.* any more\W*$|after all"
    r"|never ?mind|(?:is|are) now|changed? (?:my mind|of plans?)|(?:changed|switched|moved)(?: \w+){0,3} to"
    r"|(?:is|was|got|been|I|we) cancell?ed|called off|postponed|rescheduled)\b"
    r"|其实|改[成为用到在]|换[成到]|搬到|推迟|提前到|取消|不再|算了|不[^\s，。？！,.?!]{1,8}了(?![\w？?]))",
    re.IGNORECASE,
)
STAMP = deferred(rf"\s*[\[(【][^\])】\n]{{0,30}}?({_DATE})[^\])】\n]{{0,30}}[\])】] ?")
"""As in "[1:56 pm on 8 May, 2023] ". Its group is the day."""
