"""Hand alerts to a receiver, off the agent's path."""

import threading
from collections import deque
from collections.abc import Callable
from multiprocessing.util import Finalize

from compactdiff.context.errors import CompactdiffError
from compactdiff.engine.bridge import Bridge
from compactdiff.monitor.alerts import Alert
from compactdiff.monitor.faults import Faults

_MOST_WAITING = 256
_SECONDS_AT_EXIT = 2.0


class Delivery:
    """A bounded queue for one receiver. Its daemon thread lives only while alerts wait."""

    def __init__(self, name: str, receive: Callable[[Alert], object]) -> None:
        self.name = name
        self._receive = receive
        self._faults = Faults(recovers=True)
        self.forget()

    def forget(self) -> None:
        """Start afresh, as the child of a fork must: what waits is the parent's to deliver."""
        self._waiting: deque[Alert] = deque()
        self._changed = threading.Condition()
        self._bridge = Bridge()
        self._flushes_at_exit = False

    def send(self, alert: Alert) -> None:
        with self._changed:
            if len(self._waiting) >= _MOST_WAITING:
                raise CompactdiffError(f"{_MOST_WAITING} alerts are waiting, so newer ones are dropped")
            if not self._waiting:
                self._start()
            self._waiting.append(alert)

    def flush(self, timeout: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self._waiting, timeout)

    def _start(self) -> None:
        threading.Thread(target=self._work, name="compactdiff-alerts", daemon=True).start()
        if not self._flushes_at_exit:
            # Unlike atexit, this also runs when a worker of multiprocessing ends.
            Finalize(None, self.flush, args=(_SECONDS_AT_EXIT,), exitpriority=0)
            self._flushes_at_exit = True

    def _work(self) -> None:
        with self._changed:
            alert = self._waiting[0]
        while True:
            # Even sys.exit() in a callback must not leave the queue without its thread.
            with self._faults.contained(self.name, BaseException):
                self._bridge.call(self._receive, alert)
            with self._changed:
                self._waiting.popleft()
                if not self._waiting:
                    self._changed.notify_all()
                    return
                alert = self._waiting[0]
