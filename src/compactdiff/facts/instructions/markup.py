"""Recognise by its form what nobody typed: summaries, tagged and fenced blocks, logs and code."""

import re

from compactdiff.context.text import HAN

REMOVED = "\n\n> …\n\n"
"""Stands in for a removed block. It reads as a quoted paragraph, and joins no words."""

_SUMMARY_OPENING = re.compile(
    r"\W{0,9}(?:compactdiff handoff v\d|this session is being continued|another language model started"
    r"|the conversation history before this point|you are in the middle of a conversation that has been"
    r"|(?:(?:here|this|below|the following) is |here's )?(?:a |the )?summary of [\w ]{0,24}"
    r"(?:conversation|session|context|chat|messages)"
    r"|(?:(?:previous|earlier|prior) )?(?:conversation|context|session|compaction) (?:summary|compaction)\W"
    r"|(?:以下|下面|这)?是?(?:之前|此前|先前|以上|历史)的?(?:对话|会话)(?:内容)?的?(?:摘要|总结)"
    r"|(?:对话|会话|上下文)摘要)",
    re.IGNORECASE,
)
_SUMMARY_HEADING = re.compile(
    r"^[#*\d. ]{1,9}(primary request|pending tasks|current work|all user messages|progress|in progress"
    r"|key decisions|critical context|session intent|accomplished|discoveries)\b",
    re.IGNORECASE | re.MULTILINE,
)

_OPENER = re.compile(
    r'(?P<fence>```|~~~|""")|^<(?P<block>[A-Za-z][\w-]{0,40})(?: [^<>\n]{0,200})?>'
    r"|<(?P<inline>[a-z]{1,20}[-_][\w-]{1,30})(?: [^<>\n]{0,200})?>",
    re.MULTILINE,
)
_CLOSER = re.compile(r"</([\w-]{1,51})>")
_AROUND_OWN_WORDS = re.compile(
    r"</?(?:(?:user[-_])?(?:query|message|request|task|rules?|instructions?|constraints?|requirements?)"
    r"|important|command-args)>",
    re.IGNORECASE,
)
_QUOTATION = re.compile(r'(?<![A-Za-z0-9])"[^"\n]{1,2000}"|“[^“”]{1,2000}”|「[^「」]{1,2000}」')
_INNER_STOP = re.compile(r"[.!?] +\w|[。！？；\n] *\w")

_MACHINE_LINE = re.compile(
    r"\s{0,40}(?:[>|│├└┌⎿⏺●✓✗✔✘❯$@]|[{}\])<]|[+-]{3}|={3}|//|/\*|\d{1,6}\s{0,9}[+|→│]\s|\+\s\s|[+-]\t"
    r"|\[?\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:|\[?\d\d:\d\d:\d\d|\[[\w:.-]{2,30}\]|at \S{1,200} \(|File \""
    r"|\d{1,6} files? changed, |(?:ERROR|WARN|INFO|DEBUG|FATAL|FAIL(?:ED)?|PASS|npm ERR|Traceback)\b"
    r"|(?:[\w.]{0,60}(?:Error|Exception|Warning)|error|warning|fatal|panic|hint|remote)(?:\[\w{1,9}\])?:"
    r"|[\w./-]{1,200}\.\w{1,5}:\d{1,9}:|\w{1,40}@[\w.-]{1,60}[: ]\S{0,80} ?[$%#] )"
)
_FILE_MENTION = re.compile(r"@\w")
_CODE_ENDINGS = ("{", "}", ");", "],", '",', "):")
_SYMBOL = re.compile(rf"[^A-Za-z0-9{HAN}\s，。、：（）,.'*/-]")
_INLINE_CODE = re.compile(r"`[^`]{1,200}`|https?://\S+")


def is_summary(text: str) -> bool:
    """Whether an earlier compaction wrote it, though the log does not say so."""
    headings = {heading.lower() for heading in _SUMMARY_HEADING.findall(text)}
    return len(headings) >= 3 or _SUMMARY_OPENING.match(text) is not None


def without_blocks(text: str) -> str:
    """Without fenced blocks and tagged markup. A tag that is never closed is a placeholder in a sentence."""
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
    return REMOVED.join([*pieces, text[start:]])


def without_speeches(text: str) -> str:
    """Without quotations of several sentences. A shorter one is only a word of its sentence."""
    return _QUOTATION.sub(lambda quoted: REMOVED if _INNER_STOP.search(quoted[0]) else quoted[0], text)


def is_machine_line(line: str) -> bool:
    """Whether it is a line of a log, program, table, diff or block quotation."""
    if _MACHINE_LINE.match(line) and not _FILE_MENTION.match(line):
        return True
    words = _INLINE_CODE.sub("", line[:400]).strip()
    symbols = len(_SYMBOL.findall(words))
    return (words.endswith(_CODE_ENDINGS) and symbols > 2) or (len(words) > 24 and 4 * symbols > len(words))
