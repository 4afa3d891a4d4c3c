"""`compactdiff.compact` and `acompact`."""

import hashlib
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any

from compactdiff.config.loading import Config, load_settings
from compactdiff.config.settings import Settings
from compactdiff.context.errors import InputError
from compactdiff.context.message import Message
from compactdiff.context.tokens import TokenCounter, count_text
from compactdiff.engine.bridge import in_a_thread
from compactdiff.engine.driver import run, with_voices
from compactdiff.engine.job import Job, Meter, count_tools
from compactdiff.engine.result import Compacted
from compactdiff.engine.strategies.base import BaseCompactor
from compactdiff.engine.strategies.choice import choose_strategy
from compactdiff.formats.snapshots import Snapshot, parse_snapshot
from compactdiff.models.chat import ChatModel

if TYPE_CHECKING:
    from compactdiff.store import StoreOrPlace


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
    job = make_job(
        snapshot,
        budget,
        settings,
        summarizer=summarizer,
        focus=focus,
        is_stored=store is not None,
        count=count,
    )
    with ExitStack() as opened:
        if store is not None:
            from compactdiff.store import Store, open_store

            store = store if isinstance(store, Store) else opened.enter_context(open_store(settings, store))
        name = conversation_name(snapshot.messages) if conversation is None else conversation
        return run(job, chosen, snapshot, store=store, conversation=name)


async def acompact(
    messages: Any,
    budget: int,
    *,
    summarizer: Callable[[str], str | Awaitable[str]] | None = None,
    **options: Any,
) -> Compacted:
    """`compact` in a thread, so that the event loop goes on. An async summariser runs on your loop."""
    work = partial(compact, messages, budget, **options)
    return await in_a_thread(
        lambda bridge: work(
            summarizer=partial(bridge.call, summarizer) if callable(summarizer) else summarizer
        )
    )


def make_job(
    snapshot: Snapshot,
    budget: int,
    settings: Settings,
    *,
    summarizer: ChatModel | None = None,
    focus: str | None = None,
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
