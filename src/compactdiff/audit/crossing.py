"""Work out what a compaction did to its messages: which crossed, and what stands in for the rest."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from compactdiff.audit.alignment import Pairs, align, content_key
from compactdiff.context.fact import LIKELY
from compactdiff.context.message import Message
from compactdiff.context.report import Status
from compactdiff.context.session import Compaction, CompactionKind
from compactdiff.context.text import deferred
from compactdiff.facts.ranker import chances
from compactdiff.text.sentences import sentences

_NAMES_A_SUMMARY = deferred(
    r"summar(?:y|ies|i[sz]ed|i[sz]e\b)|compact(?:ed|ion)|state_snapshot|\brecap\b|hand-?off"
    r"|(?:previous|earlier|prior) (?:conversation|context|messages)|摘要|总结|概要|压缩|此前的?对话",
    re.IGNORECASE,
)
_HANDOFF = "[compactdiff handoff v"
_FOLDER = deferred(r"^\$ROOT (?:is|即) (.+)", re.MULTILINE)
_OPENING = 200
_SUMMARY_SIZED = 300  # Longer than nearly every typed request.
_LEAST_GROWTH = 20


@dataclass(frozen=True, eq=False)
class Crossing:
    """A compaction with its sides aligned and new conversation moved from `after` to `following`."""

    compaction: Compaction
    index: int | None
    kind: CompactionKind
    after: tuple[Message, ...]
    following: tuple[Message, ...]
    pairs: Pairs
    summary_indices: tuple[int, ...]

    @property
    def before(self) -> tuple[Message, ...]:
        return self.compaction.before

    @cached_property
    def successors(self) -> dict[int, int]:
        """Indices before, each with its index after."""
        return {i: j for j, i in self.pairs.items()}

    @cached_property
    def summary(self) -> str | None:
        """The text that stands in for the dropped messages, if there is any to read."""
        if not self.summary_indices or self.compaction.hidden_summary:
            return None
        return "\n\n".join(self._added_text(index) for index in self.summary_indices)

    @cached_property
    def reloaded(self) -> tuple[Message, ...]:
        """What the agent puts back by itself although the log does not show it again."""
        if any(message.voice == "reloaded" and j not in self.pairs for j, message in enumerate(self.after)):
            return ()
        return tuple(
            m for i, m in enumerate(self.before) if m.voice == "reloaded" and i not in self.successors
        )

    @property
    def is_handoff(self) -> bool:
        """Whether the summary is one of our own, which quotes and cuts but never retells."""
        return _HANDOFF in (self.summary or "")[:_OPENING]

    @cached_property
    def sent(self) -> tuple[Message, ...]:
        """All that the model is sent, with the summary marked as one and a handoff's folder spelt out."""
        after = list(self.after)
        for index in self.summary_indices:
            text = after[index].text
            folder = _FOLDER.search(text) if self.is_handoff else None
            text = text.replace("$ROOT/", f"{folder[1]}/") if folder else text
            after[index] = replace(after[index], voice="summary", text=text)
        return (*self.reloaded, *after)

    @cached_property
    def statuses(self) -> list[Status]:
        """What became of each message of the before side."""
        statuses: list[Status] = [
            "kept" if old.voice == "reloaded" and self.reloaded else "dropped" for old in self.before
        ]
        for j, i in self.pairs.items():
            statuses[i] = _status(self.before[i], self.after[j])
        return statuses

    @cached_property
    def changed(self) -> list[Message]:
        """Those that did not cross whole."""
        return [old for old, status in zip(self.before, self.statuses, strict=True) if status != "kept"]

    def _added_text(self, index: int) -> str:
        text = self.after[index].text
        return text.replace(self.before[self.pairs[index]].text, "").strip() if index in self.pairs else text


def cross_all(compactions: Sequence[Compaction], count: int = 0) -> list[Crossing]:
    """Align each compaction, and number those that are not prunes, going on from `count`."""
    crossings = []
    for compaction in compactions:
        crossing = _cross(compaction, count + 1)
        count += crossing.index is not None
        crossings.append(crossing)
    return crossings


def _cross(compaction: Compaction, number: int) -> Crossing:
    before, after = compaction.before, compaction.after
    pairs = align(before, after)
    if compaction.kind:
        kind, end = compaction.kind, len(after)
        summary = [j for j, message in enumerate(after) if message.voice == "summary" and j not in pairs]
    else:
        summary, end = _find_summary(before, after, pairs)
        kind = (
            "summary" if summary or compaction.hidden_summary else _kind_without_summary(before, after, pairs)
        )
    index = None if kind == "prune" else number
    return Crossing(
        compaction, index, kind, after[:end], after[end:] + compaction.following, pairs, tuple(summary)
    )


