"""Warps: rising maps from results to targets that a model can learn, and back.

A result's *shortfall* is how far it lies under the best. A warp is straight up to a knee and
logarithmic beyond it, and narrows every *cliff*: a step between neighbouring results that dwarfs a
typical shortfall. So a result of -1e30 stays the worst, and leaves the others their differences.
Last, it may be blended with the normal scores of the results' ranks, which spreads out a crowd.
"""

import math
from functools import cached_property

import numpy as np
import scipy
from numpy.typing import ArrayLike

from nextbest.optimize.arrays import Values, exponent_of, finite_ldexp

# In typical shortfalls.
KNEE = 3.0
CLIFF, NARROWED = 30.0, 1.0
CLIFF_SHOWN_BY = 3
"""Fewer results above a step can be close by chance, so it must then be as much rarer."""

EARLY_RESULTS = 16
SHARPER_SHARES = (1 / 4, 1 / 8, 1 / 16)
UNITS_PER_DOUBLING = 8
MAX_DOUBLINGS = 8
MAX_ERROR, FAR = 1e3, 2.0**20
MIN_UNIT = 1e-100
MAX_PLAIN = 1e100
"""Its square is still finite."""

LINEAR, STRAIGHT, USUAL = -2, -1, 0
"""Strengths. The first is straight far beyond the results, and the next over their range.
Higher ones take the typical shortfall from ever fewer of the best results."""

RANK_SHARES = (0.15, 0.35, 0.6, 0.85)
"""The weights that the normal scores may have."""
KNOT_SPACING = 1.0
"""In normal scores. Closer knots would follow the chance gaps between results."""


