import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from compactdiff.engine import recording
from compactdiff.monitor import metrics


@pytest.fixture(autouse=True)
def fresh_process(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield
    for monitor in list(recording.listeners):
        monitor.stop()
    metrics._process_totals.cache_clear()


@pytest.fixture
def spans(monkeypatch):
    """The real SDK. Its global provider can be set only once in a process, so it is patched in."""
    provider, exported = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exported))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    return exported.get_finished_spans
