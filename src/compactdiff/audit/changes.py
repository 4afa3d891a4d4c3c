"""Describe what became of each message, down to the words that changed, and of the agent's state."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

from rapidfuzz.distance import Indel, Postfix, Prefix

from compactdiff.audit.crossing import Crossing
from compactdiff.audit.history import History
from compactdiff.context.message import Message
from compactdiff.context.report import Contexts, MessageChange, MessageText, StateChange, WordChange
from compactdiff.context.text import HAN, deferred, shorten

_WORD = deferred(rf"[{HAN}]\s*|[^\W{HAN}]+\s*|\S\s*")
_PREVIEW = 120
_MASKED_OPENING = 1000  # Masking needs to see a secret whole, so it reads past the preview's end.
_RUN = 200
_MAX_RUNS = 20
_MAX_COMPARED = 20_000


def describe_messages(
    crossing: Crossing, count: Callable[[Message], int], mask: Callable[[str], str]
) -> tuple[MessageChange, ...]:
    """Every message before, in order, and then those that were added."""
    changes = []
    for index, old in enumerate(crossing.before):
        status, after_index = crossing.statuses[index], crossing.successors.get(index)
        new = old if after_index is None else crossing.after[after_index]
        changes.append(
            MessageChange(
                index=index,
                after_index=after_index,
                role=old.role,
                voice=old.voice,
                status=status,
                preview=preview_of(old, mask),
                tokens_before=count(old),
                tokens_after=0 if status == "dropped" else count(new),
                words=_word_changes(old, new, mask) if status in ("shortened", "changed") else (),
            )
        )
    changes += [
        MessageChange(
            index=None,
            after_index=index,
            role=new.role,
            voice="summary" if index in crossing.summary_indices else new.voice,
            status="added",
            preview=preview_of(new, mask),
            tokens_before=0,
            tokens_after=count(new),
        )
        for index, new in enumerate(crossing.after)
        if index not in crossing.pairs
    ]
    return tuple(changes)


def describe_contexts(
    crossings: Sequence[Crossing],
    history: History,
    count: Callable[[Message], int],
    mask: Callable[[str], str],
) -> Iterator[Contexts]:
    """The whole text on either side of each compaction. A message that crosses many is masked once."""

    @cache
    def describe(message: Message) -> MessageText:
        place = history.place(history.position(message))
        return MessageText(
            role=message.role,
            voice=message.voice,
            text=mask(message.full_text) or preview_of(message, mask),
            tokens=count(message),
            turn=place.turn,
            line=place.line,
            time=place.time,
        )

    for crossing in crossings:
        yield Contexts(
            before=tuple(map(describe, crossing.before)),
            after=tuple(map(describe, crossing.after)),
            following=tuple(map(describe, crossing.following)),
        )


def changed_spans(before: str, after: str) -> list[tuple[slice, slice]]:
    """Each run of words that differs, as its place in either text."""
    old_words, new_words = list(_WORD.finditer(before)), list(_WORD.finditer(after))
    runs: list[list[int]] = []
    for step in Indel.opcodes([w[0].strip() for w in old_words], [w[0].strip() for w in new_words]):
        if step.tag == "equal":
            continue
        # A placeholder shares a stray word or two with the text that it replaces, by chance.
        if runs and step.src_start - runs[-1][1] <= _chance_match(runs[-1]):
            runs[-1][1], runs[-1][3] = step.src_end, step.dest_end
        else:
            runs.append([step.src_start, step.src_end, step.dest_start, step.dest_end])
    old = [*(word.start() for word in old_words), len(before)]
    new = [*(word.start() for word in new_words), len(after)]
    return [(slice(old[a], old[b]), slice(new[c], new[d])) for a, b, c, d in runs]


def preview_of(message: Message, mask: Callable[[str], str]) -> str:
    calls = (f"{call.name}({call.arguments[:_MASKED_OPENING]})" for call in message.calls)
    text = (message.typed or message.text)[:_MASKED_OPENING].strip() or " ".join(calls)
    return shorten(mask(text), _PREVIEW) or " ".join(f"[{item.kind}]" for item in message.attachments)


def _word_changes(old: Message, new: Message, mask: Callable[[str], str]) -> tuple[WordChange, ...]:
    before, after = mask(old.full_text), mask(new.full_text)
    if max(len(before), len(after)) > _MAX_COMPARED:
        before, after = _around_the_difference(before, after)
    return tuple(
        WordChange(shorten(before[removed], _RUN), shorten(after[added], _RUN))
        for removed, added in changed_spans(before, after)[:_MAX_RUNS]
    )


def _chance_match(run: list[int]) -> int:
    return 2 if run[1] - run[0] > 8 else 0


def _around_the_difference(before: str, after: str) -> tuple[str, str]:
    """Drop the common start and end of long texts, and cap what is left."""
    start = before.rfind(" ", 0, Prefix.similarity(before, after)) + 1
    before, after = before[start:], after[start:]
    end = max(Postfix.similarity(before, after) - _RUN, 0)
    return before[: len(before) - end][:_MAX_COMPARED], after[: len(after) - end][:_MAX_COMPARED]


# The agent's internal state, as JSON.

_VALUE = 200
_ABSENT = object()


def diff_state(before: Any, after: Any, mask: Callable[[str], str]) -> tuple[StateChange, ...]:
    def show(path: str, value: Any) -> str | None:
        if value is _ABSENT:
            return None
        # A value is known as a secret by its key, so the two are masked together.
        label = json.dumps(path.rpartition("/")[2], ensure_ascii=False) + ": "
        return shorten(mask(label + _as_json(value)).removeprefix(mask(label)), _VALUE)

    return tuple(
        StateChange(
            path=path,
            status="added" if old is _ABSENT else "dropped" if new is _ABSENT else "changed",
            before=show(path, old),
            after=show(path, new),
        )
        for path, old, new in _differences(
            "", {} if before is None else before, {} if after is None else after
        )
    )


def _differences(path: str, old: Any, new: Any) -> Iterator[tuple[str, Any, Any]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            step = str(key).replace("~", "~0").replace("/", "~1")
            yield from _differences(f"{path}/{step}", old.get(key, _ABSENT), new.get(key, _ABSENT))
    elif isinstance(old, list) and isinstance(new, list):
        # Items are matched by value, or dropping the first would show every other as changed.
        gone, fresh = _missing_from(new, old), _missing_from(old, new)
        for index in sorted(gone | fresh):
            yield from _differences(f"{path}/{index}", gone.get(index, _ABSENT), fresh.get(index, _ABSENT))
    elif old != new or isinstance(old, bool) != isinstance(new, bool):
        yield path, old, new


def _missing_from(others: list[Any], items: list[Any]) -> dict[int, Any]:
    available = Counter(map(_as_json, others))
    missing = {}
    for index, item in enumerate(items):
        key = _as_json(item)
        available[key] -= 1
        if available[key] < 0:
            missing[index] = item
    return missing


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True, default=str)
