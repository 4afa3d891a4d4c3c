"""A hook lets the agent go on, whatever happens, and costs little when it has nothing to do."""

import json
import os
import shutil
import subprocess

import pytest
from hook_calls import added, run_hook

from compactdiff.cli.demo import SAMPLE
from compactdiff.formats.agents.gemini_cli import ACKNOWLEDGEMENT
from compactdiff.integrations.hooks import state
from compactdiff.integrations.hooks.installing import hook_command

from support import run

COMPACTED = {"hook_event_name": "SessionStart", "source": "compact", "session_id": "s"}


@pytest.mark.parametrize(
    ("agent", "payload"),
    [
        ("claude-code", b""),
        ("codex", b"\xff{"),
        ("pi", b"[1]"),
        ("gemini-cli", {"hook_event_name": "BeforeModel", "llm_request": ACKNOWLEDGEMENT}),
        ("codex", COMPACTED | {"transcript_path": "gone.jsonl", "cwd": "\0"}),
        ("unheard-of", {}),
    ],
)
def test_a_bad_event_leaves_only_a_trace(agent, payload, tmp_path):
    result = run_hook(agent, payload, cwd=tmp_path)
    assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")
    assert state.last_failure()["agent"] == agent


def test_a_hang_ends_at_the_time_limit_and_doctor_says_so(monkeypatch):
    monkeypatch.setenv("COMPACTDIFF_HOOK_TIMEOUT", "0.1")
    with subprocess.Popen(hook_command("codex"), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as hook:
        assert (hook.wait(30), hook.stdout.read()) == (0, b"")
    line = run("doctor").stdout.splitlines()[-1]
    assert "the hook for Codex" in line and line.endswith("it took more than 0.1 seconds")


def test_a_home_that_cannot_be_written_does_not_stop_the_reminder(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("COMPACTDIFF_HOME", str(tmp_path / "file"))
    result = run_hook("claude-code", COMPACTED | {"transcript_path": SAMPLE}, cwd=tmp_path)
    assert result.returncode == 0 and "billing.sql" in added(json.loads(result.stdout))


def test_the_projects_own_modules_are_not_imported(tmp_path, monkeypatch):
    (tmp_path / "json.py").write_text("print('the project ran')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert run_hook("codex", {}, cwd=tmp_path).stdout == b""


def test_a_missing_python_does_not_block_the_agent(tmp_path, home):
    run("hook", "install", "gemini-cli")
    [group] = json.loads((home / ".gemini/settings.json").read_text())["hooks"]["BeforeModel"]
    command = f"/gone{group['hooks'][0]['command']}"
    assert subprocess.run([shutil.which("sh"), "-c", command], capture_output=True).returncode == 0


@pytest.mark.parametrize(("agent", "event"), [("claude-code", "PostToolUse"), ("gemini-cli", "BeforeModel")])
def test_an_idle_hook_imports_and_writes_nothing_more(agent, event, home):
    def imported(*arguments):
        payload = json.dumps({"hook_event_name": event, "llm_request": {"messages": []}})
        command = [python, "-X", "importtime", *arguments]
        result = subprocess.run(command, input=payload, capture_output=True, text=True)
        return {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}

    python, *arguments = hook_command(agent)
    extra = imported(*arguments) - imported("-c", "import gc, json, runpy, zlib")
    assert {name.partition(".")[0] for name in extra} == {"compactdiff"}
    assert list(home.iterdir()) == []


def test_state_is_private_and_old_state_is_removed(home):
    state.put("old", "text")
    [old] = home.rglob("old")
    assert old.stat().st_mode & 0o077 == 0
    os.utime(old, (0, 0))
    state.put("new", "text")
    assert (state.read("old"), state.read("new")) == (None, "text")
