"""`compactdiff.start_monitoring`."""

import os
import threading
import time
from collections.abc import Callable
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Self

from msgspec.structs import asdict, replace

from compactdiff.config.checking import check_settings
from compactdiff.config.loading import Config, load_settings
from compactdiff.config.settings import MonitorSettings
from compactdiff.context.errors import InputError, MissingExtraError
from compactdiff.context.masking import mask_secrets
from compactdiff.engine import recording
from compactdiff.monitor.alerts import Alert, Delivery, Webhook, alert_for
from compactdiff.monitor.faults import Faults
from compactdiff.monitor.observation import Observation
from compactdiff.store.events import Record

_SECONDS_IN_A_HOOK = 1.5

_switch = threading.RLock()


def start_monitoring(
    *,
    port: int | None = None,
    webhook: str | None = None,
    on_loss: Callable[[Alert], object] | None = None,
    metrics: bool = True,
    traces: bool = True,
    config: Config = None,
) -> "Monitor":
    """Monitor every watcher, Compactor and integration in this process. A later call replaces this one.

    Args:
        port: serve the metrics on this port of 127.0.0.1 as well; 0 takes a free one.
        webhook: an address to post an Alert to when a protected fact or watched keyword is lost.
        on_loss: called with the same Alert, in a thread of its own. It may be async.
        metrics: put the metrics in prometheus_client's default registry.
        traces: give OpenTelemetry a span for each compaction.
        config: a settings file or a table, in place of the project's.

    With `metrics` and `traces` off and no port, it needs no extra.
    """
    if on_loss is not None and not callable(on_loss):
        raise InputError("on_loss is not a function; give one that takes an alert")
    given = {key: value for key, value in {"port": port, "webhook": webhook}.items() if value is not None}
    table = {"monitor": asdict(load_settings(config).monitor) | given}
    monitor = Monitor(check_settings(table, "start_monitoring").monitor, on_loss, metrics, traces)
    with _switch:
        _follow_forks()
        for earlier in _running():
            earlier.stop()
        monitor._start()
    return monitor


def alert_from_hook(record: Record, settings: MonitorSettings) -> None:
    """Post to the webhook from a process that is about to end, and for which an agent waits."""
    monitor = Monitor(replace(settings, port=None), None, metrics=False, traces=False)
    monitor(record)
    monitor.flush(_SECONDS_IN_A_HOOK)


class Monitor:
    """What `start_monitoring` turned on. As a context manager, it stops at the end of the block."""

    def __init__(
        self,
        settings: MonitorSettings,
        on_loss: Callable[[Alert], object] | None,
        metrics: bool,
        traces: bool,
    ) -> None:
        self._settings = settings
        self._registers = metrics
        self._faults = Faults(recovers=True)
        self._exporter = None
        if metrics or settings.port is not None:
            from compactdiff.monitor.metrics import Exporter

            self._exporter = Exporter()
        self._trace = _tracing() if traces else None
        self._deliveries = [Delivery("on_loss", on_loss)] if on_loss else []
        if settings.webhook:
            webhook = Webhook(settings.webhook, retries=settings.retries, timeout=settings.timeout)
            self._deliveries.append(Delivery(webhook.name, webhook.post))

    @property
    def port(self) -> int | None:
        """Where the metrics are served; None if no port was asked for, or it was taken."""
        return self._exporter.server.server_port if self._exporter and self._exporter.server else None

    def flush(self, timeout: float = 5) -> bool:
        """Wait until each alert so far is delivered or given up. False if the seconds ran out first."""
        end = time.monotonic() + timeout
        return all(delivery.flush(end - time.monotonic()) for delivery in self._deliveries)

    def stop(self) -> None:
        """Hear of no more compactions, and free the port. Alerts that wait are still delivered."""
        with _switch:
            if self in recording.listeners:
                recording.listeners.remove(self)
            if self._exporter:
                self._exporter.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def __call__(self, record: Record) -> None:
        with self._faults.contained("raising an alert"):
            if self._deliveries and (alert := alert_for(record)):
                for delivery in self._deliveries:
                    with self._faults.contained(f"queueing an alert for {delivery.name}"):
                        delivery.send(alert)
        with self._faults.contained("measuring a compaction"):
            self._measure(record)

    def _start(self) -> None:
        if self._exporter and self._registers:
            with self._faults.contained("adding the metrics to the default registry"):
                self._exporter.register()
        if self._exporter and (port := self._settings.port) is not None:
            with self._faults.contained(f"serving the metrics on port {port}"):
                self._exporter.serve(port)
        recording.listeners.append(self)

    def _measure(self, record: Record) -> None:
        [compaction] = record.report.compactions
        observation = Observation.of(
            compaction,
            source=record.source,
            duration=record.duration,
            overflow_retries=record.overflow_retries,
        )
        if self._exporter:
            self._exporter.totals.add(observation)
        if self._trace:
            _record_span(self._trace, observation, record.report.session)


def _tracing() -> ModuleType:
    try:
        return import_module("opentelemetry.trace")
    except ImportError:
        raise MissingExtraError("tracing", "monitor") from None


def _record_span(trace: ModuleType, observation: Observation, conversation: str) -> None:
    """A child of the current span, which ends now. It goes nowhere until the program sets up an SDK."""
    attributes = {
        f"compaction.{name}": value
        for name, value in asdict(observation).items()
        if value is not None and name not in ("time", "duration")
    }
    attributes["gen_ai.conversation.id"] = mask_secrets(conversation)
    end = time.time_ns()
    start = end - int((observation.duration or 0) * 1e9)
    span = trace.get_tracer("compactdiff").start_span("compaction", attributes=attributes, start_time=start)
    if observation.protected_facts_lost:
        span.set_status(trace.StatusCode.ERROR, "a protected fact was lost")
    span.end(end)


def _running() -> list[Monitor]:
    return [listener for listener in recording.listeners if isinstance(listener, Monitor)]


def _after_fork() -> None:
    global _switch
    _switch = threading.RLock()
    for monitor in _running():
        if monitor._exporter:
            monitor._exporter.release_port()
        for delivery in monitor._deliveries:
            delivery.forget()


@cache
def _follow_forks() -> None:
    """Once, when monitoring first starts."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_after_fork)
