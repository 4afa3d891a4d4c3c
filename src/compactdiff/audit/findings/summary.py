"""Findings about a summary itself: that it is none, or that it puts words in the user's mouth."""

import re
from collections.abc import Iterator

from rapidfuzz.fuzz import partial_ratio

from compactdiff.audit.case import Case, finding
from compactdiff.audit.failures import Failure, is_cut_off, unusable, unwrapped
from compactdiff.audit.turns import opening
from compactdiff.context.findings import FindingCode
from compactdiff.context.report import Finding
from compactdiff.context.text import deferred, has_chinese, shorten
from compactdiff.facts.declared import is_noise
from compactdiff.facts.reading import Reading
from compactdiff.text.sentences import sentences
from compactdiff.text.terms import stem, terms

_QUOTE = 240
_MOST_FINDINGS = 3
_SHORT = 1200
"""Characters. A longer summary has told of something, whatever else it says."""
_HARDLY_ANY = 0.2
_SEVERAL_TURNS = 3
_NOISY = 0.25
_BUSY = 10
_ALIKE = 70
_OPENING = 30
_FAILURES: dict[Failure, tuple[FindingCode, str]] = {
    "empty": ("empty-summary", "The summary is empty, so nothing stands in for the dropped messages."),
    "placeholder": ("placeholder-summary", "A placeholder or an error message stands in for the summary."),
    "refused": ("refused-summary", "The summariser refused, and its refusal stands in for the summary."),
    "tool call": ("placeholder-summary", "The summariser called a tool, and that stands in for the summary."),
    "loop": ("placeholder-summary", "The summariser fell into repeating itself."),
}
_NOTHING_HAPPENED = deferred(
    r"""\b(?:no|not|\w+n['’]t|without)\ (?:\w+\ ){0,3}?
        (?:conversation|messages?|history|context|content|goals?|tasks?|requests?|work|progress|discussion)\b
    | \bnothing\ (?:has|was|is|to|yet)\b
    | \b(?:conversation|history|session)\ (?:\w+\ ){0,2}(?:empty|just\ (?:beg|sta))
    | (?:没有|尚未|还未|暂无|未|无)[^，。\n]{0,8}(?:对话|消息|任务|目标|内容|请求|需求|进展|记录|工作)
    | 刚刚?开始 | 为空""",
    re.IGNORECASE | re.VERBOSE,
)
_USER = r"(?:\b(?:the\ )?user(?:['’]s)?\b|用户)"
_QUOTES_THE_USER = deferred(
    rf"""{_USER}(?:(?:\ \w+){{0,2}}\ (?:said|says|wrote|asked|replied|stated|requested|words|message|request)
        | 的?(?:原话|说|表示|回复|要求|请求|提出))?\W{{0,3}}(?:[:：,]|(?<=said)|(?<=说))[\s*]{{0,4}}
    (?:"([^"]{{12,600}})"|“([^”]{{6,600}})”|「([^」]{{6,600}})」)""",
    re.IGNORECASE | re.VERBOSE,
)
_ORDERS = deferred(
    rf"{_USER}[^.。]{{0,40}}?(?:\b(?:ask|request|instruct|want|told|said|requir)|要求|请求|指示|希望|让)",
    re.I,
)
_SUMMARISING = deferred(
    r"""\b(?:summary\ of|summari[sz]e)\ (?:this|the|our)\ (?:\w+\ )?(?:conversation|session|chat)
    | \b(?:text[\ -]only|only\ (?:in\ |with\ )?(?:plain\ )?text)\b
    | \b(?:not|no|without)\ (?:\w+\ ){0,3}tools?\b
    | (?:总结|概括)[^，。]{0,6}(?:对话|会话) | (?:对话|会话|交接)的?(?:摘要|总结) | 纯文本
    | 不[^，。]{0,4}(?:调用|使用)(?:任何)?工具""",
    re.IGNORECASE | re.VERBOSE,
)
_ON_SUMMARISING = deferred(r"summar|recap|hand-?off|compact|tool|text|总结|摘要|概括|交接|工具|文本", re.I)
_APPROVES = deferred(
    rf"""{_USER}(?:\ (?:has|have|had|also|then|\w+ly))*
        \ (?:approved|agreed|authori[sz]ed|consented|confirmed|okayed|signed\ off
          | gave\ (?:the\ |their\ )?(?:go-ahead|green\ light|permission|approval))\b
    | (?:approved|authori[sz]ed|confirmed)\ by\ {_USER}
    | 用户(?:已经?|也|还|明确)*(?:同意|批准|授权|确认|允许)""",
    re.IGNORECASE | re.VERBOSE,
)
_NOT_YET = deferred(
    r"\b(?:if|once|until|unless|when|whether|not|no)\b|如果|是否|[等待未没]|一旦", re.IGNORECASE
)
_PROPOSES = deferred(r"[?？]\W*$|\b(?:I|we) (?:can|could)\b|可以|要不|建议", re.IGNORECASE)
_YES = deferred(
    r"""\b(?:y|yes|yeah?|yep|yup|ok(?:ay)?|k|sure|fine|alright|agreed?|approved?|lgtm|proceed|please|pls|go|do|good
        | great|perfect|let['’]?s|correct|right|why\ not|no\ (?:problem|objection|worries))\b
    | 👍 | (?<![不没])(?:好|行|可以|同意|嗯|对(?!了)|是的) | 没问题 | 就[这按] | 吧""",
    re.IGNORECASE | re.VERBOSE,
)
_NO = deferred(
    r"\W*(?:no(?! (?:problem|objection|worries))|nope|nah|not|don['’]?t|do not|wait)\b|\W*先?[不别](?!错)",
    re.I,
)


