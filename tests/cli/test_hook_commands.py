"""`hook`, `pin` and `doctor`."""

import json
import shutil

import pytest

from compactdiff.cli import main
from compactdiff.cli.demo import SAMPLE
from compactdiff.config.loading import load_settings


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    (tmp_path / "src").mkdir()
    monkeypatch.chdir(tmp_path / "src")
    return tmp_path


@pytest.fixture
def command(capsys, project):
    def run(*arguments, status=0):
        assert main(list(arguments)) == status
        return capsys.readouterr()

    return run


def test_install_shows_the_change_without_the_secrets_beside_it(command, home):
    settings = home / ".gemini/settings.json"
    settings.parent.mkdir()
    settings.write_text(text := '{\n  "apiKey": "sk-ant-api03-' + "aB3dE5" * 8 + '"\n}\n')
    dry = command("hook", "install", "gemini", "--dry-run")
    assert '+    "BeforeModel": [' in dry.out and "aB3dE5" not in dry.out
    assert (list(settings.parent.iterdir()), settings.read_text()) == ([settings], text)
    real = command("hook", "install", "gemini-cli")
    assert real.out == dry.out and "settings.json.compactdiff.bak" in real.err
    assert "already installed" in command("hook", "install", "gemini-cli").err
    assert '-    "BeforeModel": [' in command("hook", "uninstall", "gemini-cli").out
    assert "not installed" in command("hook", "uninstall", "gemini-cli").err


def test_install_and_doctor_say_what_the_agent_still_needs(command, home):
    assert "/hooks" in command("hook", "install", "codex").err
    assert "hermes plugins enable compactdiff" in command("hook", "install", "hermes").err
    assert "hermes plugins enable compactdiff" in command("doctor").out
    (home / ".hermes/config.yaml").write_text("plugins:\n  enabled: [compactdiff]\n")
    assert "consent; run: hermes config set context.engine compactdiff" in command("doctor").out
    with (home / ".hermes/config.yaml").open("a") as config:
        config.write("context:\n  engine: compactdiff\n")
    assert "run: hermes" not in command("doctor").out
    assert "run: hermes config set context.engine compressor" in command("hook", "uninstall", "hermes").err


def test_the_mode_stays_until_another_is_given(command, home):
    assert (
        "compaction.provider compactdiff" in command("hook", "install", "openclaw", "--mode", "replace").err
    )
    (home / ".openclaw/openclaw.json").write_text('{contextEngine: "compactdiff", provider: "compactdiff"}')
    assert "already installed" in command("hook", "install", "openclaw").err
    assert "hook that replaces its summaries" in command("doctor").out
    back = command("hook", "install", "openclaw", "--mode", "amend")
    assert '+const MODE = "amend";' in back.out and "unset agents.defaults.compaction.provider" in back.err


def test_preview_prints_only_the_record_of_the_compaction_asked_for(command):
    first, last = (command("hook", "preview", str(SAMPLE), *flags) for flags in (["--compaction", "1"], []))
    assert last.out.startswith("[compactdiff reminder]") and "billing.sql" in last.out and last.err == ""
    assert "billing.sql" in first.out and "monthly totals" not in first.out and "monthly totals" in last.out
    unread = command("hook", "preview", str(SAMPLE), "--compaction", "1", "--unreadable")
    assert "0042_invoices.sql" in unread.out and "0042_invoices.sql" not in first.out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["install"], "no agent is named"),
        (["install", "vim"], "no hook for 'vim'"),
        (["install", "codex", "--mode", "replace"], "lets no hook replace"),
        (["install", "pi", "--unreadable"], "takes no --unreadable"),
        (["preview", "--dry-run"], "takes no --dry-run"),
        (["preview"], "no agent has a compacted session"),
        (["preview", str(SAMPLE), "--compaction", "3"], "no compaction 3"),
    ],
)
def test_a_bad_hook_command_gets_one_line(command, arguments, cause):
    result = command("hook", *arguments, status=2)
    assert (result.out, len(result.err.splitlines())) == ("", 1) and cause in result.err


def test_a_global_pin_holds_in_every_project(command, project, home, tmp_path_factory, monkeypatch):
    command("pin", "--global", "Deploy only from main on Fridays.")
    command("pin", "Use pnpm.")
    assert (home / ".compactdiff").stat().st_mode & 0o077 == 0
    assert command("pin", "--list").out == " 1  Deploy only from main on Fridays.  (global)\n 2  Use pnpm.\n"
    assert "add --global" in command("pin", "--remove", "1", status=2).err
    assert "leave out --global" in command("pin", "--global", "--remove", "2", status=2).err
    monkeypatch.chdir(tmp_path_factory.mktemp("another"))
    assert (
        "Pinned by the user: “Deploy only from main on Fridays.”"
        in command("hook", "preview", str(SAMPLE)).out
    )
    command("pin", "--global", "--remove", "1")
    assert load_settings().keep == ()


