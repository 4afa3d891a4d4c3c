"""The check before each model call against LangChain's `trim_messages`, on the same 2,000 messages."""

import copy
import json
import tempfile
import time
from pathlib import Path
from statistics import median

from langchain_core.messages import convert_to_messages, trim_messages
from langchain_core.messages.utils import count_tokens_approximately

from benchmarks.timing import hold, run
from compactdiff import Compactor, Store

MESSAGES = 2000
CALLS = 15
STEP = 4
TARGET = 0.5
ROOMY, TIGHT = 10_000_000, 50_000


def main():
    plain = history(MESSAGES + CALLS * STEP)
    live = convert_to_messages(plain)

    def trim(messages):
        trim_messages(messages, max_tokens=TIGHT, token_counter=count_tokens_approximately)

    print(f"the check before a call, on {MESSAGES:,} messages that grow by {STEP}; median CPU milliseconds")
    cases = {
        "LangChain messages, never compacted": (live, ROOMY, list),
        "LangChain messages, compacted once": (live, TIGHT, list),
        "LangChain messages, fresh copies": (live, TIGHT, copy.deepcopy),
        "OpenAI dicts": (plain, TIGHT, list),
        "OpenAI dicts, parsed anew": (plain, TIGHT, lambda messages: json.loads(json.dumps(messages))),
    }
    with tempfile.TemporaryDirectory() as scratch, Store(Path(scratch, "store.db")) as store:
        for name, (messages, window, passed) in cases.items():
            check = Compactor(window, store=store, config={}).prepare
            # In turns, so that both meet the same load.
            pairs = zip(milliseconds(check, messages, passed), milliseconds(trim, live, list), strict=True)
            ours, peer = map(median, zip(*pairs, strict=True))
            hold(f"  {name}: {ours:.2f}; trim_messages: {peer:.2f}; ratio", ours / peer, at_most=TARGET)


def history(size):
    messages = []
    for n in range(size // STEP):
        function = {"name": "read", "arguments": json.dumps({"path": f"src/module_{n}.py"})}
        call = {"id": f"call_{n}", "type": "function", "function": function}
        output = "".join(f"def step_{n}_{line}(value): return value + {line}\n" for line in range(12))
        messages += [
            {"role": "user", "content": f"Check module {n} and tell me what it does."},
            {"role": "assistant", "content": "", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call["id"], "content": output},
            {"role": "assistant", "content": f"Module {n} holds twelve small functions that add a constant."},
        ]
    return messages


def milliseconds(check, messages, passed):
    """The first call reads the whole history, and is not timed."""
    check(messages[:MESSAGES])
    for call in range(1, CALLS + 1):
        given = passed(messages[: MESSAGES + call * STEP])
        start = time.process_time()
        check(given)
        yield 1000 * (time.process_time() - start)


if __name__ == "__main__":
    run(main)
