"""The commands that are installed on Windows. PowerShell runs them here, on paths of this system."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hook_calls import added, install

from compactdiff.cli.demo import SAMPLE
from compactdiff.integrations.hooks import state
from compactdiff.integrations.hooks.installing import Installation

from support import require

AGENTS = ["claude-code", "codex", "gemini-cli"]
ARGUMENTS = "-E -P -m compactdiff.integrations.hooks"


@pytest.fixture
def handler(monkeypatch):
    def installed(agent, python):
        monkeypatch.setattr("compactdiff.integrations.hooks.installing.IS_WINDOWS", True)
        monkeypatch.setattr("sys.executable", str(python))
        install(agent)
        hooks = json.loads(Installation(agent).path.read_text(encoding="utf-8"))["hooks"]
        return next(iter(hooks.values()))[0]["hooks"][0]

    return installed


@pytest.fixture
def python(tmp_path):
    """This interpreter, by a path that needs quoting."""
    (link := tmp_path / "Zoë O’Neil's 图书馆 (x86)").symlink_to(sys.prefix)
    return link / Path(sys.executable).relative_to(sys.prefix)


def powershell(command, event):
    """As Gemini CLI starts it."""
    require(shutil.which("pwsh"), "needs PowerShell")
    command += "; if ($LASTEXITCODE -ne 0) { exit $LASTEXITCODE }"
    words = ["pwsh", "-NoProfile", "-NonInteractive", "-Command", command]
    quiet = {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
    data = json.dumps(event, ensure_ascii=False).encode()
    return subprocess.run(words, input=data, capture_output=True, env=os.environ | quiet)


@pytest.mark.parametrize("agent", AGENTS)
def test_it_is_found_again_and_removed(agent, handler, python, home):
    handler(agent, python)
    installation = Installation(agent)
    assert installation.status() == ("unapproved" if agent == "codex" else "installed")
    python.parents[1].unlink()
    assert installation.status() == "stale"
    for change in installation.to_uninstall():
        installation.apply(change)
    assert not any(path.is_file() for path in home.rglob("*"))


def test_claude_code_is_given_no_shell(handler):
    installed = handler("claude-code", path := r"C:\Program Files\Python\python.exe")
    assert (installed["command"], installed["args"]) == (path, [*ARGUMENTS.split(), "claude-code"])


def test_codex_has_a_command_that_starts_with_no_quotation_mark(handler, python):
    command = handler("codex", r"C:\Program Files\Python\python.exe")["commandWindows"]
    assert command == rf'C:\"Program Files"\Python\python.exe {ARGUMENTS} codex'
    command = handler("codex", str(python).replace("/", "\\"))["commandWindows"]
    event = {"hook_event_name": "SessionStart", "source": "compact", "transcript_path": str(SAMPLE)}
    assert b"billing.sql" in powershell(command.replace("\\", "/"), event).stdout


def test_gemini_gets_its_reply_through_powershell_and_is_not_stopped_by_a_missing_python(handler, python):
    command = handler("gemini-cli", python)["command"]
    state.put(state.name_for("gemini-cli", "会话", "pending"), "notice\n书名必须保留繁体字。")
    event = {"hook_event_name": "BeforeAgent", "session_id": "会话"}
    assert added(json.loads(powershell(command, event).stdout)) == "书名必须保留繁体字。"
    python.parents[1].unlink()
    result = powershell(command, event)
    assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")


def test_the_output_is_utf_8_in_a_locale_that_is_not():
    event = {"hook_event_name": "PreCompact", "transcript_path": SAMPLE}
    program = f"""
import runpy, sys
sys.stdout.reconfigure(encoding="cp1252")  # As a pipe is on a Western Windows.
runpy.run_module("{ARGUMENTS.split()[-1]}", run_name="__main__")"""
    command = [sys.executable, "-c", program, "claude-code"]
    output = subprocess.check_output(command, input=json.dumps(event, default=str).encode("utf-8-sig"))
    assert "所有金额都用整数分存储" in output.decode()