class Warp:
    """A rising map of results to mean 0 and variance 1."""

    def __init__(
        self,
        values: Values,
        strength: int = USUAL,
        rank_share: float = 0.0,
        beside: Values | None = None,
    ) -> None:
        """Values `beside` the results come before them, and shape the map as they do."""
        every = values if beside is None else np.concatenate([beside, values])
        # A power of two divides exactly, so small differences on a large offset survive.
        self._exponent = exponent_of(every)
        scaled = np.ldexp(every, -self._exponent)
        self._values, self._best = values, float(scaled.max())
        self.strength, self.rank_share = strength, rank_share
        shortfalls, first = self._best - scaled, len(every) - len(values)
        self._typical = _typical(shortfalls, strength)
        self._cliffs = _Cliffs(shortfalls, self._typical)
        self._knee = KNEE * self._typical
        self._bent = -_bend(self._cliffs.narrowed / self._knee)
        self._ranks = _Ranks(self._bent, rank_share)
        spread = self._ranks.spread(self._bent)
        self._mean = float(spread.mean())
        self._sd = float(spread.std()) or 1.0
        self.shortfalls: Values = shortfalls[first:]
        self.targets: Values = (spread[first:] - self._mean) / self._sd
        self.spread_beside = float(spread[:first].std()) / self._sd if first else 0.0

    @property
    def is_straight(self) -> bool:
        """Over the range of the results."""
        return bool(self.shortfalls.max() <= self._knee)

    def rivals(self, may_sharpen: bool, may_rank: bool) -> list["Warp"]:
        """Those of the other strengths, as far as they differ, and the usual one's blends."""
        usual = self if (self.strength, self.rank_share) == (USUAL, 0) else Warp(self._values)
        strengths, typical = [USUAL] if usual.is_straight else [USUAL, STRAIGHT], usual._typical
        for strength in range(1, len(SHARPER_SHARES) + 1) if may_sharpen else ():
            if CLIFF * (sharper := _typical(self.shortfalls, strength)) < typical:
                strengths.append(strength)
                typical = sharper
        shapes = [(strength, 0.0) for strength in strengths]
        shapes += [(USUAL, share) for share in RANK_SHARES if may_rank]
        others = (each for each in shapes if each != (self.strength, self.rank_share))
        return [Warp(self._values, *each) if any(each) else usual for each in others]

    @cached_property
    def log_slopes(self) -> Values:
        """At each result, up to a constant that its rivals share."""
        tail = np.log(np.maximum(self._cliffs.narrowed, self._knee))
        ranks = self._ranks.log_slopes(self._bent)
        return self._cliffs.log_slopes() + ranks - tail - math.log(self._sd)

    def distance(self, amount: float) -> float:
        """A difference from the best result, in the units of the targets."""
        return finite_ldexp(amount, -self._exponent) / self._knee / self._unit

    def target(self, value: float) -> float:
        """Where a value lies in the units of the targets. An infinite one stays infinite."""
        if math.isinf(value):
            return value
        return float(self._targets_at(self._best - finite_ldexp(value, -self._exponent)))

    def targets_of(self, values: Values) -> Values:
        """The same for many finite ones."""
        with np.errstate(over="ignore"):
            return self._targets_at(self._best - np.ldexp(values, -self._exponent))

    def variances(self, errors: Values) -> Values:
        """Of the targets, from the results' standard errors. NaN gives 0.

        The slopes are rounded. Otherwise each new result would change every variance, and no
        factor could be kept.
        """
        told = np.flatnonzero(errors > 0)
        variances = np.zeros(len(errors))
        if not len(told):
            return variances
        doublings = math.log2(self._knee) + math.log2(self._unit)
        unit = 2 ** (round(doublings * UNITS_PER_DOUBLING) / UNITS_PER_DOUBLING)
        with np.errstate(over="ignore"):
            scaled = np.minimum(np.ldexp(errors[told], -self._exponent), MAX_PLAIN)
            straight = np.minimum(scaled / unit, MAX_PLAIN)
        # Upwards, where the transform is steepest.
        reach = self._targets_at(self.shortfalls[told] - scaled) - self.targets[told]
        halvings = np.log2(straight.clip(1e-300) / reach.clip(1e-12)).round().clip(-MAX_DOUBLINGS)
        variances[told] = np.square(np.minimum(straight / 2**halvings, MAX_ERROR))
        return variances

    def plain(self, targets: Values) -> Values:
        """In proportion to the results' own units, but of a size at which nothing overflows."""
        return -self._inverse(targets).clip(max=MAX_PLAIN)

    def plain_moments(self, means: Values, sds: Values) -> tuple[Values, Values]:
        """The medians, since a mean would be all tail. And sds of which two reach as far as the
        model's do, on the side where that is further."""
        worse, median, better = (self.plain(means + k * sds) for k in (-2, 0, 2))
        return median, np.maximum(median - worse, better - median) / 2

    @property
    def log_unit(self) -> float:
        """Of the `plain` values."""
        return self._exponent * math.log(2)

    def in_units(self, means: Values, sds: Values) -> Values:
        """(2, m) from `plain` values."""
        with np.errstate(over="ignore"):
            return np.nan_to_num(np.ldexp([self._best + means, sds], self._exponent))

    def amount(self, difference: float) -> float:
        """A difference of targets near the best result, in the results' units."""
        return finite_ldexp(difference * self._unit * self._knee, self._exponent)

    def mean_amount(self, difference: float) -> float:
        """The same, about a middling result."""
        low, high = self.plain(np.array([-difference, difference]) / 2)
        return finite_ldexp(float(high - low), self._exponent)

    @property
    def _unit(self) -> float:
        """One of the targets near the best result, in knees."""
        return self._sd / self._ranks.slope_at_best

    def _targets_at(self, shortfalls: ArrayLike) -> Values:
        with np.errstate(over="ignore"):
            in_knees = self._cliffs.narrow(np.asarray(shortfalls)) / self._knee
        return (self._ranks.spread(-_bend(in_knees.clip(-1e6, 1e300))) - self._mean) / self._sd

    def _inverse(self, targets: Values) -> Values:
        bent = -self._ranks.gather(targets * self._sd + self._mean)
        in_knees = np.minimum(bent, 1) * np.exp((bent - 1).clip(0, 690))
        return self._cliffs.widen(self._knee * in_knees)


class _Cliffs:
    """A piecewise linear map of shortfalls. A narrowed cliff keeps a third of its width at the
    slope of the results on either side, so that a small error of a model stays small."""

    def __init__(self, shortfalls: Values, typical: float) -> None:
        self.narrowed = shortfalls
        self.brink = math.inf
        """Half way down the first cliff that also dwarfs the range of all the results above it."""
        self._wide = self._narrow = np.zeros(1)
        self._slopes: Values | None = None
        if shortfalls.max() <= CLIFF * typical:
            return
        distinct, places = np.unique(shortfalls, return_inverse=True)
        steps = np.diff(distinct)
        ratios = CLIFF ** (CLIFF_SHOWN_BY / np.arange(len(steps)).clip(1, CLIFF_SHOWN_BY))
        if not len(edges := np.flatnonzero(steps > ratios * typical)):
            return
        sheer = edges[steps[edges] > ratios[edges] * distinct[edges]]
        self.brink = float((distinct[sheer] + steps[sheer] / 2).min(initial=np.inf))
        width, shorter = NARROWED * typical, steps.copy()
        shorter[edges] = width
        narrowed = np.append(0, shorter.cumsum())
        self.narrowed = narrowed[places]
        ends, shoulders = np.stack([edges, edges + 1], 1).repeat(2, 1), width * _SHOULDERS
        self._wide = (distinct[ends] + shoulders).ravel()
        self._narrow = (narrowed[ends] + shoulders).ravel()
        self._slopes = (np.gradient(narrowed) / np.gradient(distinct))[places]

    def narrow(self, shortfalls: Values) -> Values:
        return _along(shortfalls, self._wide, self._narrow)

    def widen(self, shortfalls: Values) -> Values:
        return _along(shortfalls, self._narrow, self._wide)

    def log_slopes(self) -> Values:
        return np.zeros(len(self.narrowed)) if self._slopes is None else np.log(self._slopes)


