"""Where a list of numbers lies for the models: on the scale that spaces it most evenly."""

import math
import sys
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from nextbest.optimize.arrays import Values

MAX_GAP_RATIO = 3.0
"""A gap counts as at most so many median gaps, and the median as at most so many of it. So a
sentinel such as 1000000 does not squeeze the others together, and near twins stay apart."""
MIN_LOG_GAP = math.log(2)
"""The step to 0 is no smaller than a halving."""
COST_OF_A_GUESS = 1 / 3
"""In gaps. One that is taken for a median one is even by fiat, which says less for its scale."""
ROUNDING = 1e-6


def _differences(numbers: Values) -> Values:
    return np.diff(numbers)


def _log_ratios(numbers: Values) -> Values:
    """Undefined to, from and across 0."""
    gaps = abs(np.diff(np.log(abs(numbers))))
    return np.where(np.diff(np.sign(numbers)) == 0, gaps, np.nan)


def _log_odds_ratios(numbers: Values) -> Values:
    """For shares that crowd towards 1, such as 0.9, 0.99 and 0.999."""
    are_shares = numbers[0] >= 0 and numbers[-1] <= 1
    return np.diff(np.log(numbers / (1 - numbers)) if are_shares else numbers)


Gaps = Callable[[Values], Values]
SCALES: tuple[Gaps, ...] = (_differences, _log_ratios, _log_odds_ratios)
"""The first wins a tie."""


@lru_cache(64)  # The cells of a network mostly share their values.
def coordinates_of(
    numbers: tuple[float, ...], live: float | None = None
) -> tuple[float, ...] | None:
    """Of rising numbers, from 0 to 1; None if they are evenly spaced.

    `live` is one of them that was added. It has no say in the scale, if the rest can choose one.
    """
    if len(numbers) < 3:
        return None
    largest = sys.float_info.max
    every = np.array([min(max(number, -largest), largest) for number in numbers], np.float64)
    regular = every if live is None or len(every) == 3 else np.delete(every, numbers.index(live))
    with np.errstate(all="ignore"):
        scale = max(SCALES, key=lambda each: _evenness(each, regular))
        shares = _shares(scale, every)
    if np.ptp(shares) <= ROUNDING * shares.max():
        return None
    return (0.0, *shares[:-1].cumsum().tolist(), 1.0)


def _shares(scale: Gaps, numbers: Values) -> Values:
    """Of the whole range, for each gap. One that has no logarithm is taken for a median one."""
    gaps = scale(numbers)
    is_known = np.isfinite(gaps)
    if not is_known.any():
        return _shares(_differences, numbers)
    median = np.sort(gaps[is_known])[(is_known.sum() - 1) // 2]
    gaps[~is_known] = max(median, MIN_LOG_GAP)
    # Numbers can be so close that their logarithms are equal, and the median 0.
    ratios = np.where(gaps == median, 1, gaps / median)
    bounded: Values = ratios.clip(1 / MAX_GAP_RATIO, MAX_GAP_RATIO)
    return bounded / float(bounded.sum())


def _evenness(scale: Gaps, numbers: Values) -> float:
    """As how many equal gaps they count, by their entropy. Rounded, so that scales can tie."""
    shares, guessed = _shares(scale, numbers), int((~np.isfinite(scale(numbers))).sum())
    return round(math.exp(-shares @ np.log(shares)) - COST_OF_A_GUESS * guessed, 9)
