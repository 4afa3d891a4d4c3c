"""Audit requests once they are answered, on a thread of its own, so that no request waits for it."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from compactdiff.config.settings import Settings
from compactdiff.context.errors import CompactdiffError
from compactdiff.context.report import Report
from compactdiff.context.session import Compaction
from compactdiff.formats.fields import as_dict, as_list
from compactdiff.integrations.clients.exchange import Body
from compactdiff.integrations.clients.watcher import Watcher
from compactdiff.integrations.watching.strand import Strand
from compactdiff.integrations.watching.watch import Watch
from compactdiff.monitor.faults import Faults
from compactdiff.proxy.step import Step
from compactdiff.store import Store

_MOST_WAITING = 256 * 2**20  # Bytes of requests.


def is_shared(store: Store) -> bool:
    """Replicas share a PostgreSQL store. A file serves one proxy, which need not write on every request."""
    return store.location.startswith(("postgresql://", "postgres://"))


class _Watch(Watch):
    _source = "proxy"

    def __init__(self, settings: Settings, store: Store, clock: Callable[[], float]) -> None:
        super().__init__(config=settings, store=store)
        if is_shared(store):
            self._tracker.share(clock)

    def _audit(self, strand: Strand, compaction: Compaction, model: str | None) -> Report:
        """Reports are read from the store, so none is held."""
        return self._tracker.audit(strand, compaction, model)


class Auditor(Watcher):
    def __init__(self, settings: Settings, store: Store, faults: Faults) -> None:
        super().__init__(config=settings, store=store)
        self._watch = _Watch(settings, store, lambda: self._ended)
        self._faults = faults
        self._thread = ThreadPoolExecutor(1, "compactdiff-audit")
        self._lock = threading.Lock()
        self._waiting = 0
        self._ended = 0.0

    def later(self, work: Callable[[], object], size: int) -> None:
        """In the order given. When auditing falls far behind, requests are left out, and none is slowed."""
        with self._lock:
            if self._waiting > _MOST_WAITING:
                behind = CompactdiffError("it is too far behind, and skips requests; add a replica")
                return self._faults.tell("auditing", behind)
            self._waiting += size
        self._thread.submit(self._do, work, size, time.time())
        return None

    def observe(self, step: Step, sent: Body, response: Body) -> None:
        model, items = step.incoming.model, as_list(sent.get("input"))
        if items and as_dict(items[-1]).get("type") == "compaction_trigger":
            # The agent chooses what to keep beside the server's summary, so only its next request tells.
            sent, response = {**sent, "input": items[:-1]}, {}
        self.call(step.exchange, lambda _: None, {**sent, "model": model} if model else sent)
        for listener in step.exchange.listeners:
            listener(response)

    def finish(self) -> None:
        self._thread.shutdown()

    def _do(self, work: Callable[[], object], size: int, ended: float) -> None:
        self._ended = ended
        with self._faults.contained("auditing"):
            work()
        with self._lock:
            self._waiting -= size
