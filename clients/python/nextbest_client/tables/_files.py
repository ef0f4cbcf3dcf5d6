"""From a file's bytes to rows of fields."""

import codecs
import csv
import io
import math
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ._report import TableError, shown
from ._workbooks import SIGNATURES, Field, read_sheets

FilePath = str | os.PathLike[str]

SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
ENCODING_NAMES = {"utf_8": "UTF-8", "utf_16": "UTF-16", "cp1252": "Windows-1252"}
# The smallest sample, so that validity decides and not likeness to prose. A table has too few words
# for that: Italian names would pass for Czech ones, and a lone € in UTF-8 for three characters.
DETECTION: dict[str, Any] = {
    "cp_isolation": list(ENCODING_NAMES),
    "steps": 1,
    "chunk_size": 1,
    "threshold": math.inf,
    "preemptive_behaviour": False,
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

    from charset_normalizer import from_bytes

    match = from_bytes(data, **DETECTION).best()
    if match is None or (data.startswith(codecs.BOM_UTF8) and match.encoding != "utf_8"):
        raise TableError(file, "is not UTF-8, UTF-16 or Windows-1252 text. Give its --encoding.")
    return str(match), ENCODING_NAMES[match.encoding]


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
    return [
        Grid(
            f"{encoding}, {name}", partial(_split, file, text, separator), separator, None, is_ended
        )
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
