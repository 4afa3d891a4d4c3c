"""Recognise text that stands where a summary should, and is none."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Literal

from compactdiff.context.text import deferred
from compactdiff.text.sentences import sentences

Failure = Literal["empty", "placeholder", "refused", "tool call", "loop"]

_SHORT = 600
"""Characters. More than this after an apology or an error is a summary all the same."""
_LONGEST_FORM = 3_000
_LONGEST_READ = 100_000
_FULL_STOPS = tuple(".!?。！？")

# What agent programs and frameworks write around the model's text.
_WRAPPER = deferred(
    r"""(?: this\ session\ is\ being\ continued\ from | the\ summary\ below\ covers
      | the\ conversation\ is\ summari[sz]ed\ below | the\ conversation\ history\ before\ this\ point
      | another\ language\ model\ started | you\ also\ have\ access\ to\ the\ state\ of
      | use\ this\ to\ build\ on\ the\ work | here\ is\ the\ summary\ produced\ by
      | if\ you\ need\ specific\ details\ from\ before | please\ continue\ the\ conversation\ from
      | continue\ with\ the\ last\ task | you\ are\ in\ the\ middle\ of\ a\ conversation\ that
      | the\ full\ conversation\ history\ has\ been\ saved | a\ condensed\ summary\ follows
      )(?:[^.:\n]|[.:](?=\S)){0,400}+(?:\.|:(?:\ \S*/\S+)?)?
    | ^[\#*\[(\ ]{0,6}(?:(?:sure|okay|certainly)[,!.]\ )?
      (?:(?:here|this|below|the\ following)\ is\ |here['’]s\ )?(?:an?\ |the\ |my\ )?
      (?:(?:brief|concise|previous|earlier|prior|conversation|context|session)\ ){0,3}summary
      (?:\ of\ (?:(?:the|our|previous|earlier|prior)\ ){0,2}(?:conversation|session|context|chat|messages))?
      (?:\ (?:to\ date|so\ far))?(?:[*\])]{0,2}:|\.?[*\])]{0,2}$)
    | ^[\#*【\[\ ]{0,6}(?:好的，)?(?:以下|下面|这)?是?(?:之前|此前|先前|以上|历史)?的?(?:对话|会话|上下文)?
      (?:内容)?的?(?:摘要|总结)(?:如下)?(?:[*】\]]{0,2}[:：]|[*】\]。]{0,2}$)
    | </?(?:summary|analysis|state_snapshot|scratchpad)>""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_WRAPPER_CUE = deferred("summar|continu|conversation|language model|use this|if you need|摘要|总结|<")
