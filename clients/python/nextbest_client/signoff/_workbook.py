"""A sign-off as a workbook: a summary to sign, and a sheet for each list."""

import io
import math
from typing import Any

from xlsxwriter import Workbook
from xlsxwriter.format import Format
from xlsxwriter.worksheet import Worksheet

from ._document import (
    SIGNED,
    SIGNED_WITH,
    SIGNERS,
    Kind,
    Section,
    SignOff,
    Tone,
    decimals_for,
    text_of,
)

# A spreadsheet keeps 15 digits of a number.
MAX_EXACT = 10**15
LINE_POINTS = 15
# A column's margins and its filter's button, in characters.
PADDING = 6
SUMMARY_WIDTHS = (30, 24, 36, 18)

_TONES: dict[Tone, dict[str, Any]] = {
    "good": {"font_color": "#0A6B43", "bg_color": "#E6F3ED"},
    "warn": {"font_color": "#945000", "bg_color": "#FCF1E0"},
    "bad": {"font_color": "#B3202E", "bg_color": "#FBE9EB"},
    "plain": {},
}
_HEADER: dict[str, Any] = {
    "bold": True,
    "font_color": "#FFFFFF",
    "bg_color": "#2B3448",
    "valign": "vcenter",
}
_RULED: dict[str, Any] = {"bottom": 1, "bottom_color": "#D5D9E2"}


def workbook(sign_off: SignOff) -> bytes:
    file = io.BytesIO()
    with Workbook(file, {"in_memory": True}) as book:
        writer = _Writer(book, sign_off)
        writer.summary()
        for section in (*sign_off.details, sign_off.evidence):
            writer.table(section)
    return file.getvalue()


class _Writer:
    def __init__(self, book: Workbook, sign_off: SignOff) -> None:
        self._book, self._sign_off = book, sign_off
        self._formats: dict[tuple[Any, ...], Format] = {}

    def summary(self) -> None:
        sign_off, sheet, row = self._sign_off, self._sheet("Summary"), 0
        verdict, last = sign_off.verdict, len(SUMMARY_WIDTHS) - 1

        def line(text: str = "", column: int = 0, size: int = 11, **look: Any) -> None:
            """To the end of the row. A merged cell does not grow with its text by itself."""
            nonlocal row
            look["font_size"] = size
            sheet.merge_range(row, column, row, last, "", self._format(**look))
            self._put(sheet, row, column, text, "text", **look)
            lines = math.ceil(len(text) * size / 10 / sum(SUMMARY_WIDTHS[column:]))
            sheet.set_row(row, max(1, lines) * LINE_POINTS * size / 11 + 3)
            row += 1

        for column, width in enumerate(SUMMARY_WIDTHS):
            sheet.set_column(column, column, width)
        line(sign_off.title, size=18, bold=True)
        line(f"Sign-off of plan {sign_off.reference}")
        row += 1
        line(verdict.headline, size=14, bold=True, **_TONES[verdict.tone])
        for reason in verdict.reasons:
            line(reason, **_TONES[verdict.tone])
        if verdict.message:
            line(verdict.message, bold=True, **_TONES[verdict.tone])
        row += 1
        for figure in sign_off.figures:
            look = _RULED | _TONES[figure.tone]
            self._put(sheet, row, 0, figure.title, "text", **look)
            self._put(sheet, row, 1, figure.value, figure.kind, bold=True, align="left", **look)
            line(figure.note, 2, **look)
        row += 1
        for label, text in sign_off.facts:
            self._put(sheet, row, 0, label, "text")
            line(text, 1)
        if sign_off.declaration:
            row += 1
            line(sign_off.declaration, bold=True, **_TONES["bad" if verdict.stamp else "plain"])
            for column, title in enumerate(["", *SIGNED_WITH]):
                self._put(sheet, row, column, title, "text", **_HEADER)
            for signer in SIGNERS:
                row += 1
                sheet.set_row(row, 2.5 * LINE_POINTS)
                for column, text in enumerate([signer, *[""] * len(SIGNED_WITH)]):
                    self._put(sheet, row, column, text, "text", border=1, valign="vcenter")
            row += 1
        row += 1
        for section in (*sign_off.details, sign_off.evidence):
            self._put(sheet, row, 0, f"The sheet {section.name}", "text")
            line(f"{section.title}. {section.note}", 1)

    def table(self, section: Section) -> None:
        """The header is the first row, so that filters and programs find it."""
        sheet, row = self._sheet(section.name), 0
        columns = [(place, section.columns[place]) for place in section.widths]
        for number, (place, column) in enumerate(columns):
            sheet.set_column(number, number, section.widths[place] + PADDING)
            self._put(sheet, 0, number, column.title, "text", **_HEADER, **_aligned(column.kind))
        for block in section.blocks:
            for each in block.rows:
                row += 1
                look = _RULED | _TONES[block.tone] | _TONES[each.tone]
                if each is block.rows[-1]:
                    look["bottom_color"] = _HEADER["bg_color"]
                for number, (place, column) in enumerate(columns):
                    cell, kind = each.cells[place], column.kind
                    self._put(sheet, row, number, cell, kind, **look, **_aligned(kind))
        sheet.set_row(0, 2.2 * LINE_POINTS)
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, row, len(columns) - 1)
        sheet.repeat_rows(0)
        sheet.set_landscape()

    def _sheet(self, name: str) -> Worksheet:
        sheet, stamp = self._book.add_worksheet(name), self._sign_off.verdict.stamp
        sheet.hide_gridlines(2)
        sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
        sheet.fit_to_pages(1, 0)
        sheet.set_footer(f"&LPlan {self._sign_off.reference}&C&A&RPage &P of &N")
        if stamp:
            sheet.set_header(f"&C&B{stamp}")
            sheet.set_tab_color(_TONES["bad"]["font_color"])
        return sheet

    def _put(
        self, sheet: Worksheet, row: int, column: int, cell: Any, kind: Kind, **look: Any
    ) -> None:
        """Never `write`, which would take a user's text for a formula or a link."""
        if isinstance(cell, bool):
            sheet.write_boolean(row, column, cell, self._format(**look))
        elif isinstance(cell, float) or (isinstance(cell, int) and abs(cell) < MAX_EXACT):
            look["num_format"] = _number_format(cell, kind)
            sheet.write_number(row, column, cell, self._format(**look))
        elif text := text_of(cell, kind):
            # With the prefix it stays text when the cell is edited.
            look["quote_prefix"] = True
            encodable = text.encode(errors="backslashreplace").decode()
            sheet.write_string(row, column, encodable, self._format(**look))
        else:
            sheet.write_blank(row, column, None, self._format(**look))

    def _format(self, **look: Any) -> Format:
        key = tuple(look.items())
        if key not in self._formats:
            self._formats[key] = self._book.add_format({"text_wrap": True, "valign": "top"} | look)
        return self._formats[key]


def _aligned(kind: Kind) -> dict[str, Any]:
    """Clear of the filter's button, which covers the right of a header."""
    is_text = kind in ("text", "box")
    return {"align": "left", "indent": 1} if is_text else {"align": "right", "indent": 2}


def _number_format(number: float, kind: Kind) -> str:
    if kind in ("setting", "count"):
        return "General"
    decimals = decimals_for(number, kind)
    digits = "0.0000E+00" if decimals is None else f"#,##0.{'0' * decimals}".rstrip(".")
    if kind == "share":
        digits = "0.00%"
    return f"+{digits};-{digits};{digits}" if kind in SIGNED else digits
