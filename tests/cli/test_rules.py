"""`rules` suggests what was said in several sessions or lost in one, and writes only when asked."""

import json
import shlex
import sys

import pytest
from project_sessions import COMPACTED, command, project, write_session  # noqa: F401

from compactdiff import InputError
from compactdiff.context.tokens import count_text

# ruff: noqa: F811

PUSH, DUMPS = "Never push to main.", "Always keep the nightly dumps for 35 days."
CHINESE = "以后所有金额都用整数分存储。"
KEY = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


def lines(command, *words):
    return command("rules", "--format", "markdown", *words).out.splitlines()


@pytest.fixture
def sessions(project):
    write_session(project, 1, f"Add a cart. {PUSH}", CHINESE, "Never use tabs in YAML.", "Run the tests.")
    write_session(project, 2, "Fix the totals.", "never push to main!", CHINESE, "Run the tests.")
    write_session(project, 3, DUMPS, "Tidy the importer.", COMPACTED, "Go on.")


@pytest.fixture
def model(tmp_path, monkeypatch):
    """A command that saves its prompt, and replies with what is in a file."""
    prompt, reply = tmp_path / "prompt", tmp_path / "reply"
    monkeypatch.setenv("COMPACTDIFF_MODEL_COMMAND", shlex.join(["sh", "-c", f"cat > {prompt}; cat {reply}"]))
    if sys.platform == "win32":
        pytest.skip("needs sh")
    return prompt, reply


def test_what_was_repeated_or_lost_comes_with_its_evidence(sessions, project, command, model):
    assert lines(command) == [f"- {PUSH}", f"- {CHINESE}", f"- {DUMPS}"]
    shown = command("rules").out
    assert (
        "said in 2 sessions" in shown
        and "2026-03-02 · session day-2 · turn 2  “never push to main!”" in shown
    )
    assert "2026-03-03 · session day-3 · turn 1 · lost in compaction 1" in shown
    [found] = json.loads(command("rules", "--format", "json").out)["projects"]
    assert (found["project"], found["sessions"], found["reader"]) == (str(project), 3, None)
    assert not model[0].exists() and not list(project.glob("*.md"))


def test_what_is_filed_withdrawn_copied_or_of_another_project_is_left_out(sessions, project, command, home):
    (project / "CLAUDE.md").write_text("# Rules\n\n- Do not ever push to main.\n")
    write_session(project, 4, "Forget what I said about keeping the nightly dumps for 35 days.")
    write_session(project, 1, "Add a cart.", "Go on.", "Never use tabs in YAML.", "Thanks.", name="fork")
    write_session(project.parent, 5, "Never use tabs in YAML.")
    assert lines(command) == lines(command, home / ".claude") == [f"- {CHINESE}"]
    assert "1 more that the rules files say already" in command("rules").out


def test_writing_adds_to_the_file_once_and_changes_nothing_else(sessions, project, command):
    old = b"# Shop\r\n\r\n## Rules from past sessions\r\n\r\n- Be brief.\r\n\r\n## Layout\r\n"
    (file := project / "CLAUDE.md").write_bytes(old)
    write_session(project, 4, f"Never print the token {KEY} in logs.", COMPACTED)
    assert "Added 3 lines" in command("rules", "--write").err
    new = "".join(f"- {line}\r\n" for line in (PUSH, CHINESE, DUMPS)).encode()
    assert file.read_bytes() == old.replace(b"brief.\r\n", b"brief.\r\n" + new)
    assert "Nothing was written" in command("rules", "--write").err


def test_another_projects_rules_go_only_into_a_file_that_is_named(project, command, tmp_path):
    log = write_session(tmp_path, 1, DUMPS, COMPACTED)
    with pytest.raises(InputError, match="of other projects"):
        command("rules", log, "--write")
    command("rules", log, "--write", "--file", tmp_path / "own.md")
    assert (tmp_path / "own.md").read_text() == f"## Rules from past sessions\n\n- {DUMPS}\n"


def test_a_models_rule_stands_only_on_quotations_from_two_sessions_or_a_loss(
    sessions, project, command, model
):
    write_session(project, 4, f"why npm again? the key is {KEY}", "x" * 40)
    write_session(project, 5, "we are a pnpm shop, remember")

    def rule(line, *quotes):
        return {"line": line, "evidence": [{"turn": "1", "quote": quote} for quote in quotes]}

    rules = [
        rule("Use pnpm, not npm.", "why npm again?", "we are a pnpm shop"),
        rule("Keep dumps 35 days.", "keep the nightly dumps"),
        rule("Invented.", "we are a pnpm shop", "always use yarn here"),
        rule("Said once.", "Never use tabs in YAML."),
    ]
    prompt, reply = model
    reply.write_text(f"Here:\n```json\n{json.dumps({'rules': rules})}\n```")
    result = command("rules", "--judge", "chat")
    assert [row for row in result.out.splitlines() if row[:1] == "-"] == [
        "- Use pnpm, not npm.",
        "- Keep dumps 35 days.",
    ]
    assert f"“{DUMPS}”" in " ".join(result.out.split()) and "A model worded the lines" in result.out
    assert result.err.startswith("Sending to chat") and "with secrets masked" in result.err
    assert "pnpm shop" in prompt.read_text() and KEY not in prompt.read_text() + result.out

    [found] = json.loads(command("rules", "--judge", "chat", "--format", "json").out)["projects"]
    command("dismiss", found["rules"][0]["id"])
    assert lines(command, "--judge", "chat") == ["- Keep dumps 35 days."]

    reply.write_text("I cannot say.")
    result = command("rules", "--judge", "chat")
    assert PUSH in result.out and "the offline result stands" in result.err


def test_the_least_telling_turns_give_way_to_a_small_window(sessions, project, command, model, tmp_path):
    write_session(project, 4, *(f"What does line {n} of the importer do with a row?" for n in range(150)))
    (config := tmp_path / "small.toml").write_text("[model]\nwindow = 2048\n")
    model[1].write_text('{"rules": []}')
    assert lines(command, "--judge", "chat", "--config", config) == []
    assert count_text(prompt := model[0].read_text()) < 1600 and PUSH in prompt and DUMPS in prompt