_SHOULDERS = np.array([0, 1 / 3, -1 / 3, 0])


class _Ranks:
    """A piecewise linear map, part of the way from some numbers to their normal scores."""

    def __init__(self, numbers: Values, share: float) -> None:
        self._knots = self._images = np.zeros(1)
        self.slope_at_best = 1.0
        if not share or len(distinct := np.unique(numbers)) < 3:
            return
        ranked = np.sort(numbers)
        ranks = ranked.searchsorted(distinct) + ranked.searchsorted(distinct, side="right")
        scores = scipy.special.ndtri(ranks / (2 * len(numbers)))
        pieces = max(2, round(np.ptp(scores) / KNOT_SPACING))
        wanted = np.linspace(scores[0], scores[-1], pieces + 1)
        places = np.unique(abs(scores[:, None] - wanted).argmin(0))
        knots, scores = distinct[places], scores[places]
        scores *= numbers.std() / np.interp(numbers, knots, scores).std()
        images = knots + share * (scores - knots)
        slopes = np.diff(images) / np.diff(knots).clip(MIN_UNIT)
        # Beyond the results, the outer pieces go on.
        self._knots = np.r_[knots[0] - FAR, knots, knots[-1] + FAR]
        self._images = np.r_[images[0] - FAR * slopes[0], images, images[-1] + FAR * slopes[-1]]
        self.slope_at_best = float(slopes[-1])

    def spread(self, numbers: Values) -> Values:
        return _along(numbers, self._knots, self._images) if len(self._knots) > 1 else numbers

    def gather(self, images: Values) -> Values:
        return _along(images, self._images, self._knots) if len(self._knots) > 1 else images

    def log_slopes(self, numbers: Values) -> Values:
        """Between each one's neighbours."""
        if len(self._knots) == 1:
            return np.zeros(len(numbers))
        distinct, places = np.unique(numbers, return_inverse=True)
        rises, runs = np.gradient(self.spread(distinct)), np.gradient(distinct)
        logs: Values = np.log((rises / runs).clip(1 - max(RANK_SHARES)))[places]
        return logs


def brink_of(values: Values) -> float:
    """The value under which results are far worse than all the others, or minus infinity."""
    if not len(values):
        return -math.inf
    transform = Warp(values)
    return math.ldexp(transform._best - transform._cliffs.brink, transform._exponent)


def without_cliffs(values: Values) -> Values:
    """The same results with their cliffs narrowed, for taking a level or a spread from them."""
    if not len(values):
        return values
    transform = Warp(values)
    narrowed = transform._cliffs.narrowed
    moved = np.ldexp(transform._best - narrowed, transform._exponent)
    return np.where(narrowed < transform.shortfalls, moved, values)


def _along(x: Values, knots: Values, images: Values) -> Values:
    """Beyond the knots, at a slope of 1."""
    along: Values = np.interp(x, knots, images) + (x - np.clip(x, knots[0], knots[-1]))
    return along


def _typical(shortfalls: Values, strength: int) -> float:
    """Usually the median distinct shortfall: of all, or of the earliest if that is larger.

    A converging search piles results up near the best, which mustn't turn the rest into a tail.
    """
    positive = shortfalls[shortfalls > 0]
    if not len(positive):
        return 1.0
    if strength < USUAL:
        return max(float(positive.max()), 1e-300) * (FAR if strength == LINEAR else 1)
    share = SHARPER_SHARES[strength - 1] if strength else 0.5
    samples = [positive] if strength else [positive, positive[:EARLY_RESULTS]]
    least = CLIFF_SHOWN_BY - 1 if strength else 0
    distinct = map(np.unique, samples)
    quantiles = (each[: max(int(share * (len(each) - 1)), least) + 1][-1] for each in distinct)
    return max(float(max(quantiles)), 1e-300)


def _bend(shortfalls: Values) -> Values:
    return np.minimum(shortfalls, 1) + np.log(np.maximum(shortfalls, 1))
