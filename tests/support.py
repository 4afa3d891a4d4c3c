"""Helpers that tests of every package share."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"


def require(condition, reason):
    """Skip where something is missing, except in CI, which must have everything."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def shared(relative):
    """A path in the folder of public logs and scored sets, which a plain clone lacks even in CI."""
    if not SHARED.is_dir():
        pytest.skip("needs the public logs and scored sets in ../shared")
    return SHARED / relative


def write_jsonl(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


def run(*arguments, stdin=None, cwd=None):
    """Run the command as a user would."""
    command = [sys.executable, "-m", "compactdiff", *map(str, arguments)]
    # The environment is passed on by hand, or readline's COLUMNS would come with it.
    options = {"cwd": cwd, "env": dict(os.environ), "capture_output": True, "encoding": "utf-8"}
    return subprocess.run(command, input=stdin or "", **options)


def system(text):
    return {"role": "system", "content": text}


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def tool_step(call_id, name, result, **arguments):
    """An OpenAI chat tool call and its result."""
    call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call_id, "content": result},
    ]
