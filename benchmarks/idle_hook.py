"""A hook with nothing to do, against an empty interpreter's start."""

import json
import resource
import subprocess
import sys
from statistics import median

from benchmarks.timing import compare, run
from compactdiff.integrations.hooks.installing import hook_command

RUNS, TARGET = 40, 2
LONG_REQUEST = {"messages": [{"role": "user", "content": "Which shelf holds the atlases? " * 20}] * 500}
IDLE = {
    "claude-code": {
        "hook_event_name": "PostToolUse",
        "tool_response": {"stdout": "a line of output\n" * 1000},
    },
    "codex": {"hook_event_name": "SessionStart", "source": "startup"},
    "gemini-cli": {"hook_event_name": "BeforeModel", "llm_request": LONG_REQUEST},
}


def main():
    print(f"median CPU time of {RUNS} runs, taken in turns with `python -c pass`")
    for agent, event in IDLE.items():
        payload = json.dumps(event | {"session_id": "idle"}).encode()
        empty_command = [sys.executable, "-c", "pass"]
        runs = [(seconds(hook_command(agent), payload), seconds(empty_command, b"")) for _ in range(RUNS)]
        hook, empty = map(median, zip(*runs, strict=True))
        compare(f"{agent} {event['hook_event_name']}", hook, "empty", empty, TARGET)


def seconds(command, payload):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, input=payload, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


if __name__ == "__main__":
    run(main)
