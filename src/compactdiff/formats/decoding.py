"""Turn the bytes of a file, however it was saved, into UTF-8."""

import codecs
import io
import re
from itertools import islice
from typing import BinaryIO, NamedTuple, cast

from compactdiff.context.errors import InputError, UnrecognisedInputError

MAX_BYTES = 2 * 1024**3
MAX_EXPANSION = 500
"""Real logs unpack to about ten times their size."""

_ALWAYS_UNPACKED = 64 * 1024**2
_CHUNK = 4 * 1024**2
_SAMPLE = 4096
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_OPENING = 64 * 1024
_DECLARED = re.compile(rb"""<(?:meta|\?xml)[^<>]{0,200}?(?:charset|encoding)=["']?([\w-]{1,30})""", re.I)
_WORD = re.compile(rb"(?:(?<![A-Za-z])[A-Za-z]{1,30}+)?[\x80-\xff](?:[\x40-\xff]|(?<=[\x81-\xfe])\d)*+")
_MOST_WORDS = 2000
_NO_FIT = 0.0005
_LATIN_WORD = re.compile(rb"(?=.*[A-Za-z].*[A-Za-z])(?!.*[\x80-\xff]{3})", re.DOTALL)
_DOUBLE_BYTE = {"gb18030": 4, "big5hkscs": 1, "cp932": 1, "cp949": 1, "euc_jis_2004": 0.5}
_ODDS = {
    "cp1252": 4,
    **_DOUBLE_BYTE,
    **dict.fromkeys(("cp1250", "cp1251", "cp1254"), 1.5),
    **dict.fromkeys(("cp1253", "cp1255", "cp1256", "cp1257", "cp874"), 0.5),
    **dict.fromkeys(("koi8-r", "mac-roman", "cp850"), 0.2),
}
"""How likely each encoding is before a byte is read. A few words alone often fit a rare one best."""


class Encoding(NamedTuple):
    name: str
    rival: str | None = None
    """Another that fits about as well, and gives another text."""


def read_stream(stream: BinaryIO, name: str) -> bytes:
    """All of a pipe, which may never end."""
    content = io.BytesIO()
    while chunk := stream.read(_CHUNK):
        content.write(chunk)
        if content.tell() > MAX_BYTES:
            raise _too_large(name)
    return content.getvalue()


def unpack(file: BinaryIO, name: str, size: int, limit: int | None = None) -> tuple[bytes, bool]:
    """Read a plain, gzip or zstd file, or only its first `limit` bytes. Also says if it broke off."""
    magic = file.read(4)
    file.seek(0)
    errors: tuple[type[Exception], ...]
    if magic.startswith(b"\x1f\x8b"):
        import gzip
        import zlib

        stream = cast(io.BufferedIOBase, gzip.GzipFile(fileobj=file))
        errors = (EOFError, gzip.BadGzipFile, zlib.error)
    elif magic == b"\x28\xb5\x2f\xfd":
        import zstandard

        reader = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
        stream, errors = cast(io.BufferedIOBase, reader), (zstandard.ZstdError,)
    elif size > MAX_BYTES and limit is None:
        raise _too_large(name)
    else:
        return file.read(limit or size or -1), False  # With no size, all is copied to join it to the buffer.

    ceiling = min(MAX_BYTES, max(_ALWAYS_UNPACKED, size * MAX_EXPANSION))
    unpacked = bytearray()
    try:
        while (limit is None or len(unpacked) < limit) and (chunk := stream.read1(limit or _CHUNK)):
            unpacked += chunk
            if len(unpacked) > ceiling:
                raise InputError(
                    f"{name} unpacks to over {ceiling >> 20} MB; if it really is a log, unpack it first"
                )
    except errors as error:
        if not unpacked:
            raise InputError(f"{name} is a damaged archive ({error}); copy it again") from None
        return bytes(unpacked), True
    return bytes(unpacked), False


def to_utf8(data: bytes, name: str) -> bytes:
    """Re-encode it if it needs that, and drop a byte order mark."""
    encoding = detect_encoding(data).name
    # Any bytes at all pass as a single-byte encoding.
    is_text = encoding.startswith("utf") or encoding in _DOUBLE_BYTE or not _is_mostly_invalid(data[:_SAMPLE])
    if encoding != "utf-8" and is_text:
        data = data.decode(encoding, "replace").encode()
    data = data.removeprefix(codecs.BOM_UTF8)
    # A crash can leave a run of NULs inside a log, so only its start has to be text.
    if b"\0" in data[:256] or _is_mostly_invalid(data[:_SAMPLE]):
        raise UnrecognisedInputError(f"{name} is a binary file; give an agent's log or a list of messages")
    return data


