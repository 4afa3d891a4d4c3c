"""What the benchmarks share."""

import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
LOGS = ROOT.parent / "shared/data/logs"
COMPACTDIFF = Path(sys.executable).with_name("compactdiff")

_missed = []


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    """The peak resident memory of the largest process."""
    cpu_seconds: float


def cost(*command, runs=5):
    """The best of several runs of a command, in a scratch HOME."""
    costs = []
    for _ in range(runs):
        with tempfile.TemporaryDirectory() as home:
            start = time.perf_counter()
            process = subprocess.Popen(
                command,
                cwd=home,
                env=os.environ | {"HOME": home},
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            if process.returncode:
                sys.exit(f"{' '.join(map(str, command))} exited with {process.returncode}")
            seconds = time.perf_counter() - start
            costs.append(Cost(seconds, usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime))
    return min(costs)


def peer(package):
    """The bin folder of an environment of its own that has this package."""
    environment = ROOT / f".venv-bench-{package}"
    if not (environment / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run([environment / "bin/pip", "install", "--quiet", package], check=True)
        (environment / "ready").touch()
    return environment / "bin"


def stay_on_one_core():
    """Each core's speed drifts by itself, so CPU times are compared on one. Child processes keep to it."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def compare(what, ours, peer_name, theirs, target):
    hold(f"{what}: {ours:.3f} s; {peer_name}: {theirs:.3f} s; ratio", ours / theirs, at_most=target)


def hold(what, figure, *, at_most=math.inf, at_least=-math.inf):
    """Print a figure beside its target. A miss fails the benchmark, once all its figures are out."""
    is_met = at_least <= figure <= at_most
    target = f"at most {at_most}" if at_most < math.inf else f"at least {at_least}"
    print(f"{what} {figure:.2f} ({target}: {'met' if is_met else 'MISSED'})", flush=True)
    if not is_met:
        _missed.append(what.strip())


def run(benchmark):
    benchmark()
    sys.exit(f"missed: {len(_missed)} of its targets" if _missed else 0)