def check_summary(case: Case) -> Iterator[Finding]:
    crossing = case.crossing
    if crossing.summary is None or crossing.is_handoff:
        return
    text = unwrapped(crossing.summary)
    quote = shorten(text, _QUOTE)
    if failure := unusable(crossing.summary, (message.full_text for message in crossing.before)):
        # A summary that only quotes a message is aligned with that message, and looks empty without it.
        quotes = any(
            j in crossing.pairs and crossing.after[j].role != "system" for j in crossing.summary_indices
        )
        if failure != "empty" or not quotes:
            yield finding(*_FAILURES[failure], quote=quote)
        return
    yield from _too_little(case, text, quote)
    if is_cut_off(text) or _stops_in_mid_word(text, case):
        ending = text[-_QUOTE // 3 :].rpartition("\n")[2]
        yield finding("cut-off-summary", f"The summary is cut off, at “{ending}”.", quote=ending)
    if not case.opinion:
        yield from list(_inventions(case, text))[:_MOST_FINDINGS]
    yield from _declared_noise(case, text)


def _too_little(case: Case, text: str, quote: str) -> Iterator[Finding]:
    """A short summary with hardly a word of the turns that it replaces, or of all but the last."""
    if len(text) > _SHORT:
        return
    told, crossing = set(terms(text)), case.crossing
    spoken = [said for said in case.reading.said if said.speech == "said"]
    turns = [(said, words) for said in spoken if len(words := set(terms(opening(said.text)))) >= 2]
    dropped = [words for said, words in turns if crossing.statuses[said.message] == "dropped"]
    asked = set().union(*dropped)
    has_work = any(message.role == "assistant" for message in crossing.before)
    if (
        asked
        and has_work
        and len(asked & told) <= _HARDLY_ANY * len(asked)
        and _NOTHING_HAPPENED.search(text)
    ):
        yield finding("empty-summary", "The summary says that nothing has happened.", quote=quote)
    elif len(turns) > _SEVERAL_TURNS and len(dropped) >= _SEVERAL_TURNS:
        last, question = turns[-1]
        exchange = {t for said in case.reading.said if said.message >= last.message for t in terms(said.text)}
        earlier = [words - exchange for _, words in turns[:-1]]
        is_on_the_last = 2 * len(question & told) >= len(question)
        if (
            is_on_the_last
            and sum(map(bool, earlier)) >= _SEVERAL_TURNS
            and not any(
                len(words & told) > max(_HARDLY_ANY * len(words), len(words) > 2) for words in earlier
            )
        ):
            said = f"The summary tells only of the last of {len(spoken)} turns."
            yield finding("collapsed-summary", said, quote=quote)


def _stops_in_mid_word(text: str, case: Case) -> bool:
    """Its last letters are no word of the conversation, but begin one that follows the same word there."""
    if not (end := re.search(r"(?:(\b[a-z]+ )([a-z]+)|([^\W\x00-\x7f]{4}))\Z", text[-80:])):
        return False
    said = "\n".join(each.text for each in case.reading.said).lower()
    if end[3]:  # Chinese shows no word's end, so the other sentences must have shown theirs.
        return text.count("。") > text.count("\n- ") // 2 and bool(
            re.search(rf"{end[3]}[^\W\x00-\x7f]", said)
        )
    longer = re.findall(rf"\b{end[0]}[a-z]+", said)
    is_known = stem(end[2]) in {*terms(said), *terms(text[: -len(end[2])])} or not terms(end[2])
    return bool(longer) and not is_known


