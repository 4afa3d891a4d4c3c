import json
import os
import re
import shutil
import subprocess
import sys
from typing import get_args

import pytest

from compactdiff.cli.demo import SAMPLE
from compactdiff.context.findings import EXPLANATIONS, FindingCode

from support import run, tool_step, user, write_jsonl


def test_show_prints_either_side_with_the_reports_indices():
    before, after = (
        json.loads(run("show", SAMPLE, "--compaction", 2, "--side", side, "--format", "json").stdout)
        for side in ("before", "after")
    )
    facts = json.loads(run("diff", SAMPLE, "--format", "json").stdout)["compactions"][1]["facts"]
    said = [fact for fact in facts if fact["role"] == "user" and fact["message"] is not None]
    assert said and all(fact["text"] in before[fact["message"]]["content"] for fact in said)
    assert [message["role"] for message in after] == ["user"]


@pytest.mark.parametrize(
    ("query", "original"),
    [("金额", "所有金额都用整数分存储"), ("35 DAYS", "for 35 days"), ("dumps nightly always", "for 35 days")],
)
def test_recall_finds_the_users_words_first(query, original):
    first = json.loads(run("recall", query, SAMPLE, "--format", "json").stdout)[0]
    assert original in first["text"]
    assert (first["role"], first["status"]) == ("user", "dropped")


def test_recall_says_when_nothing_matches():
    result = run("recall", "zeppelin (", SAMPLE)
    assert (result.returncode, result.stdout) == (0, "") and "Nothing matches" in result.stderr


def test_scan_lists_logs_and_passes_over_the_rest(tmp_path):
    (tmp_path / "deep").mkdir()
    shutil.copy(SAMPLE, tmp_path / "deep/log.txt")
    (tmp_path / "package.json").write_text('{"name": "x"}')
    (tmp_path / "image.png").write_bytes(b"\x89PNG\0\0\0")
    (tmp_path / "loop").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe")
    result = run("scan", tmp_path, "--format", "json")
    [session] = json.loads(result.stdout)["sessions"]
    assert (session["compactions"], session["instructions_lost"], result.stderr) == (2, 2, "")
    assert "“Never touch billing.sql" in run("scan", tmp_path).stdout


def test_scan_shows_titles_and_rereads_and_leaves_out_what_was_not_compacted(tmp_path):
    shutil.copy(SAMPLE, tmp_path / "long.jsonl")
    opening = SAMPLE.read_text(encoding="utf-8").splitlines(keepends=True)[:6]
    (tmp_path / "short.jsonl").write_text("".join(opening), encoding="utf-8")
    shown = run("scan", tmp_path).stdout
    assert "Move our invoices" in shown and "2,224 tokens spent on reading files again" in shown
    assert "short.jsonl" not in shown and "short.jsonl" in run("scan", tmp_path, "--all").stdout


def test_a_folder_of_unknown_agents_logs_is_not_called_uncompacted(tmp_path):
    events = [{"kind": "note", "speaker": who, "body": "hello"} for who in ("user", "assistant") * 3]
    write_jsonl(tmp_path / "run.jsonl", events)
    result = run("audit", tmp_path)
    assert result.returncode == 2 and "run.jsonl" in result.stdout and "no compaction" not in result.stdout


def test_with_no_argument_the_newest_compacted_session_of_the_folder_is_read(tmp_path, home):
    def place(name, folder, day, lines=None):
        path = home / ".claude/projects" / re.sub(r"[^a-zA-Z0-9]", "-", str(folder)) / f"{name}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        text = "".join(SAMPLE.read_text(encoding="utf-8").splitlines(keepends=True)[:lines])
        text = text.replace("invoices-to-postgres", name).replace("/home/dev/shop", str(folder))
        path.write_text(text.replace("2026-03-09", f"2026-03-{day}"), encoding="utf-8")

    assert "compactdiff scan" in run("diff", cwd=tmp_path).stderr
    place("newer", tmp_path, 11)
    place("older", tmp_path, 10)
    place("uncompacted", tmp_path, 12, lines=8)
    place("elsewhere", tmp_path / "other", 13)
    result = run("diff", cwd=tmp_path)
    assert result.stdout.startswith("newer") and "newer.jsonl" in result.stderr
    assert run("diff", "--session", "elsew", cwd=tmp_path).stdout.startswith("elsewhere")
    assert len(json.loads(run("scan", "--format", "json").stdout)["sessions"]) == 4


