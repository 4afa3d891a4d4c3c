"""`compactdiff.compact`: shrink, repair, and store the originals before anything is handed back."""

import hashlib
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from compactdiff.audit.report import audit_session
from compactdiff.audit.trail import Trail
from compactdiff.config.loading import Config, load_settings
from compactdiff.config.settings import Settings
from compactdiff.context.errors import CompactdiffError, InputError
from compactdiff.context.message import Message
from compactdiff.context.report import Report
from compactdiff.context.session import Compaction, Session, iso_time
from compactdiff.context.text import one_line
from compactdiff.context.tokens import TokenCounter, count_text
from compactdiff.engine.bridge import Bridge, in_a_thread
from compactdiff.engine.job import Job, Meter, count_tools
from compactdiff.engine.plan import head_size
from compactdiff.engine.repair import is_filler, repair, with_voices
from compactdiff.engine.strategies.base import BaseCompactor, choose_strategy
from compactdiff.formats.providers.attached import attached_text
from compactdiff.formats.providers.edits import around_sealed, fit_to_edit, wire_item
from compactdiff.formats.snapshots import Snapshot, parse_snapshot
from compactdiff.models.chat import ChatModel

if TYPE_CHECKING:
    from compactdiff.store import Store, StoreOrPlace


@dataclass(frozen=True, eq=False, repr=False)
class Compacted:
    messages: Any
    """The compacted context, in the format and envelope of the input."""
    _job: Job
    _after: tuple[Message, ...]
    conversation: str
    """The name under which the originals are stored, if they are."""
    _trigger: str
    _time: str = field(default_factory=lambda: iso_time(time.time()))

    @property
    def changed(self) -> bool:
        return self._after != self._job.messages

    @property
    def tokens_before(self) -> int:
        return self._job.meter.total(self._job.messages) + self._job.tool_tokens

    @property
    def tokens_after(self) -> int:
        return self._job.meter.total(self._after) + self._job.tool_tokens

    @property
    def warnings(self) -> tuple[str, ...]:
        """What did not go as asked, such as a summariser that failed."""
        return tuple(self._job.warnings)

    @property
    def notice(self) -> str:
        """One line for the end user, in their language."""
        before, after, is_stored = self.tokens_before, self.tokens_after, self._job.is_recallable
        if self._job.is_chinese:
            fits = f"上下文无需压缩（{before:,} tokens）。"
            told = f"上下文已压缩：{before:,} → {after:,} tokens{'，原文可随时取回' if is_stored else ''}。"
        else:
            fits = f"The context fits as it is ({before:,} tokens)."
            stored = "; the originals can be recalled" if is_stored else ""
            told = f"Context compacted: {before:,} → {after:,} tokens{stored}."
        return " ".join([told, *self.warnings]) if self.changed else fits

    @cached_property
    def report(self) -> Report:
        """The audit of this compaction, as `diff` gives it. It is worked out on first use."""
        return self._audit(None)

    def _audit(self, trail: Trail | None) -> Report:
        """With a trail, as the next compaction of a conversation. That is then its `report`."""
        job = self._job
        compaction = Compaction(
            before=job.messages, after=self._after, time=self._time, trigger=self._trigger
        )
        made = (compaction,) if self.changed else ()
        session = Session(
            id=self.conversation, format="compactdiff", compactions=made, warnings=self.warnings
        )
        report = self.__dict__["report"] = audit_session(session, job.settings, trail=trail)
        return report

    def __repr__(self) -> str:
        return f"<Compacted: {self.notice}>"


def compact(
    messages: Any,
    budget: int,
    *,
    summarizer: ChatModel | None = None,
    store: "StoreOrPlace" = None,
    conversation: str | None = None,
    strategy: str | BaseCompactor | None = None,
    focus: str | None = None,
    keep: Iterable[str] = (),
    config: Config = None,
    count: TokenCounter = count_text,
) -> Compacted:
    """Make a context fit a budget. The input is never changed; the result's `messages` has its format.

    Args:
        messages: a list of messages or a request body of any known provider, or plain text.
        budget: tokens for the whole result, system prompt and tool definitions included.
        summarizer: any `(prompt) -> str`, to write the narrative. By default the model that the settings
            name does; if they name none, no model is called.
        store: a Store, a path or a postgresql:// URL for the originals. Without one nothing is written.
        conversation: the name to store them under. By default it is made from the messages, so that no two
            conversations share one; give your own to keep successive compactions together.
        strategy: a name such as "trim", "FILE.py:CLASS", or an instance of a BaseCompactor subclass.
        focus: what to keep above all, such as "the open TODOs".
        keep: terms and formulas that must survive word for word.
        config: a settings file or a table, in place of the project's.
        count: counts the tokens of a text; o200k_base by default.

    Raises BudgetError if what may not be shortened is larger than the budget.
    """
    if summarizer is not None and not callable(summarizer):
        raise InputError("the summarizer is not a function; give one that takes a prompt and returns text")
    snapshot, settings = parse_snapshot(messages), load_settings(config).keeping(keep)
    chosen = choose_strategy(strategy, settings)
    is_stored = store is not None
    job = make_job(snapshot, budget, settings, focus, summarizer=summarizer, is_stored=is_stored, count=count)
    name = conversation_name(snapshot.messages) if conversation is None else conversation
    if store is None:
        return run(job, chosen, snapshot, None, name)
    from compactdiff.store import Store, open_store

    with nullcontext(store) if isinstance(store, Store) else open_store(settings, store) as opened:
        return run(job, chosen, snapshot, opened, name)


