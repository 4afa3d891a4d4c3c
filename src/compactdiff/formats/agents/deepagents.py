"""The file in which deepagents keeps the messages that it has summarised away."""

import ast
import html
import math
import re
import warnings
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from compactdiff.context.message import Attachment, Message, Role, ToolCall
from compactdiff.context.session import Compaction, Session
from compactdiff.formats.base import AgentLog
from compactdiff.formats.fields import as_call, as_dicts, as_time
from compactdiff.formats.signs import DEEPAGENTS_HEADING
from compactdiff.formats.source import Source

_HEADING = re.compile(DEEPAGENTS_HEADING)
# Inside an element "<" is escaped, so a heading that a message quotes cannot be followed by a message.
_XML_HEADING = re.compile(rf"{_HEADING.pattern}(?=\s*+(?:<message |\Z))", re.MULTILINE)
_XML_OPENING = re.compile(r"""^<message type=["']([^"'<>\n]{0,80})["']>""", re.MULTILINE)
_PREFIX = re.compile(r"^(Human|AI|Tool|Function|System): ", re.MULTILINE)
# Text is escaped, so every "<" starts a tag.
_ELEMENT = re.compile(r"<(\w++)([^<>]*+)>([^<]*+)")
_ATTRIBUTE = re.compile(r"""\b(id|name)=(?:"([^"]*)"|'([^']*)')""")
_CALLS_OPENING = "[{'name': "
_ROLES: dict[str, Role] = {"ai": "assistant", "tool": "tool", "function": "tool", "system": "system"}
_ATTACHMENTS = {
    "reasoning": Attachment("reasoning"),
    "image": Attachment("image"),
    "audio": Attachment("audio"),
    "video": Attachment("other", "video"),
}
_LIMITS = ("The file holds only the dropped messages; the summary and the kept messages are not in it.",)
_UNESCAPED = (
    "In this style of file a tool's output can pass for the user, so no words after one count as theirs."
)


class DeepAgents(AgentLog):
    name = "deepagents"

    def read(self, source: Source, session_id: str | None = None) -> Iterator[Session]:
        text = source.text
        is_xml = _XML_HEADING.match(text, first.start()) if (first := _HEADING.search(text)) else True
        sections = list(_sections(text, _XML_HEADING if is_xml else _HEADING))
        if early := _XML_OPENING.search(text, 0, first.start() if first else len(text)):
            source.warn("the first heading is damaged; read the messages that follow it")
            body = text[early.start() : first.start() if first else None]
            sections.insert(0, ("", text.count("\n", 0, early.start()) + 1, body))
        dropped = [_read_section(body, line) for _, line, body in sections]
        if not is_xml:
            dropped = _without_doubtful_words(dropped)
        compactions = tuple(
            Compaction(
                before=dropped[number],
                after=(),
                following=dropped[number + 1] if number + 1 < len(dropped) else (),
                kind="summary",
                hidden_summary="missing",
                time=as_time(time),
                line=line,
                limits=_LIMITS,
            )
            for number, (time, line, _) in enumerate(sections)
        )
        yield Session(
            id=Path(source.name).name.partition(".")[0],
            format=self.name,
            compactions=compactions,
            updated=compactions[-1].time if compactions else None,
            limits=() if is_xml else (_UNESCAPED,),
        )

    def places(self, cwd: Path | None) -> Iterator[Path]:
        # The files do not say where the agent ran, so only those inside a folder belong to it.
        return ((cwd or Path.home() / ".deepagents") / "conversation_history").glob("*.md")


def _sections(text: str, opening: re.Pattern[str], line: int = 1) -> Iterator[tuple[str, int, str]]:
    """For each match of `opening`: its group, its line, and the text up to the next."""
    preamble, *pieces = opening.split(text)
    line += preamble.count("\n")
    for label, body in zip(pieces[::2], pieces[1::2], strict=True):
        yield label, line, body
        line += body.count("\n")


def _read_section(text: str, first_line: int) -> tuple[Message, ...]:
    is_xml = _XML_OPENING.match(text.lstrip())
    opening, read = (_XML_OPENING, _from_xml) if is_xml else (_PREFIX, _from_prefixed)
    messages = []
    unanswered: deque[ToolCall] = deque()
    for label, line, body in _sections(text, opening, first_line):
        message = read(_ROLES.get(label.lower(), "user"), body)
        # Results carry no id, but come in the order of their calls.
        call_id = unanswered.popleft().id if message.role == "tool" and unanswered else None
        if message.role == "assistant":
            unanswered = deque(message.calls)
        messages.append(replace(message, call_id=call_id, line=line))
    return tuple(messages)


def _without_doubtful_words(sections: list[tuple[Message, ...]]) -> list[tuple[Message, ...]]:
    """The prefix style escapes nothing, so all that follows a tool's result may be part of it."""
    first = next((m.line for section in sections for m in section if m.role == "tool" and m.line), math.inf)
    return [
        tuple(
            replace(m, voice="injected") if m.role in ("user", "system") and (m.line or 0) > first else m
            for m in section
        )
        for section in sections
    ]


def _from_xml(role: Role, body: str) -> Message:
    texts, calls, attachments = [], [], []
    for element in f"<content>{body.rpartition('</message>')[0] or body}".split("</"):
        # What is left of the closing tag before it, then any text between the elements.
        if not element.startswith("<"):
            texts.append(element.partition(">")[2].partition("<")[0].strip())
        for tag, attributes, text in _ELEMENT.findall(element):
            if tag.endswith("_call"):
                calls.append(_xml_call(attributes, text))
            elif tag in _ATTACHMENTS:
                attachments.append(_ATTACHMENTS[tag])
                texts.append(text if attributes.endswith("/") else "")
            else:
                texts.append(text)
    text = html.unescape("\n".join(text for text in texts if text.strip()))
    return Message(role, text, tuple(calls), attachments=tuple(attachments))


def _xml_call(attributes: str, arguments: str) -> ToolCall:
    named = {name: html.unescape(double or single) for name, double, single in _ATTRIBUTE.findall(attributes)}
    return ToolCall(named.get("id", ""), named.get("name", ""), html.unescape(arguments))


def _from_prefixed(role: Role, body: str) -> Message:
    """In this style a reply's calls follow its text, as a Python list on one line."""
    text = body.rstrip("\n")
    start = text.find(_CALLS_OPENING, text.rfind("\n") + 1) if role == "assistant" else -1
    calls = _listed_calls(text[start:]) if start >= 0 else ()
    return Message(role, text[:start] if calls else text, calls)


def _listed_calls(listing: str) -> tuple[ToolCall, ...]:
    try:
        with warnings.catch_warnings(action="ignore"):
            calls = as_dicts(ast.literal_eval(listing))
        return tuple(as_call(call.get("id"), call.get("name"), call.get("args", {})) for call in calls)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return ()
