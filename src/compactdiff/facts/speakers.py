"""Tell who really spoke in the user's role, where a list of messages does not say.

A log's reader knows from the record that holds a text. Here there is only its place in the conversation and
its wrapping to go by, and both can only take the user's voice away: nothing gains it by what it says.
"""

import re
from collections import Counter
from collections.abc import Sequence

from compactdiff.config.patterns import matches
from compactdiff.config.settings import ToolSettings
from compactdiff.context.message import Message, Voice
from compactdiff.facts.instructions.markup import REMOVED, is_summary, without_blocks
from compactdiff.text.terms import terms

_OPENING = 4000
_PROGRAM_TAG = re.compile(r"\s*<([a-z]+[-_][\w-]+)[ >]")
_NOTICE = re.compile("notification|result|output|response|stdout|stderr")
_ACTION = re.compile(
    r"```|^\W{0,3}(?:action|行动|动作)\b|</[\w:-]+>\s*$|\}\s*$", re.IGNORECASE | re.MULTILINE
)
_RESULT_WORD = (
    r"(?:(?:tool|function|command|execution|code|shell)[ _-]?(?:call[ _-])?(?:results?|output|response)"
    r"|observation|return[ _]?code|exit[ _]?code|观察(?:结果)?|工具(?:返回|输出|结果)|执行结果)"
)
_KNOWN_WRAPPING = re.compile(
    rf"\s*(?:<(?:{_RESULT_WORD}|output|result|stdout)[ >]|\[?{_RESULT_WORD}\]?(?: ?[:：\n]| of \[)"
    r"|\[[^\]\n]{1,200}\] Result:)",
    re.IGNORECASE,
)
_WRAPPING = re.compile(
    r"\s*(<[\w:-]+|\[[^\W\d][\w -]{2,30}|[^\W\d][\w -]{2,30}[:：]|[-=#$>]{2,}|\{\s*\"\w+\")"
)
_A_LOOP = 3
_A_FORM = re.compile(r"```\w*\n[<\[{]\w[\w -]*[>\]}]\n```|<\w*(?:example|format)\w*>")
_RESTATES = 0.4


def voices(messages: Sequence[Message], tools: ToolSettings) -> dict[int, Voice]:
    """The true voice of each message that passes for the user's and is not, by its index."""
    found: dict[int, Voice] = dict.fromkeys(outputs(messages, tools), "injected")
    for index, message in enumerate(messages):
        if message.role == "user" and message.voice == "own" and index not in found and not message.typed:
            if _is_notice(message.text):
                found[index] = "injected"
            elif index < len(messages) - 1 and is_summary(message.text[:_OPENING]):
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
    return message.role == "assistant" and not message.calls and _ACTION.search(message.text) is not None


def _wrapping(text: str) -> str:
    found = _WRAPPING.match(text)
    return found[1] if found else ""


def _is_notice(text: str) -> bool:
    """Wholly inside a program's own tags. A tool's text may close its tag early, so only the end counts."""
    if not (tag := _PROGRAM_TAG.match(text)):
        return False
    is_closed_last = text.rstrip().endswith(f"</{tag[1]}>")
    return (is_closed_last and bool(_NOTICE.search(tag[1]))) or not without_blocks(text).strip(REMOVED)
