import json
import shlex
import sys
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from compactdiff import InputError
from compactdiff.integrations.hooks import jsonc
from compactdiff.integrations.hooks.agents import AGENTS
from compactdiff.integrations.hooks.installing import Installation

THEIRS = '{"hooks": [{"type": "command", "command": "say done // \\"now\\" /*"}]}'
SETTINGS = [
    "",
    "{}",
    "{ // nothing yet\n}\n",
    '{"model":"x"}',
    '{"hooks": {}}',
    '{"hooks": {"PreCompact": []}, "hooks": {"Stop": []}}',
    '\ufeff{\r\n\t"name": "图书馆" // mine\r\n}\r\n',
    f'// top\n{{\n    "hooks": {{ /* a */\n        "PostToolUse": [\n'
    f"            {THEIRS}, // b\n        ],\n    }},\n}}",
    f'{{"hooks": {{"SessionStart": [{THEIRS}]}} /* end */}}',
]


def install(agent="claude-code", project=None):
    installation = Installation(agent, project)
    return [installation.apply(change) for change in installation.to_install()]


def uninstall(agent="claude-code", project=None):
    installation = Installation(agent, project)
    return [installation.apply(change) for change in installation.to_uninstall()]


def files(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


@pytest.fixture
def settings(home):
    (home / ".claude").mkdir()
    return home / ".claude/settings.json"


@pytest.mark.parametrize("agent", AGENTS)
def test_each_hook_installs_once_and_leaves_no_file_behind(agent, home):
    assert Installation(agent).status() == "absent"
    assert install(agent) and not install(agent)
    assert Installation(agent).status() == (
        "unapproved" if Installation(agent).agent.consents else "installed"
    )
    assert sys.executable in Installation(agent).path.read_text()
    assert uninstall(agent) and not uninstall(agent)
    assert files(home) == [] and not list(Installation(agent).agent.folder().iterdir())


def test_uninstalling_leaves_a_folder_that_holds_the_users_own_skills(home):
    install()
    (home / ".claude/skills/mine").mkdir()
    uninstall()
    assert list((home / ".claude/skills").iterdir()) == [home / ".claude/skills/mine"]


@pytest.mark.parametrize("text", SETTINGS)
def test_installing_only_adds_and_uninstalling_restores_the_bytes(text, settings, home):
    settings.write_bytes(text.encode())
    backup, *_ = install()
    changed = settings.read_bytes().decode()
    characters = iter(changed)
    assert all(character in characters for character in text)
    assert ("\r\n" in text) == (changed.count("\r\n") == changed.count("\n") > 0)
    assert (backup.read_bytes(), Installation("claude-code").status()) == (text.encode(), "installed")
    uninstall()
    assert (files(home), settings.read_bytes()) == ([settings], text.encode())


def test_uninstalling_keeps_what_was_changed_since(settings):
    settings.write_text('{\n  "model": "a" // mine\n}\n')
    install()
    text = settings.read_text().replace('"a"', '"b"')
    theirs = {"type": "command", "command": "lint"}
    settings.write_text(jsonc.append(text, ["hooks", "PostToolUse", 0, "hooks"], theirs))
    uninstall()
    assert jsonc.parse(settings.read_text()) == {
        "model": "b",
        "hooks": {"PostToolUse": [{"hooks": [theirs]}]},
    }
    assert "// mine" in settings.read_text()


@pytest.mark.parametrize("agent", ["gemini-cli", "pi"])
def test_a_moved_python_is_stale_until_installed_again(agent, monkeypatch, home):
    with monkeypatch.context() as patch:
        patch.setattr("sys.executable", '/gone/it\'s $(my) "python"')
        install(agent)
    assert Installation(agent).status() == "stale"
    install(agent)
    assert Installation(agent).status() == "installed"
    assert "/gone" not in Installation(agent).path.read_text()
    uninstall(agent)
    assert not Installation(agent).path.exists()


def test_an_odd_path_is_quoted(settings, monkeypatch):
    monkeypatch.setattr("sys.executable", "/a b/it's $(x);/python")
    install()
    [group] = json.loads(settings.read_text())["hooks"]["PreCompact"]
    assert shlex.split(group["hooks"][0]["command"])[0] == sys.executable


def test_a_link_and_permissions_are_kept(settings, tmp_path):
    target = tmp_path / "dotfiles.json"
    target.write_text("{}")
    target.chmod(0o600)
    settings.symlink_to(target)
    backup, *_ = install()
    assert settings.is_symlink() and "PreCompact" in target.read_text()
    assert [path.stat().st_mode & 0o777 for path in (target, backup)] == [0o600, 0o600]


def test_settings_that_became_a_link_are_not_deleted(settings, tmp_path):
    install()
    settings.symlink_to(settings.rename(tmp_path / "dotfiles.json"))
    uninstall()
    assert (settings.is_symlink(), settings.read_text()) == (True, "{}\n")


def test_a_write_that_fails_changes_nothing(settings, home, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    settings.write_text("{}")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(InputError, match="no space left"):
        install()
    assert (files(home), settings.read_text()) == ([settings], "{}")


@pytest.mark.parametrize(
    "data",
    [b'{"a": 1', b"[]", b'{"hooks": []}', b'{"hooks": {"PreCompact": 1}}', b"\xff\xfe{}", b"{/* open}"],
)
def test_settings_that_cannot_be_read_are_left_alone(data, settings, home):
    settings.write_bytes(data)
    for action in (install, uninstall):
        with pytest.raises(InputError, match="left alone"):
            action()
    assert (files(home), settings.read_bytes()) == ([settings], data)


@pytest.mark.parametrize("opening", ["/* ", '\\"'])
def test_what_is_never_closed_is_refused_at_its_line_and_quickly(opening, settings):
    settings.write_text("{\n" + opening * 50_000 + "\n}")
    start = time.process_time()
    with pytest.raises(InputError, match="not valid JSON at line 2"):
        install()
    assert time.process_time() - start < 1


def test_another_plugin_of_the_same_name_is_left_alone():
    path = Installation("pi").path
    path.parent.mkdir(parents=True)
    path.write_text("// mine")
    with pytest.raises(InputError, match="left alone"):
        install("pi")
    assert (uninstall("pi"), path.read_text()) == ([], "// mine")


def test_a_project_gets_the_file_that_is_not_shared_and_no_backup(tmp_path):
    local = tmp_path / ".claude/settings.local.json"
    local.parent.mkdir()
    local.write_text("{ }")
    install(project=tmp_path)
    mod = tmp_path / ".claude/skills/compactdiff"
    assert set(files(tmp_path)) - set(files(mod)) == {local} and "PreCompact" in local.read_text()
    assert "*" in (mod / ".gitignore").read_text().splitlines()
    uninstall(project=tmp_path)
    assert local.read_text() == "{ }"
    with pytest.raises(InputError, match="no hooks for one project"):
        install("hermes", tmp_path)


@pytest.mark.parametrize(
    ("agent", "variable", "path"),
    [
        ("claude-code", "CLAUDE_CONFIG_DIR", "settings.json"),
        ("codex", "CODEX_HOME", "hooks.json"),
        ("gemini-cli", "GEMINI_CLI_HOME", ".gemini/settings.json"),
        ("opencode", "XDG_CONFIG_HOME", "opencode/plugins/compactdiff.js"),
        ("pi", "PI_CODING_AGENT_DIR", "extensions/compactdiff.js"),
    ],
)
def test_an_agents_own_variable_moves_its_hook(agent, variable, path, monkeypatch):
    monkeypatch.setenv(variable, "/elsewhere")
    assert Installation(agent).path == Path("/elsewhere", path)


GAPS = st.sampled_from(["", " ", "\n  ", " // a, ] \n", "/* , } */"])
VALUES = st.sampled_from([1, "//", "],", {"a": [1, {}]}, []])


@given(st.lists(st.tuples(GAPS, VALUES, GAPS), min_size=1, max_size=4), st.booleans(), GAPS, st.data())
def test_edits_change_one_value_and_no_comment(items, has_last_comma, gap, data):
    inside = ",".join(before + json.dumps(value) + after for before, value, after in items)
    text, values = f"[{inside}{',' * has_last_comma}{gap}]", [value for _, value, _ in items]
    index = data.draw(st.integers(0, len(items) - 1))
    added, removed = jsonc.append(text, [], {"b": 2}), jsonc.remove(text, [index])
    assert jsonc.parse(added) == [*values, {"b": 2}]
    assert jsonc.parse(removed) == values[:index] + values[index + 1 :]
    for comment in ("// a, ]", "/* , } */"):
        assert text.count(comment) == added.count(comment) == removed.count(comment)
