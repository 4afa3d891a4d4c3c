"""Tell who really spoke in the user's role, and which lines of a message were typed and which pasted.

A log's reader knows from the record that holds a text. Here there is only its place in the conversation and
its wrapping to go by, and both can only take the user's voice away: nothing gains it by what it says.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import Struct

from compactdiff.config.patterns import matches
from compactdiff.config.settings import ToolSettings
from compactdiff.context.message import Message, Voice
from compactdiff.context.text import HAN, by_script, deferred
from compactdiff.text.terms import terms

_OPENING = 4000
_PROGRAM_TAG = deferred(r"\s*<([a-z]+[-_][\w-]+)[ >]")
_NOTICE = deferred("notification|result|output|response|stdout|stderr")
_ACTION = deferred(r"```|\n\W{0,3}(?i:action|行动|动作)\b|</[\w:-]+>\s*$|\}\s*$", re.MULTILINE)
"""For text after a line break: with a character to open each branch, it is several times quicker."""
_RESULT_WORD = (
    r"(?:(?:tool|function|command|execution|code|shell)[ _-]?(?:call[ _-])?(?:results?|output|response)"
    r"|observation|return[ _]?code|exit[ _]?code|观察(?:结果)?|工具(?:返回|输出|结果)|执行结果)"
)
_KNOWN_WRAPPING = deferred(
    rf"\s*(?:<(?:{_RESULT_WORD}|output|result|stdout)[ >]|\[?{_RESULT_WORD}\]?(?: ?[:：\n]| of \[)"
    r"|\[[^\]\n]{1,200}\] Result:)",
    re.IGNORECASE,
)
_WRAPPING = deferred(r"\s*(<[\w:-]+|\[[^\W\d][\w -]{2,30}|[^\W\d][\w -]{2,30}[:：]|[-=#$>]{2,}|\{\s*\"\w+\")")
_A_LOOP = 3
_A_FORM = deferred(r"```\w*\n[<\[{]\w[\w -]*[>\]}]\n```|<\w*(?:example|format)\w*>")
_RESTATES = 0.4


def voices(messages: Sequence[Message], tools: ToolSettings) -> dict[int, Voice]:
    """The true voice of each message that passes for the user's and is not, by its index."""
    found: dict[int, Voice] = dict.fromkeys(outputs(messages, tools), "injected")
    for index, message in enumerate(messages):
        if message.role == "user" and message.voice == "own" and index not in found and not message.typed:
            if _is_notice(message.text):
                found[index] = "injected"
            elif index < len(messages) - 1 and _is_summary(message.text[:_OPENING]):
                found[index] = "summary"
    return {index: voice for index, voice in found.items() if messages[index].voice == "own"}


def outputs(messages: Sequence[Message], tools: ToolSettings) -> set[int]:
    """Tool output in the user's role, as agents without tool calls send it.

    It is declared, or it answers an action and is wrapped as results are, or as most such answers are here.
    """
    sent = [
        at for at, message in enumerate(messages) if message.role == "user" and message.voice != "summary"
    ]
    found = {
        at for at in sent for mark in tools.output_patterns if matches(mark, messages[at].text[:_OPENING])
    }
    answers = [at for at in sent if at and _is_action(messages[at - 1])]
    found.update(at for at in answers if _KNOWN_WRAPPING.match(messages[at].text))
    wrappings = {at: _wrapping(messages[at].text) for at in answers}
    for wrapping, count in Counter(filter(None, wrappings.values())).items():
        if count >= _A_LOOP and 2 * count > len(sent):
            found.update(at for at in answers if wrappings[at] == wrapping)
    if len(found) >= _A_LOOP:
        # Such a program answers a malformed action by showing again the form that it asked for.
        rubric = set(terms(" ".join(message.text for message in messages[: sent[0] + 1])))
        for at in sent[1:]:
            text = messages[at].text[:_OPENING]
            said = set(terms(text)) if at not in found and _A_FORM.search(text) else set()
            if len(said & rubric) > _RESTATES * len(said):
                found.add(at)
    return found