_HEADING = deferred(r"#{1,6} .*|.*[:：][*_ ]*|[\d.* ]*\*\*[^*]*\*\*|【[^】]*】|</?[\w-]+>")
_FENCED = deferred(r"(?<=\n)```.*?\n```", re.DOTALL)
_TOOL_CALL = deferred(
    r"""^[ \t]*(?:<\|?(?:tool_?calls?|tool_use|function_calls?|function=|invoke\ )|\[TOOL_CALLS\]
    |\[tool\ \w)|\A(?:```\w*+\s*+)?\[?\s*+\{[^\0]{0,200}?"(?:tool_calls|tool_use|arguments)"
    """,
    re.MULTILINE | re.VERBOSE,
)
_DANGLING = deferred(r"(?:[,，、(（]|\b(?:the|an|and|or|but|because|of|which)|[a-z] a)\Z")
_MARKUP = deferred(r"</?[\w-]+>|\[[ xX]\]|^\s*\d{1,3}[.)、]")
_LABEL = deferred(r"[^:：]{1,40}[:：]")
_NOTHING = deferred(r"(?:none|null|nil|undefined|na|nothing|empty|无|暂无|空)?", re.IGNORECASE)
_SLOT = deferred(
    r"""\$?\{\{?\ ?[\w.]{0,40}\ ?\}\}? | %s | \bTBD\b | ^\W*TODO\W*$ | 待填写 | 待补充 | \[object\ Object\]
    | [\[<(（【](?:insert|your|describe|list|what|brief|placeholder|fill|summary|此处|在此|请填|填写)
      [^\]>)）】]{0,120}[\]>)）】]""",
    re.IGNORECASE | re.VERBOSE,
)
_FIXED_SENTENCE = deferred(
    r"""\W*(?:
      (?:the\ )?(?:(?:previous|earlier|prior|older)\ )?(?:conversation|history|context|messages)(?:\ history)?
        \ (?:(?:was|were|is|has\ been|have\ been)\ )?
        (?:too\ (?:long|large)\ to\ summari[sz]e
          |(?:truncated|omitted|removed|compacted|cleared)(?:\ (?:to|due\ to|for)\ [\w\ ]{1,40})?\W*$)
    | (?:there\ (?:is|was|are)\ )?no\ (?:(?:previous|prior|earlier)\ )?
        (?:summary|conversation|history|context|messages|content)(?:\ history)?
        (?:\ (?:is\ |was\ )?(?:available|provided|generated|to\ summari[sz]e)|\W*$)
    | nothing\ to\ summari[sz]e
    | (?:summary|summari[sz]ation|compaction)(?:\ generation)?\ (?:is\ )?
        (?:failed|unavailable|not\ available|error|timed\ out|could\ not\ be|goes\ here)
    | (?:error|failed|unable|could\ not)\ (?:to\ |while\ |during\ )?
        (?:(?:generat|creat|produc)\w+\ (?:a\ |the\ )?summar|summari[sz]|compact)
    | (?:api\ error|error\ code|error\ \d{3}|http\ [45]\d\d)\b | traceback\ \(most | error"\ ?:
    | type"\ ?:\ ?"error" | an\ (?:unexpected\ )?error\ occurred\W*(?:$|while\ (?:generat|summar|process))
    | (?:[\w.]{0,40}(?:error|exception):\ ?)?(?:[45]\d\d\ )?
        (?:rate\ limit\ (?:exceeded|reached)|request\ timed\ out|internal\ server\ error|prompt\ is\ too\ long
          |context\ length\ exceeded|service\ unavailable|too\ many\ requests|connection\ error|overloaded)
        (?:\W*$|[:.]|\ for\ )
    | [\w.]{0,40}(?:error|exception):\ [^\n.]{0,200}\.?$ | lorem\ ipsum
    | (?:生成)?(?:摘要|总结|压缩)(?:生成)?时?(?:失败|出错|不可用|超时) | (?:无法|未能)生成(?:摘要|总结)
    | (?:之前|此前|先前)?的?(?:对话|历史|上下文)(?:内容|记录)?(?:过长|太长|已省略|已截断)
    | (?:暂无|没有|无)(?:可用的?|可供?总结的)?(?:摘要|总结|历史对话|对话内容|内容)\W*$ | 请求(?:超时|失败)\W*$
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_REFUSAL = deferred(
    r"""\W*(?:(?:(?:I['’]m|I\ am)\ (?:\w+\ )?(?:sorry|afraid)|sorry|I\ apologi[sz]e|unfortunately
               |as\ an\ AI[\w\ ]{0,20})[,.!]?\ (?:but\ )?)?
      (?:I\ (?:can['’]?t|cannot|can\ not|won['’]t|will\ not|must\ decline)
        |(?:I['’]m|I\ am)\ (?:unable|not\ able)|I\ won['’]t\ be\ able)(?:\ to)?
      \ (?:help|assist|comply|fulfil|summari[sz]e|do\ that|engage
          |(?:provide|create|produce|generate|write|continue|process|complete)(?:\ with)?
           \ (?:(?:a|the)\ summary|(?:this|that|your)(?:\ (?:request|summary|conversation|content)|\W*$)))
    | \W*I\ (?:don['’]t|do\ not)\ (?:see|have)\ (?:access\ to\ )?(?:any|a|the)\ (?:\w+\ )?conversation
    | \W*(?:(?:很|非常)?(?:抱歉|对不起|不好意思)|作为[^，]{1,16})?[，,]?但?我?(?:无法|不能|没法|不便)
      (?:为[你您]|帮[你您]|对[^，。]{1,12})?
      (?:总结|概括|协助|帮助|进行总结|(?:提供|满足|处理|完成|回答|给到)(?:[这该此你您]|相关|摘要|总结|帮助))""",
    re.IGNORECASE | re.VERBOSE,
)


def unwrapped(summary: str) -> str:
    """What the model wrote, without the words that agent programs put around it."""
    lines = summary[:_LONGEST_READ].split("\n")
    return "\n".join(_WRAPPER.sub("", x) if _WRAPPER_CUE.search(x.lower()) else x for x in lines).strip()


def unusable(summary: str, sources: Iterable[str] = ()) -> Failure | None:
    """Why `summary` cannot stand in for a conversation; None if it can, however terse it is."""
    text = unwrapped(summary)
    if is_looping(text) and is_looping(_beyond(text, "\n".join(sources))):
        return "loop"
    call = _TOOL_CALL.search(_FENCED.sub("", text) if len(text) > _SHORT else text)
    if call and call.start() <= _SHORT:
        return "tool call"
    if len(text) > _LONGEST_FORM:
        return None
    filled = [line for line in map(str.strip, text.split("\n")) if not _is_blank(line)]
    body = "\n".join(filled)
    if _SLOT.search(body) and all(_says_nothing(_SLOT.sub("", line)) for line in filled):
        return "placeholder"
    if not body:
        return "empty"
    if "Traceback (most recent" in summary[:100] and body.startswith(("Traceback", "File ")):
        return "placeholder"
    if len(body) > _SHORT:
        return None
    if _REFUSAL.match(body):
        return "refused"
    return "placeholder" if _FIXED_SENTENCE.match(body) else None


def is_cut_off(text: str) -> bool:
    """It stops on a word that cannot end a sentence, or in mid-sentence after ending every other."""
    if _DANGLING.search(text[-20:]) or (text.count("```") % 2 and not text.endswith(_FULL_STOPS)):
        return True
    *earlier, last = sentences("\n".join(x for x in text.split("\n") if not _is_blank(x.strip()))) or [""]
    is_unfinished = last[-1:].isalpha() and not last[-1].isupper() and text.endswith(last)
    return is_unfinished and len(earlier) >= 2 and all(said.endswith(_FULL_STOPS) for said in earlier)


def _beyond(text: str, source: str) -> str:
    """Without the sentences that it says hardly more often than its source does: those repeats are true."""
    said = sentences(text)
    own = {sentence for sentence, times in Counter(said).items() if times > 2 * source.count(sentence)}
    return "\n".join(sentence for sentence in said if sentence in own)


def _is_blank(line: str) -> bool:
    # Sentences can be set in bold or as a title too.
    text = line.rstrip("*_ ")
    is_short = len(text.split()) <= 4 or text.endswith((":", "："))
    is_title = len(line) <= 80 and _HEADING.fullmatch(line) and is_short and not text.endswith((".", "。"))
    is_fence = line.startswith("```") and line.count("```") == 1
    return bool(is_title or is_fence or _says_nothing(line)) and not _SLOT.search(line)


def _says_nothing(line: str) -> bool:
    line = _MARKUP.sub("", line)
    if label := _LABEL.match(line):
        line = line[label.end() :]
    return _NOTHING.fullmatch("".join(filter(str.isalnum, line))) is not None


# A model that has fallen into repeating itself.

_WORD = deferred(r"[a-z]+|[^\W\d_]", re.IGNORECASE)
_RUN = 6
_TIMES = 8
_SHARE = 0.4


def is_looping(text: str) -> bool:
    """Whether much of it is runs of words that come again and again. Numbers between them do not count."""
    words = _WORD.findall(text)
    runs = Counter(zip(*(words[start:] for start in range(_RUN)), strict=False))
    return sum(count for count in runs.values() if count >= _TIMES) > _SHARE * max(runs.total(), 1)
