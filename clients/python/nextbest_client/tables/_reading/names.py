"""Telling that two spellings name the same column, or the same cell."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal

from ..._wording import listed, quoted, shown

Key = Callable[[str], Hashable]

_NUMERAL = re.compile(r"[0-9]+([.,][0-9]+)?([eE][+-]?[0-9]{1,3})?")
_UNIT = re.compile(r"[(\[][^()\[\]]*[)\]]$")


@dataclass(frozen=True)
class Column:
    """Something that a reader looks for in a header.

    Attributes:
        role: What summaries and errors call it.
        headings: What it may be headed, the most telling first.
        option: The option with which a user names another heading. The headings of a column that
            has one are synonyms: an earlier one wins, even if a later one is spelled more exactly.
    """

    role: str
    headings: Sequence[str]
    required: bool = False
    numeric: bool = False
    option: str | None = None

    def headed(self, heading: str | None) -> "Column":
        """The column under the heading that a user gave, which then has to be there."""
        if heading is None:
            return self
        return Column(self.role, [heading], True, self.numeric, self.option)

    def headings_among(self, words: Container[Hashable]) -> Sequence[str]:
        """The headings to look for in a header that has these words."""
        present = (heading for heading in self.headings if _as_words(heading) in words)
        first = next(present, None) if self.option else None
        return [first] if first else self.headings


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip()


def folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _as_number(text: str) -> Decimal | None:
    """What is left of 007 or 12E3 once a spreadsheet has seen it."""
    text = text.strip()
    return Decimal(text.replace(",", ".")) if _NUMERAL.fullmatch(text) else None


def _as_words(text: str) -> str | None:
    return None if _NUMERAL.fullmatch(text) else re.sub(r"[ _.-]", "", folded(text)) or None


def bare_heading(text: str) -> str:
    """In lower case, and without its unit."""
    return _UNIT.sub("", folded(text))


def unit_of(heading: str) -> str:
    return folded(heading).removeprefix(bare_heading(heading))[1:-1].replace(" ", "")


def _without_unit(text: str) -> str | None:
    return _as_words(bare_heading(text))


# From strict to loose: the key of a heading in the file, and that of a heading looked for.
_HEADING_KEYS: list[tuple[Key, Key]] = [
    (str, str),
    (tidy, tidy),
    (folded, folded),
    (_as_number, _as_number),
    (_as_words, _as_words),
    (_without_unit, _as_words),
]


class Locator:
    """Finds columns in a header. It is made once, for all the rows that may be that."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns
        every = {heading for column in columns for heading in column.headings}
        keys = {key: {each: key(each) for each in every} for key in {k for _, k in _HEADING_KEYS}}
        self._steps = [(own, keys[key], {*keys[key].values()}) for own, key in _HEADING_KEYS]

    def locate(self, header: Sequence[str]) -> dict[int, list[int]]:
        """For each column found, by its index, its places in the header. Several are a conflict."""
        found: dict[int, list[int]] = {}
        free = {place: heading for place, heading in enumerate(header) if heading.strip()}
        words = {key(heading) for heading in free.values() for key in (_as_words, _without_unit)}
        for step, (file_key, key_of, all_keys) in enumerate(self._steps):
            places = defaultdict(list)
            for place, heading in free.items():
                places[file_key(heading)].append(place)
            places.pop(None, None)
            if all_keys.isdisjoint(places):
                continue
            wanted = {
                index: list(dict.fromkeys(map(key_of.__getitem__, column.headings_among(words))))
                for index, column in enumerate(self._columns)
                if index not in found
            }
            claims = Counter(key for keys in wanted.values() for key in keys)
            for index, keys in wanted.items():
                # A loose spelling that fits two columns is taken for neither.
                fitting = [key for key in keys if key in places and (step == 0 or claims[key] == 1)]
                if fitting:
                    found[index] = places.pop(fitting[0])
                    for place in found[index]:
                        del free[place]
        return found


def locate(columns: Sequence[Column], header: Sequence[str]) -> dict[int, list[int]]:
    return Locator(columns).locate(header)


class CellNames:
    """Finds a study's cells under the spellings that one file has for them."""

    def __init__(self, cells: Iterable[str], in_file: Iterable[str]) -> None:
        self._cells = set(cells)
        spelled_out = set(in_file)
        self._loose: dict[Hashable, list[str]] = defaultdict(list)
        for cell in sorted(self._cells):
            self._loose[folded(cell)].append(cell)
            # A file that has 1.10 has kept its zeros, so its 1.1 is another cell.
            if cell not in spelled_out and (number := _as_number(cell)) is not None:
                self._loose[number].append(cell)
        self._respelled: dict[str, str] = {}

    def find(self, name: str) -> str | None:
        """The cell of this name, if there is one. Raises `ValueError` if there are two."""
        if name in self._cells:
            return name
        cells = self._loose.get(folded(name)) or self._loose.get(_as_number(name))
        if not cells:
            return None
        if len(cells) > 1:
            raise ValueError(f"{shown(name)} could be any of {quoted(cells)}. Spell it exactly.")
        return self._respelled.setdefault(name, cells[0])

    def notes(self) -> list[str]:
        pairs = [f"{shown(name)} for {shown(cell)}" for name, cell in self._respelled.items()]
        return [f"Took {listed(pairs)}."] if pairs else []