def detect_encoding(data: bytes) -> Encoding:
    """Of a file, or of its start."""
    wide = next((name for mark, name in _MARKS if data.startswith(mark)), None) or _unmarked_utf16(data)
    return Encoding(wide) if wide else detect_ascii_based(data)


def detect_ascii_based(data: bytes) -> Encoding:
    """UTF-8 even with a few broken characters, or else what a page declares, or else what fits best."""
    if data.isascii() or data.startswith(codecs.BOM_UTF8) or _is_utf8(data):
        return Encoding("utf-8")
    text = data.decode("utf-8", "replace")
    broken, beyond_ascii = text.count("\ufffd"), len(text) - len(text.encode("ascii", "ignore"))
    # Up to half of a Chinese text in GBK may pass as UTF-8.
    if broken * 4 <= beyond_ascii or (broken * 2 <= beyond_ascii and _decoded(data, "gb18030") is None):
        return Encoding("utf-8")
    is_markup = data[:_OPENING].lstrip().startswith(b"<")  # A log may only quote a page.
    declared = _DECLARED.search(data, 0, _OPENING) if is_markup else None
    named = declared and known_encoding(declared[1].decode())
    if named and not named.startswith(("utf", "iso8859-1", "ascii")):
        return Encoding("gb18030" if named.startswith("gb") else named)
    return _best_fitting(data)


def known_encoding(name: str) -> str | None:
    try:
        b" ".decode(name, "replace")
    except (LookupError, ValueError):
        return None
    return codecs.lookup(name).name


def _unmarked_utf16(data: bytes) -> str | None:
    """It shows as a NUL beside each character of the ASCII that it opens with, or else by its line ends."""
    start = data[:_OPENING]
    if len(start) < 4 or b"\0" not in start:
        return None
    for name, low, high in (("utf-16-le", start[::2], start[1::2]), ("utf-16-be", start[1::2], start[::2])):
        text = start.decode(name, "replace")
        ends = text.count("\n") + text.count("\r")
        opens_in_ascii = all(low[:8]) and not any(high[:8])
        has_lines = ends > max((low.count(b"\n") + low.count(b"\r")) / 2, len(start) / 2000)
        if opens_in_ascii or (
            has_lines and "\0\0" not in text
        ):  # A crash may leave NULs after a line of UTF-8.
            return name
    return None


def _best_fitting(data: bytes) -> Encoding:
    import chardet

    # Only the words that are in question, each once: the detector is misled by the English round them.
    words = list(dict.fromkeys(word[0] for word in islice(_WORD.finditer(data), _MOST_WORDS)))
    sample = b" ".join(words)[:_OPENING]
    guesses = chardet.detect_all(sample, ignore_threshold=True, include_encodings=_ODDS, compat_names=False)
    fits = dict.fromkeys(_ODDS, 0.0) | {guess["encoding"] or "": guess["confidence"] for guess in guesses}
    # The "çã" of "confirmação" is also one Chinese character, but those do not keep to Latin words.
    is_latin = all(map(_LATIN_WORD.match, words))
    texts = {name: _decoded(sample, name) for name in _ODDS if not (is_latin and name in _DOUBLE_BYTE)}
    scores = {name: fits[name] * _ODDS[name] for name, text in texts.items() if text}
    best, *others = sorted(scores, key=lambda name: -scores[name])
    close = (name for name in others if scores[name] * 2.5 > scores[best] and fits[name] * 2 > fits[best])
    rivals = others if fits[best] < _NO_FIT else close
    return Encoding(best, next((name for name in rivals if texts[name] != texts[best]), None))


def _is_utf8(data: bytes) -> bool:
    """In parts, since one emoji makes the whole text four times as large as its bytes."""
    decode = codecs.getincrementaldecoder("utf-8")().decode
    try:
        for start in range(0, len(data), _OPENING):
            decode(data[start : start + _OPENING])
    except UnicodeError:
        return False
    return True


def _decoded(data: bytes, encoding: str) -> str | None:
    """The data may end inside a character."""
    try:
        return codecs.getincrementaldecoder(encoding)().decode(data)
    except UnicodeError:
        return None


def _too_large(name: str) -> InputError:
    return InputError(f"{name} is larger than {MAX_BYTES >> 30} GB; split it into one file a session")


def _is_mostly_invalid(sample: bytes) -> bool:
    return sample.decode("utf-8", "replace").count("\ufffd") > max(len(sample) / 8, 2)
