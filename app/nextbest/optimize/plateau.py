"""Finds a plateau: a wide region whose results are all the same, and better than most others.

To a model it says that parameters don't matter, and that anywhere else is worse. So a search stays
on it, and learns nothing there. A result's *shortfall* is how far it lies under the plateau.
"""

import math

import numpy as np

from nextbest.optimize.arrays import Flags, Points, Rows, Values, exponent_of
from nextbest.optimize.contract import History
from nextbest.optimize.space.grid import Grid

MIN_RESULTS, MIN_SHARE = 5, 1 / 5
CHANCE_TIES = 3
"""Whole numbers tie by chance, so it holds so many times as many as share any other value."""
MIN_SPREAD, COMPARED = 0.6, (MIN_RESULTS, 12, 32)
"""On half the axes, its first so many results spread by this share of what random points do."""
JITTER = 0.01
"""Of the others' typical shortfall: by how much its results may differ."""
MAX_DEVIATIONS = 8
"""And at most so many times their own median deviation: a slope beside it may reach its level."""
MIN_FOUND = 7
"""Where they do differ, so many come from the search, and at least one doesn't."""
MAX_SKEW = 2.5
"""Their worse half spreads at most so many times as far as their better half."""
MIN_CLIMB = 1.25
"""And the others' upper quartile is so many times their least, unlike a penalty's."""
PATIENCE, PATIENCE_PER_AXIS = 30, 4
"""If the search has had so many results since reaching it, and none is better, it is the top."""


def plateau_of(space: Grid, history: History, rows: Rows, values: Values) -> Rows:
    """Among the rows of results at different points, rising: those on a plateau worth leaving."""
    count = max(MIN_RESULTS, math.ceil(MIN_SHARE * len(rows)))
    if len(rows) <= count:
        return rows[:0]
    values, searched = np.ldexp(values, -exponent_of(values)), history.searched[rows]
    falling = np.sort(values)[::-1]
    closest = falling[(falling[: 1 - count] - falling[count - 1 :]).argmin() :][:count]
    shortfalls, is_exact = closest[count // 2] - values, not np.ptp(closest)
    if np.ptp(closest) > 2 * JITTER * np.ptp(values):
        return rows[:0]
    is_on = abs(shortfalls) <= (0 if is_exact else _tolerance(shortfalls))
    places = np.flatnonzero(is_on)
    if not count <= len(places) < len(rows) or np.median(_early(shortfalls, is_on)) <= 0:
        return rows[:0]
    waited = np.count_nonzero(searched[places[MIN_RESULTS - 1] :])
    is_plateau = (
        (is_exact or _is_jitter(shortfalls, is_on, searched))
        and len(places) >= CHANCE_TIES * np.unique(values[~is_on], return_counts=True)[1].max()
        and (
            waited < max(PATIENCE, PATIENCE_PER_AXIS * space.dimension)
            or not is_on[values.argmax()]
        )
        and any(_is_wide(space, history.points[rows[places[:first]]]) for first in COMPARED)
    )
    return rows[places] if is_plateau else rows[:0]


def _early(shortfalls: Values, is_on: Flags) -> Values:
    """Those off it that were known on reaching it. A search that has left it soon does better."""
    reached = np.flatnonzero(is_on)[:MIN_RESULTS].max()
    return shortfalls[~is_on][: max(MIN_RESULTS, int(np.count_nonzero(~is_on[:reached])))]


def _tolerance(shortfalls: Values) -> float:
    """Which results are the others depends on it, so it is approached from above."""
    tolerance = JITTER * float(abs(shortfalls).max())
    for _ in range(3):
        others = _early(shortfalls, abs(shortfalls) <= tolerance)
        tolerance = JITTER * abs(float(np.median(others)))
    deviations = abs(shortfalls)
    return min(tolerance, MAX_DEVIATIONS * float(np.median(deviations[deviations <= tolerance])))


def _is_jitter(shortfalls: Values, is_on: Flags, searched: Flags) -> bool:
    """Results are also close together above a cliff, or at the head of a long tail."""
    own, others, found = shortfalls[is_on], shortfalls[~is_on], shortfalls[is_on & searched]
    if not MIN_FOUND <= len(found) < len(own):
        return False
    best, middle, worst = np.quantile(own, [0, 0.5, 1])
    # The design's hits alone are too few to compare with: both of two are often unlucky.
    gains_nothing = np.median(found[len(found) // 2 :]) >= own[:MIN_RESULTS].min()
    is_even = worst - middle <= MAX_SKEW * (middle - best)
    leads_up = np.quantile(others, 0.75) > MIN_CLIMB * others.min()
    return bool(gains_nothing and is_even and leads_up)


def _is_wide(space: Grid, levels: Points) -> bool:
    """By the mean distance between two points along each axis, where it is active in both."""
    points, sizes = levels[:, space.free].astype(np.int64), space.sizes
    active = space.conditions.active(points)
    steps = abs(points[:, None] - points).astype(np.float64) * (active[:, None] & active)
    totals, counts = np.where(space.ordered, steps, steps > 0).sum((0, 1)), active.sum(0)
    usual = np.where(space.ordered, (sizes - 1 / sizes) / 3, 1 - 1 / sizes)
    is_spread = totals >= MIN_SPREAD * usual * counts * (counts - 1)
    return bool(is_spread[counts > 1].mean() >= 0.5)