def test_every_code_is_explained():
    assert list(EXPLANATIONS) == list(get_args(FindingCode))
    assert "Remedy" in run("explain", "invented").stdout
    assert "did you mean 'lost-rule'" in run("explain", "lost_rule").stderr


def test_help_imports_no_command():
    code = (
        "import sys; from compactdiff.cli import main; main([]); print(sorted(sys.modules), file=sys.stderr)"
    )
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert re.findall(r"compactdiff[\w.]*|msgspec", modules) == ["compactdiff", "compactdiff.cli"]


PLUGIN = """
from compactdiff import Compaction, LogFormat, Message, Session

class Notes(LogFormat):
    name = "notes"

    def recognises(self, source):
        return source.opening.startswith("NOTES")

    def read(self, source, session_id=None):
        _, before, after = source.text.splitlines()
        compaction = Compaction(before=(Message("user", before),), after=(Message("user", after),))
        yield Session(id="n1", format=self.name, compactions=(compaction,))
"""


@pytest.mark.parametrize("broken", ["missing:Nothing", "compactdiff:LogFormat"], ids=["absent", "abstract"])
def test_another_package_can_add_a_format(tmp_path, monkeypatch, broken):
    (tmp_path / "notes_format.py").write_text(PLUGIN)
    (tmp_path / "notes-1.dist-info").mkdir()
    (tmp_path / "notes-1.dist-info/METADATA").write_text("Name: notes\nVersion: 1\n")
    entry_points = f"[compactdiff.formats]\nnotes = notes_format:Notes\nbroken = {broken}\n"
    (tmp_path / "notes-1.dist-info/entry_points.txt").write_text(entry_points)
    (tmp_path / "log").write_text("NOTES\nNever touch billing.sql.\nSummary: none.\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    result = run("diff", tmp_path / "log")
    assert "✗ lost" in result.stdout and "'broken' did not load" in result.stderr


def test_a_log_loads_only_its_own_reader(tmp_path):
    (tmp_path / "log").write_text('{"type": "session", "id": "s", "timestamp": "", "cwd": "/"}\n')
    code = "import sys; from compactdiff.cli import main; main(['diff', 'log']); print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    ).stdout
    slow = r"importlib\.metadata|formats\.(?:snapshots|requests|agents\.(?:pi|open\w+|codex|claude_code))\b"
    assert re.findall(slow, modules) == ["formats.agents.pi"]


def test_bash_completes_commands_and_flags(tmp_path):
    (tmp_path / "completion").write_text(run("completion", "bash").stdout)

    def completed(*words):
        script = f"source completion; COMP_WORDS=(compactdiff {' '.join(words)}); COMP_CWORD={len(words)}"
        script += '; _shtab_compactdiff; echo "${COMPREPLY[@]}"'
        return subprocess.run(
            ["bash", "-c", script], cwd=tmp_path, capture_output=True, text=True
        ).stdout.split()

    assert completed("sca") == ["scan"]
    assert completed("diff", "--format", "mark") == ["markdown"]


def test_recall_reads_json_escapes_in_a_log(tmp_path):
    step = tool_step("c", "write", "ok", text="所有金额都用整数分存储")
    log = write_jsonl(tmp_path / "log.jsonl", [user("Save it."), *step])
    [found] = json.loads(run("recall", "金额", log, "--format", "json").stdout)
    [whole] = json.loads(run("recall", "金额", log, "--whole", "--format", "json").stdout)
    assert "所有金额都用整数分存储" in found["text"]
    assert whole["text"] == f"write({step[0]['tool_calls'][0]['function']['arguments']})"


def test_recall_masks_a_secret_whose_label_was_escaped(tmp_path):
    log = write_jsonl(tmp_path / "log.jsonl", tool_step("c", "write", "ok", text="数据库密码是 Xk29fjq7"))
    [found] = json.loads(run("recall", "数据库", log, "--format", "json").stdout)
    assert "数据库密码是 [secret]" in found["text"]
