"""What a reader tells its user: a summary of what it read, or an error that says where."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby

from ..._errors import NextbestError
from ..._wording import MAX_LISTED, counted, listed, quoted, shown

MAX_ERRORS_SHOWN = 100


class TableError(NextbestError):
    """A file cannot be read as it stands. Rows are numbered as a spreadsheet shows them."""

    def __init__(
        self, file: str, reason: str, row: int | None = None, column: str | None = None
    ) -> None:
        self.file, self.reason, self.row, self.column = file, reason, row, column
        self.place = ", ".join(
            ([f"row {row}"] if row else []) + ([f"column {shown(column)}"] if column else [])
        )
        super().__init__(f"{file}{self.place and ', '}{self.place}: {reason}", code="invalid_file")
        #: Every fault, if this error stands for several.
        self.gathered: list[TableError] = []


def as_one(errors: Sequence[TableError]) -> TableError:
    """The first error, with a line for each kind of fault. Between them they name every bad row."""
    errors = sorted(errors, key=lambda error: error.row or 0)
    first = TableError(errors[0].file, errors[0].reason, errors[0].row, errors[0].column)
    first.gathered, kinds = errors, dict[tuple[str | None, str], list[TableError]]()
    for error in errors:
        kinds.setdefault((error.column, error.reason), []).append(error)
    if len(errors) > 1:
        first.detail += f" In all, {counted(len({e.row for e in errors}), 'row')} cannot be read."
    others: dict[str | None, list[TableError]] = {}
    for index, (error, *same) in enumerate(kinds.values()):
        if index < MAX_ERRORS_SHOWN:
            more = f" The same in {_rows(same, 'more row')}." if same else ""
            file = "" if error.file == first.file else f"{error.file}, "
            first.errors.append({"field": file + error.place, "message": error.reason + more})
        else:
            others.setdefault(error.column, []).extend([error, *same])
    for column, rest in others.items():
        place = f"column {shown(column)}" if column else "whole rows"
        first.errors.append({"field": place, "message": f"other faults in {_rows(rest, 'row')}."})
    return first


def _rows(errors: Sequence[TableError], noun: str) -> str:
    """All their numbers, with a run of many as its ends."""
    rows, words = sorted({error.row or 0 for error in errors}), []
    for _, pairs in groupby(enumerate(rows), lambda pair: pair[1] - pair[0]):
        run = [str(row) for _, row in pairs]
        words += run if len(run) <= MAX_LISTED else [f"{run[0]} to {run[-1]}"]
    return f"{counted(len(rows), noun)}: {', '.join(words)}"


@dataclass
class Summary:
    """What was taken from a file. `print` shows it.

    Attributes:
        format: The sheet, or the encoding and the separator.
        read: What came of it, in a line.
        columns: For each thing that was looked for, the heading it was found under.
        left_out: For each reason, the rows that it kept out.
        notes: Whatever else deserves a look, such as a name that was matched loosely.
    """

    file: str
    format: str
    read: str = ""
    columns: dict[str, str] = field(default_factory=dict)
    unused_columns: list[str] = field(default_factory=list)
    left_out: dict[str, list[int]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def leave_out(self, row: int, reason: str) -> None:
        self.left_out.setdefault(reason, []).append(row)

    def __str__(self) -> str:
        renamed = [
            f"{shown(heading)} as {role}"
            for role, heading in self.columns.items()
            if heading.casefold() != role.casefold()
        ]
        details = [f"Read {listed(renamed)}."] if renamed else []
        if self.unused_columns:
            details.append(f"Columns not used: {quoted(self.unused_columns)}.")
        for reason, rows in sorted(self.left_out.items(), key=lambda each: each[1]):
            numbers = listed(rows)
            details.append(f"Left out {counted(len(rows), 'row')} ({numbers}): {reason}.")
        return "\n  ".join([f"{self.file} ({self.format}): {self.read}", *details, *self.notes])
