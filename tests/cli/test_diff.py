import json
import os
import pty
import re
import subprocess
import sys

import jsonschema
import pytest
import sample_session
from markdown_it import MarkdownIt
from wcwidth import wcswidth

from compactdiff.cli.demo import SAMPLE

from support import assistant, run, tool_step, user, write_jsonl

FORMATS = [
    [],
    ["--facts", "--messages"],
    ["--format", "json"],
    ["--format", "prompt"],
    ["--format", "markdown", "--facts", "--messages"],
]


@pytest.fixture
def snapshots(tmp_path):
    def write(before, after):
        return write_jsonl(tmp_path / "before.json", [before]), write_jsonl(tmp_path / "after.json", [after])

    return write


def on_a_terminal(*arguments, **environment):
    master, slave = pty.openpty()
    command = [sys.executable, "-m", "compactdiff", *map(str, arguments)]
    subprocess.run(command, stdout=slave, env=os.environ | {"TERM": "xterm", **environment}, check=True)
    return os.read(master, 2000).decode(errors="replace")


def test_the_bundled_sample_is_what_its_script_writes():
    assert SAMPLE.read_text(encoding="utf-8") == sample_session.story()


def test_the_default_view_leads_with_the_users_words():
    result = run("diff", SAMPLE)
    second = result.stdout.split("Compaction 2")[1]
    assert (result.returncode, result.stderr) == (0, "")
    assert "reworded by compaction 1, lost in compaction 2" in second
    order = [
        second.index(text)
        for text in ("Never touch", "in turn 3.", "refunds", "To-dos", "Edited files", "Tool output")
    ]
    assert order == sorted(order)
    assert "--judge claude" in second and "loss rate 67% (4 of 6)" in second and "Facts lost" not in second
    assert run("demo").stdout == result.stdout


def test_json_follows_its_schema():
    report, schema = (json.loads(run(*a).stdout) for a in (["diff", SAMPLE, "--format", "json"], ["schema"]))
    jsonschema.validate(report, schema)
    report["compactions"][0]["facts"][0]["verdict"] = "forgotten"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(report, schema)


def test_the_prompt_is_the_record_less_what_was_said_again(snapshots):
    prompt = run("diff", SAMPLE, "--format", "prompt").stdout
    assert "- User, turn 3: “Always keep the nightly dumps for 35 days.”" in prompt.partition("## What")[0]
    assert prompt.index("2. File them under a placeholder account") < prompt.index("let's do 2 for now.")
    first = run("diff", SAMPLE, "--format", "prompt", "--compaction", 1).stdout
    assert "monthly totals" in prompt and "monthly totals" not in first

    rule = user("Never mail ann@example.org.")
    before, summary = [rule, assistant("Fine."), user("Go on.")], user("Summary: tidying up.")
    shared = run("diff", *snapshots(before, [summary]), "--format", "prompt", "--redact").stdout
    assert "Never mail" in shared and "ann@" not in shared
    again = snapshots(before, [summary, before[-1], assistant("Sent."), rule])
    assert "Never mail" not in run("diff", *again, "--format", "prompt").stdout


def test_the_prompt_is_in_the_users_language(snapshots):
    prompt = run(
        "diff", *snapshots([user("以后永远不要直接推送到主分支。")], [user("摘要：无")]), "--format", "prompt"
    )
    assert "## 约束\n- 用户，第 1 轮: “以后永远不要直接推送到主分支。”" in prompt.stdout


def test_plain_text_and_standard_input(tmp_path):
    (tmp_path / "summary.txt").write_text("The SQL files are being tidied.")
    result = run("diff", "-", tmp_path / "summary.txt", stdin=json.dumps([user("Never touch billing.sql.")]))
    assert "✗ lost        “Never touch billing.sql.”" in result.stdout


def test_colour_only_on_a_terminal_and_not_with_no_color():
    assert "\x1b[" in on_a_terminal("diff", SAMPLE, "--compaction", 1)
    assert "\x1b[" not in on_a_terminal("diff", SAMPLE, "--compaction", 1, NO_COLOR="1")
    assert "\x1b[" not in run("diff", SAMPLE).stdout


