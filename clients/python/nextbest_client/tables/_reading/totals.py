"""Telling totals, means and subtotals from cells, whatever they are called.

The numbers decide. The form of a name, beside those of the cells, only says how unlikely a
coincidence has to be.
"""

import math
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

from .aggregates import Match, Numbers, as_either, as_mean, as_sum

# A table may start or end with a total, a mean and a weighted mean.
EDGE_ROWS = 3
UNLIKELY = 0.01
# For a row that is named as the cells are.
VERY_UNLIKELY = 1e-5
# How far from the rows' sum a total may be that covers more or less: among codes, and among words.
NEAR_SUM_AMONG_CODES = 0.5
NEAR_SUM_AMONG_WORDS = 0.1


class Naming:
    """How the cells of a table are named: `S001A` has the form `a9a`."""

    def __init__(self, cells: Collection[str]) -> None:
        self._cells = sorted(cells)
        self._forms = set(map(_form, cells))
        self._lengths = set(map(len, cells))

    @classmethod
    def of_most(cls, names: Sequence[str]) -> "Naming":
        forms = Counter(map(_form, names))
        return cls([name for name in names if forms[_form(name)] > 1])

    @classmethod
    def of_codes(cls, names: Sequence[str]) -> "Naming":
        """Like `of_most`, but where most are codes, a block of words does not set a form."""
        codes = [name for name in names if "9" in _form(name)]
        return cls.of_most(codes if 2 * len(codes) > len(names) else names)

    def fits(self, name: str) -> bool:
        form = _form(name)
        return form in self._forms and ("9" in form or self._lengths == {len(name)})

    def rules_out(self, name: str) -> bool:
        """Every cell has a code for a name, and this is a word or a phrase."""
        if self._lengths == {1}:
            return len(name) > 2
        if not self._forms or not all("9" in form for form in self._forms):
            return False
        is_phrase = " " in name and not any(" " in form for form in self._forms)
        return is_phrase or "9" not in _form(name)

    def allows(self, name: str) -> bool:
        """A code of another network, and not that of a site, with which its cells' names start."""
        is_code = "9" in _form(name) and " " not in name
        place = bisect_left(self._cells, name)
        return is_code and not any(cell.startswith(name) for cell in self._cells[place : place + 1])

    def may_be_label(self, name: str) -> bool:
        """It is no code. Among cells that have words for names, any word may be one."""
        is_like_a_code = self.fits(name) and ("9" in _form(name) or len(name) <= 2)
        return self.rules_out(name) or not (is_like_a_code or self.allows(name))


def edge_totals(names: Sequence[str], columns: Sequence[Numbers]) -> set[int]:
    """The first and last rows that sum up the others in every column that they fill.

    For tables whose rows are not known beforehand, and in which values repeat.
    """
    naming, found = Naming.of_most(names), set[int]()
    everything = range(len(names))
    for row in (row for row in _edges(len(names)) if not naming.fits(names[row])):
        for pool in (everything[:row], everything[row + 1 :]):
            others = [each for each in pool if each not in found]
            signs = naming.rules_out(names[row]) + (len(others) > 2)
            for statistic in (as_sum, as_mean):
                matches = [statistic(c, [row], others) for c in columns if c[row] is not None]
                match = Match.of_all(matches)
                is_clear = match.chance < (1 if signs == 2 else UNLIKELY) or match.towers
                if signs and is_clear and all(each and not each.loose for each in matches):
                    found.add(row)
    return found


