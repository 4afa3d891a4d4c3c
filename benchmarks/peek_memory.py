"""Peak memory and CPU time of `compactdiff peek` on a 1 GB log and a 1,000-page PDF, made for the run."""

import os
import random
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.timing import hold, run

LOG_BYTES = 1024**3
PAGES = 1000
LIMIT_MB = 200
NEEDLE = "zeppelin"
WORDS = ("harbour", "berth", "crane", "cargo", "tide", "pilot", "vessel", "draught", "quay", "manifest")


def write_log(path):
    lines = (
        f"2031-03-04T10:{n // 60 % 60:02}:{n % 60:02}Z {'INFO' if n % 997 else 'ERROR'} [worker-{n % 8}] "
        f"{WORDS[n % 10]} request {n * 2654435761:x} took {n % 300}ms\n"
        for n in range(100_000)
    )
    block = "".join(lines).encode()
    with path.open("wb") as file:
        while file.tell() < LOG_BYTES:
            file.write(block)
        file.write(f"2031-03-04T11:00:00Z FATAL {NEEDLE}\n".encode())


def write_pdf(path):
    """Each page has 45 lines, and a picture of its own that does not compress."""
    from PIL import Image
    from reportlab import rl_config
    from reportlab.lib.utils import ImageReader
    from reportlab.pdfgen.canvas import Canvas

    rl_config.useA85 = False
    chance, canvas = random.Random(0), Canvas(str(path))
    for page in range(1, PAGES + 1):
        canvas.drawImage(
            ImageReader(Image.frombytes("L", (500, 500), chance.randbytes(250_000))), 50, 20, 80, 80
        )
        for line in range(45):
            canvas.drawString(50, 800 - 15 * line, " ".join(chance.choices(WORDS, k=12)))
        canvas.drawString(300, 30, NEEDLE if page == PAGES else str(page))
        canvas.showPage()
    canvas.save()


def measure(path, arguments, expected):
    command = [sys.executable, "-m", "compactdiff", "peek", str(path), *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status or expected not in output:
        raise SystemExit(f"{' '.join(command)} did not show {expected!r}")
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return megabytes, usage.ru_utime + usage.ru_stime


def main():
    print("peek: CPU time and peak memory of the whole command")
    for name, write, on_card in ("big.log", write_log, NEEDLE), ("big.pdf", write_pdf, f"{PAGES:,} pages"):
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, name)
            # A child starts with its parent's peak, so the parent must stay small.
            with ProcessPoolExecutor(1) as maker:
                maker.submit(write, path).result()
            for label, arguments, expected in (
                ("card", [], on_card),
                ("keyword", ["--keyword", NEEDLE], NEEDLE),
            ):
                megabytes, seconds = measure(path, arguments, expected)
                size = path.stat().st_size / 1e6
                hold(f"  {name}, {size:,.0f} MB, {label}: {seconds:.1f} s; MB:", megabytes, at_most=LIMIT_MB)


if __name__ == "__main__":
    run(main)
