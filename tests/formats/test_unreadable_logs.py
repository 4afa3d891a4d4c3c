"""Logs of unknown agents and logs damaged at their start: neither may pass for a sound, empty result."""

import json
import random

import pytest
from replayed import FIXTURES, run_sql

from compactdiff.context.errors import InputError, UnrecognisedInputError
from compactdiff.formats.discovery import newest_session
from compactdiff.formats.logs import read_log

from support import assistant, run, user, write_jsonl

UNKNOWN = {
    "nested": [
        {"role": "user", "message": {"content": "a"}},
        {"role": "assistant", "message": {"content": "b"}},
    ],
    "events": [{"type": "USER_INPUT", "text": "a"}, {"event": "AgentReply", "output": "b"}],
    "flat": [user("a") | {"sessionId": "s"}, assistant("b") | {"sessionId": "s"}],
    "marked": [user("a"), {"role": "_checkpoint", "id": 1}, assistant("b")],
}
DAMAGE = {
    "cut lines": lambda lines: [*(line[: len(line) // 2] for line in lines[:3]), *lines[3:]],
    "no start": lambda lines: [lines[0][40:], *[b"not a record"] * 20, *lines[1:]],
    "zeroes": lambda lines: [b"\0" * 600 + lines[0][40:], *lines[1:]],
    "noise": lambda lines: [random.Random(1).randbytes(3000), *lines[1:]],
}


@pytest.mark.parametrize("shape", UNKNOWN)
def test_the_log_of_an_unknown_agent_is_called_that(tmp_path, shape):
    with pytest.raises(InputError, match="an agent that compactdiff does not know"):
        read_log(write_jsonl(tmp_path / "log.jsonl", UNKNOWN[shape]))


def test_each_command_names_it_and_passes_over_other_files(tmp_path):
    log = write_jsonl(tmp_path / "log.jsonl", UNKNOWN["events"])
    write_jsonl(tmp_path / "logins.jsonl", [{"type": "user", "at": 1}, {"type": "user", "at": 2}])
    write_jsonl(tmp_path / "empty.jsonl", [])
    (tmp_path / "tsconfig.json").write_text("{\n  // a comment\n}")
    (tmp_path / "Thumbs.db").write_bytes(b"\0\0\0\0\xff" * 100)
    for command, place, status in (
        ("diff", log, 2),
        ("audit", log, 2),
        ("audit", tmp_path, 2),
        ("scan", tmp_path, 0),
    ):
        done = run(command, place)
        output = " ".join((done.stdout + done.stderr).split())
        assert (done.returncode, output.count("log of an agent that compactdiff does not know")) == (
            status,
            1,
        )
        assert not any(name in output for name in ("logins", "empty", "tsconfig", "Thumbs"))


def test_plain_messages_and_requests_are_still_read(tmp_path):
    talk = [user("a"), assistant("b")]
    requests = [
        {"type": "user_request", "messages": talk[:1]},
        {"type": "model_response", "response": talk[1]},
    ]
    for records in (talk, requests):
        assert read_log(write_jsonl(tmp_path / "log.jsonl", records)).format == "requests"


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("agent", ["copilot", "kimi", "openclaw"])
def test_a_log_damaged_at_its_start_is_read_from_there(tmp_path, agent, damage):
    sound, path = FIXTURES / agent / "session.jsonl", tmp_path / "log.jsonl"
    path.write_bytes(b"\n".join(DAMAGE[damage](sound.read_bytes().split(b"\n"))))
    session = read_log(path)
    assert len(session.compactions) == len(read_log(sound).compactions)
    assert session.warnings


def test_what_cannot_be_read_is_listed_with_a_warning(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"type": "sess\n{"type": "mess\n')
    (tmp_path / "b.jsonl").write_bytes(b"\0" * 600)
    (tmp_path / "c.json").write_text(json.dumps({"messages": [user("a")]}, indent=1)[8:])
    database = run_sql(tmp_path / "d.db", "CREATE TABLE session (id)")
    database.write_bytes(b"\0" * 100 + database.read_bytes()[100:])
    warnings = json.loads(run("scan", tmp_path, "--format", "json").stdout)["warnings"]
    assert ["damaged" in warning for warning in warnings] == [True] * 4


def test_a_history_file_without_its_heading(tmp_path):
    (path := tmp_path / "a.md").write_text('ed at\n\n<message type="human">Hi</message>\n')
    session = read_log(path)
    assert (session.compactions[0].before[0].text, len(session.warnings)) == ("Hi", 1)
    path.write_text('# Notes\n\n<message type="human">Hi</message>\n\nThat is the format.\n')
    with pytest.raises(UnrecognisedInputError):
        read_log(path)


def test_discovery_finds_a_log_without_its_header_and_names_one_it_cannot_read(home, tmp_path):
    folder = home / ".codex/sessions"
    folder.mkdir(parents=True)
    (folder / "rollout-a.jsonl").write_text(f'{{"payload": {{"cwd": {json.dumps(str(tmp_path))}, "id')
    with pytest.raises(InputError, match=r"rollout-a\.jsonl is too damaged"):
        newest_session(tmp_path)
    records = [
        {"type": "turn_context", "payload": {"cwd": str(tmp_path)}},
        {"type": "compacted", "payload": {}},
    ]
    log = write_jsonl(folder / "rollout-a.jsonl", records)
    log.write_text('{"type": "session_me\n' + log.read_text())
    assert newest_session(tmp_path).cwd == str(tmp_path)
