"""The command that agents run."""

import sys

MODULE = "compactdiff.integrations.hooks"
IS_WINDOWS = sys.platform == "win32"


def hook_command(agent: str) -> list[str]:
    """-E and -P keep the project's own PYTHONPATH and modules out of the hook."""
    return [sys.executable, "-E", "-P", "-m", MODULE, agent]
