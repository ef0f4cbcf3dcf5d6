"""Whether a configuration's values keep the linear constraints.

Shapes: k parameters that occur in any sum, j terms of one sum.
"""

import math
from collections.abc import Iterable, Sequence
from decimal import Decimal

import numpy as np

from nextbest.errors import InvalidError
from nextbest.optimize.arrays import Flags, Values
from nextbest.optimize.constraints import slack_of
from nextbest.spec.constraints.types import LinearConstraint
from nextbest.spec.parameters.scales import Scale

MAX_ROUNDED_SHARE = 0.025
"""Of a sum's size. Numbers that are too short to come closer were chosen, and not rounded."""
MIN_SIGNIFICANT_DIGITS = 3
"""Numbers with fewer are not taken to be rounded to a count of digits."""
MAX_MENDINGS = 16


class Summands:
    """The parameters that occur in any sum."""

    def __init__(self, scales: dict[str, Scale]) -> None:
        self.places = {name: place for place, name in enumerate(scales)}
        ends = np.array([scale.ends for scale in scales.values()], np.float64).reshape(-1, 2)
        self.largest: Values = np.abs(ends).max(axis=1)
        self.is_free: Flags = ends[:, 0] < ends[:, 1]
        self.spans = np.array([scale.continuous_span for scale in scales.values()], np.float64)


class Sum:
    """One linear rule. Its methods take the (k,) numbers of all the summands."""

    def __init__(self, field: str, constraint: LinearConstraint, summands: Summands) -> None:
        self._field, self.names = field, list(constraint.coefficients)
        self.low, self.high = constraint.limits
        self.is_equality = self.low == self.high
        terms = {name: each for name, each in constraint.coefficients.items() if each}
        self.places = np.array([summands.places[name] for name in terms], np.int64)
        self.coefficients = np.array(list(terms.values()), np.float64)
        self._weights = np.abs(self.coefficients)
        self._spans, self._is_free = summands.spans[self.places], summands.is_free[self.places]
        with np.errstate(over="ignore"):
            reach = float(self._weights @ summands.largest[self.places])
        if not math.isfinite(2 * reach):
            raise InvalidError.at(field, "its sum can be too large for a float; scale it")

    def excess(self, numbers: Values) -> float:
        """How far it lies above its upper limit or, if negative, below its lower one."""
        total = self._total(numbers)
        return total - min(max(total, self.low), self.high)

    def holds(self, numbers: Values) -> bool:
        """Up to the rounding of floats."""
        excess = abs(self.excess(numbers))
        return not excess or excess <= self._slack(numbers)

    def fault_of(self, numbers: Values) -> str | None:
        """None if it holds, or would have before the numbers were rounded to be written down."""
        if self.holds(numbers):
            return None
        excess = self.excess(numbers)
        word, limit = ("at most", self.high) if excess > 0 else ("at least", self.low)
        # Strictly less: 0.51 and 0.5 make 1 only if both were ties, and both went up.
        if self._is_rounding(abs(excess) + self._slack(numbers), numbers[self.places], limit):
            return None
        bound = limit if self.is_equality else f"{word} {limit}"
        return f"breaks {self._field}: the sum is {self._total(numbers):.12g}, and must be {bound}"

    def _total(self, numbers: Values) -> float:
        return float(self.coefficients @ numbers[self.places])

    def _slack(self, numbers: Values) -> float:
        return float(self._weights @ slack_of(numbers[self.places], self._spans))

    def _is_rounding(self, miss: float, own: Values, limit: float) -> bool:
        """Whole numbers and values on a grid are what people set, so they can pass a limit in
        earnest. But nobody means to miss an equality, where only those that are both are exact."""
        if miss > MAX_ROUNDED_SHARE * max(abs(limit), float(self._weights @ np.abs(own))):
            return False
        own, weights = own[self._is_free], self._weights[self._is_free]
        if not len(own):
            return False
        on_grid = self._spans[self._is_free] == 0
        # A limit of 0.99 shows that hundredths matter, whatever 0.5 and 0.5 suggest.
        units = _last_places(own.tolist() if self.is_equality else [*own.tolist(), limit])
        units = units[: len(own)]
        is_whole = own % 1 == 0 if self.is_equality else units.min() == 1
        units *= ~(on_grid & is_whole if self.is_equality else on_grid | is_whole)
        has_two_digits = (units > 0) & (np.abs(own) >= 10 * units)
        return bool(has_two_digits.any() and miss < weights @ units / 2)


def _last_places(numbers: Iterable[float]) -> Values:
    """What the last digit of each stands for, if all were rounded alike: to a count of decimals,
    or of significant digits. The longest tells, as 6.60 arrives as 6.6."""
    # A float holds 15 digits; any further ones are the noise of arithmetic.
    written = [Decimal(f"{number:.15g}").normalize() for number in numbers]
    digits = np.array([len(each.as_tuple().digits) for each in written])
    firsts = np.array([each.adjusted() for each in written])
    exponents = np.full(len(written), (firsts - digits + 1).min())
    if digits.max() >= MIN_SIGNIFICANT_DIGITS:
        by_digits = np.maximum(exponents, firsts - digits.max() + 1)
        exponents = np.where(list(map(bool, written)), by_digits, exponents)
    units: Values = 10.0 ** np.minimum(exponents, 0)
    return units


def mended(sums: Sequence[Sum], numbers: Values, grains: Values, ends: Values) -> Values:
    """The (k,) numbers, with the least change in `grains` that makes the sums hold.

    They stay between their (2, k) `ends`. One whose grain is 0 stays as it is.
    """
    start, held = numbers, [each.is_equality for each in sums]
    for _ in range(MAX_MENDINGS):
        broken = [not each.holds(numbers) for each in sums]
        if not any(broken):
            break
        held = list(map(max, held, broken))
        active = [each for each, is_held in zip(sums, held, strict=True) if is_held]
        system = np.zeros((len(active), len(numbers)))
        for row, each in zip(system, active, strict=True):
            row[each.places] = each.coefficients * grains[each.places]
        sizes = np.abs(system).max(axis=1)
        sizes[sizes == 0] = np.inf
        excesses = np.array([each.excess(numbers) for each in active])
        wanted = numbers - grains * np.linalg.lstsq(system / sizes[:, None], excesses / sizes)[0]
        # Nothing but 0 itself is within a rounding of 0.
        wanted[np.abs(wanted) < 1e-12 * np.abs(start)] = 0
        numbers = wanted.clip(*ends)
        grains = grains * (numbers == wanted)
    return numbers