def _is_action(message: Message) -> bool:
    return message.role == "assistant" and not message.calls and bool(_ACTION.search(f"\n{message.text}"))


def _wrapping(text: str) -> str:
    found = _WRAPPING.match(text)
    return found[1] if found else ""


def _is_notice(text: str) -> bool:
    """Wholly inside a program's own tags. A tool's text may close its tag early, so only the end counts."""
    if not (tag := _PROGRAM_TAG.match(text)):
        return False
    is_closed_last = text.rstrip().endswith(f"</{tag[1]}>")
    return (is_closed_last and bool(_NOTICE.search(tag[1]))) or not _without_blocks(text).strip(_REMOVED)


# Tell the lines that the author of a message wrote from those that were pasted into it.

# People write before and after what they paste, so the middle of a huge message goes unread.
_SEARCHED_FOR_BLOCKS = 400_000
_READ = 24_000

_LONG_MESSAGE = 1_500
_LONGEST_TYPED_PARAGRAPH = 3_000
_LONGEST_AFTERWORD = 400

_HEADING = deferred(r"#{1,6} ")
_MATERIAL = r"(?:e-?mail|letter|reply|comments?|review|feedback|error|output|logs?|trace|article|excerpt)"
# "She wrote:", "Here is the error:", "报错如下："; but not "I said:" or "For the email:".
_ATTRIBUTION = deferred(
    r"(?:(?<!\bI )(?<!\bwe )(?<!\bthat )\b(?:said|says|wrote|writes|replied|sent(?: me| us)?(?: this)?)"
    r"|(?<!\bfor )(?<!\bin )(?<!\bon )\b(?:this|his|her|their|following|got|here's|here is|here are)"
    rf"(?: [\w'-]{{1,20}}){{0,3}} {_MATERIAL}(?: (?:from|by|I|we|they|is|was|below)\b[\w' -]{{0,30}})?"
    r"|(?:[他她]|对方|客户|有人)\w{0,4}说|写道|发来的?\w{0,4}|来信|原文|报错(?:信息)?|评审意见"
    r"|(?:邮件|原文|报错|日志|评论|意见|回复)(?:内容|信息)?(?:如下|是这样的?)) ?[:：](?!\d|//)",
    re.IGNORECASE,
)
_LETTERHEAD = deferred(
    r"(?:From|Subject|发件人)[:：]|Dear \w|尊敬的|-{2,20} ?(?:Forwarded|Original)"
    r"|\W{0,3}(?:Low|Medium|High) Severity"
)

Paragraph = list[str]


class Line(Struct, frozen=True):
    """A line, or part of one, in its author's own voice. Its text is an exact part of the message."""

    text: str
    paragraph: int
    in_plan: bool = False
    """Part of a plan or specification, which others may have drafted, and not of a typed remark."""


def typed_lines(text: str) -> list[Line]:
    """The user's own lines."""
    if _is_summary(text[:_READ]):
        return []
    text = _ends(_without_blocks(_ends(text, _SEARCHED_FOR_BLOCKS)), _READ)
    paragraphs = _paragraphs(_without_speeches(text))
    lines, under_heading = [], False
    for number, paragraph in _unattributed(paragraphs):
        at_edge = number in (0, len(paragraphs) - 1) and _size(paragraph) <= _LONGEST_TYPED_PARAGRAPH
        for line in _prose(paragraph):
            under_heading = under_heading or _HEADING.match(line) is not None
            lines.append(Line(line, number, len(text) > _LONG_MESSAGE and (under_heading or not at_edge)))
    return lines


def prompt_lines(text: str) -> list[Line]:
    """The lines of a system prompt, where tags give structure and do not mark another's words."""
    if _is_summary(text[:_READ]):
        return []
    paragraphs = _paragraphs(_REMOVED.join(_ends(text, _READ).split("```")[::2]))
    return [
        Line(line, number)
        for number, paragraph in enumerate(paragraphs)
        for line in paragraph
        if not _is_machine_line(line)
    ]


