"""The sheets of a workbook, in which a broken formula never passes for an empty field."""

import datetime
import io
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from ..._wording import quoted, shown
from .summary import TableError

if TYPE_CHECKING:
    from python_calamine import CalamineWorkbook

ZIPPED, BINARY = SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# Calamine's last release for Python 3.10 has no `preserve_errors`.
KEEPS_ERRORS = sys.version_info >= (3, 11)
# What calamine would read as empty, and the same as text.
AS_TEXT = [
    # An error in xlsx.
    (rb'(<(?:\w+:)?c\b[^>]*?\st=")e"', rb'\1str"'),
    # A formula that a script wrote, and no spreadsheet has calculated.
    (
        rb'<((?:\w+:)?)c( r="\w+")?(?: s="\d+"| t="n")*><\1f\b[^>]*>(?:[^<]*</\1f>)?'
        rb"(?:<\1v ?/>|<\1v></\1v>)?</\1c>",
        rb'<\1c\2 t="str"><\1v>#NOT CALCULATED</\1v></\1c>',
    ),
    # An error in ods, whose text is in the element.
    (rb' office:string-value=""([^<>]*) calcext:value-type="error"', rb"\1"),
]


class DateText(str):
    """A workbook's date or time, which is what Excel makes of a name such as 1-2 or MAR1."""


#: Text, or a workbook's own number.
Field = str | float


def read_sheets(
    file: str, data: bytes, wanted: str | None
) -> dict[str, Callable[[], Iterator[list[Field]]]]:
    """The rows of the wanted sheet, or of each visible one."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with CalamineWorkbook.from_filelike(_with_errors_as_text(file, data)) as workbook:
            names = [
                each.name
                for each in workbook.sheets_metadata
                if each.name.casefold() == (wanted or each.name).casefold()
                and (wanted or each.visible == SheetVisibleEnum.Visible)
            ]
            if not names:
                reason = f"has no sheet {shown(wanted or '')}, only {quoted(workbook.sheet_names)}."
                raise TableError(file, reason)
            return {name: partial(_fields, _values(workbook, name)) for name in names}
    except (CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise TableError(file, f"cannot be opened as a workbook: {error}.") from None


def _with_errors_as_text(file: str, data: bytes) -> io.BytesIO:
    if data.startswith(ZIPPED):
        with zipfile.ZipFile(io.BytesIO(data)) as source:
            if "xl/workbook.bin" not in source.namelist():
                return _rewritten(source)
    if not KEEPS_ERRORS:
        reason = "under Python 3.10, a #REF! in a binary workbook would pass for an empty field."
        raise TableError(file, f"{reason} Save it as .xlsx or CSV.")
    return io.BytesIO(data)


def _rewritten(source: zipfile.ZipFile) -> io.BytesIO:
    copy = io.BytesIO()
    with zipfile.ZipFile(copy, "w") as target:
        for name in dict.fromkeys(source.namelist()):
            content = source.read(name)
            for pattern, text in AS_TEXT if name.endswith(".xml") else ():
                content = re.sub(pattern, text, content)
            target.writestr(name, content)
    copy.seek(0)
    return copy


def _values(workbook: "CalamineWorkbook", name: str) -> Sequence[Sequence[object]]:
    """With the empty rows above the table, so that rows keep their numbers."""
    if not KEEPS_ERRORS:
        return workbook.get_sheet_by_name(name).to_python(skip_empty_area=False)
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
    return sheet.to_python(skip_empty_area=False, preserve_errors=True)


def _fields(rows: Sequence[Sequence[object]]) -> Iterator[list[Field]]:
    return (list(map(_field, row)) for row in rows)


def _field(value: object) -> Field:
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        return DateText(value)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return float(value)
    # Text, or an error, which has its text as `value`.
    return str(getattr(value, "value", value))
