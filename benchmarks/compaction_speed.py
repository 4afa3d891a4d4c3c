"""CPU time of one compaction of 200 to 20,000 short messages and of real sessions, beside headroom's."""

import gzip
import json
import os
import random
import subprocess
import tempfile
import time
from itertools import islice
from pathlib import Path
from statistics import median

import compactdiff
from benchmarks.timing import LOGS, compare, hold, peer, run

CONVERSATIONS = LOGS.parent / "hindsight/coding.jsonl.gz"
RUNS, TARGET = 4, 2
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


def headroom(cases):
    """For each case, its messages and the CPU seconds taken."""
    with tempfile.TemporaryDirectory() as folder:
        given, taken = Path(folder, "cases.json"), Path(folder, "results.json")
        given.write_text(json.dumps(cases), encoding="utf-8")
        command = [
            peer("headroom-ai") / "python",
            "-P",
            Path(__file__).with_name("headroom_peer.py"),
            given,
            taken,
        ]
        subprocess.run(command, check=True, capture_output=True, env={**os.environ, "HOME": folder})
        return json.loads(taken.read_text(encoding="utf-8"))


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


def main():
    print("One compaction to a tenth, in CPU time")
    best = {}
    for size in (200, 2_000, 20_000):
        # The best of several runs leaves out the first, which loads the tokenizer.
        cases = [{"messages": history(size, size + seed), "budget": size * 4} for seed in range(RUNS)]
        best[size], theirs = min(map(seconds, cases)), min(result["seconds"] for result in headroom(cases))
        compare(f"  {size:,} messages", best[size], "headroom", theirs, TARGET if size < 20_000 else 1)
    hold("  20,000 against 2,000 messages: ratio", best[20_000] / best[2_000], at_most=12)
    if not CONVERSATIONS.exists():
        print("  real sessions: skipped, as they need ../shared")
        return
    cases = real_cases()
    ours, theirs = median(map(seconds, cases)), median(result["seconds"] for result in headroom(cases))
    compare(f"  the median of {len(cases)} real sessions", ours, "headroom", theirs, TARGET)


if __name__ == "__main__":
    run(main)
