"""What a command prints. Users' text is shown as it is, and never acts on the terminal."""

import csv
import io
import json
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich.cells import cell_len

from ..._exports import csv_sink
from ..._messages import printable
from ..._values import spelt

GAP = "  "
# A spreadsheet would run a cell that starts with one of these. The server's tables do the same.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "'")


class Numeral(str):
    """A number as someone spelt it. Its minus sign starts no formula."""


class Blank(str):
    """Says to a reader why there is no value. In CSV, the field is empty."""


@dataclass(frozen=True)
class Table:
    """Cells are text, numbers or any other JSON. Without headings, it is a list of facts."""

    headings: Sequence[str]
    rows: Sequence[Sequence[Any]]
    separator: str = ","

    def lines(self, encoding: str, width: int | None) -> list[str]:
        """Aligned columns; or, if those are wider than `width`, a paragraph for each row."""
        headings = [printable(heading, encoding) for heading in self.headings]
        rows = [[printable(spelt(cell), encoding) for cell in row] for row in self.rows]
        grid = [headings, *rows] if headings else rows
        widths = [max(map(cell_len, column)) for column in zip(*grid, strict=True)]
        if width and len(headings) > 2 and sum(widths) + len(GAP) * (len(widths) - 1) > width:
            paragraphs = (
                ["", *(f"{name}: {cell}" for name, cell in zip(headings, row, strict=True) if cell)]
                for row in rows
            )
            return [line for paragraph in paragraphs for line in paragraph][1:]
        return [
            GAP.join(
                cell + " " * (size - cell_len(cell)) for cell, size in zip(row, widths, strict=True)
            ).rstrip(" ")
            for row in grid
        ]

    def csv(self) -> bytes:
        text = io.StringIO()
        for row in [self.headings, *self.rows] if self.headings else self.rows:
            csv.writer(text, delimiter=self.separator).writerow(map(_field, row))
        return text.getvalue().encode("utf-8")


def _field(cell: Any) -> str:
    if isinstance(cell, Blank):
        return ""
    is_text = isinstance(cell, str) and not isinstance(cell, Numeral)
    return "'" + cell if is_text and cell.startswith(FORMULA_STARTS) else spelt(cell)


@dataclass(frozen=True)
class Output:
    """Where a command's answer goes and in what form, from `--json` and `--output`."""

    as_json: bool = False
    path: Path | None = None

    @property
    def format(self) -> str:
        suffix = self.path.suffix.lower() if self.path else ""
        if suffix in (".csv", ".json"):
            return suffix.removeprefix(".")
        return "json" if self.as_json else "text"

    @property
    def in_full(self) -> bool:
        """A file gets every row, where the screen gets a digest."""
        return self.path is not None

    def show(self, data: Any, *blocks: str | Table) -> None:
        """Give `data` as JSON, or the blocks as paragraphs of text, or the last table as CSV."""
        tables = [block for block in blocks if isinstance(block, Table)]
        if self.path and self.format == "csv":
            with csv_sink(self.path) as write:
                write(tables[-1].csv() if tables else b"")
        elif self.path:
            self.path.write_text(self._text(data, blocks, "utf-8", None), encoding="utf-8")
        else:
            width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
            sys.stdout.write(self._text(data, blocks, _encoding(sys.stdout), width))
            sys.stdout.flush()

    def repeat(self, message: str | None) -> None:
        """Put the answer's message on the screen, if the answer went to a file or a script."""
        if message and (self.path or self.as_json):
            note(message)

    def _text(
        self, data: Any, blocks: Sequence[str | Table], encoding: str, width: int | None
    ) -> str:
        if self.format == "json":
            # All ASCII, so that it survives any console and any shell's redirection.
            return json.dumps(data) + "\n"
        paragraphs = (
            block.lines(encoding, width) if isinstance(block, Table) else _lines(block, encoding)
            for block in blocks
        )
        return "\n".join("\n".join(lines) + "\n" for lines in paragraphs if lines)


def note(text: str) -> None:
    """Say something on standard error, apart from the command's answer."""
    sys.stderr.write("\n".join(_lines(text, _encoding(sys.stderr))) + "\n")
    sys.stderr.flush()


def _lines(text: str, encoding: str) -> list[str]:
    lines = text.expandtabs().split("\n") if text else []
    return [printable(line, encoding) for line in lines]


def _encoding(stream: Any) -> str:
    return getattr(stream, "encoding", None) or "utf-8"
