"""A search of 500 MB of indexed logs, against a bare `json.loads` pass over them."""

import gzip
import json
import os
import re
import statistics
import tempfile
import time
from itertools import count
from pathlib import Path

from benchmarks.timing import LOGS, compare, run
from compactdiff.audit.log_index import LogIndex

SIZE, TARGET = 500e6, 0.1
QUERIES = [
    "misnomer",
    "I told you",
    "tests failing",
    "file",
    "the",
    "user_id",
    "why did we decide not to run the migration in the same commit as the tests?",
]
_UUID_START = re.compile(rb"[0-9a-f]{4}(?=[0-9a-f]{4}-[0-9a-f]{4}-)")


def write_logs(folder):
    """The public logs, over and over. Each copy has ids of its own, or it would be searched only once."""
    public = [*LOGS.rglob("*.jsonl"), *(LOGS.parent / "sessions").glob("*.jsonl.gz")]
    size, copies = 0, ((copy, log) for copy in count() for log in sorted(public))
    while size < SIZE:
        copy, log = next(copies)
        data = gzip.decompress(log.read_bytes()) if log.suffix == ".gz" else log.read_bytes()
        path = folder / f"{copy}-{log.name}".removesuffix(".gz")
        size += path.write_bytes(_UUID_START.sub(b"%04x" % copy, data))
    return sorted(folder.iterdir())


def bare_pass(logs):
    for log in logs:
        with log.open(encoding="utf-8") as lines:
            for line in lines:
                try:  # noqa: SIM105
                    json.loads(line)
                except ValueError:
                    pass


def seconds(work, runs=5):
    """The median CPU time."""
    times = []
    for _ in range(runs):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return statistics.median(times)


def main():
    if not LOGS.is_dir():
        print("skipped, as it needs the public logs in ../shared")
        return
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as home:
        os.environ["COMPACTDIFF_HOME"] = home
        logs = write_logs(Path(folder))
        first = seconds(lambda: LogIndex().update(logs), runs=1)
        size = sum(path.stat().st_size for path in Path(home).rglob("*") if path.is_file())
        print(f"indexing {len(logs)} logs: {first:.0f} s, for an index of {size / 1e6:.0f} MB")

        def updated():
            """Every search pays for a new index, and for its look at each log."""
            index = LogIndex()
            index.update(logs)
            return index

        times = []
        for query in QUERIES:
            listing = seconds(lambda query=query: updated().search(query))
            recalling = seconds(lambda query=query: updated().recall(query, None, top=5))
            matches = updated().search(query).count
            print(f"  {query[:24]:24} {matches:7,} with every word {listing:.3f} s; recall {recalling:.3f} s")
            times.append((listing, recalling))
        searching, recalling = map(max, zip(*times, strict=True))
        bare = seconds(lambda: bare_pass(logs), runs=3)
        compare("the slowest search", searching, "json.loads", bare, TARGET)
        print(f"the slowest recall, were all the logs one project's: ratio {recalling / bare:.2f}")


if __name__ == "__main__":
    run(main)
