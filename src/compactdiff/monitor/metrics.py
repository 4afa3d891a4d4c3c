"""Observations as Prometheus metrics: the same names from the server and from an agent's own process."""

import os
import threading
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import accumulate
from math import inf
from wsgiref.simple_server import WSGIServer

from compactdiff.context.errors import MissingExtraError
from compactdiff.monitor.observation import Observation

try:
    from prometheus_client import REGISTRY, CollectorRegistry, generate_latest, start_http_server
    from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
    from prometheus_client.registry import Collector
    from prometheus_client.utils import floatToGoString
except ImportError:
    raise MissingExtraError("exporting metrics", "monitor") from None

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

# Each table goes from a field of Observation to its metric.
_LATEST = {
    "loss_rate": ("compaction_loss_rate", "Share of rules, decisions, todos and protected facts newly lost"),
    "retained_entity_ratio": ("retained_entity_ratio", "Share of entities, names, files and values kept"),
    "summary_quality_score": ("summary_quality_score", "How complete and true the summary is, from 0 to 1"),
    "time": ("compaction_last_timestamp_seconds", "The time"),
}
_SUMS = {
    "tokens_before": ("compaction_tokens_before", "Tokens in the contexts that were compacted."),
    "tokens_after": ("compaction_tokens_after", "Tokens in the contexts that took their place."),
    "facts_decided": ("compaction_facts_decided", "Rules, decisions, todos and protected facts decided."),
    "facts_lost": ("compaction_facts_lost", "Rules, decisions, todos and protected facts newly lost."),
    "protected_facts_lost": ("compaction_protected_facts_lost", "Protected facts newly lost or altered."),
    "keywords_lost": ("compaction_keywords_lost", "Watched keywords and matches of watched patterns lost."),
    "overflow_retries": ("compaction_overflow_retries", "Requests sent again because they were too large."),
}
_SPREADS = {
    "ratio": ("compaction_ratio", "Tokens before over tokens after.", (1.25, 1.5, 2, 3, 5, 10, 20, 50, inf)),
    "duration": (
        "compaction_duration_seconds",
        "How long a compaction took.",
        (0.01, 0.05, 0.25, 1, 2.5, 5, 10, 30, 60, 120, 300, inf),
    ),
}


def exposition(observations: Iterable[Observation]) -> bytes:
    """Prometheus text, of type `CONTENT_TYPE`. The observations may come in any order."""
    totals = _Totals()
    for observation in observations:
        totals.add(observation)
    return generate_latest(totals)


class _Source:
    """All that one source's compactions add up to."""

    def __init__(self) -> None:
        self.latest: Observation | None = None
        self.protected_loss_time: float | None = None
        self.compactions: Counter[tuple[str, str]] = Counter()
        self.sums: defaultdict[str, float] = defaultdict(float)
        self.buckets = {field: [0] * len(bounds) for field, (_, _, bounds) in _SPREADS.items()}

    def add(self, seen: Observation) -> None:
        if self.latest is None or (seen.time or 0) >= (self.latest.time or 0):
            self.latest = seen
        if seen.protected_facts_lost and seen.time:
            self.protected_loss_time = max(seen.time, self.protected_loss_time or 0)
        self.compactions[seen.kind, seen.trigger] += 1
        for field in (*_SUMS, *_SPREADS):
            self.sums[field] += getattr(seen, field) or 0
        for field, (_, _, bounds) in _SPREADS.items():
            if (value := getattr(seen, field)) is not None:
                self.buckets[field][bisect_left(bounds, value)] += 1


class _Totals(Collector):
    """A collector of its own, since a stock gauge cannot be absent. Threads may share it."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._sources: defaultdict[str, _Source] = defaultdict(_Source)
        self._lock = threading.Lock()

    def add(self, observation: Observation) -> None:
        with self._lock:
            self._sources[observation.source].add(observation)

    def collect(self) -> list[Metric]:
        with self._lock:
            return [*self._gauges(), *self._counters(), *self._histograms()]

    def _gauges(self) -> Iterator[Metric]:
        for field, (name, meaning) in _LATEST.items():
            values = {label: getattr(source.latest, field) for label, source in self._sources.items()}
            yield _gauge(name, f"{meaning}, at the latest compaction.", values)
        yield _gauge(
            "compaction_last_protected_loss_timestamp_seconds",
            "When a protected fact was last lost.",
            {label: source.protected_loss_time for label, source in self._sources.items()},
        )

    def _counters(self) -> Iterator[Metric]:
        family = CounterMetricFamily("compactions", "Compactions.", labels=["source", "kind", "trigger"])
        for label, source in self._sources.items():
            for (kind, trigger), count in source.compactions.items():
                family.add_metric([label, kind, trigger], count)
        yield family
        for field, (name, meaning) in _SUMS.items():
            family = CounterMetricFamily(name, meaning, labels=["source"])
            for label, source in self._sources.items():
                family.add_metric([label], source.sums[field])
            yield family

    def _histograms(self) -> Iterator[Metric]:
        for field, (name, meaning, bounds) in _SPREADS.items():
            family = HistogramMetricFamily(name, meaning, labels=["source"])
            for label, source in self._sources.items():
                if any(counts := source.buckets[field]):
                    buckets = zip(map(floatToGoString, bounds), accumulate(counts), strict=True)
                    family.add_metric([label], list(buckets), source.sums[field])
            yield family


def _gauge(name: str, meaning: str, values: dict[str, float | None]) -> Metric:
    family = GaugeMetricFamily(name, meaning, labels=["source"])
    for label, value in values.items():
        if value is not None:
            family.add_metric([label], value)
    return family


@cache
def _process_totals() -> _Totals:
    """The child of a fork starts from nothing, or both would count."""
    totals = _Totals()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=totals.forget)
    return totals


class Exporter:
    """The metrics of this process, in the default registry and on a port of their own.

    Every Exporter shows the same totals, so counters go on when monitoring restarts.
    """

    def __init__(self) -> None:
        self.totals = _process_totals()
        self._is_registered = False
        self.server: WSGIServer | None = None

    def register(self) -> None:
        REGISTRY.register(self.totals)
        self._is_registered = True

    def serve(self, port: int) -> None:
        registry = CollectorRegistry()
        registry.register(self.totals)
        self.server, _ = start_http_server(port, "127.0.0.1", registry)

    def release_port(self) -> None:
        """In the child of a fork, which has the socket but not the thread that answers on it."""
        if self.server:
            self.server.socket.close()
            self.server = None

    def close(self) -> None:
        if self.server:
            self.server.shutdown()
        self.release_port()
        if self._is_registered:
            REGISTRY.unregister(self.totals)
            self._is_registered = False