def test_wide_characters_fit_the_width(snapshots, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    rule = "以后永远不要在没有经过财务部门书面确认的情况下修改任何与账单相关的数据库表结构和索引"
    output = run("diff", *snapshots([user(rule)], [user("摘要：无")]), "--facts", "--messages").stdout
    assert "以后永远" in output
    assert max(map(wcswidth, output.splitlines())) <= 60


@pytest.mark.parametrize("flags", FORMATS)
def test_control_sequences_are_harmless(snapshots, flags):
    rule = "Never touch \x1b]0;x\x07\x1b[2J\x9b\u202ebilling.sql"
    output = run("diff", *snapshots([user(rule)], [user("Summary: none.")]), "--keep", rule, *flags).stdout
    assert "billing.sql" in output
    assert not re.search("[\x1b\x07\x9b\u202e]", output)


def test_markup_stays_text_in_markdown(snapshots):
    rule = "Never use <script>alert(1)</script> or ![a](http://x/y) | here"
    output = run(
        "diff", *snapshots([user(rule)], [user("Summary: none.")]), "--keep", rule, *FORMATS[-1]
    ).stdout
    html = MarkdownIt().enable("table").render(output)
    assert "&lt;script&gt;alert(1)&lt;/script&gt; or ![a](http://x/y) | here" in html
    assert "<script" not in html and "<img" not in html


KEY = "sk-ant-" + "api03-" + "Zq8" * 12
SECRETS = [
    user(f"Always use the key {KEY} for staging. 数据库密码是Hunter2xyz，永远不要改它。"),
    *tool_step("1", "bash", "postgres://app:s3cr3tPw9@db/app " + "row " * 200, command=f"export KEY={KEY}"),
    assistant("Logged in with Hunter2xyz."),
    user("Always mail kim@example.com from /home/kim/app."),
]


@pytest.mark.parametrize(
    "command", [*(["diff", *f] for f in FORMATS), ["show", "--side", "before"], ["recall", "staging"]]
)
def test_secrets_are_masked_everywhere(snapshots, command):
    after = [user("Summary: logged in with Hunter2xyz."), *tool_step("1", "bash", "[cleared]")]
    output = run(*command, *snapshots(SECRETS, after)).stdout
    assert "[secret]" in output.replace("\\", "")
    assert not re.search("Zq8Zq8|Hunter2xyz|s3cr3tPw9", output)


def test_redact_adds_personal_details(snapshots):
    paths = snapshots(SECRETS, [user("Summary: none.")])
    assert "kim@example.com" in run("diff", *paths, "--format", "json").stdout
    assert "kim" not in run("diff", *paths, "--format", "json", "--redact").stdout
    assert KEY in run("diff", *paths, "--format", "json", "--show-secrets").stdout


def test_a_log_without_compaction_says_so(tmp_path):
    log = tmp_path / "log.jsonl"
    log.write_bytes(b"".join(SAMPLE.read_bytes().splitlines(keepends=True)[:8]))
    result = run("diff", log)
    assert result.returncode == 0 and "No compaction" in result.stdout
    assert run("show", log).returncode == 2


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run(
        [sys.executable, "-m", "compactdiff", "diff", SAMPLE], stdout=writer, stderr=subprocess.PIPE
    )
    assert (result.returncode, result.stderr) == (141, b"")


@pytest.mark.parametrize("view", ["text", "prompt"])
def test_a_rule_that_is_also_declared_is_shown_once(snapshots, view):
    files = snapshots([user("Never rename the exports."), assistant("Fine.")], [user("Summary: tidying up.")])
    shown = run("diff", *files, "--keep", "Never rename the exports", "--format", view).stdout
    assert shown.count("Never rename the exports") == 1


def test_scratch_files_are_not_named_among_the_edited(snapshots):
    steps = [
        *tool_step("1", "write", "ok", path="/tmp/probe.py"),
        *tool_step("2", "write", "ok", path="cart.py"),
    ]
    shown = run(
        "diff", *snapshots([user("Fix it."), *steps, assistant("Done.")], [user("Summary: fixed.")])
    ).stdout
    [row] = [line for line in shown.splitlines() if "Edited files" in line]
    assert "cart.py" in row
    assert "probe.py" not in row


@pytest.mark.parametrize("view", ["text", "markdown"])
def test_a_short_answer_is_shown_with_what_it_answers(snapshots, view):
    offer = assistant("Where shall invoices be stored?\n1. In SQLite\n2. In PostgreSQL")
    before = [user("Set up billing."), offer, user("Use the second one."), assistant("It is set up.")]
    files = snapshots(before, [user("Summary: billing is set up.")])
    shown = run("diff", *files, "--format", view).stdout
    facts = json.loads(run("diff", *files, "--format", "json").stdout)["compactions"][0]["facts"]
    assert "“Use the second one.”" in shown and "about “2. In PostgreSQL”" in shown
    assert next(fact["id"] for fact in facts if "second" in fact["text"]) in shown


def test_a_faithful_summary_gets_one_quiet_line(snapshots):
    rule = "Never touch billing.sql."
    shown = run("diff", *snapshots([user(rule), assistant("Noted.")], [user(f"Summary: {rule}")])).stdout
    assert "No loss was found in what you said." in shown and "--judge" not in shown


@pytest.mark.parametrize("view", ["text", "markdown", "prompt"])
def test_a_damaged_log_is_said_beside_the_verdict(tmp_path, view):
    lines = SAMPLE.read_text(encoding="utf-8").splitlines(keepends=True)
    (tmp_path / "log.jsonl").write_text(
        "".join([*lines[:-1], '{"type": "assi\n', lines[-1]]), encoding="utf-8"
    )
    result = run("diff", tmp_path / "log.jsonl", "--format", view)
    assert "Part of the log could not be read" in (result.stderr if view == "prompt" else result.stdout)


def test_one_chosen_compaction_does_not_pass_for_the_whole_session():
    heading, _, title, *_ = run("diff", SAMPLE, "--compaction", 1).stdout.splitlines()
    assert heading.endswith("compaction 1 of 2") and title.startswith("Compaction 1")
    assert "compaction 2 of 2" in run("diff", SAMPLE, "--compaction", 2, "--format", "markdown").stdout
