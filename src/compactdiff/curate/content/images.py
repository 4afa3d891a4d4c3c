"""Images: their size, a crop, a smaller copy."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from compactdiff.context.errors import InputError
from compactdiff.curate import library
from compactdiff.curate.content.base import Reader
from compactdiff.curate.files import File
from compactdiff.formats.writing import write_whole

_USUAL_SIZE = 1024
_FEATURE = "reading images"
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "TIFF", "BMP")
_BOX = re.compile(r" *(\d{1,9}) *, *(\d{1,9}) *, *(\d{1,9}) *, *(\d{1,9}) *")
_ORIENTATION, _SIDEWAYS = 0x0112, (5, 6, 7, 8)


class ImageReader(Reader):
    options = ("region", "size")

    def card(self) -> list[str]:
        """From its header alone."""
        with _opened(self.file) as image:
            # Asking a PNG for its EXIF data would decode the whole of it.
            sideways = "exif" in image.info and image.getexif().get(_ORIENTATION) in _SIDEWAYS
            width, height = image.size[:: -1 if sideways else 1]
            frames = f", {image.n_frames} frames" if getattr(image, "n_frames", 1) > 1 else ""
            return [f"{width}×{height} pixels, {image.format}, {image.mode}{frames}"]

    def picture(self, pages: str) -> tuple[Any, float]:
        """The right way up."""
        with _opened(self.file) as image:
            return library("PIL.ImageOps", _FEATURE).exif_transpose(image), 1


def crop(reader: Reader, pages: str, region: str, size: int | None) -> tuple[bytes, str]:
    """A file that holds `region` with no side longer than `size`, and a line about it."""
    if size is not None and size < 1:
        raise InputError(f"a size of {size} shows nothing; give the longest side in pixels")
    image, scale = reader.picture(pages)
    photo = reader.file.start.startswith(b"\xff\xd8")
    width, height = (round(side / scale) for side in image.size)
    box = [0, 0, width, height]
    if region != "all":
        edges = map(int, asked.groups()) if (asked := _BOX.fullmatch(region)) else [0] * 4
        box = list(map(min, edges, [width, height] * 2))
        if box[0] >= box[2] or box[1] >= box[3]:
            raise InputError(
                f"{region!r} is not a region; give left,top,right,bottom within {width}×{height}, or all"
            )
    part = image.crop([round(edge * scale) for edge in box])
    part = part.convert("RGBA" if part.has_transparency_data and not photo else "RGB")
    part.thumbnail((size or _USUAL_SIZE,) * 2)
    saved = io.BytesIO()
    part.save(saved, "JPEG" if photo else "PNG")
    about = f"region {','.join(map(str, box))} of {width}×{height}, as {part.width}×{part.height} pixels"
    return saved.getvalue(), about


def save_image(image: bytes, path: Path) -> None:
    """In the format that the name says, or else as it is."""
    pillow = library("PIL.Image", _FEATURE)
    picture = pillow.open(io.BytesIO(image))
    wanted = pillow.registered_extensions().get(path.suffix.lower())
    if wanted in _FORMATS and wanted != picture.format:
        picture.convert("RGB").save(converted := io.BytesIO(), wanted)
        image = converted.getvalue()
    write_whole(path, image)


@contextmanager
def _opened(file: File) -> Iterator[Any]:
    pillow = library("PIL.Image", _FEATURE)
    try:
        with warnings.catch_warnings(), file.open() as stream:
            warnings.simplefilter("error", pillow.DecompressionBombWarning)
            yield pillow.open(stream, formats=_FORMATS)
    except (pillow.DecompressionBombError, pillow.DecompressionBombWarning):
        raise InputError(f"{file.name} has too many pixels to open safely; give a smaller copy") from None
    except (OSError, SyntaxError, EOFError):
        raise file.damaged("image") from None
