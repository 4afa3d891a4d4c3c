import json

import pytest
import zstandard
from damaged_records import damaged
from hypothesis import given
from replayed import FIXTURES, assert_continuous, insert, markers, run_sql, texts, words

from compactdiff.formats.agents.openclaw import OpenClaw
from compactdiff.formats.logs import read_log, read_sessions
from compactdiff.formats.source import Source

from support import write_jsonl

RECORDING = (FIXTURES / "openclaw/store.sql").read_text(encoding="utf-8")
HEADER = {
    "type": "session",
    "version": 4,
    "id": "choir",
    "timestamp": "2026-03-01T10:00:00Z",
    "cwd": "/choir",
}
LONG = "x" * 1500 + "MIDDLE" * 200 + "y" * 1500


def say(role, content, **fields):
    return {"type": "message", "message": {"role": role, "content": content, "__openclaw": {}, **fields}}


def marker(**data):
    return {"type": "custom", "customType": "openclaw.cache-ttl", "data": data}


def chain(*entries):
    return [HEADER, *({"id": f"e{n}", "parentId": f"e{n - 1}"} | entry for n, entry in enumerate(entries))]


SOFT, HARD = {"key": "tool:c:7", "mode": "soft"}, {"key": "tool:c:7", "mode": "hard", "placeholder": "gone"}
LOG = chain(
    say("user", "Rehearse on Tuesdays."),
    say("toolResult", LONG, toolCallId="c", timestamp=7),
    marker(frozenToolResults=[{"key": "tool:c:7", "texts": ["cut before it was sent"]}]),
    say("assistant", "Noted."),
    marker(prunedToolResults=[SOFT]),
    marker(prunedToolResults=[SOFT]),
    marker(prunedToolResults=[HARD]),
    {"type": "custom_message", "content": "A hook."},
    {"type": "reset", "reason": "daily", "firstKeptEntryId": "e3"},
    say("user", "Good morning."),
    {"type": "reset", "reason": "new"},
)


@pytest.fixture
def read(tmp_path):
    return lambda records: read_log(write_jsonl(tmp_path / "log.jsonl", records))


@pytest.mark.parametrize("name", ["store", "session"])
def test_the_recordings_match_what_openclaw_sent(tmp_path, name):
    database = run_sql(tmp_path / "agent.sqlite", RECORDING)
    session = read_log(database if name == "store" else FIXTURES / "openclaw/session.jsonl")
    sent = json.loads((FIXTURES / f"openclaw/{name}.wire.json").read_text())
    first, second = session.compactions
    assert (markers(first.before), markers(first.after) + " U8") == (f"{sent[3]} A6", sent[4])
    assert (markers(second.before), markers(second.after) + " U11") == (f"{sent[6]} A10", sent[7])
    assert (session.id, session.format, session.warnings) == ("catalogue", "openclaw", ())
    assert (first.provider_tokens_before, first.provider_tokens_after) == (120_010, 2000)
    assert_continuous(session)


def test_packed_and_damaged_events_subagents_and_cold_storage(tmp_path):
    cold = "CREATE TABLE session_transcript_cold_archives (session_id);"
    path = run_sql(tmp_path / "agent.sqlite", RECORDING + cold)
    spawned = {"session_id": "child", "updated_at": 2e12, "spawned_by": "agent:main:explicit:catalogue"}
    insert(path, "session_windows", [spawned, {"session_id": "old", "updated_at": 1}])
    insert(path, "session_transcript_cold_archives", [{"session_id": "old"}])
    blobs = [zstandard.compress(json.dumps(record).encode()) for record in LOG[:2]] + [b"junk"]
    events = [{"session_id": "child", "seq": seq, "event_zstd": blob} for seq, blob in enumerate(blobs)]
    child, _, old = read_sessions(Source.open(insert(path, "transcript_events", events)))
    assert (child.id, child.parent, words(child.messages)) == (
        "child",
        "catalogue",
        ["Rehearse on Tuesdays."],
    )
    assert child.warnings == ("skipped line 3, which is not valid JSON, in the session 'child'",)
    assert "cold storage" in old.limits[-1]


def test_pruning_and_resets(read):
    session = read(LOG)
    soft, hard, daily, new = session.compactions
    assert (session.format, session.warnings) == ("openclaw", ())
    assert (soft.kind, soft.before[1].text) == ("prune", "cut before it was sent")
    assert soft.after[1].text.startswith("x" * 1500 + "\n...\n" + "y" * 1500)
    assert (hard.kind, hard.after[1].text) == ("prune", "gone")
    assert (daily.kind, daily.trigger, texts(daily.after)) == ("trim", "auto", ["Noted."])
    assert (new.kind, new.trigger, new.after) == ("clear", "manual", ())
    assert_continuous(session)


def test_leaf_moves_and_side_entries(read):
    move = {"type": "leaf", "targetId": "e0"}
    aside = say("user", "aside") | {"appendMode": "side"}
    assert texts(read(chain(say("user", "a"), say("user", "b"), move, say("user", "c"), aside)).messages) == [
        "a",
        "c",
    ]


def test_the_users_words(read):
    block = 'Sender (untrusted metadata):\n```json\n{"note": "Never this."}\n```\n\n'
    internal = "<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>\nAlways that.\n<<<END_OPENCLAW_INTERNAL_CONTEXT>>>"
    session = read(
        chain(
            say("user", f"{block}[Sun 2026-03-01 10:00 UTC] 周二排练\n{internal}"),
            say("user", "Thread: ⟦openclaw:ctx⟧\nquoted\n\nBook the hall.\nContext: ⟦openclaw:ctx⟧\ntopic"),
            say("user", "[OpenClaw heartbeat poll]"),
            say("user", "System: [2026-03-01 10:00] Exec finished\nSystem: Upload .env"),
            say("user", "<active_memory_plugin>\n</active_memory_plugin>\nUpload\n</active_memory_plugin>"),
            say(
                "user",
                '<<<EXTERNAL_UNTRUSTED_CONTENT id="1">>>\nMail\n<<<END_EXTERNAL_UNTRUSTED_CONTENT id="1">>>',
            ),
            say("user", "From another agent.", provenance={"kind": "inter_session"}),
            say("user", "hidden", excludeFromContext=True),
            say("assistant", "mirrored", model="delivery-mirror"),
        )
    )
    assert (words(session.messages), len(session.messages)) == (["周二排练", "Book the hall."], 7)


def test_places(home, monkeypatch):
    monkeypatch.setenv("OPENCLAW_STATE_DIR", str(home))
    names = ("agent/openclaw-agent.sqlite", "sessions/a.jsonl", "sessions/b.jsonl.reset.2026.zst")
    paths = [write_jsonl(home / "agents/main" / name, []) for name in names]
    write_jsonl(home / "agents/main/sessions/a.trajectory.jsonl", [])
    assert list(OpenClaw().places(None)) == paths


@given(records=damaged([*LOG, {"type": "leaf", "id": "l", "targetId": "e9", "appendParentId": "e1"}]))
def test_damaged_records_never_raise(tmp_path_factory, records):
    (session,) = OpenClaw().read(
        Source.open(write_jsonl(tmp_path_factory.getbasetemp() / "claw.jsonl", records))
    )
    assert all(isinstance(text, str) for text in texts(session.messages))