def _find_summary(before: Sequence[Message], after: Sequence[Message], pairs: Pairs) -> tuple[list[int], int]:
    """The indices of the summary, and the index at which new conversation starts."""
    end = max(pairs, default=-1) + 1
    kept = set(pairs.values())
    if all(i in kept for i, message in enumerate(before) if message.role != "system"):
        return [], end
    has_tail = len(before) - 1 in kept
    summary = [j for j in range(end) if _stands_in(after[j], before[pairs[j]] if j in pairs else None)]
    while end < len(after) and _continues_summary(after, end, summary, has_tail=has_tail):
        summary.append(end)
        end += 1
    # Files that the agent attaches again, before anyone speaks, are sent with the summary.
    while summary and end < len(after) and after[end].voice in ("injected", "reloaded"):
        end += 1
    return summary, end


def _stands_in(message: Message, original: Message | None) -> bool:
    """Whether a message ahead of the kept tail is new text, or an old one that a summary was merged into."""
    if message.role == "tool":
        return False
    if original is None:
        return message.voice in ("own", "summary") and not message.calls
    return len(message.text) >= len(original.text) + _LEAST_GROWTH or (
        message.text != original.text and _is_labelled(message)
    )


def _continues_summary(after: Sequence[Message], index: int, summary: list[int], *, has_tail: bool) -> bool:
    message = after[index]
    if message.voice == "summary":
        return True
    if message.role == "tool" or message.calls:
        return False
    if has_tail:
        return (
            not summary and message.role != "assistant" and _is_labelled(message) and not _is_request(message)
        )
    if not summary:
        # Alone, words about a summary are a summariser's failure sooner than a user's request.
        return not _is_request(message) or _answers_with_summary(after[index + 1 : index + 2] or [message])
    previous = after[summary[-1]]
    if previous.role == "system" and not _is_labelled(previous):
        return not _is_request(message)
    return _is_request(previous) or (message.role in (previous.role, "system") and _is_summary_like(message))


def _answers_with_summary(next_message: Sequence[Message]) -> bool:
    return any(message.voice == "summary" or _is_labelled(message) for message in next_message)


def _is_labelled(message: Message) -> bool:
    return _NAMES_A_SUMMARY.search(message.text, 0, _OPENING) is not None


def _is_summary_like(message: Message) -> bool:
    return message.role == "system" or _is_labelled(message) or len(message.text) > _SUMMARY_SIZED


def _is_request(message: Message) -> bool:
    """Whether it reads as the user asking for something new, not as an account of the past."""
    text = message.text.strip()
    if message.role != "user" or not text or len(text) > _SUMMARY_SIZED or "\n" in text:
        return False
    if text.endswith(("?", "？")):
        return True
    if _is_labelled(message) and (":" in text or "：" in text):
        return False
    return any(chance.asks >= LIKELY > chance.stands for chance in map(chances, sentences(text)[:1]))


def _kind_without_summary(
    before: Sequence[Message], after: Sequence[Message], pairs: Pairs
) -> CompactionKind:
    spoken = {i for i, message in enumerate(before) if message.role != "system"}
    if spoken and spoken.isdisjoint(pairs.values()):
        return "clear"
    edited = [before[i] for j, i in pairs.items() if _status(before[i], after[j]) != "kept"]
    only_results = edited and all(message.role == "tool" or message.calls for message in edited)
    return "prune" if only_results and len(pairs) == len(before) else "trim"


def _status(old: Message, new: Message) -> Status:
    if old is new:
        return "kept"
    if content_key(old) == content_key(new):
        return "shortened" if _media(new) < _media(old) else "kept"
    return "shortened" if _was_cut(old, new) else "changed"


def _media(message: Message) -> int:
    return sum(item.kind in ("image", "document", "audio") for item in message.attachments)


def _was_cut(old: Message, new: Message) -> bool:
    """Smaller by more than a changed word would make it, or by nothing but a cut."""
    size_old, size_new = (len(m.text) + sum(len(call.arguments) for call in m.calls) for m in (old, new))
    return size_new < size_old and (
        size_new < 0.8 * size_old or size_old - size_new > 200 or new.text in old.text
    )
