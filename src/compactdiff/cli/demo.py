"""Run diff on a bundled, model-written session in Claude Code's format."""

from argparse import Namespace
from pathlib import Path

from compactdiff.cli import output, run_command

SAMPLE = Path(__file__).with_name("sample-session.jsonl")


def run(arguments: Namespace) -> None:
    output.notice(f"$ compactdiff diff {SAMPLE}")
    run_command("diff", [str(SAMPLE)])
