"""A program as the model."""

import os
import shlex
import sys
import time

import pytest

from compactdiff import InputError
from compactdiff.config.loading import load_settings
from compactdiff.models.chat import chat_model
from compactdiff.models.failures import ModelError


def model(code, *arguments, **settings):
    command = [sys.executable, "-X", "utf8", "-c", code, *arguments]
    return chat_model(load_settings({"model": {"command": command, **settings}}).model)


def test_it_reads_the_prompt_with_its_secrets_masked_and_prints_the_reply():
    key = "sk-ant-api03-" + "aB3dE6gH9j" * 5
    assert model("print(input()[::-1])")(f"你好 {key}") == "你好 [secret]"[::-1]


def test_no_shell_reads_the_command(monkeypatch):
    code = "import sys; print(sys.argv[1:])"
    monkeypatch.setenv(
        "COMPACTDIFF_MODEL_COMMAND", f"{shlex.join([sys.executable, '-c', code])} $HOME ; 'a b'"
    )
    assert chat_model(load_settings().model)("") == "['$HOME', ';', 'a b']"


@pytest.mark.parametrize(
    ("code", "cause"), [("exit('not logged in')", "status 1: not logged in"), ("pass", "printed no reply")]
)
def test_a_failure_is_one_line(code, cause):
    with pytest.raises(ModelError, match=cause):
        model(code)("x" * 500_000)


def test_a_missing_program_and_an_unclosed_quote_are_named():
    with pytest.raises(ModelError, match="cannot run no-such-model"):
        chat_model(load_settings({"model": {"command": "./no-such-model"}}).model)("Hello.")
    with pytest.raises(InputError, match="no closing quotation"):
        chat_model(load_settings({"model": {"command": "ask 'me"}}).model)


def test_one_that_hangs_is_ended_with_its_children(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    command = ["sh", "-c", f"(echo up; sleep 600) > {pipe} & sleep 600"]
    with pytest.raises(ModelError, match="no answer in 2 s"):
        chat_model(load_settings({"model": {"command": command, "timeout": 2}}).model)("Hello.")
    assert os.read(reader, 10) == b"up\n"
    for _ in range(200):
        try:
            assert os.read(reader, 10) == b""
            return
        except BlockingIOError:
            time.sleep(0.05)
    pytest.fail("the child still holds the pipe")


def test_it_is_never_taken_from_settings_found_in_the_folder(tmp_path, monkeypatch):
    (tmp_path / "compactdiff.toml").write_text('[model]\ncommand = "ask"\n')
    monkeypatch.chdir(tmp_path)
    assert chat_model(load_settings().model) is None
    assert load_settings(tmp_path / "compactdiff.toml").model.command == "ask"


def test_a_later_model_replaces_a_command(home, monkeypatch):
    (home / ".compactdiff").mkdir()
    (home / ".compactdiff/compactdiff.toml").write_text('[model]\ncommand = ["ask", "-q"]\n')
    assert load_settings({"model": {"command": ["other"]}}).model.command == ("other",)
    monkeypatch.setenv("COMPACTDIFF_MODEL", "qwen")
    assert load_settings().model.label == "qwen"
