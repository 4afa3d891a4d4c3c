"""The files that agents reload: what they say already, and adding to one."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from compactdiff.config.home import user_home
from compactdiff.context.errors import InputError
from compactdiff.context.text import is_mostly_chinese
from compactdiff.formats.writing import unwritable, write_whole

_SHARED = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")
_IN_A_PROJECT = (*_SHARED, "CLAUDE.local.md", ".claude/CLAUDE.md", ".claude/rules/**/*.md")
_AT_HOME = (".claude/CLAUDE.md", ".codex/AGENTS.md", ".gemini/GEMINI.md", ".config/opencode/AGENTS.md")
_HEADINGS = ("## Rules from past sessions", "## 以往会话中的规则")


def filed_in(project: str) -> list[str]:
    """Empty if the project is not on this machine."""
    texts = []
    with suppress(OSError, ValueError):
        if project and Path(project).is_dir():
            paths = [path for name in _IN_A_PROJECT for path in Path(project).glob(name)]
            for path in filter(Path.is_file, [*paths, *(Path(user_home(), name) for name in _AT_HOME)]):
                with suppress(OSError):
                    texts.append(path.read_text("utf-8", "replace"))
    return texts


def usual_file(project: str) -> Path:
    paths = [Path(project, name) for name in _SHARED]
    return next(filter(Path.is_file, paths), paths[0])


def add_lines(path: Path, lines: Sequence[str]) -> list[str]:
    """Under our own heading, and with all else left as it is. Gives those that were not there yet."""
    try:
        old = path.read_bytes().decode() if path.exists() else ""
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8, so it was left alone; save it again as UTF-8") from None
    except OSError as error:
        raise unwritable(path, error) from None
    if not (new := [line for line in lines if line not in old]):
        return []
    end = "\r\n" if "\r\n" in old else "\n"
    rows = old.removesuffix(end).split(end) if old else []
    if not any(row in _HEADINGS for row in rows):
        rows += [*[""] * bool(rows and rows[-1]), _HEADINGS[is_mostly_chinese(new)], ""]
    start = next(at for at, row in enumerate(rows) if row in _HEADINGS) + 2
    place = next((at for at in range(start, len(rows)) if not rows[at].startswith(("- ", "  "))), len(rows))
    rows[place:place] = (f"- {line}" for line in new)
    write_whole(path, (end.join(rows) + end).encode())
    return new