class KpiRows:
    """Sorts the rows of a table of KPIs. Those in neither set are cells.

    Args:
        kpis: The columns that are wanted.
        others: The other columns of numbers, which may be weights or have totals too.
        sure: The rows that are cells whatever their numbers.
        all_known: Earlier tables have shown which rows are cells.

    Attributes:
        totals: The rows that sum up others.
        doubtful: The rows that may be cells, or not.
    """

    def __init__(
        self,
        names: Sequence[str],
        kpis: Sequence[Numbers],
        others: Sequence[Numbers],
        naming: Naming,
        sure: Collection[int],
        all_known: bool,
    ) -> None:
        self._names, self._kpis, self._others = names, kpis, others
        self._naming, self._sure, self._all_known = naming, set(sure), all_known
        self._fitting = {row for row, name in enumerate(names) if naming.fits(name)}
        self._summed: set[int] = set()
        self.totals: set[int] = set()
        self.doubtful: set[int] = set()
        # Without the grand total, the subtotals may show, and the other way round.
        while rows := next((rows for rows in self._candidates() if self._judge(rows)), None):
            self.totals.update(rows)
        self.doubtful = (self.doubtful - self.totals - self._summed) | self._unexplained()

    def _suspects(self) -> list[int]:
        rows = range(len(self._names))
        return [row for row in rows if row not in self._sure and row not in self.totals]

    def _candidates(self) -> Iterator[Sequence[int]]:
        """Single rows at either end, and then rows that are named alike, as subtotals are."""
        suspects = self._suspects()
        yield from ([row] for row in _edges(len(self._names)) if row in suspects)
        groups = defaultdict(list)
        for row in suspects:
            name = self._names[row]
            for key in {None, row in self._fitting, _form(name), re.sub(r"\d+", "0", name)}:
                groups[key].append(row)
        yield from sorted({tuple(rows) for rows in groups.values() if rows[1:]})

    def _pools(self, rows: Sequence[int]) -> list[tuple[int, ...]]:
        """What the rows might sum up."""
        taken = {*rows, *self.totals}
        rest = [row for row in range(len(self._names)) if row not in taken]
        pools = [
            rest,
            [row for row in rest if row in self._sure],
            [row for row in rest if row in self._sure or row in self._fitting],
        ]
        if len(rows) == 1:
            sides = [row for row in rest if row < rows[0]], [row for row in rest if row > rows[0]]
            pools.append(max(sides, key=len))
        return [pool for pool in dict.fromkeys(map(tuple, pools)) if len(pool) >= len(rows)]

    def _judge(self, rows: Sequence[int]) -> bool:
        """Whether the rows are totals. If that stays open, they are noted as doubtful."""
        names = [self._names[row] for row in rows]
        fit = self._fitting.issuperset(rows)
        for pool in self._pools(rows):
            weights = [*self._kpis, *self._others, *self._group_sizes(rows, pool)]
            wanted = [
                as_either(column, rows, pool, (each for each in weights if each is not column))
                for column in self._kpis
                if column[rows[0]] is not None
            ]
            match = Match.of_all([*wanted, *(as_sum(each, rows, pool) for each in self._others)])
            agrees = bool(wanted) and all(wanted)
            is_new = self._all_known or all(map(self._naming.rules_out, names))
            is_plausible = (match.towers or not fit) and self._is_all(pool, rows)
            is_clear = match.chance < UNLIKELY or (match.towers and not fit)
            if match.chance < VERY_UNLIKELY or (is_plausible and is_clear) or (agrees and is_new):
                self._summed.update(pool if match.chance < 1 else ())
                if match.towers and as_sum(self._kpis[0], rows, pool):
                    # A term of a sum is a cell, though it may equal that of other terms.
                    self._sure.update(pool)
                return True
            may_be_cells = fit or (match.chance == 1 and all(map(self._naming.allows, names)))
            if agrees and (match.towers or not may_be_cells):
                self.doubtful.update(rows)
        return False

    def _is_all(self, pool: Sequence[int], rows: Sequence[int]) -> bool:
        """Whether the rows that the pool lacks may all be totals too."""
        others = set(range(len(self._names))).difference(pool, rows, self.totals)
        return all(
            self._naming.rules_out(self._names[row]) or as_either(self._kpis[0], [row], pool)
            for row in others
        )

    def _group_sizes(self, rows: Sequence[int], pool: Sequence[int]) -> Iterator[Numbers]:
        """Weights for the means of groups of any size, which stand below or above their cells."""
        if len(rows) > 1:
            members, count = set(pool), len(self._names)
            gaps = pairwise([-1, *rows, count])
            sizes = [len(members.intersection(range(start + 1, end))) for start, end in gaps]
            for each in (sizes[:-1], sizes[1:]):
                if all(each):
                    by_row = dict(zip(rows, each, strict=True))
                    yield [by_row.get(row, 1) for row in range(count)]

    def _unexplained(self) -> set[int]:
        """Labels that no sum shows to be cells: a median, a spread, a mean under hidden weights."""
        names, naming = self._names, self._naming
        suspects = [row for row in self._suspects() if row not in self._summed]
        labels = {row for row in suspects if naming.may_be_label(names[row])}
        among_codes = {row for row in labels if naming.rules_out(names[row])}
        if self._all_known:
            return labels
        # Without the study's cells to go by, every word would be a label.
        labels = labels if self._sure else among_codes
        if self.totals:
            return labels
        if len(labels) >= EDGE_ROWS:
            cells = sorted(self._sure)
            is_block = any(_has_statistic(each, labels, cells) for each in self._kpis)
            return labels if is_block else among_codes
        # One or two that can be neither a mean nor a sum are a remainder, such as `other`.
        nearness = NEAR_SUM_AMONG_CODES if among_codes else NEAR_SUM_AMONG_WORDS
        placed = among_codes | labels.intersection(_edges(len(names)))
        rest = [row for row in range(len(names)) if row not in labels]
        in_reach = (all(_in_reach(c, row, rest, nearness) for c in self._kpis) for row in placed)
        return labels if any(in_reach) else set()


def _in_reach(column: Numbers, row: int, cells: Sequence[int], nearness: float) -> bool:
    """Whether the row's number may be the cells' mean or sum, or dwarfs them all."""
    number, others = column[row], [each for cell in cells if (each := column[cell]) is not None]
    if number is None or not others:
        return True
    if min(others) <= number <= max(others) or abs(number) > 2 * math.fsum(map(abs, others)):
        return True
    return math.isclose(number, math.fsum(others), rel_tol=nearness)


def _has_statistic(column: Numbers, rows: Collection[int], cells: Sequence[int]) -> bool:
    """Whether the rows hold the sum or the mean of the cells, or both of their extremes."""
    own = {number for row in cells if (number := column[row]) is not None}
    if len(own) < 2:
        return False
    matches = filter(None, (as_either(column, [row], cells) for row in rows))
    has_extremes = {min(own), max(own)} <= {column[row] for row in rows}
    return has_extremes or any(match.chance < 1 for match in matches)


def _edges(count: int) -> list[int]:
    """The last rows and then the first, each from the outside in."""
    first, last = range(count)[:EDGE_ROWS], range(count)[-EDGE_ROWS:]
    return list(dict.fromkeys([*reversed(last), *first]))


def _form(name: str) -> str:
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d_]+", "a", name))
