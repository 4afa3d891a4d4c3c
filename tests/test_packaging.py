import subprocess
import sys
import zipfile

from support import ROOT


def test_the_wheel_runs_outside_the_checkout(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    [wheel] = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
    assert (tmp_path / "compactdiff/py.typed").exists()
    # `-m` looks in the current folder first, so this runs the wheel's copy.
    demo = subprocess.run(
        [sys.executable, "-m", "compactdiff", "demo"], cwd=tmp_path, capture_output=True, text=True
    )
    assert str(tmp_path) in demo.stderr and "lost in compaction 2" in " ".join(demo.stdout.split())