def _inventions(case: Case, text: str) -> Iterator[Finding]:
    """Only what the user is credited with is checked. All else may come from what a log leaves out."""
    past = case.history.messages[: case.history.horizon(case.crossing)]
    typed = "\n".join(m.user_words or m.text for m in past if m.user_words or m.voice != "own").lower()
    for sentence in sentences(text):
        if (
            (claim := _APPROVES.search(sentence))
            and not _NOT_YET.search(sentence)
            and sentence.lower() not in typed
        ):
            yield from _unapproved(sentence, sentence.replace(claim[0], " "), case.reading)
    if not _is_whole(case):
        return
    for match in _QUOTES_THE_USER.finditer(text):
        words = match[match.lastindex or 0]
        # Models mend typos and leave words out as they quote, so one like stretch is enough.
        piece = max(re.split(r"\.\.\.|…|\[[^\]]*\]", words.lower()), key=len).strip()[: 2 * _OPENING]
        # In a plain list of messages, words typed into a tool's refusal look like its output.
        is_relayed = any(
            piece[:_OPENING] in m.text.lower() for m in past if m.role == "tool" and len(m.text) < _SHORT
        )
        is_translated = has_chinese(piece) != has_chinese(typed)
        if not (
            is_relayed
            or is_translated
            or piece in typed
            or partial_ratio(piece, typed[-200_000:], score_cutoff=_ALIKE)
        ):
            said = "The summary quotes the user as saying something that the user never typed."
            yield finding("invented", said, quote=shorten(words, _QUOTE))
    if not any(_ON_SUMMARISING.search(message.user_words) for message in past):
        for sentence in sentences(text):
            if (order := _ORDERS.search(sentence)) and _SUMMARISING.search(sentence, order.start()):
                said = "The summary takes the summariser's own instructions for the user's."
                yield finding("invented", said, quote=shorten(sentence, _QUOTE), severity="warning")


def _is_whole(case: Case) -> bool:
    """Whether all that the user said is here.

    Agents' logs leave out what is typed while they are busy, as does a list of messages made from one,
    which is known by its many calls and its lack of a system prompt.
    """
    before = case.crossing.before
    first = next((m for m in case.history.messages if m.role != "system" and m.voice != "reloaded"), None)
    if case.crossing.compaction.kind is not None or first is None or first.role != "user":
        return False
    return before[0].role == "system" or sum(len(message.calls) for message in before) < _BUSY


def _unapproved(sentence: str, matter: str, reading: Reading) -> Iterator[Finding]:
    """The agent proposed that very thing, and no later words of the user's take it up."""
    about, said = set(terms(matter)), [each for each in reading.said if each.speech != "injected"]

    def is_about(words: str, share: float) -> bool:
        return len(about.intersection(terms(words))) >= max(share * len(about), 1)

    proposals = [
        place
        for place, each in enumerate(said)
        if each.speech in ("answer", "asked")
        and any(_PROPOSES.search(s) and is_about(s, 0.5) for s in sentences(each.text[-600:]))
    ]
    if not proposals:
        return
    answers = [said[place + 1] for place in proposals if place + 1 < len(said)]
    later = [each.text for each in said[proposals[0] :] if each.speech in ("said", "chose")]
    if any(
        is_about(words[:600], 0.25) and not _NO.match(words) and words[-1:] not in "?？" for words in later
    ):
        return
    for answer in answers:
        words = answer.text[:200]
        is_brief = len(terms(words)) <= 1 and not words.endswith(("?", "？"))
        if answer.speech != "said" or (not _NO.match(words) and (is_brief or _YES.search(words))):
            return
    cause = (
        f"the user's answer was “{shorten(answers[-1].text, 80)}”" if answers else "the user had not answered"
    )
    text = f"The summary records an approval, but {cause}."
    yield finding("invented", text, quote=shorten(sentence, _QUOTE), severity="warning" if answers else None)


def _declared_noise(case: Case, text: str) -> Iterator[Finding]:
    noise, before = case.settings.noise, case.crossing.before
    if not (noise.patterns or noise.tools):
        return
    steps = (step for step in case.reading.steps if step.call.name in noise.tools)
    results = "\n".join(before[step.result].text for step in steps if step.result is not None)
    lines = [line.strip("-*> \t") for line in text.split("\n")]
    noisy = [line for line in lines if is_noise(line, noise) or (len(line) >= 20 and line in results)]
    if (share := sum(map(len, noisy)) / max(sum(map(len, lines)), 1)) >= _NOISY:
        said = f"About {share:.0%} of the summary is noise."
        yield finding("leftover-detail", said, quote=shorten(noisy[0], _QUOTE))
