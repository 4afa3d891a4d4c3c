"""A Compactor for each of an agent's conversations."""

import logging
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypedDict, Unpack

from msgspec.structs import replace

from compactdiff.audit.recall import recall_tool
from compactdiff.config.loading import Config, load_settings
from compactdiff.context.report import Report
from compactdiff.engine.loop.compactor import Compactor
from compactdiff.engine.loop.compactor import Summarizer as Summarizer
from compactdiff.engine.loop.curation import ResultFilter
from compactdiff.engine.result import Compacted
from compactdiff.engine.strategies.base import BaseCompactor
from compactdiff.integrations.watching.reading import read_request
from compactdiff.integrations.watching.recent import Recent
from compactdiff.integrations.watching.sorting import Strands
from compactdiff.integrations.watching.watch import empty_report
from compactdiff.store import StoreOrPlace, open_store
from compactdiff.store.recall_tool import RecallTool

ASSUMED_WINDOW = 128_000
_WINDOW_NAMES = ("num_ctx", "max_input_tokens", "context_window", "context_window_size")
_MODEL_NAMES = ("model_name", "model", "model_id")
_WINDOW_HOLDERS = ("profile", "model_info")

_log = logging.getLogger("compactdiff")


class CompactorOptions(TypedDict, total=False):
    """The options of `Compactor` that hold for every conversation, for adapters to pass on."""

    store: StoreOrPlace
    strategy: str | BaseCompactor | None
    config: Config
    keep: Iterable[str]
    trigger_share: float | None
    trigger_tokens: int | None
    reserve: int | None
    enabled: bool
    on_compaction: Callable[[Compacted], object] | None
    curate: bool | None
    filter_result: ResultFilter | None


class Compactors:
    """Holds the Compactors that were used last; one that was let go resumes from the store.

    With no `window`, each takes that of the model given to `get`. Threads may share it.
    """

    def __init__(self, window: int | None = None, **options: Unpack[CompactorOptions]) -> None:
        self._settings = load_settings(options.get("config")).keeping(options.get("keep", ()))
        self.store = open_store(self._settings, options.get("store"))
        self._options: CompactorOptions = {**options, "keep": (), "store": self.store}
        self._window = window
        self._compactors: Recent[tuple[str, int], Compactor] = Recent()
        self._unnamed = Strands(None)
        self._has_warned = False
        # A bad option fails here, not in mid-run.
        self._make("check", ASSUMED_WINDOW if window is None else window, is_summarised=False)

    def get(self, conversation: str, *, model: Any = None, summarizer: Summarizer | None = None) -> Compactor:
        """For one request: the next may come with another key or model, and its summary is then by those."""
        window = self._window or infer_window(model) or self._assumed_window()
        compactor = self._compactors.get(
            (conversation, window), lambda: self._make(conversation, window, is_summarised=bool(summarizer))
        )
        return compactor.with_options(summarizer=summarizer, model=model_name(model))

    def name_of(self, history: Any) -> str:
        """Name a conversation that has no key: as the sorter places it.

        Going by the opening alone would let two users who both say "hi" recall each other's messages.
        """
        with self._unnamed.lock:
            return self._unnamed.follow(read_request(history), only_grows=True)[0].name

    def recall(self, conversation: str) -> RecallTool:
        """The `recall` tool, which reaches this conversation's originals and no other's."""
        return recall_tool(self.store, conversation, self._settings)

    def report(self, conversation: str | None = None) -> Report:
        """All compactions of a conversation; by default, of the one that was used last."""
        name = conversation or next(reversed(self._compactors.held()), ("", 0))[0]
        return (self.store.report(name) if name else None) or empty_report(name)

    def _make(self, conversation: str, window: int, *, is_summarised: bool) -> Compactor:
        settings = self._settings
        if is_summarised:  # It is the agent's own model as a rule, so its prompts must fit that window too.
            settings = replace(
                settings, model=replace(settings.model, window=min(window, settings.model.window))
            )
        options: CompactorOptions = {**self._options, "config": settings}
        return Compactor(window, conversation=conversation, **options)

    def _assumed_window(self) -> int:
        if not self._has_warned:
            self._has_warned = True
            _log.warning(
                "the model does not tell its window, so %d tokens are assumed; give window=", ASSUMED_WINDOW
            )
        return ASSUMED_WINDOW


def infer_window(model: Any) -> int | None:
    """The window that a framework's model object declares, on itself or in its profile."""
    holders = (model, *(_field(model, name) for name in _WINDOW_HOLDERS))
    sizes = (_field(holder, name) for holder in holders for name in _WINDOW_NAMES)
    return next((size for size in sizes if isinstance(size, int) and size > 1), None)


def model_name(model: Any) -> str | None:
    names = (model, *(_field(model, name) for name in _MODEL_NAMES))
    return next((name for name in names if isinstance(name, str)), None)


def _field(holder: Any, name: str) -> Any:
    return holder.get(name) if isinstance(holder, Mapping) else getattr(holder, name, None)
