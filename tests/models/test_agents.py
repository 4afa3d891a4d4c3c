"""Coding agents as plain models: stand-ins that print what the real ones do, and those under `live`."""

import json
import sys
from pathlib import Path

import pytest
from agent_runs import isolated

from compactdiff.models.agents import PROGRAMS, agent_model
from compactdiff.models.failures import ModelError

STAND_IN = """#!{python}
import json, os, pathlib, sys, time
call = dict(words=sys.argv[1:], prompt=sys.stdin.buffer.read().decode(), cwd=os.getcwd(), files=os.listdir())
with open({calls!r}, "a") as calls:
    print(json.dumps(call), file=calls)
{script}
"""
REPLY = "第九个书架。"


def pi_event(stop, **fields):
    content = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": REPLY}]
    return {
        "type": "message_end",
        "message": {"role": "assistant", "stopReason": stop, "content": content} | fields,
    }


ANSWERS = {
    "claude": [{"type": "result", "is_error": False, "result": REPLY}],
    "codex": [
        {"type": "item.completed", "item": {"type": "agent_message", "text": REPLY}},
        {"type": "item.completed", "item": {"type": "reasoning", "text": "Hm."}},
    ],
    "gemini": [{"session_id": "s", "response": REPLY}],
    "opencode": [{"type": "text", "part": {"text": REPLY}}, {"type": "reasoning", "part": {"text": "Hm."}}],
    "pi": [{"type": "session"}, pi_event("stop"), {"type": "agent_end"}],
}
FAILURES = {
    "claude": {"type": "result", "is_error": True, "result": "no credit\nleft"},
    "codex": {"type": "turn.failed", "error": {"message": "no credit\nleft"}},
    "gemini": {"error": {"message": "no credit\nleft"}},
    "opencode": {"type": "error", "error": {"data": {"message": "no credit\nleft"}}},
    "pi": pi_event("error", errorMessage="no credit\nleft"),
}


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    calls = tmp_path / "calls.jsonl"

    def install(name, script):
        (tmp_path / name).write_text(STAND_IN.format(python=sys.executable, calls=str(calls), script=script))
        (tmp_path / name).chmod(0o755)
        return lambda: [json.loads(line) for line in calls.read_text().splitlines()]

    return install


def printing(*events, indent=None):
    lines = ["[notice] an update is out", *(json.dumps(event, indent=indent) for event in events)]
    return "\n".join(f"print({line!r})" for line in lines)


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_prompt_goes_masked_to_an_empty_folder_and_the_reply_comes_from_the_json(name, stand_in, home):
    calls = stand_in(name, printing(*ANSWERS[name], indent=2 if name == "gemini" else None))
    key = "sk-ant-api03-" + "aB3dE5" * 8
    assert agent_model(name, 30)(f"/help 哪个书架？{key}") == REPLY
    call = calls()[-1]
    assert call["prompt"].endswith("\n/help 哪个书架？[secret]") and "书架" not in str(call["words"])
    assert call["files"] == [".gemini"] * (name == "gemini") and home in Path(call["cwd"]).parents
    assert list((home / ".compactdiff").iterdir()) == []


@pytest.mark.parametrize("status", [0, 1])
@pytest.mark.parametrize("name", PROGRAMS)
def test_a_failure_is_one_line_with_its_cause_and_the_next_step(name, status, stand_in):
    stand_in(name, f"{printing(FAILURES[name])}\nsys.exit({status})")
    with pytest.raises(ModelError, match=f"^{name} failed: no credit left; run {name} by itself, [^\n]*$"):
        agent_model(name, 30)("Which shelf?")


@pytest.mark.parametrize(
    ("script", "timeout", "message"),
    [
        ("sys.exit('unknown option --safe-mode')", 30, "status 1: unknown option --safe-mode; run claude"),
        ("print('[1, {')", 30, "claude gave no reply; run claude"),
        ("time.sleep(60)", 0.2, "no answer in 0.2 s; raise timeout"),
    ],
)
def test_other_failures_say_what_to_do(script, timeout, message, stand_in):
    stand_in("claude", script)
    with pytest.raises(ModelError, match=message):
        agent_model("claude", timeout)("Which shelf?")


@pytest.mark.parametrize(("name", "message"), [("pi", "not on PATH; install it"), ("hermes", "give one of")])
def test_a_program_that_cannot_serve_is_refused_at_once(name, message, stand_in):
    with pytest.raises(ModelError, match=message):
        agent_model(name, 30)


def test_codex_is_given_its_models_without_their_tools_and_none_of_the_users_servers(stand_in, home):
    (home / ".codex").mkdir()
    (home / ".codex/config.toml").write_text('[mcp_servers.files]\ncommand = "serve"\n')
    script = """
if sys.argv[1] == "debug":
    sys.exit(print(json.dumps({"models": [{"slug": "m", "tool_mode": "code_mode_only"}]})))
[catalog] = (word.partition("=")[2] for word in sys.argv if word.startswith("model_catalog_json="))
print(json.dumps({"item": {"type": "agent_message", "text": open(catalog).read()}}))"""
    calls = stand_in("codex", script)
    [model] = json.loads(agent_model("codex", 30)("Which shelf?"))["models"]
    assert (model["slug"], model["tool_mode"]) == ("m", None)
    assert "mcp_servers.files.enabled=false" in calls()[-1]["words"]


def test_gemini_gets_a_harmless_tool_only_if_it_must_and_its_session_is_removed(stand_in, home):
    script = """
(pathlib.Path.home() / ".gemini/tmp" / pathlib.Path.cwd().name / "chats").mkdir(parents=True, exist_ok=True)
tools = json.load(open(".gemini/settings.json"))["tools"]["core"]
print(json.dumps({"response": tools[0]})) if tools else sys.exit("tools[0].tool_type: required one_of")"""
    (home / ".gemini/tmp/shop").mkdir(parents=True)
    calls = stand_in("gemini", script)
    assert (agent_model("gemini", 30)("Which shelf?"), len(calls())) == ("update_topic", 2)
    assert list((home / ".gemini/tmp").iterdir()) == [home / ".gemini/tmp/shop"]


@pytest.mark.live
@pytest.mark.parametrize("agent", ["claude-code", "codex", "gemini-cli", "opencode", "pi"])
def test_the_real_program_offers_no_tool_runs_no_hook_and_keeps_no_session(agent, home):
    reply, [request], has_hook_run = isolated(agent, "model", home)
    assert reply == "Done (0)." and "/help 哪个书架放地图？" in request["text"]
    assert request["tools"] in (None, [], [{"functionDeclarations": []}])
    assert "holds the maps" not in request["text"], "a path in the prompt must not send that file"
    assert not has_hook_run and (home / "hook-ran").exists()
    files = [path.read_bytes() for path in home.rglob("*") if path.is_file()]
    assert not any(b"/help " in data and b"project/notes.txt" in data for data in files)
