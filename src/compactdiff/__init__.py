"""See what an LLM agent forgot when it compacted its context, and compact without forgetting.

The names below are the public surface. Every other module is private, unless the manual says so. They load
on first use, so that the command and the hooks start quickly.
"""

__version__ = "0.1.0"

_MODULES = {
    "BaseCompactor": "engine.strategies.base",
    "BudgetError": "context.errors",
    "CompactdiffError": "context.errors",
    "Compaction": "context.session",
    "Compactor": "engine.loop.compactor",
    "InputError": "context.errors",
    "Job": "engine.job",
    "JsonFormatter": "monitor.logs",
    "Ledger": "evaluate.results",
    "LogFormat": "formats.base",
    "LossError": "integrations.watching.watch",
    "Message": "context.message",
    "Note": "engine.handoff.notes",
    "RecallTool": "store.recall_tool",
    "Report": "context.report",
    "Scenario": "evaluate.scenarios",
    "Session": "context.session",
    "Source": "formats.source",
    "Store": "store",
    "StoreError": "store",
    "ToolCall": "context.message",
    "acompact": "engine.api",
    "classify_error": "models.errors",
    "compact": "engine.api",
    "conversation": "integrations.keys",
    "curation_tools": "curate.tools",
    "diff": "audit.report",
    "filter": "curate.filtering",
    "ledger": "evaluate.api",
    "peek": "curate.peeking",
    "repository_map": "curate.code.repository_map",
    "select": "curate.code.selection",
    "stand_in_summarizer": "evaluate.stand_in",
    "start_monitoring": "monitor.api",
    "watch": "integrations.watching.functions",
    "wrap": "integrations.clients",
}

__all__ = list(_MODULES)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'compactdiff' has no attribute {name!r}")
    from importlib import import_module

    value = globals()[name] = getattr(import_module(f"compactdiff.{_MODULES[name]}"), name)
    return value
