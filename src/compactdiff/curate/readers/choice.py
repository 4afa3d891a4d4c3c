"""Which reader reads which kind."""

from compactdiff.context.masking import Masking
from compactdiff.curate.files import File
from compactdiff.curate.readers.archives import ArchiveReader
from compactdiff.curate.readers.base import Reader
from compactdiff.curate.readers.code import CodeReader
from compactdiff.curate.readers.json_data import JsonReader
from compactdiff.curate.readers.logs import LogReader
from compactdiff.curate.readers.pages import PageReader
from compactdiff.curate.readers.pdf import PdfReader
from compactdiff.curate.readers.tables import CsvReader, SheetReader
from compactdiff.curate.readers.text import TextReader
from compactdiff.curate.readers.word import docx_markdown

_READERS: dict[str, type[Reader]] = {
    "code": CodeReader,
    "csv": CsvReader,
    "html": PageReader,
    "json": JsonReader,
    "log": LogReader,
    "pdf": PdfReader,
    "zip": ArchiveReader,
}


def reader_for(file: File, kind: str, sheet: str | None, masking: Masking) -> Reader:
    if kind == "xlsx":
        return SheetReader(file, sheet, masking)
    if kind == "docx":
        file = File.of(docx_markdown(file), file.name)
    return _READERS.get(kind, TextReader)(file, masking)
