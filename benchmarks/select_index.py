"""A repeated `select` against the first, on 2,000 files of Python's library and installed packages."""

import os
import resource
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from itertools import chain, islice
from pathlib import Path
from statistics import median

from benchmarks.timing import hold, run

FILES = 2000
FIRST = "how are cookies parsed from a header"
LATER = (FIRST, "ThreadPoolExecutor", "return the value of an object", "retry when the connection times out")


def main():
    with tempfile.TemporaryDirectory() as scratch:
        repository, home = Path(scratch, "repository"), Path(scratch, "home")
        files = fill(repository)
        first = seconds(FIRST, repository, home)
        repeated = [seconds(query, repository, home) for query in LATER]
        for path in files[:: len(files) // 10]:
            path.write_bytes(path.read_bytes() + b"\n# changed\n")
        after_edits = seconds(FIRST, repository, home)
        print(f"select on {len(files):,} files, {megabytes(files)}; CPU seconds of the whole command")
        print(f"  first: {first:.2f}, leaving an index of {megabytes(home.rglob('*.sqlite'))}")
        print(f"  repeated, median: {median(repeated):.2f} ({first / median(repeated):.0f} times faster)")
        hold(f"  repeated, slowest: {max(repeated):.2f}; times faster:", first / max(repeated), at_least=5)
        print(f"  after 10 files changed: {after_edits:.2f} ({first / after_edits:.0f} times faster)")


def fill(repository):
    library, packages = (Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib"))
    sources = chain(
        ((library, path) for path in sorted(library.rglob("*.py")) if "site-packages" not in path.parts),
        ((packages, path) for path in sorted(packages.rglob("*.py"))),
    )
    copies = []
    for root, path in islice(sources, FILES):
        copy = repository / root.name / path.relative_to(root)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copies.append(shutil.copy2(path, copy))
    return copies


def seconds(query, repository, home):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "compactdiff", "select", query, repository]
    subprocess.run(command, env=os.environ | {"COMPACTDIFF_HOME": str(home)}, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def megabytes(paths):
    return f"{sum(path.stat().st_size for path in paths) / 1e6:.0f} MB"


if __name__ == "__main__":
    run(main)
