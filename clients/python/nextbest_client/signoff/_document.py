"""What a sign-off says, apart from its format. All of its text is plain, and may be a user's."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from .._values import JSON

Tone = Literal["good", "warn", "bad", "plain"]
Kind = Literal["text", "setting", "count", "amount", "sd", "gain", "share", "box"]
"""A `setting` is a parameter's value, shown in full. A `box` is left empty, to be ticked."""

SIGNED = ("gain", "share")
DIGITS, SD_DIGITS = 5, 2
# In characters. Longer text wraps.
MAX_WIDTH = 40
SIGNERS = ("Prepared by", "Checked by", "Approved by")
SIGNED_WITH = ("Name", "Signature", "Date")


@dataclass(frozen=True)
class Column:
    title: str
    kind: Kind = "text"
    on_page: bool = True
    """False if it only repeats, for a workbook's filters, what the page says otherwise."""


@dataclass(frozen=True)
class Row:
    cells: Sequence[Any]
    tone: Tone = "plain"


@dataclass(frozen=True)
class Block:
    """Rows that the page gives a heading of their own."""

    rows: Sequence[Row]
    title: str = ""
    note: str = ""
    tone: Tone = "plain"


@dataclass(frozen=True)
class Section:
    name: str
    """One word, for a sheet or a link."""
    title: str
    note: str
    columns: Sequence[Column]
    blocks: Sequence[Block]

    @cached_property
    def widths(self) -> dict[int, int]:
        """In characters, by the place of each column that is to be shown: none that is empty."""
        widths = {}
        for place, column in enumerate(self.columns):
            cells = (row.cells[place] for block in self.blocks for row in block.rows)
            longest = max((len(text_of(cell, column.kind)) for cell in cells), default=0)
            if longest or column.kind == "box":
                widths[place] = min(MAX_WIDTH, max(longest, *map(len, column.title.split())))
        return widths


@dataclass(frozen=True)
class Figure:
    title: str
    value: float | str
    kind: Kind
    note: str
    tone: Tone = "plain"


@dataclass(frozen=True)
class Verdict:
    headline: str
    reasons: Sequence[str]
    tone: Tone
    message: str | None
    """The plan's own."""
    stamp: str
    """For every printed page of a plan that is not checked, and otherwise empty."""


@dataclass(frozen=True)
class SignOff:
    title: str
    reference: str
    """Follows from the changes and their stages, so that a signature is for those alone."""
    verdict: Verdict
    figures: Sequence[Figure]
    facts: Sequence[tuple[str, str]]
    evidence: Section
    declaration: str
    """What is signed. Empty if there is nothing to sign."""
    details: Sequence[Section]
    network: JSON | None
    """What the map is drawn from, if any group has a position."""


def decimals_for(amount: float, kind: Kind) -> int | None:
    """As many as show its first digits, or None if it needs an exponent."""
    if amount and not 1e-5 <= abs(amount) < 1e12:
        return None
    if float(amount).is_integer():
        return 0
    digits = SD_DIGITS if kind == "sd" else DIGITS
    return max(0, digits - 1 - math.floor(math.log10(abs(amount))))


def text_of(cell: Any, kind: Kind) -> str:
    if cell is None or isinstance(cell, str):
        return '""' if cell == "" and kind == "setting" else cell or ""
    if isinstance(cell, list):
        return " → ".join(text_of(item, kind) for item in cell)
    if isinstance(cell, bool):
        return str(cell).lower()
    if kind == "setting":
        return str(cell).removesuffix(".0")
    if kind == "count":
        return f"{cell:,.12g}"
    sign = "+" if cell > 0 and kind in SIGNED else ""
    if kind == "share":
        return f"{sign}{cell:,.2%}"
    decimals = decimals_for(cell, kind)
    return sign + (f"{cell:.{DIGITS - 1}e}" if decimals is None else f"{cell or 0:,.{decimals}f}")


def share_of(amount: float | None, live: float | None) -> float | None:
    """How far it lies from the live amount, for that one's size."""
    if amount is None or not live:
        return None
    share = (amount - live) / abs(live)
    return share + 0.0 if math.isfinite(share) else None
