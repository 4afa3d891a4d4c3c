"""Written by `compactdiff hook install`, which replaces any change made here."""

import json
import subprocess
import sys
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

COMMAND = ["@COMMAND@"]
MODE = "@MODE@"
SUMMARY_START, SUMMARY_END = "[CONTEXT COMPACTION", "--- END OF CONTEXT SUMMARY"
OPTIONS = {
    "threshold": "threshold_percent",
    "target_ratio": "summary_target_ratio",
    **{key: key for key in ("protect_first_n", "protect_last_n", "abort_on_summary_failure")},
}


def register(context: Any) -> None:
    # Hermes's hooks speak once a turn; its middleware sees every request.
    context.register_middleware("llm_request", put_back)
    with suppress(Exception):  # A release with no such engine, or another one, still gets the record.
        if engine := context_engine():
            context.register_context_engine(engine)


def context_engine() -> object:
    """Hermes's own compressor, with its settings, but for how the summary is written."""
    from agent.context_compressor import ContextCompressor
    from hermes_cli.config import load_config

    class Engine(ContextCompressor):  # type: ignore[misc]
        name = "compactdiff"
        focus = None

        def compress(self, *arguments: Any, **options: Any) -> Any:
            self.focus = options.get("focus_topic")  # The user's; Hermes makes one up where there is none.
            return super().compress(*arguments, **options)

        def _generate_summary(self, turns: list[Any], memory_context: str = "", **options: Any) -> Any:
            session = getattr(self, "_session_id", "")
            cut = {"last_dropped": turns[-1:], "focus": self.focus}
            if MODE == "replace" and (text := ask("replace", session, **cut)):
                return self._with_summary_prefix(f"{text}\n\n{memory_context}")
            if (steering := ask("before", session)) not in memory_context:  # A retry comes here again.
                memory_context = f"{steering}\n\n{memory_context}".strip()
            return super()._generate_summary(turns, memory_context=memory_context, **options)

    config = load_config()
    if config.get("context", {}).get("engine") != Engine.name:
        return None
    given = config.get("compression", {})
    options = {option: given[key] for key, option in OPTIONS.items() if key in given}
    # Hermes names the model later, and would look this one's window up on the network.
    return Engine("", config_context_length=256_000, quiet_mode=True, **options)


def put_back(request: dict[str, Any], session_id: str = "", **_: object) -> dict[str, Any] | None:
    """Add the record to the newest summary, in any of the three protocols that Hermes speaks.

    It goes after the summary's end, since Hermes tells the model that nothing inside is an instruction.
    """
    for message in request.get("messages") or request.get("input") or ():
        content = message.get("content")
        if message.get("role") not in ("user", "assistant"):
            continue
        for holder, key in (
            [(part, "text") for part in content] if isinstance(content, list) else [(message, "content")]
        ):
            text = holder.get(key) or ""
            if SUMMARY_START in text and SUMMARY_END in text:
                if not (reminder := reminder_for(session_id, text)):
                    return None
                holder[key] = f"{text}\n\n{reminder}"
                return {"request": request}
    return None


@lru_cache(maxsize=64)
def reminder_for(session_id: str, summary: str) -> str:
    return ask("after", session_id, compaction=summary)


def ask(event: str, session_id: str, **fields: object) -> str:
    """The hook's text, or an empty one if it fails in any way."""
    try:
        about = {"hook_event_name": event, "session_id": session_id, "cwd": str(Path.cwd())}
        data = json.dumps(about | fields, default=str).encode()
        reply = json.loads(subprocess.run(COMMAND, input=data, capture_output=True, timeout=30).stdout)
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return ""
    if notice := reply.get("notice"):
        print(notice, file=sys.stderr)
    return str(reply["text"])
