import subprocess
import sys

import pytest

from support import ROOT


@pytest.mark.parametrize(("seconds", "status"), [(1.9, 0), (2.1, 1)])
def test_a_benchmark_that_misses_a_target_fails_after_all_its_figures(seconds, status):
    program = f"""
from benchmarks.timing import compare, hold, run
run(lambda: (compare("ours", {seconds}, "theirs", 1, 2), hold("later", 5, at_least=5)))
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == status
    assert ("MISSED" in done.stdout) == bool(status) and "later 5.00 (at least 5: met)" in done.stdout
