"""Whether some rows of a column are the sum or the mean of others, to within their rounding."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal

#: A column, by the index of its rows. None where a row has no number.
Numbers = Sequence[float | None]

# What adding up in single precision may lose.
RELATIVE_ERROR = 1e-6
# A number with fewer digits than its column is exact, unless it has three significant ones.
MAX_RELATIVE_ROUNDING = 0.005


@dataclass(frozen=True)
class Match:
    """Numbers that agree.

    Attributes:
        chance: Roughly, the probability that unrelated rows would agree as well.
        towers: It is a sum that stands well above each of its terms.
        loose: It holds only if whole numbers were rounded.
    """

    chance: float
    towers: bool = False
    loose: bool = False

    @classmethod
    def of_all(cls, matches: Iterable["Match | None"]) -> "Match":
        found = [match for match in matches if match]
        return cls(math.prod(each.chance for each in found), any(each.towers for each in found))


def as_sum(column: Numbers, rows: Sequence[int], pool: Sequence[int]) -> Match | None:
    """One row is the total of the pool, or several are its subtotals."""
    claimed, terms = _filled(column, rows), _filled(column, pool)
    if len(claimed) < len(rows) or len(terms) <= len(rows):
        return None
    total = math.fsum(terms)
    errors, resolution = _rounding(claimed, terms)
    gap, tolerance = abs(math.fsum(claimed) - total), math.fsum(errors)
    if gap > tolerance:
        return _if_rounded(terms, gap, math.sqrt(len(terms)) * 0.75)
    if not total or set(claimed) <= set(terms):
        return Match(1.0)
    towers = abs(total) > 1.25 * len(rows) * max(map(abs, terms))
    return Match(min(1.0, max(2 * tolerance, resolution) / abs(total)), towers)


def as_mean(
    column: Numbers, rows: Sequence[int], pool: Sequence[int], weights: Numbers | None = None
) -> Match | None:
    """One row is the mean of the pool, or several are the means of its groups."""
    claimed, terms = _filled(column, rows), _filled(column, pool)
    if len(claimed) < len(rows) or not terms:
        return None
    # A single row needs no weight of its own.
    ours, theirs = _mean(column, rows, weights if rows[1:] else None), _mean(column, pool, weights)
    errors, resolution = _rounding(claimed, terms)
    tolerance = max(errors[: len(claimed)]) + max(errors[len(claimed) :])
    if ours is None or theirs is None:
        return None
    if abs(ours - theirs) > tolerance:
        return _if_rounded(terms, abs(ours - theirs), 0.5)
    spread = (max(terms) - min(terms)) / math.sqrt(len(rows))
    # However many digits it has, a value that the column repeats is no surprise.
    if not spread or set(claimed) <= set(terms):
        return Match(1.0)
    return Match(min(1.0, max(2 * tolerance, resolution) / spread))


def as_either(
    column: Numbers, rows: Sequence[int], pool: Sequence[int], weights: Iterable[Numbers] = ()
) -> Match | None:
    """The most telling of the sum, the mean, and the mean under each of the weights."""
    means = (as_mean(column, rows, pool, each) for each in (None, *weights))
    matches = filter(None, [as_sum(column, rows, pool), *means])
    return min(matches, key=lambda match: (not match.towers, match.chance), default=None)


def _if_rounded(terms: list[float], gap: float, slack: float) -> Match | None:
    """Whole numbers may be rounded ones after all, but so loose a match proves nothing."""
    is_near = gap <= slack and all(term.is_integer() for term in terms)
    return Match(1.0, loose=True) if is_near else None


def _filled(column: Numbers, rows: Sequence[int]) -> list[float]:
    return [number for row in rows if (number := column[row]) is not None]


def _mean(column: Numbers, rows: Sequence[int], weights: Numbers | None) -> float | None:
    pairs = [
        (number, 1.0 if weights is None else abs(weights[row] or 0.0))
        for row in rows
        if (number := column[row]) is not None
    ]
    total = math.fsum(weight for _, weight in pairs)
    return math.fsum(number * (weight / total) for number, weight in pairs) if total else None


def _rounding(claimed: list[float], terms: list[float]) -> tuple[list[float], float]:
    """How far each number may be from what it was rounded from, and the finest last digit."""
    numbers = [*claimed, *terms]
    units = [_last_digit(number) for number in numbers]
    finest = min(units)
    decimals = min(units[len(claimed) :])
    errors = [
        max(
            # Whole numbers are taken for counts.
            decimals / 2 if decimals < 1 else 0.0,
            unit / 2 if unit < 1 and index < len(claimed) else 0.0,
            min(unit / 2, 0.5, MAX_RELATIVE_ROUNDING * abs(number)),
            RELATIVE_ERROR * abs(number),
        )
        for index, (number, unit) in enumerate(zip(numbers, units, strict=True))
    ]
    return errors, finest


def _last_digit(number: float) -> float:
    exponent = Decimal(f"{number:.12g}").normalize().as_tuple().exponent
    return 10.0 ** int(exponent) if number else math.inf
