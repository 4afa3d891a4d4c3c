"""What an agent went on to need, as kept by compactdiff, LangChain's `trim_messages` and headroom.

The conversations and the scorer are those of the folder of scored sets beside the checkout.
"""

import re
import runpy
from pathlib import Path

from langchain_core.messages import convert_to_messages, trim_messages

from benchmarks.compaction_speed import headroom
from benchmarks.timing import hold, run

SHARED = Path(__file__).parents[2] / "shared"
CONVERSATIONS = str(SHARED / "data" / "hindsight" / "coding.jsonl.gz")
RATIOS = (10, 30)
LEAST_AT_TEN = {"names": 80, "lines": 55, "user": 90, "thread": 100}
OTHER_NAME = re.compile(
    r"(?<![\w./-])(?:--[a-z][a-z-]{2,}|[a-z]+(?:-[a-z]+)+|[a-z]{2,}(?:\.[a-z]{2,})+|[A-Z]{5,})(?![\w/-])"
)


def other_names(source):
    """Kinds of name that the scorer leaves out: flags, hyphenated and dotted names, and plain constants."""
    return set(OTHER_NAME.findall(source))


def share_of_other_names(scorer, compactor, ratio):
    """The scorer's own functions look `names` up among their globals."""
    names = scorer["score"].__globals__
    usual, names["names"] = names["names"], other_names
    try:
        return scorer["score"](compactor, list(scorer["cases"]([CONVERSATIONS], ratio)))["names"]
    finally:
        names["names"] = usual


def trimmer(tokens):
    """With the scorer's own count, and starting where a provider allows."""

    def trim(messages, budget):
        converted = convert_to_messages(messages)
        originals = {id(new): old for new, old in zip(converted, messages, strict=True)}
        kept = trim_messages(
            converted,
            max_tokens=budget,
            token_counter=lambda some: tokens([originals[id(message)] for message in some]),
            include_system=True,
            start_on=("human", "ai"),
        )
        return [originals[id(message)] for message in kept]

    return trim


def main():
    if not SHARED.is_dir():
        print("skipped, as it needs the scored sets in ../shared")
        return
    scorer = runpy.run_path(str(SHARED / "tools" / "hindsight.py"))
    score, tokens = scorer["score"], scorer["tokens"]
    for ratio in RATIOS:
        cases = list(scorer["cases"]([CONVERSATIONS], ratio))
        given = [{"messages": case["messages"], "budget": case["budget"]} for case in cases]
        with headroom() as compress:
            compressed = [compress(case)["messages"] for case in given]
        trim = trimmer(tokens)
        compactors = {
            "compactdiff": scorer["product"],
            "trim_messages": trim,
            "headroom": replay(compressed, lambda messages, budget: messages),
            # It does not hold to a budget, so it is also scored with the rest cut for it.
            "headroom, then trim_messages": replay(compressed, trim),
        }
        print(f"Hindsight at ratio {ratio}")
        scores = {name: score(compactor, cases) for name, compactor in compactors.items()}
        for name, figures in scores.items():
            print(f"  {name}: {figures}", flush=True)
        for figure, least in LEAST_AT_TEN.items() if ratio == 10 else ():
            hold(f"  compactdiff, {figure}:", scores["compactdiff"][figure], at_least=least)
        for fault in ("over", "broken"):
            hold(f"  compactdiff, {fault}:", scores["compactdiff"][fault], at_most=0)
        for name in ("compactdiff", "trim_messages"):
            print(f"  {name}, other names: {share_of_other_names(scorer, compactors[name], ratio)}")


def replay(results, finish):
    """A compactor that gives these results in turn."""
    waiting = iter(results)
    return lambda messages, budget: finish(next(waiting), budget)


if __name__ == "__main__":
    run(main)