def _ends(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit * 3 // 4] + _REMOVED + text[-limit // 4 :]


def _paragraphs(text: str) -> list[Paragraph]:
    paragraphs: list[Paragraph] = [[]]
    for line in text.split("\n"):
        if line.strip():
            paragraphs[-1].append(line.rstrip())
        elif paragraphs[-1]:
            paragraphs.append([])
    return [paragraph for paragraph in paragraphs if paragraph]


def _size(paragraph: Paragraph) -> int:
    return sum(map(len, paragraph))


def _unattributed(paragraphs: list[Paragraph]) -> Iterator[tuple[int, Paragraph]]:
    """Numbered paragraphs, without what is introduced as another's words.

    A log or a fenced block shows where it ends. Pasted prose does not, so after it only a short
    closing paragraph is taken as the user's again.
    """
    last = len(paragraphs) - 1
    for number, paragraph in enumerate(paragraphs):
        own, paste_follows = _until_attribution(paragraph)
        yield number, own
        start = number if len(own) < len(paragraph) else number + 1
        if not paste_follows or start > last:
            continue
        paste = paragraph[len(own) :] or paragraphs[start]
        if not _is_machine_line(paste[0]):
            if start < last and _size(paragraphs[last]) <= _LONGEST_AFTERWORD:
                yield last, paragraphs[last]
            return


def _until_attribution(paragraph: Paragraph) -> tuple[Paragraph, bool]:
    """The lines up to the one that introduces a paste, and whether there is one."""
    own: Paragraph = []
    for line in paragraph:
        if _LETTERHEAD.match(line):
            return own, True
        attribution = _ATTRIBUTION.search(line) if ":" in line or "：" in line else None
        own.append(line[: attribution.end()] if attribution else line)
        if attribution and attribution.end() == len(line):
            return own, True
    return own, False


def _prose(paragraph: Paragraph) -> Paragraph:
    """Without logs and code, and without the plain sentences that stand among them."""
    machine = [at for at, line in enumerate(paragraph) if _is_machine_line(line)]
    if machine and 3 * len(machine) > machine[-1] - machine[0]:
        return paragraph[: machine[0]] + paragraph[machine[-1] + 1 :]
    pasted = set(machine)
    return [line for at, line in enumerate(paragraph) if at not in pasted]


# Recognise by its form what nobody typed: summaries, tagged and fenced blocks, logs and code.

_REMOVED = "\n\n> …\n\n"
"""Stands in for a removed block. It reads as a quoted paragraph, and joins no words."""

_SUMMARY_OPENING = deferred(
    r"\W{0,9}(?:compactdiff handoff v\d|this session is being continued|another language model started"
    r"|the conversation history before this point|you are in the middle of a conversation that has been"
    r"|(?:(?:here|this|below|the following) is |here's )?(?:a |the )?summary of [\w ]{0,24}"
    r"(?:conversation|session|context|chat|messages)"
    r"|(?:(?:previous|earlier|prior) )?(?:conversation|context|session|compaction) (?:summary|compaction)\W"
    r"|(?:以下|下面|这)?是?(?:之前|此前|先前|以上|历史)的?(?:对话|会话)(?:内容)?的?(?:摘要|总结)"
    r"|(?:对话|会话|上下文)摘要)",
    re.IGNORECASE,
)
_SUMMARY_HEADING = deferred(
    r"^[#*\d. ]{1,9}(primary request|pending tasks|current work|all user messages|progress|in progress"
    r"|key decisions|critical context|session intent|accomplished|discoveries)\b",
    re.IGNORECASE | re.MULTILINE,
)

_OPENER = deferred(
    r'(?P<fence>```|~~~|""")|^<(?P<block>[A-Za-z][\w-]{0,40})(?: [^<>\n]{0,200})?>'
    r"|<(?P<inline>[a-z]{1,20}[-_][\w-]{1,30})(?: [^<>\n]{0,200})?>",
    re.MULTILINE,
)
_CLOSER = deferred(r"</([\w-]{1,51})>")
_AROUND_OWN_WORDS = deferred(
    r"</?(?:(?:user[-_])?(?:query|message|request|task|rules?|instructions?|constraints?|requirements?)"
    r"|important|command-args)>",
    re.IGNORECASE,
)
_QUOTATION = deferred(r'"(?<![A-Za-z0-9]")[^"\n]{1,2000}"|“[^“”]{1,2000}”|「[^「」]{1,2000}」')
_INNER_STOP = deferred(r"[.!?] +\w|[。！？；\n] *\w")

_MACHINE_LINE = deferred(
    r"\s{0,40}(?:[>|│├└┌⎿⏺●✓✗✔✘❯$@]|[{}\])<]|[+-]{3}|={3}|//|/\*|\d{1,6}\s{0,9}[+|→│]\s|\+\s\s|[+-]\t"
    r"|\[?\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:|\[?\d\d:\d\d:\d\d|\[[\w:.-]{2,30}\]|at \S{1,200} \(|File \""
    r"|\d{1,6} files? changed, |(?:ERROR|WARN|INFO|DEBUG|FATAL|FAIL(?:ED)?|PASS|npm ERR|Traceback)\b"
    r"|(?:[\w.]{0,60}(?:Error|Exception|Warning)|error|warning|fatal|panic|hint|remote)(?:\[\w{1,9}\])?:"
    r"|[\w./-]{1,200}\.\w{1,5}:\d{1,9}:|\w{1,40}@[\w.-]{1,60}[: ]\S{0,80} ?[$%#] )"
)
_FILE_MENTION = deferred(r"@\w")
_CODE_ENDINGS = ("{", "}", ");", "],", '",', "):")
_SYMBOL = by_script(rf"[^A-Za-z0-9{HAN}\s，。、：（）,.'*/-]")
_INLINE_CODE = deferred(r"`[^`]{1,200}`|https?://\S+")


def _is_summary(text: str) -> bool:
    """Whether an earlier compaction wrote it, though the log does not say so."""
    headings = set(map(str.lower, _SUMMARY_HEADING.findall(text))) if "\n" in text else ()
    return len(headings) >= 3 or _SUMMARY_OPENING.match(text) is not None


def _without_blocks(text: str) -> str:
    """Without fenced blocks and tagged markup. A tag that is never closed is a placeholder in a sentence."""
    if not any(map(text.__contains__, ("<", "```", "~~~", '"""'))):
        return text
    text = _AROUND_OWN_WORDS.sub("\n", text)
    last_closed = {closer[1]: closer.start() for closer in _CLOSER.finditer(text)}
    pieces, start = [], 0
    for opener in _OPENER.finditer(text):
        tag = opener["block"] or opener["inline"]
        if opener.start() < start or (tag and last_closed.get(tag, -1) < opener.end()):
            continue
        pieces.append(text[start : opener.start()])
        closer = f"</{tag}>" if tag else opener["fence"]
        end = text.find(closer, opener.end())
        start = end + len(closer) if end >= 0 else len(text)
    return _REMOVED.join([*pieces, text[start:]])


def _without_speeches(text: str) -> str:
    """Without quotations of several sentences. A shorter one is only a word of its sentence."""
    return _QUOTATION.sub(lambda quoted: _REMOVED if _INNER_STOP.search(quoted[0]) else quoted[0], text)


def _is_machine_line(line: str) -> bool:
    """Whether it is a line of a log, program, table, diff or block quotation."""
    if _MACHINE_LINE.match(line) and not _FILE_MENTION.match(line):
        return True
    words = _INLINE_CODE.sub("", line[:400]).strip()
    symbols = len(_SYMBOL(words).findall(words))
    return (words.endswith(_CODE_ENDINGS) and symbols > 2) or (len(words) > 24 and 4 * symbols > len(words))
