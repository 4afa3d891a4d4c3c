"""Run every benchmark, or those named: python -m benchmarks [NAME ...]

It exits with 1 if any misses a target.
"""

import compileall
import os
import subprocess
import sys
import tempfile
from pathlib import Path

FOLDER = Path(__file__).parent
ALL = [
    "commands",
    "per_call_check",
    "compaction_speed",
    "watch_overhead",
    "proxy",
    "idle_hook",
    "long_log_hook",
    "report_page",
    "select_index",
    "log_search",
    "peek_memory",
    "scale",
    "hindsight_peers",
    "filter_savings",
]

# An installed wheel has its bytecode, as the peers do; a checkout may not.
compileall.compile_dir(FOLDER.parent / "src", quiet=1)
failed = []
for name in sys.argv[1:] or ALL:
    print(f"\n== {name}", flush=True)
    # Each has its own process and store, so that none warms a cache for another.
    with tempfile.TemporaryDirectory() as home:
        program = f"from benchmarks import timing, {name}; timing.run({name}.main)"
        command = [sys.executable, "-c", program]
        if subprocess.run(command, env=os.environ | {"COMPACTDIFF_HOME": home}).returncode:
            failed.append(name)
sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
