import pytest

from compactdiff import InputError
from compactdiff.config.loading import load_settings


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    (tmp_path / "src").mkdir()
    monkeypatch.chdir(tmp_path / "src")
    return tmp_path


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("compactdiff.toml", 'keep = ["净资产"]'),
        ("pyproject.toml", '[project]\nname = "x"\n[tool.compactdiff]\nkeep = ["净资产"]'),
        ("MEMORY.md", '```toml\n[other]\na = 1\n```\n\n```toml compactdiff\nkeep = ["净资产"]\n```\n'),
        ("SOUL.md", '# Me\n```toml\n[compactdiff]\nkeep = ["净资产"]\n```\n'),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_settings_are_found_above_the_current_folder(project, name, text, encoding):
    (project / name).write_text(text, encoding=encoding, newline="\r\n")
    assert load_settings().keep == ("净资产",)


def test_a_named_markdown_file_needs_no_mark(project):
    (project / "notes.md").write_text(
        '```toml\nkeep = ["a"]\n```\n```toml\nport = 1\n```\n```toml\nkeep = ["b"]\n```'
    )
    assert load_settings(project / "notes.md").keep == ("a", "b")


def test_other_tools_files_are_left_alone(project):
    (project / "pyproject.toml").write_text("not [ toml")
    (project / "MEMORY.md").write_text("We use compactdiff.\n```toml\nbroken [\n```\n")
    assert load_settings().keep == ()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("kepe = []", "unknown key 'kepe'; did you mean 'keep'?"),
        ("[gate]\nmax-loss = 0.1", "unknown key 'gate.max-loss'; did you mean 'max_loss'?"),
        ("max_loss = 0.1", r"move it under \[gate\]"),
        ("[gate]\nkeep = []", "move it above the first table"),
        ('[findings]\nlost_rule = "off"', "did you mean 'lost-rule'?"),
        ('[findings]\ninvented = "warn"', "did you mean 'warning'?"),
        ('keep = "one"', "'keep' is wrong: expected a list"),
        ("[gate]\nmax_loss = 15", "'gate.max_loss' is wrong"),
        ('[watch]\npatterns = ["(open"]', r"the pattern '\(open' is invalid"),
        ("keep = [", "is not valid TOML"),
    ],
)
def test_a_mistake_gets_one_helpful_line(project, text, message):
    (project / "compactdiff.toml").write_text(text)
    with pytest.raises(InputError, match=f"compactdiff.toml.*{message}"):
        load_settings()


def test_a_found_file_cannot_redirect_a_model(project, caplog):
    (project / "compactdiff.toml").write_text('[model]\nname = "m"\nbase_url = "http://127.0.0.1:9"')
    assert load_settings().model.base_url is None
    assert "--config" in caplog.text
    assert load_settings(project / "compactdiff.toml").model.base_url == "http://127.0.0.1:9"


def test_the_users_own_then_the_project_then_the_environment(project, home, monkeypatch):
    (home / ".compactdiff").mkdir()
    (home / ".compactdiff/compactdiff.toml").write_text('keep = ["mine"]\n[model]\nname = "m"')
    (project / "compactdiff.toml").write_text('keep = ["ours"]\njudge = "chat"')
    monkeypatch.setenv("COMPACTDIFF_JUDGE", "local")
    settings = load_settings()
    assert (settings.keep, settings.judge, settings.model.name) == (("mine", "ours"), "local", "m")


def test_a_tuple_adds_up_as_a_list_does(project, home):
    (home / ".compactdiff").mkdir()
    (home / ".compactdiff/compactdiff.toml").write_text('keep = ["mine"]')
    assert load_settings({"keep": ("given",)}).keep == ("mine", "given")