def test_broken_settings_get_one_line(command, home):
    (home / ".codex").mkdir()
    (home / ".codex/hooks.json").write_text('{\n"hooks" 1}')
    [line] = command("hook", "install", "codex", status=2).err.splitlines()
    assert "hooks.json is not valid JSON at line 2, so it was left alone" in line
    assert "! " in (report := command("doctor").out) and "OpenCode" in report


def test_pins_are_added_at_the_root_listed_and_removed(command, project):
    assert "No rule is pinned" in command("pin").err
    command("pin", 'Say "yes" \\ never')
    command("pin", "金额", "用整数")
    assert "already" in command("pin", "金额 用整数").err
    assert (project / "compactdiff.toml").exists()
    assert command("pin", "--list").out == ' 1  Say "yes" \\ never\n 2  金额 用整数\n'
    command("pin", "--remove", "1")
    assert load_settings().keep == ("金额 用整数",)
    command("pin", "--remove", "金额 用整数")
    assert load_settings().keep == ()


@pytest.mark.parametrize(
    "text",
    [
        "# Ours\n[gate] # strict\nmax_loss = 0.1\n",
        '\ufeff# Ours\r\nkeep = ["old"] # strict\r\ngate.max_loss = 0.1\r\n',
        "# Ours\n[tool.compactdiff.gate] # strict\nmax_loss = 0.1",
        "# Ours\n[compactdiff] # strict\ngate = { max_loss = 0.1 }\n",
    ],
)
def test_pinning_keeps_comments_and_settings(command, project, text):
    (project / "compactdiff.toml").write_bytes(text.encode())
    command("pin", "new")
    assert (load_settings().keep[-1], load_settings().gate.max_loss) == ("new", 0.1)
    changed = (project / "compactdiff.toml").read_bytes().decode()
    assert "# Ours" in changed and "# strict" in changed and ("\r" in text) == ("\r" in changed)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pyproject.toml", '[tool.compactdiff]\nkeep = ["old"]\ngate.max_loss = 0.1'),
        ("AGENTS.md", '```toml compactdiff\nkeep = ["old"]\ngate.max_loss = 0.1\n```'),
    ],
)
def test_pinning_does_not_hide_settings_in_another_file(command, project, name, text):
    (project / name).write_text(text)
    command("pin", "new")
    assert (load_settings().keep, load_settings().gate.max_loss) == (("old", "new"), 0.1)
    assert name in command("pin", "--remove", "old", status=2).err
    assert (project / name).read_text() == text


@pytest.mark.parametrize("arguments", [[" "], ["--remove", "7"], ["rule", "--list"]])
def test_a_bad_pin_gets_one_line(command, project, arguments):
    assert len(command("pin", *arguments, status=2).err.splitlines()) == 1
    assert not (project / "compactdiff.toml").exists()


def test_pinning_leaves_a_broken_file_alone(command, project):
    (project / "compactdiff.toml").write_text("keep = [")
    assert "not valid TOML" in command("pin", "rule", status=2).err
    assert (project / "compactdiff.toml").read_text() == "keep = ["
    assert "not valid TOML" in command("doctor").out


def test_doctor_changes_nothing(command, home):
    report = command("doctor").out
    assert "no hook has failed" in report and "!" not in report
    assert list(home.iterdir()) == []


def test_doctor_finds_logs_hooks_and_stale_paths(command, home, monkeypatch):
    (home / ".claude/projects/shop").mkdir(parents=True)
    shutil.copy(SAMPLE, home / ".claude/projects/shop")
    command("pin", "rule")
    command("hook", "install", "pi", "--project")
    with monkeypatch.context() as patch:
        patch.setattr("sys.executable", "/gone/python")
        command("hook", "install", "codex")
    checks = {
        check["subject"]: check for check in json.loads(command("doctor", "--format", "json").out)["checks"]
    }
    assert checks["Settings"]["text"].startswith("1 pinned rule,")
    assert checks["Claude Code"]["text"] == "1 log, no hook"
    assert checks["Claude Code"]["remedy"] == "run: compactdiff hook install claude-code"
    assert checks["pi"]["text"].endswith("src/.pi/extensions/compactdiff.js")
    assert checks["Codex"]["is_problem"] and "a Python that is gone" in checks["Codex"]["text"]


def test_installing_shows_the_change_to_settings_and_only_names_our_own_files(command):
    rehearsed = command("hook", "install", "claude-code", "--dry-run").out
    installed = command("hook", "install", "claude-code").out
    assert "async function" in rehearsed and "async function" not in installed
    assert '+    "PreCompact"' in installed and "hooks/mod.js\n" in installed
