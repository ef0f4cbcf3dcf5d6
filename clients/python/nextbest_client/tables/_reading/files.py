"""From a file's bytes to rows of fields."""

import codecs
import csv
import io
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..._wording import shown
from .summary import TableError
from .workbooks import SIGNATURES, Field, read_sheets

FilePath = str | os.PathLike[str]

SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
ENCODING_NAMES = {
    "utf-8": "UTF-8",
    "utf-16le": "UTF-16",
    "utf-16be": "UTF-16",
    "cp1252": "Windows-1252",
}
# One field of an export holds the parts of thousands of cells.
MAX_FIELD_CHARACTERS = 2**30


@dataclass(frozen=True)
class Grid:
    """One way to see a file as rows: a sheet of a workbook, or text split at a separator."""

    format: str
    rows: Callable[[], Iterator[list[Field]]]
    separator: str | None = None
    sheet: str | None = None
    ends_its_last_line: bool = True
    #: The codec that would write the text again.
    encoding: str = "utf-8"


def read_bytes(path: FilePath) -> bytes:
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise TableError(os.fspath(path), f"cannot be read: {error.strerror}.") from None
    if not data.strip():
        raise TableError(os.fspath(path), "the file is empty.")
    return data


def decode(file: str, data: bytes, encoding: str | None) -> tuple[str, str]:
    """The text, and the name of its encoding."""
    if encoding:
        try:
            return data.decode(encoding).removeprefix("\ufeff"), encoding
        except (LookupError, UnicodeError) as error:
            raise TableError(file, f"cannot be read as {encoding}: {error}.") from None

    from bs4.dammit import UnicodeDammit

    read = UnicodeDammit(data, user_encodings=["utf-8", "cp1252"])
    found, marked = read.original_encoding, read.detector.sniffed_encoding
    if (
        found not in ENCODING_NAMES
        or marked not in (None, found)
        or read.contains_replacement_characters
    ):
        raise TableError(file, "is not UTF-8, UTF-16 or Windows-1252 text. Give its --encoding.")
    return read.unicode_markup or "", ENCODING_NAMES[found]


def text_in(file: str, data: bytes, encoding: str | None) -> str:
    """The text, with every kind of line ending as a line feed."""
    return io.StringIO(decode(file, data, encoding)[0], newline=None).read()


def grids_of(path: FilePath, encoding: str | None, sheet: str | None) -> list[Grid]:
    file, data = os.fspath(path), read_bytes(path)
    if data.startswith(SIGNATURES):
        sheets = read_sheets(file, data, sheet)
        return [Grid(f"sheet {shown(name)}", rows, sheet=name) for name, rows in sheets.items()]
    if sheet is not None:
        raise TableError(file, f"is no workbook, so it has no sheet {shown(sheet)}.")
    text, encoding = decode(file, data, encoding)
    # Fixed-width exports pad with NUL.
    text = text.replace("\0", "")
    is_ended = text.endswith(("\n", "\r"))
    codec = codecs.lookup(encoding).name
    codec = "utf-8-sig" if codec == "utf-8" and data.startswith(codecs.BOM_UTF8) else codec
    rows = partial(_split, file, text)
    return [
        Grid(f"{encoding}, {name}", partial(rows, separator), separator, None, is_ended, codec)
        for separator, name in SEPARATORS.items()
    ]


def _split(file: str, text: str, separator: str) -> Iterator[list[Field]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD_CHARACTERS))
    # Leading spaces are kept, as an export's text needs, unless they hide opening quotes.
    padded_quotes = re.search(re.escape(separator) + r' +"(?!")', text) is not None
    lines = io.StringIO(text, newline="")
    # Strict, or an unclosed quote would swallow the rest of the file.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=padded_quotes, strict=True)
    row = 1
    try:
        for fields in reader:
            yield list(fields)
            row += 1
    except csv.Error as error:
        raise TableError(file, f"a quotation mark is out of place ({error}).", row) from None
