"""Originals for people: what a search found, and the store's exports and lists of conversations."""

import json
import re
from collections.abc import Iterator, Sequence
from textwrap import indent
from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace

from compactdiff.audit.privacy import Mask, Masking
from compactdiff.audit.recall import Later, Passage, Recalled, Stored, mask_of
from compactdiff.context.masking import mask_secrets
from compactdiff.context.text import fenced, one_line
from compactdiff.render import wording
from compactdiff.render.markdown import escape
from compactdiff.render.terminal import Screen, Sheet, harmless
from compactdiff.store.originals import Batch, Original
from compactdiff.store.recall_tool import speaker
from compactdiff.store.search import RELATIONS
from compactdiff.store.store import Conversation

_HEADER = f"{'Updated':<22}Originals  Events  Conversation"
_UNUSUAL = re.compile(r"[^\w\n -~]")


def render_passages(passages: Sequence[Passage], screen: Screen, *, with_sessions: bool = False) -> str:
    """Each under its speaker, and above the turns that answered or corrected it."""
    blocks = []
    for each in passages:
        about = wording.joined(each.voice != "own" and each.voice, *_whereabouts(each, with_sessions))
        block = _passage(each, about, screen)
        for later in each.later:
            about = wording.joined(RELATIONS[later.relation], _when(later.time))
            block += indent(_passage(later, about, Screen(screen.width - 4, screen.colour)), " " * 4)
        blocks.append(block)
    return "\n".join(blocks)


def render_conversations(conversations: Sequence[Conversation], screen: Screen) -> str:
    if not conversations:
        return "No conversation is stored.\n"
    return _table(conversations, _totals(conversations), screen)


def render_deleted(conversations: Sequence[Conversation], location: str, screen: Screen) -> str:
    if not conversations:
        return harmless(f"Nothing to delete in {location}.") + "\n"
    masked = [replace(each, id=mask_secrets(each.id)) for each in conversations]
    return _table(masked, f"Deleted {_totals(conversations)} from {location}", screen)


def render_export(conversation: str, batches: Sequence[Batch], masking: Masking) -> str:
    """Markdown. Each text is fenced, so that none can pass for a heading or load anything."""
    mask = mask_of(batches, masking)
    blocks = [f"# {escape(mask(conversation))}"]
    for batch in batches:
        count = wording.count(len(batch.originals), "message")
        blocks.append(f"## {wording.joined(wording.moment(batch.time), escape(mask(batch.reason)), count)}")
        for original in batch.originals:
            blocks += _sections(original, mask)
    if not batches:
        blocks.append("No original is stored.")
    return "\n\n".join(blocks) + "\n"


def render_export_json(conversation: str, batches: Sequence[Batch], masking: Masking) -> str:
    """With no masking, every character of every original, lone surrogates too."""
    saved = [
        {"time": b.time, "reason": b.reason, "messages": list(map(_fields, b.originals))} for b in batches
    ]
    document = {"schema": 1, "conversation": conversation, "batches": saved}
    shown = document if masking == "none" else _masked(document, mask_of(batches, masking))
    text = json.dumps(shown, ensure_ascii=False, indent=2)
    return _UNUSUAL.sub(lambda c: c[0] if c[0].isprintable() else json.dumps(c[0])[1:-1], text) + "\n"


def _passage(passage: Passage | Later, about: str, screen: Screen) -> str:
    sheet = Sheet(screen)
    sheet.heading(passage.role, about, "accent")
    for line in passage.text.strip().splitlines():
        sheet.say(("plain", line), indent=2)
    return str(sheet)


def _whereabouts(passage: Passage, with_session: bool) -> list[object]:
    if isinstance(passage, Stored):
        return [passage.id, passage.conversation, _when(passage.time)]
    assert isinstance(passage, Recalled)
    turn, when = passage.turn and f"turn {passage.turn}", _when(passage.time)
    fate = wording.fate(passage.status, passage.compaction)
    if with_session:
        return [when, f"session {_short_id(passage.session)}", turn, passage.status != "kept" and fate]
    return [turn, passage.line and f"line {passage.line}", when, fate]


def _short_id(session: str) -> str:
    """Enough of a UUID for --session. Those that begin with a time are told apart only by a longer start."""
    uuid = re.fullmatch(r"[0-9a-f]{8}-[0-9a-f]{4}-(\d)[-0-9a-f]{21}", session)
    return session[: 13 if uuid[1] == "7" else 8] if uuid else session


def _when(time: str | None) -> str | None:
    return wording.moment(time) if time and time[10:11] == "T" else time


def _sections(original: Original, mask: Mask) -> Iterator[str]:
    message = original.message
    yield f"### {wording.joined(speaker(message), original.id, escape(wording.moment(message.time)))}"
    if message.full_text:
        yield fenced(harmless(mask(message.full_text)))
    if message.attachments:
        items = (f"{item.kind} {mask(item.label)}".strip() for item in message.attachments)
        yield f"Attached: {escape(', '.join(items))}"


def _fields(original: Original) -> dict[str, Any]:
    return {"id": original.id, **to_builtins(original.message), "raw": original.raw}


def _masked(value: Any, mask: Mask) -> Any:
    if isinstance(value, dict):
        return {mask(key): _masked(item, mask) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_masked(item, mask) for item in value]
    return mask(value) if isinstance(value, str) else value


def _table(conversations: Sequence[Conversation], total: str, screen: Screen) -> str:
    # A name is never cut, since it is what the user copies next.
    rows = (
        f"{wording.moment(each.time):<22}{each.originals:>9,}{each.events:>8,}  {harmless(one_line(each.id))}"
        for each in conversations
    )
    return "\n".join([screen.paint("faint", _HEADER), *rows, "", screen.paint("strong", total)]) + "\n"


def _totals(conversations: Sequence[Conversation]) -> str:
    return wording.joined(
        wording.count(len(conversations), "conversation"),
        wording.count(sum(each.originals for each in conversations), "original"),
        wording.count(sum(each.events for each in conversations), "event"),
    )
