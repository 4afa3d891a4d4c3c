"""CPU time of one compaction of 200 to 20,000 short messages and of real sessions, beside headroom's."""

import gzip
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from statistics import median

import compactdiff
from benchmarks.timing import LOGS, compare, hold, peer, run, stay_on_one_core

CONVERSATIONS = LOGS.parent / "hindsight/coding.jsonl.gz"
RUNS, TARGET = 11, 2
SUBJECTS = [
    "invoice",
    "shipment",
    "warehouse",
    "supplier",
    "ledger",
    "refund",
    "contract",
    "payment",
    "order",
]


def history(size, seed):
    """Turns of request, call, result and answer, about 40 tokens a message, no two alike."""
    chance = random.Random(seed)
    messages = [{"role": "system", "content": "You are an operations assistant."}]
    for turn in range(size // 4):
        a, b, c = chance.sample(SUBJECTS, 3)
        number, units = chance.randrange(10**5), chance.randrange(10**5)
        call = {"name": "lookup", "arguments": json.dumps({"query": f"{a} {b} {number}"})}
        request = (
            f"Please look up the {a} for {b} number {number} and tell me whether the {c} has changed since "
            f"last week. I need it for meeting {units} with the {a} team."
        )
        result = (
            f"Record {number}: the {a} of this {b} was reviewed on day {turn}. The {c} stands at {units} "
            "units, and nothing else in the file has been changed by the people who look after it."
        )
        answer = (
            f"The {c} of {b} {number} has not changed since last week. It was reviewed recently, and the {a} "
            "is in good order, so you can use the same figure in the meeting."
        )
        messages += [
            {"role": "user", "content": request},
            {"role": "assistant", "tool_calls": [{"id": f"c{turn}", "type": "function", "function": call}]},
            {"role": "tool", "tool_call_id": f"c{turn}", "content": result},
            {"role": "assistant", "content": answer},
        ]
    return messages


@contextmanager
def headroom():
    """Gives a function from a case to its compressed messages and the CPU seconds taken."""
    command = [peer("headroom-ai") / "python", "-P", Path(__file__).with_name("headroom_peer.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with (
        tempfile.TemporaryDirectory() as home,
        subprocess.Popen(command, env={**os.environ, "HOME": home}, **pipes) as process,
    ):

        def compress(case):
            print(json.dumps(case), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline() or sys.exit("headroom stopped before it answered"))

        yield compress


def seconds(case):
    started = time.process_time()
    compactdiff.compact(case["messages"], budget=case["budget"])
    return time.process_time() - started


def real_cases():
    """Coding sessions as they stood before an agent compacted them, to a tenth."""
    with gzip.open(CONVERSATIONS, "rt", encoding="utf-8") as lines:
        sessions = [json.loads(line)["messages"] for line in islice(lines, 0, None, 7)]
    return [
        {"messages": messages, "budget": compactdiff.compact(messages, budget=10**9).tokens_before // 10}
        for messages in sessions
    ]


def in_turns(compress, cases):
    """The median seconds of each, taken in turns so that both meet the same load."""
    pairs = [(seconds(case), compress(case)["seconds"]) for case in cases]
    return map(median, zip(*pairs, strict=True))


def main():
    print("One compaction to a tenth, in CPU time")
    stay_on_one_core()
    with headroom() as compress:
        in_turns(compress, [{"messages": history(200, 0), "budget": 800}])  # Each loads its tokenizer.
        taken = {}
        for size in (200, 2_000, 20_000):
            cases = ({"messages": history(size, size + seed), "budget": size * 4} for seed in range(RUNS))
            taken[size], theirs = in_turns(compress, cases)
            compare(f"  {size:,} messages", taken[size], "headroom", theirs, TARGET if size < 20_000 else 1)
        hold("  20,000 against 2,000 messages: ratio", taken[20_000] / taken[2_000], at_most=12)
        if not CONVERSATIONS.exists():
            print("  real sessions: skipped, as they need ../shared")
            return
        ours, theirs = in_turns(compress, cases := real_cases())
        compare(f"  the median of {len(cases)} real sessions", ours, "headroom", theirs, TARGET)


if __name__ == "__main__":
    run(main)
