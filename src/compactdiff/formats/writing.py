"""Write a user's file whole or not at all."""

import os
from pathlib import Path

from compactdiff.context.errors import InputError


def write_whole(path: Path, data: bytes, like: Path | None = None) -> None:
    """The file is replaced in one step, so that a full disk or a crash leaves the old one as it was.

    It is written through a symbolic link, and keeps its permissions or takes those of `like`.
    """
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(data)  # A pipe or a device, which must not be replaced.
        else:
            _replace(Path(os.path.realpath(path)), data, like or path)
    except OSError as error:
        raise unwritable(path, error) from None


def unwritable(path: Path, error: OSError) -> InputError:
    return InputError(f"cannot write {path}: {str(error.strerror).lower()}; check the path and its disk")


def _replace(target: Path, data: bytes, like: Path) -> None:
    import tempfile

    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".compactdiff-") as folder:
        draft = Path(folder, "draft")
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if like.exists():
            draft.chmod(like.stat().st_mode)
        draft.replace(target)
