"""`--help`, `diff` and `scan`, from start to exit."""

import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import COMPACTDIFF, LOGS, compare, cost, peer, run

BARE_PASS = """
import json, pathlib, sys
for path in pathlib.Path(sys.argv[1]).rglob("*.jsonl"):
    for line in path.open(encoding="utf-8"):
        try: json.loads(line)
        except ValueError: pass
"""


def main():
    empty = cost(sys.executable, "-c", "pass", runs=20)
    compare("--help", cost(COMPACTDIFF, "--help", runs=20).seconds, "empty interpreter", empty.seconds, 6)
    if not LOGS.is_dir():
        print("diff and scan: skipped, as they need the public logs in ../shared")
        return

    by_size = sorted(LOGS.glob("claude-code/*.jsonl"), key=lambda log: log.stat().st_size)
    against_a_converter(LOGS / "claude-code/cc-2.1.19-auto-and-manual.jsonl", target=0.35)
    against_a_converter(by_size[len(by_size) // 2], target=1)

    with tempfile.TemporaryDirectory() as folder:
        logs = list(LOGS.rglob("*.jsonl"))
        size, copies = sum(log.stat().st_size for log in logs), 0
        while copies * size < 150e6:
            copies += 1
            Path(folder, str(copies)).mkdir()
            for log in logs:
                shutil.copy(log, Path(folder, str(copies)))
        whole, one = (
            cost(COMPACTDIFF, "scan", folder, runs=3),
            cost(COMPACTDIFF, "scan", f"{folder}/1", runs=1),
        )
        bare = cost(sys.executable, "-c", BARE_PASS, folder, runs=3)
        compare(f"scan of {copies * size / 1e6:.0f} MB", whole.seconds, "json.loads", bare.seconds, 10)
        print(f"scan's memory: {whole.megabytes:.0f} MB; on 1/{copies} of the folder: {one.megabytes:.0f} MB")


def against_a_converter(path, target):
    with tempfile.TemporaryDirectory() as folder:
        log, what = shutil.copy(path, folder), f"diff of {path.stat().st_size / 1e6:.1f} MB"
        converter = peer("claude-code-log") / "claude-code-log"
        commands = (COMPACTDIFF, "diff", log), (converter, log, "--no-cache", "--output", "log.html")
        # In turns, so that both meet the same load.
        runs = list(zip(*([cost(*command, runs=1) for command in commands] for _ in range(9)), strict=True))
    ours, theirs = (statistics.median(each.seconds for each in costs) for costs in runs)
    compare(what, ours, "claude-code-log", theirs, target)
    ours, theirs = (statistics.median(each.cpu_seconds for each in costs) for costs in runs)
    print(f"  in CPU time, over all cores: {ours:.3f} s against {theirs:.3f} s; ratio {ours / theirs:.2f}")


if __name__ == "__main__":
    run(main)
