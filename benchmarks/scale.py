"""CPU time and peak memory at the usual size and at ten times that: python -m benchmarks.scale [CASE ...]"""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from itertools import count
from pathlib import Path
from random import Random
from statistics import fmean

from benchmarks.timing import COMPACTDIFF, hold, run, stay_on_one_core

GROWTH = 10
MOST_TIME, MOST_MEMORY = 10.5, 8
WORDS = ["invoice", "ledger", "parser", "export", "schema", "refund", "tenant", "report", "cache", "queue"]
COMMANDS = {
    "diff": ["diff", "log"],
    "diff --format json": ["diff", "log", "--format", "json"],
    "recall": ["recall", "refund ledger", "log"],
    "show": ["show", "log", "--side", "before", "--format", "json"],
    "scan": ["scan", "."],
}


class Talk:
    """The texts of a coding session, each different, so that no cache flatters the result."""

    def __init__(self):
        self.random = Random(0)

    def name(self):
        return "_".join(self.random.sample(WORDS, 2)) + str(self.random.randrange(10_000))

    def asked(self):
        return f"Please fix the failing test of {self.name()}. Never edit {self.name()}.sql, it is generated."

    def said(self):
        return f"The cause is in `{self.name()}`, which waits {self.random.randrange(999)} ms. I will look."

    def code(self, size):
        lines = (f"{n:6}\t    {self.name()} = load(rows, limit={n})\n" for n in range(size // 56 + 1))
        return "".join(lines)

    def summary(self):
        return "Summary of the earlier conversation:\n" + "\n".join(f"- {self.said()}" for _ in range(40))


def agent_log(messages, compactions, result_size=200, largest=0):
    """A Claude Code log, with a message of the user's among every fifty."""
    talk, numbers = Talk(), count(1)

    def record(role, content=None, **fields):
        n = next(numbers)
        message = {"id": f"m{n}", "role": role, "content": content}
        ids = {"uuid": f"r{n}", "parentUuid": f"r{n - 1}", "logicalParentUuid": f"r{n - 1}", "sessionId": "s"}
        return {"type": role, "message": message} | ids | fields

    for _ in range(compactions):
        for step in range(messages // compactions // 2):
            if step % 25 == 0:
                yield record("user", talk.asked())
            call = {"id": talk.name(), "name": "Read", "input": {"file_path": f"src/{talk.name()}.py"}}
            yield record("assistant", [{"type": "text", "text": talk.said()}, {"type": "tool_use"} | call])
            result = talk.code(largest if largest and not step else result_size)
            yield record("user", [{"type": "tool_result", "tool_use_id": call["id"], "content": result}])
        yield record("system", subtype="compact_boundary", parentUuid=None)
        yield record("user", talk.summary(), isCompactSummary=True)


def sliding_window(trims, window=20):
    talk, messages = Talk(), []
    for _ in range(trims + window // 2):
        messages = [*messages[2 - window :], {"role": "user", "content": talk.asked()}]
        yield {"model": "m", "messages": [{"role": "system", "content": "You write code."}, *messages]}
        messages.append({"role": "assistant", "content": talk.said()})


CASES = {
    "bytes": ("a 500 MB log", lambda n: agent_log(4_000 * n, 5 * n, result_size=24_000)),
    "messages": ("200,000 messages", lambda n: agent_log(20_000 * n, 2)),
    "compactions": ("100 compactions", lambda n: agent_log(3_000 * n, 10 * n)),
    "message": ("one 50 MB message", lambda n: agent_log(50, 1, largest=5_000_000 * n)),
    "trims": ("2,000 sliding-window trims", lambda n: sliding_window(200 * n)),
}


def cost(arguments, folder):
    """CPU seconds and peak megabytes."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([COMPACTDIFF, *arguments], cwd=folder, **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"compactdiff {' '.join(arguments)} exited with {process.returncode}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def write_log(case, size, folder):
    with Path(folder, "log").open("w") as log:
        log.writelines(f"{json.dumps(record)}\n" for record in CASES[case][1](size))


def costs(arguments, small, large):
    """The machine's speed drifts, so the small log is timed again and again while the large one is."""
    with ThreadPoolExecutor(1) as beside:
        once, runs = beside.submit(cost, arguments, large), [cost(arguments, small)]
        while not once.done():
            runs.append(cost(arguments, small))
    return map(fmean, zip(*runs, strict=True)), once.result()


def main():
    stay_on_one_core()
    for case in sys.argv[1:] or CASES:
        print(f"A tenth of {CASES[case][0]}, and all of it", flush=True)
        with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
            # A command's peak memory starts at that of its parent, so other processes write the logs.
            with ProcessPoolExecutor(2) as writers:
                list(writers.map(write_log, (case, case), (1, GROWTH), (small, large)))
            for name, arguments in COMMANDS.items():
                (time, memory), (more_time, more_memory) = costs(arguments, small, large)
                what = f"  {name}: {time:.1f} s to {more_time:.1f} s; ratio"
                hold(what, more_time / time, at_most=MOST_TIME)
                what = f"  {name}: {memory:.0f} MB to {more_memory:.0f} MB; ratio"
                hold(what, more_memory / memory, at_most=MOST_MEMORY)


if __name__ == "__main__":
    run(main)
