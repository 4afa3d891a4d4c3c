"""The examples in the manual run, its quoted output is real, and its links lead somewhere."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys

import pytest

from compactdiff.cli.demo import SAMPLE
from compactdiff.config.loading import load_settings

from support import ROOT, run

PAGES = sorted([*ROOT.glob("README*.md"), *ROOT.glob("docs/**/*.md")])
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL
    )


@each_page
def test_examples_run(page, tmp_path):
    shutil.copy(SAMPLE, tmp_path / "session.jsonl")
    if code := blocks(page, "python"):
        result = subprocess.run(
            [sys.executable, "-c", "\n".join(code)], cwd=tmp_path, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr
    for block in blocks(page, "console"):
        for command, quoted in re.findall(r"^\$ compactdiff (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
            arguments, _, target = command.partition(" > ")
            result = run(*shlex.split(arguments, comments=True), cwd=tmp_path)
            assert result.returncode in (0, 1), f"{command}: {result.stderr}"
            if target:
                (tmp_path / target.split()[0]).write_text(result.stdout, encoding="utf-8")
            for line in quoted.splitlines():
                assert line.strip() in ("…", "...") or line.rstrip() in result.stdout + result.stderr, command
    for block in blocks(page, "toml compactdiff"):
        (tmp_path / "example.toml").write_text(block, encoding="utf-8")
        load_settings(tmp_path / "example.toml")


@each_page
def test_links_lead_somewhere(page):
    text = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text)
    assert [link for link in links if not leads_somewhere(page, *link)] == []


def leads_somewhere(page, path, anchor):
    target = page.parent / path if path else page
    if not anchor or not target.exists():
        return target.exists()
    headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
    return anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_reference_is_up_to_date():
    for path, text in runpy.run_path(str(ROOT / "docs/generate.py"))["pages"]().items():
        assert path.read_text(encoding="utf-8") == text, "run: make docs"


def test_every_page_can_be_reached_from_the_readme():
    reached, waiting = set(), [ROOT / "README.md"]
    while waiting:
        reached.add(page := waiting.pop())
        targets = re.findall(r"\]\((?!https?:)([^)#]+\.md)", page.read_text(encoding="utf-8"))
        waiting += {(page.parent / target).resolve() for target in targets} - reached
    assert [page for page in PAGES if page not in reached] == []
