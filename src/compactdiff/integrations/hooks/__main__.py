"""What an agent runs: its event comes as JSON on standard input. Whatever happens, the exit status is 0."""

import _thread  # `threading` takes a tenth of an idle run to import.
import gc
import os
import sys
import time

from compactdiff.integrations.hooks import state
from compactdiff.integrations.hooks.answers import ANSWERS, can_skip

_RECORDING_LIMIT = 5


def main(name: str) -> None:
    gc.disable()  # A log makes many objects and no cycles.
    limit = float(os.environ.get("COMPACTDIFF_HOOK_TIMEOUT") or state.TIME_LIMIT)
    _exit_after(limit, name, f"it took more than {limit:g} seconds")
    event = sys.stdin.buffer.read()
    if name not in ANSWERS:
        raise ValueError(f"there is no hook for {name!r}")
    if can_skip(name, event):
        return
    import json

    call = state.Call(name, json.loads(event))
    if reply := ANSWERS[name](call):
        text = reply if isinstance(reply, str) else json.dumps(reply)
        sys.stdout.buffer.write(f"{text}\n".encode(errors="replace"))  # UTF-8, whatever the locale.
        sys.stdout.flush()
    if call.afterwards:
        _exit_after(_RECORDING_LIMIT, name, None)
        call.afterwards()


def _exit_after(seconds: float, name: str, failure: str | None) -> None:
    def watch() -> None:
        time.sleep(seconds)
        if failure:
            state.note_failure(name, failure)
        os._exit(0)

    _thread.start_new_thread(watch, ())


if __name__ == "__main__":
    named = " ".join(sys.argv[1:])
    try:
        main(named)
    except Exception as error:
        state.note_failure(named, error)
    finally:
        os._exit(0)  # Also spares the agent the interpreter's shutdown.
