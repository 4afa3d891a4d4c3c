"""Sessions of a project where Claude Code keeps them, and commands run in it without a new process."""

import re
from pathlib import Path

import pytest
from sample_session import Log

from compactdiff.cli import run_command

from support import write_jsonl

COMPACTED = object()


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = tmp_path / "shop"
    (folder / ".git").mkdir(parents=True)
    (folder / "src").mkdir()
    monkeypatch.chdir(folder / "src")
    return folder


@pytest.fixture
def command(capsys):
    def run(name, *words):
        run_command(name, list(map(str, words)))
        return capsys.readouterr()

    return run


def write_session(project, day, *turns, name=None):
    """Each turn is the user's words, a pair of those and the reply, or COMPACTED."""
    log, name = Log(), name or f"day-{day}"
    for turn in turns:
        if turn is COMPACTED:
            log.compact("auto", "Some work was done.")
        else:
            said, reply = (turn, "Done.") if isinstance(turn, str) else turn
            log.user(said)
            log.assistant(reply)
    for record in log.records:
        time = record["timestamp"].replace("03-09", f"03-{day:02}")
        record.update(sessionId=name, cwd=str(project), timestamp=time)
    folder = Path.home() / ".claude/projects" / re.sub(r"[\W_]", "-", str(project))
    return write_jsonl(folder / f"{name}.jsonl", log.records)
