"""Each answer of a hook on a 40 MB log, against `diff` on the same log."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.scale import agent_log
from benchmarks.timing import COMPACTDIFF, compare, run
from compactdiff.integrations.hooks.installing import hook_command

RUNS, TARGET = 3, 3
LOGS = {
    "3,400 messages with long results": (3400, 5, 24_000),
    "40,000 messages with short ones": (40_000, 20, 1400),
}
EVENTS = {
    "steering": {"hook_event_name": "PreCompact"},
    "the record and its report": {"hook_event_name": "SessionStart", "source": "compact"},
    "the handoff": {"hook_event_name": "replace"},
}


def main():
    print(f"median time from start to exit, of {RUNS} runs taken in turns")
    for name, size in LOGS.items():
        with tempfile.TemporaryDirectory() as folder:
            log = Path(folder, "log.jsonl")
            log.write_text("".join(f"{json.dumps(record)}\n" for record in agent_log(*size)))
            print(f"{log.stat().st_size / 1e6:.0f} MB: {name}")
            runs = [times(log, f"{name} {number}") for number in range(RUNS)]
        diff, *hooks = map(median, zip(*runs, strict=True))
        for what, hook in zip(EVENTS, hooks, strict=True):
            compare(f"  {what}", hook, "diff", diff, TARGET)


def times(log, session):
    about = {"transcript_path": str(log), "session_id": session}
    hooks = [seconds(hook_command("claude-code"), log, event | about) for event in EVENTS.values()]
    return [seconds([COMPACTDIFF, "diff", log], log, {}), *hooks]


def seconds(command, log, event):
    start = time.perf_counter()
    output = subprocess.check_output(command, input=json.dumps(event).encode(), cwd=log.parent)
    if b"Never edit" not in output:  # A hook that gives up says nothing, and is quick.
        sys.exit(f"{command[0]} gave no answer to {event}")
    return time.perf_counter() - start


if __name__ == "__main__":
    run(main)
