import json
import re
import shlex
import shutil
import sys

from compactdiff.cli.demo import SAMPLE
from compactdiff.context.tokens import count_text

from support import assistant, run, user, write_jsonl


def test_it_tells_the_whole_session_from_its_originals():
    result = run("handoff", SAMPLE)
    assert result.stdout.startswith("[compactdiff handoff v2]")
    assert "- User, turn 1: “Never touch billing.sql, finance owns it.”" in result.stdout
    assert "This session is being continued" not in result.stdout
    assert result.stderr == ""


def test_it_keeps_to_its_budget_or_says_why_not():
    assert count_text(run("handoff", SAMPLE, "--budget", 200).stdout) <= 200
    result = run("handoff", SAMPLE, "--budget", 5)
    assert (result.returncode, result.stdout) == (2, "")
    assert "raise --budget" in result.stderr


def test_with_no_argument_it_takes_the_folders_newest_session_compacted_or_not(home, tmp_path):
    records = [
        json.loads(line) | {"cwd": str(tmp_path)} for line in SAMPLE.read_text("utf-8").splitlines()[:4]
    ]
    write_jsonl(home / ".claude/projects" / re.sub(r"[\W_]", "-", str(tmp_path)) / "first.jsonl", records)
    result = run("handoff", cwd=tmp_path)
    assert "billing.sql" in result.stdout
    assert "first.jsonl" in result.stderr
    shutil.rmtree(home / ".claude")
    assert "no agent has a session for" in run("handoff", cwd=tmp_path).stderr


def test_a_request_still_in_hand_is_told_as_such(tmp_path):
    path = write_jsonl(
        tmp_path / "chat.jsonl", [user("Name a tree."), assistant("Oak."), user("And a bird?")]
    )
    assert run("handoff", path).stdout.endswith("## In progress\n- Turn 2, user: “And a bird?”\n")


def test_a_command_can_be_its_model(monkeypatch):
    monkeypatch.setenv(
        "COMPACTDIFF_MODEL_COMMAND", shlex.join([sys.executable, "-c", "print('Invoices moved.')"])
    )
    assert "\n> Invoices moved.\n" in run("handoff", SAMPLE).stdout
    monkeypatch.setenv("COMPACTDIFF_MODEL_COMMAND", shlex.join([sys.executable, "-c", "exit('no log-in')"]))
    result = run("handoff", SAMPLE)
    assert "billing.sql" in result.stdout
    assert "no log-in" in result.stderr
