"""Which conversation a run belongs to."""

from collections.abc import Mapping
from typing import Any

from langchain_core.runnables import ensure_config

from compactdiff.integrations.keys import current_key

SUMMARISING = {"lc_source": "summarization"}
"""How LangChain labels both a summariser's call and the message that holds its summary."""

_TOOL_NODE = "tools:"


def conversation_of(metadata: Mapping[str, Any]) -> str | None:
    """The thread's id. An agent that runs inside a tool is a subagent, and each such run has its own key."""
    thread = current_key() or metadata.get("thread_id", metadata.get("session_id"))
    if thread is None:
        return None
    *outer, _ = str(metadata.get("langgraph_checkpoint_ns", "")).split("|")
    tools = [node for node in outer if node.startswith(_TOOL_NODE)]
    if not tools:
        return str(thread)
    return f"{thread}/{metadata.get('lc_agent_name') or 'subagent'}-{tools[-1][-8:]}"


def current_conversation() -> str | None:
    """That of the runnable or graph node which is running now."""
    config = ensure_config()
    return conversation_of({**config.get("metadata", {}), **config.get("configurable", {})})


def is_summarising(labels: Mapping[str, Any]) -> bool:
    return SUMMARISING.items() <= labels.items()
