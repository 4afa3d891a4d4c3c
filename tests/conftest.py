import os

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")

SETTINGS_OF_OTHERS = (
    *("COMPACTDIFF_", "CLAUDE_", "CODEX_", "COPILOT_", "GEMINI_"),
    *("HERMES_", "KIMI_", "OPENCLAW_", "PI_", "XDG_"),
)


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """A scratch HOME, so that no test sees the machine's own agents."""
    scratch = tmp_path_factory.mktemp("home")
    # Downloaded models stay where they are: they are too large to fetch for each test.
    monkeypatch.setenv("HF_HOME", os.environ.get("HF_HOME", os.path.expanduser("~/.cache/huggingface")))  # noqa: PTH111
    for name in list(os.environ):
        if name.startswith(SETTINGS_OF_OTHERS) or name in ("NO_COLOR", "FORCE_COLOR", "COLUMNS"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(scratch))
    monkeypatch.setenv("USERPROFILE", str(scratch))
    return scratch
