import json
import os

import pytest
from long_talks import REQUEST, RULE, conversation, size_of, text_of
from mock_model import MockModel

from compactdiff import Store
from compactdiff.cli import main

from support import ROOT, run, write_jsonl

SAMPLE = ROOT / "src" / "compactdiff" / "cli" / "sample-session.jsonl"


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "talk.json"
    path.write_text(json.dumps(conversation()))
    return path


@pytest.fixture
def command(capsys):
    def compact(*arguments):
        return main(["compact", *map(str, arguments)]), *capsys.readouterr()

    return compact


def test_standard_input_comes_back_compacted_and_nothing_is_written(home):
    done = run("compact", "-", "--budget", 800, stdin=json.dumps({"model": "m", "messages": conversation()}))
    body = json.loads(done.stdout)
    assert body["model"] == "m"
    assert size_of(body["messages"]) <= 800
    assert RULE in text_of(body["messages"])
    assert done.stderr.startswith("Context compacted: ")
    assert not list(home.iterdir())


def test_jsonl_stays_jsonl(tmp_path, command):
    _, printed, _ = command(write_jsonl(tmp_path / "talk.jsonl", conversation()), "--budget", 800)
    assert json.loads(printed.splitlines()[-1])["content"] == REQUEST
    assert size_of(list(map(json.loads, printed.splitlines()))) <= 800


def test_plain_text_stays_plain_text(file, command):
    file.write_text(
        "".join(
            f"{m['role'].title()}: {m['content']}\n" for m in conversation(turns=60) if m["role"] != "tool"
        )
    )
    _, printed, _ = command(file, "--budget", 400)
    assert printed.startswith("System: You keep the books.")
    assert printed.endswith(f"User: {REQUEST}\n")
    assert size_of(printed) <= 400


def test_what_fits_comes_back_equal_even_with_half_an_emoji(file, command):
    file.write_text('[{"role": "user", "content": "你好 \\ud83d", "name": "a"}]')
    assert json.loads(command(file, "--budget", 800)[1])[0]["name"] == "a"


def test_a_log_gives_its_last_context_as_openai_messages_and_is_never_overwritten(file, command):
    file.write_bytes(SAMPLE.read_bytes())
    assert all("role" in message for message in json.loads(command(file, "--budget", 150)[1]))
    status, _, told = command(file, "--budget", 150, "--output", file)
    assert (status, file.read_bytes()) == (2, SAMPLE.read_bytes())
    assert "an agent's log" in told


def test_the_turns_of_a_compacted_log_count_on_from_those_that_it_lost(command):
    printed = command(SAMPLE, "--budget", 150)[1]
    assert "Turn 5, assistant: “The view truncated each total." in printed
    assert "turn 6 follows" in printed


def test_the_flags_reach_the_engine(file, command):
    _, printed, _ = command(file, "--budget", 800, "--strategy", "clear", "--keep", "row 3-7: amount 262")
    assert "row 3-7: amount 262" in printed
    assert RULE not in printed


@pytest.mark.parametrize("place", [[], ["own.db"]])
def test_store_keeps_the_originals(file, command, place):
    _, _, told = command(file, "--budget", 400, "--conversation", "books", "--store", *place)
    assert "conversation books" in told
    with Store(*place) as store:
        assert store.search("row 3-7", "books")
        assert [compaction.index for compaction in store.report("books").compactions] == [1]


@pytest.mark.parametrize("strategy", ["default", "summary", "summary-local", "importance-local"])
def test_a_dry_run_calls_no_model_and_writes_nothing(file, command, home, monkeypatch, strategy):
    with MockModel("Summed up.") as mock:
        for name, value in mock.environment().items():
            monkeypatch.setenv(name, value)
        flags = ["--strategy", strategy, "--store", "--output", "out.json"]
        status, printed, _ = command(file, "--budget", 800, "--dry-run", *flags)
    assert status == 0
    assert "dropped" in printed
    assert mock.requests == []
    assert [*home.iterdir(), *file.parent.iterdir()] == [file]


def test_the_plan_is_what_a_run_does(file, command):
    plan = command(file, "--budget", 2000, "--strategy", "prune", "--dry-run")[1]
    after = json.loads(command(file, "--budget", 2000, "--strategy", "prune")[1])
    changed = [
        index for index, pair in enumerate(zip(conversation(), after, strict=True)) if pair[0] != pair[1]
    ]
    assert f"→ {size_of(after):,} tokens" in plan
    assert next(line for line in plan.splitlines() if "shortened" in line).endswith(str(changed)[1:-1])


def test_output_replaces_the_input_whole_or_not_at_all(file, command, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    file.chmod(0o640)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full_disk)
        status, _, told = command(file, "--budget", 800, "--output", file)
    assert (status, json.loads(file.read_text())) == (2, conversation())
    assert "no space left" in told

    assert command(file, "--budget", 800, "--output", file)[:2] == (0, "")
    assert size_of(json.loads(file.read_text())) <= 800
    assert file.stat().st_mode & 0o777 == 0o640
    assert list(file.parent.iterdir()) == [file]


@pytest.mark.parametrize(
    ("content", "flags", "cause"),
    [
        (None, ["--budget", 5], "cannot fit"),
        (None, ["--budget", 800, "--strategy", "smart"], "no strategy"),
        (None, ["--budget", 800, "--session", "x"], "one snapshot"),
        (None, ["--budget", 800, "--output", "missing/out.json"], "cannot write"),
        ("", ["--budget", 800], "is empty"),
        ('[{"role": "user", "cont', ["--budget", 800], "talk.json"),
    ],
)
def test_bad_input_gets_one_line(file, command, content, flags, cause):
    if content is not None:
        file.write_text(content)
    status, printed, told = command(file, *flags)
    assert (status, printed, told.count("\n")) == (2, "", 1)
    assert cause in told