async def acompact(
    messages: Any,
    budget: int,
    *,
    summarizer: Callable[[str], str | Awaitable[str]] | None = None,
    **options: Any,
) -> Compacted:
    """`compact` in a thread, so that the event loop goes on. An async summariser runs on your loop."""

    def work(bridge: Bridge) -> Compacted:
        blocking = partial(bridge.call, summarizer) if callable(summarizer) else summarizer
        return compact(messages, budget, summarizer=blocking, **options)

    return await in_a_thread(work)


def make_job(
    snapshot: Snapshot,
    budget: int,
    settings: Settings,
    focus: str | None,
    *,
    summarizer: ChatModel | None = None,
    is_stored: bool = False,
    count: TokenCounter = count_text,
) -> Job:
    if isinstance(budget, bool) or not isinstance(budget, int) or budget < 1:
        raise InputError(f"the budget is {budget!r}; give a whole number of tokens, from 1")
    if not isinstance(focus, str | None):
        raise InputError(f"the focus is {focus!r}; give a few words on what to keep above all")
    tool_tokens = count_tools(snapshot.tools, count)
    return Job(
        messages=with_voices(snapshot.messages, settings.tools),
        budget=budget - tool_tokens,
        settings=settings,
        meter=Meter(count),
        summarizer=summarizer,
        focus=focus,
        is_recallable=is_stored,
        tool_tokens=tool_tokens,
        parameters=snapshot.parameters,
    )


def conversation_name(messages: Sequence[Message]) -> str:
    """Made from all of the messages: many conversations open alike, and must not recall each other's."""
    digest = hashlib.sha256()
    for message in messages:
        digest.update(f"{message.role}\0{message.full_text}\0".encode("utf-8", "replace"))
    return digest.hexdigest()[:16]


# Run a strategy, and check what it returns.


def run(job: Job, strategy: BaseCompactor, snapshot: Snapshot, store: "Store | None", name: str) -> Compacted:
    after = shrink(job, strategy)
    if store is not None:
        store.save(name, *leaving(job, after))
    return Compacted(snapshot.write(after), job, after, name, "manual")


def shrink(job: Job, strategy: BaseCompactor) -> tuple[Message, ...]:
    """A valid context within the budget; the job's own messages if they are that already."""
    fits = job.meter.total(job.messages) <= job.budget
    if fits and job.images <= job.image_limit:
        return job.messages
    sealed, others = around_sealed(job.messages)
    if sealed:
        size = job.meter.message(sealed)
        after = shrink(replace(job, messages=others, budget=job.budget - size, sealed_tokens=size), strategy)
        earlier, start = set(job.messages[: job.messages.index(sealed)]), head_size(after)
        place = next((at for at in range(start, len(after)) if after[at] not in earlier), len(after))
        return (*after[:place], sealed, *after[place:])
    editable = tuple(fit_to_edit(job.messages, job.parameters, job.lineage.changed))
    if editable != job.messages:
        job = replace(job, messages=editable)
        fits = job.meter.total(editable) <= job.budget
    return tuple(repair(job, job.messages if fits else _proposal(strategy, job)))


def leaving(job: Job, after: Sequence[Message]) -> tuple[list[Message], list[object]]:
    """The originals to store, and the provider's own item for each that needs one."""
    kept = set(after) - job.cited
    left = [m for m in job.messages if m not in kept and not is_filler(m) and not _is_stored(job, m)]
    originals = [each for message in left for each in (message, attached_text(message)) if each]
    return originals, list(map(wire_item, originals))


def _is_stored(job: Job, message: Message) -> bool:
    """A copy that an earlier compaction cut had its original stored then."""
    source = job.lineage.source(message) or message
    return (source.text, source.calls) != (message.text, message.calls)


def _proposal(strategy: BaseCompactor, job: Job) -> Sequence[Message]:
    """Says so plainly when a strategy that is not ours fails."""
    kind = type(strategy)
    if kind.__module__.startswith("compactdiff."):
        return strategy.shrink(job)
    try:
        proposed = list(strategy.shrink(job))
    except CompactdiffError:
        raise
    except Exception as error:
        cause = one_line(job.mask(f"{type(error).__name__}: {error}"))
        raise InputError(
            f"the strategy {kind.__name__} failed ({cause}); mend it, or choose another"
        ) from error
    if strays := [item for item in proposed if not isinstance(item, Message)]:
        raise InputError(
            f"the strategy {kind.__name__} returned a {type(strays[0]).__name__} among its messages; "
            "have shrink return a list of compactdiff.Message"
        )
    return proposed
