"""Results that share a point: their means, their scatter, and estimates pooled across points.

It needs no torch, as the API judges results by it too.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import scipy
from numpy.typing import NDArray

from nextbest.optimize.arrays import Flags, Rows, Values, exponent_of
from nextbest.optimize.contract import OutcomeConstraint

Groups = NDArray[np.int64]
"""(n,) the number of each item's group."""

MEAN_ROUNDING = 1e-12
"""The baseline's replicates must keep a bound of 1 times their own mean."""

SIGNIFICANCE = 0.01
EXACT_VARIANCE = 1e-40
"""Of an exact result, whose precision must still be finite."""
MIN_SCATTER = 1e-3
"""As a share of the largest. Equal replicates would have a logarithm of minus infinity."""


def groups_of(points: Iterable[NDArray[np.generic]]) -> Groups:
    """Equal points share a number. The numbers count up from 0, in order of first appearance."""
    numbers: dict[bytes, int] = {}
    return np.array([numbers.setdefault(p.tobytes(), len(numbers)) for p in points], np.int64)


def group_means(groups: Groups, values: Values) -> Values:
    """(n,) for each of (n,) values, the mean of its group. Of equal values, exactly that value."""
    counts = np.bincount(groups)[groups]
    tops = np.full(groups.max(initial=-1) + 1, -np.inf)
    np.maximum.at(tops, groups, values)
    # Divided before they are added, so that the sums can't overflow.
    halves = np.bincount(groups, (values / 2 - tops[groups] / 2) / counts)
    return (tops + halves + halves)[groups].astype(np.float64)


def limits_of(bounds: Sequence[OutcomeConstraint], column: int, tasks: int) -> Values:
    """(2, tasks) the least and the most that a column may be on each."""
    limits = np.tile([[-np.inf], [np.inf]], tasks)
    for bound in (bound for bound in bounds if bound.column == column):
        on = slice(None) if bound.task is None else bound.task
        limits[0, on] = np.maximum(limits[0, on], bound.at_least)
        limits[1, on] = np.minimum(limits[1, on], bound.at_most)
    return limits


def shortfalls(
    groups: Groups, values: Values, tasks: Rows, bounds: Sequence[OutcomeConstraint]
) -> Values:
    """(n, k) half of what the mean of each of (n, c) results' group lacks to the bounds on each of
    the k columns that have any, or 0."""
    columns = sorted({bound.column for bound in bounds})
    lacking = np.zeros((len(groups), len(columns)))
    count = 1 + max([tasks.max(initial=0), *(bound.task or 0 for bound in bounds)])
    for place, column in enumerate(columns):
        low, high = limits_of(bounds, column, count)[:, tasks]
        halves = group_means(groups, values[:, column]) / 2
        misses = np.maximum(low / 2 - halves, halves - high / 2)
        slack = MEAN_ROUNDING * abs(halves) * (np.bincount(groups)[groups] > 1)
        lacking[:, place] = np.where(misses > slack, misses, 0)
    return lacking


def pooled(estimates: Values, variances: Values, known: Flags) -> Values:
    """By DerSimonian and Laird's random effects. Those that are not `known` get the mean."""
    precisions = 1 / variances
    shares = precisions / precisions.sum()
    excess = _heterogeneity(estimates, variances) - (len(estimates) - 1)
    # Not 1 minus each share, which is lost to rounding when one outweighs all others.
    others = 2 * np.append(0, shares.cumsum()[:-1])
    between = excess / (precisions @ others) if excess > 0 and len(shares) > 1 else 0.0
    mean = np.average(estimates, weights=1 / (variances + between))
    drawn = np.full(len(known), mean)
    drawn[known] = estimates + variances / (variances + between) * (mean - estimates)
    return drawn


def drawn_means(groups: Groups, means: Values, errors: Values, places: Rows) -> Values:
    """The (n,) means of replicates at `places`, one for each point. One with told errors is drawn
    towards the others, the further the larger those are."""
    if not len(places) or not errors.any():
        return means[places]
    exponent = exponent_of(np.append(means[places], errors))
    squares = group_means(groups, np.square(np.ldexp(errors, -exponent)))
    variances = (squares / np.bincount(groups)[groups])[places] + EXACT_VARIANCE
    scaled, is_known = np.ldexp(means[places], -exponent), np.ones(len(places), np.bool_)
    return np.ldexp(pooled(scaled, variances, is_known), exponent)


def log_sds(sds: Values, counts: Values) -> tuple[Values, Values]:
    """From normal samples' standard deviations: unbiased logarithms, and their variances."""
    half = (counts - 1) / 2
    return np.log(sds) - (scipy.special.digamma(half) - np.log(half)) / 2, scipy.special.polygamma(
        1, half
    ) / 4


def scatter(groups: Groups, values: Values) -> tuple[Values, Values]:
    """(g,) each group's standard deviation, 0 without a replicate, and its size."""
    exponent, counts = exponent_of(values), np.bincount(groups).astype(np.float64)
    scaled = np.ldexp(values, -exponent)
    squares = np.bincount(groups, np.square(scaled - group_means(groups, scaled)))
    with np.errstate(over="ignore"):
        return np.nan_to_num(np.ldexp(np.sqrt(squares / (counts - 1).clip(1)), exponent)), counts


def uneven_noise(groups: Groups, values: Values) -> Values:
    """(n,) the sd that each result has beyond the steadiest's, if replicates clearly scatter more
    at some points than at others. One noise for all would blur the steady ones."""
    sds, counts = scatter(groups, values)
    known, largest = counts > 1, sds.max()
    if known.sum() < 2 or not largest:
        return np.zeros(len(groups))
    logs, variances = log_sds((sds[known] / largest).clip(MIN_SCATTER), counts[known])
    if scipy.special.chdtrc(len(logs) - 1, _heterogeneity(logs, variances)) > SIGNIFICANCE:
        return np.zeros(len(groups))
    squares = np.exp(2 * pooled(logs, variances, known))
    beyond: Values = largest * np.sqrt(squares - squares.min()).clip(max=1)[groups]
    return beyond


def _heterogeneity(estimates: Values, variances: Values) -> float:
    """Cochran's Q."""
    mean = np.average(estimates, weights=1 / variances)
    return float((np.square(estimates - mean) / variances).sum())
