"""Full disks, missing folders, closed streams and other things that are not the input's fault."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import compactdiff
from compactdiff.cli import main
from compactdiff.cli.demo import SAMPLE
from compactdiff.config.loading import home_folder, load_settings
from compactdiff.render.json import render_json

from support import require, run


def shell(redirection, *arguments):
    command = ["sh", "-c", f'"$@" {redirection}', "sh", sys.executable, "-m", "compactdiff", *arguments]
    return subprocess.run(command, capture_output=True, encoding="utf-8", env=dict(os.environ))


@pytest.mark.parametrize(
    ("redirection", "log", "status", "said"),
    [
        (">&-", SAMPLE, 0, ""),
        ("<&-", "-", 2, "is empty"),
        (">/dev/full", SAMPLE, 2, "cannot write the output"),
        ("2>/dev/full", "missing", 2, ""),  # Not 1, which says that the gate failed.
        ("2>&-", "missing", 2, ""),
    ],
)
def test_a_closed_or_full_stream(redirection, log, status, said):
    require(Path("/dev/full").exists(), "needs /dev/full")
    done = shell(redirection, "diff", log)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (status, "", bool(said))
    assert said in done.stderr


def test_a_deleted_current_folder_matters_only_where_it_is_needed(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    tmp_path.rmdir()
    assert len(compactdiff.diff(SAMPLE).compactions) == 2
    monkeypatch.setattr("compactdiff.cli.output.discard", lambda stream: None)
    assert main(["diff"]) == 2
    assert "the current folder no longer exists" in capsys.readouterr().err


@pytest.mark.parametrize("command", ["doctor", "scan", "export"])
def test_a_user_without_a_home(command, monkeypatch):
    monkeypatch.delenv("HOME")
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    assert home_folder().is_absolute()
    assert main([command]) == 0


def test_a_full_disk_leaves_the_old_baseline(tmp_path):
    baseline = tmp_path / "baseline.json"
    run("audit", SAMPLE, "--save-baseline", baseline)
    old = baseline.read_bytes()
    audit = [sys.executable, "-m", "compactdiff", "audit", SAMPLE, "--save-baseline", baseline]
    done = subprocess.run(
        ["sh", "-c", 'ulimit -f 0; exec "$@"', "sh", *audit], capture_output=True, text=True
    )
    assert done.returncode == 2 and f"cannot write {baseline}" in done.stderr
    assert list(tmp_path.iterdir()) == [baseline] and baseline.read_bytes() == old


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_baseline_that_windows_saved_again(tmp_path, encoding):
    baseline = tmp_path / "baseline.json"
    run("audit", SAMPLE, "--save-baseline", baseline)
    baseline.write_text(baseline.read_text(encoding="utf-8"), encoding=encoding)
    assert run("audit", SAMPLE, "--baseline", baseline).returncode == 0


def test_a_pin_in_another_encoding_is_refused_and_breaks_nothing(tmp_path):
    done = run("pin", os.fsdecode("不要".encode("gbk")), cwd=tmp_path)
    assert done.returncode == 2 and "UTF-8" in done.stderr
    assert not list(tmp_path.iterdir())


def test_settings_may_hold_the_replacement_character(tmp_path):
    (tmp_path / "settings.toml").write_text('keep = ["Never print \ufffd"]', encoding="utf-8")
    assert load_settings(tmp_path / "settings.toml").keep == ("Never print \ufffd",)


def test_a_strategy_in_the_home_of_an_unknown_user(tmp_path):
    (tmp_path / "settings.toml").write_text('compact.strategy = "~no-such-user/a.py:B"')
    assert load_settings(tmp_path / "settings.toml").compact.strategy.endswith("~no-such-user/a.py:B")


def test_json_takes_half_an_emoji_and_a_file_name_that_is_not_utf8():
    assert json.loads(render_json({"\ud83d": ["caf\udce9"]})) == {"\ufffd": ["caf\ufffd"]}


def test_a_stream_that_never_ends(monkeypatch):
    require(Path("/dev/zero").exists(), "needs /dev/zero")
    monkeypatch.setattr("compactdiff.formats.decoding.MAX_BYTES", 10_000_000)
    with pytest.raises(compactdiff.InputError, match="is larger than"):
        compactdiff.diff("/dev/zero")


SCAN_FOR_EVER = """
import multiprocessing, os, signal, sys, time
from compactdiff.cli import main
from compactdiff.evaluate import scan

def read(paths, **options):
    if paths[0].name == "a":
        os.kill(*eval(sys.argv[1]))
    time.sleep(600)

multiprocessing.set_start_method("fork")
signal.signal(signal.SIGINT, signal.default_int_handler)
os.sched_getaffinity = lambda _: {0, 1}
scan._scan_files, scan._BATCH_BYTES = read, 0
sys.exit(main(["scan", "."]))
"""


@pytest.mark.parametrize(
    ("kill", "status", "said"),
    [("os.getppid(), signal.SIGINT", 130, ""), ("os.getpid(), signal.SIGKILL", 2, "lack of memory")],
)
def test_a_scan_that_is_interrupted_does_not_wait_for_its_workers(tmp_path, kill, status, said):
    for name in "abcdefgh":
        (tmp_path / name).touch()
    command = [sys.executable, "-c", SCAN_FOR_EVER, kill]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert (done.returncode, len(done.stderr.splitlines())) == (status, bool(said)) and said in done.stderr
