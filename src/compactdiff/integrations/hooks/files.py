"""Read and change a user's file, whole or not at all."""

import os
from pathlib import Path

from compactdiff.context.errors import InputError
from compactdiff.formats.writing import unwritable, write_whole


def read_text(path: Path) -> str | None:
    """With its own line ends and byte order mark, so that it can be written back the same."""
    try:
        return path.read_bytes().decode("utf-8")
    except FileNotFoundError:
        return None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8, so it was left alone; save it again as UTF-8") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {str(error.strerror).lower()}; check the path") from None


def write_text(path: Path, text: str | None, like: Path | None = None) -> None:
    """Write through a symbolic link, keeping the permissions of the file or taking those of `like`."""
    target = Path(os.path.realpath(path))
    try:
        if text is None:
            target.unlink(missing_ok=True)
        else:
            target.parent.mkdir(parents=True, exist_ok=True)
            write_whole(path, text.encode("utf-8"), like)
    except OSError as error:
        raise unwritable(path, error) from None
