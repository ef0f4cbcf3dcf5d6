"""Partial dependence: a metric along some levels of each axis, averaged over samples of the rest.

With tasks it is that of their weighted mean. Every share and average is of *plain* values, from
which the metric's own units differ only by a shift and a scale.
Shapes: n results; a swept axes with up to L levels each; b backgrounds of d free axes; p pairs.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nextbest.optimize.arrays import Rows, Values
from nextbest.optimize.budget import ELEMENTS_IN_CACHE, rows_per_chunk, within
from nextbest.optimize.data import TrainingData
from nextbest.optimize.models.base import Surrogate, on_host
from nextbest.optimize.space.designs import latin_hypercubes
from nextbest.optimize.space.grid import Moves, Where, points_of

MAX_BACKGROUNDS, CURVE_WORK = 60, 2**26
MAX_SD_BACKGROUNDS, SD_WORK, PRIOR_MOVES = 12, 2**24, 16
MAX_PAIR_BACKGROUNDS, PAIR_WORK, FURTHER_PAIR_WORK = 12, 2**26, 2**23
MIN_PAIRED, MAX_PAIRED = 4, 32
PAIR_LEVELS = 9


@dataclass(frozen=True)
class Sweep:
    axes: Rows
    """(a,) among the free axes."""
    levels: NDArray[np.int64]
    """(a, L) rising. A short row is filled up with its last level."""
    weights: Values
    """(a, L) the share of its axis that each level stands for; 0 for the filling."""

    @classmethod
    def of(cls, data: TrainingData, axes: Rows, most: int) -> Self:
        """With up to `most` of the levels that the rules leave to each axis."""
        chosen = [_spread(data, axis, most) for axis in axes.tolist()]
        longest = max((len(own) for own, _ in chosen), default=1)
        levels, weights = np.zeros((len(axes), longest), np.int64), np.zeros((len(axes), longest))
        for place, (own, shares) in enumerate(chosen):
            levels[place] = own[-1]
            levels[place, : len(own)], weights[place, : len(own)] = own, shares / shares.sum()
        return cls(axes, levels, weights)

    def __len__(self) -> int:
        return len(self.axes)

    def pieces(self, levels: int) -> Iterator[Self]:
        """With up to so many levels in all, but at least one axis."""
        size = max(1, levels // self.levels.shape[1])
        for own in (slice(start, start + size) for start in range(0, len(self), size)):
            yield type(self)(self.axes[own], self.levels[own], self.weights[own])

    def moves(self, backgrounds: Tensor) -> Moves:
        """To each of the a L levels, from each of (b, d) backgrounds."""
        axes = backgrounds.new_tensor(self.axes.repeat(self.levels.shape[1]))
        levels = backgrounds.new_tensor(self.levels.ravel())
        return Moves(backgrounds, axes, levels.expand(len(backgrounds), -1))

    def centred(self, values: Values) -> Values:
        """(..., a, L) less each axis's average."""
        centred: Values = values - (values * self.weights).sum(-1, keepdims=True)
        return centred

    def variances(self, values: Values) -> Values:
        """(..., a) over each axis, of (..., a, L) values."""
        variances: Values = (np.square(self.centred(values)) * self.weights).sum(-1)
        return variances


@dataclass(frozen=True)
class Curves:
    means: Values
    """(a, L) the plain prediction at each level, averaged over the other axes."""
    sds: Values
    """(a, L) of the same, less its average along the axis."""
    variances: Values
    """(a,) of the plain prediction along each axis while the others stand, averaged over those."""


class PartialDependence:
    def __init__(self, metric: Surrogate) -> None:
        self.metric, self.data, self._model = metric, metric.data, metric.model
        self.plain = metric.transform.warp.plain
        results, axes = len(metric.rows), self.data.space.dimension
        # Products of matrices are many times as quick as their elements would suggest.
        self._work_per_move = results * (4 + results // 64) + axes * (1 + results // 16)
        self._elements_per_move = max(results, axes)
        self._per_chunk = rows_per_chunk(self._elements_per_move)

    def moments(self, points: Tensor) -> tuple[Values, Values]:
        """(m,) means and variances of the targets."""
        means, variances = self.metric.blend_moments(points, self.data.tasks.weights)
        return on_host(means), on_host(variances)

    def in_units(self, means: Values, sds: Values) -> Values:
        """(m, 2) from plain values."""
        return self.metric.transform.in_units(means, sds, self.data.tasks.weights)

    def backgrounds(self, count: int, rng: np.random.Generator) -> Tensor:
        """(count, d) points that stand for the whole region, and for the tasks by their shares."""
        space, tasks = self.data.space, self.data.tasks
        shares = self.metric.transform.shares(tasks.weights).cumsum()
        lots = (rng.permutation(count) + 0.5) / count if tasks.count > 1 else np.zeros(count)
        points = self._drawn(count, rng)
        return tasks.join(tasks.split(points)[0], space.tensor(shares.searchsorted(lots)))

    def where_active(self, backgrounds: Tensor, axis: int) -> Tensor:
        """The same backgrounds, as far as a free axis is active in them."""
        return backgrounds

    def curves(self, sweep: Sweep, rng: np.random.Generator) -> Curves:
        count = self._affordable(sweep)
        means = self._swept(sweep, self.backgrounds(count, rng))

        work_per_pair = self._model.work_per_point // self._model.work_per_move
        work = sweep.levels.size * (10 * sweep.levels.shape[1] + work_per_pair)
        count = within(math.isqrt(SD_WORK // work), 1, min(MAX_SD_BACKGROUNDS, count))
        # They are about the whole region, most of which is far from the results.
        sds = self._sds(sweep, self.backgrounds(count, rng)) * self.metric.calibration.factors[-1]
        means, sds = self.metric.transform.warp.plain_moments(means, sds)
        return Curves(means.mean(0), sds.mean(0), sweep.variances(means).mean(0))

    def interactions(self, ranked: Rows, rng: np.random.Generator) -> tuple[Rows, Values]:
        """(p, 2) pairs of the first `ranked` axes, and the variance that each causes beyond what
        its two axes do alone. That comes from its whole table of levels, on a few backgrounds."""
        sweep, backgrounds = self._paired(ranked, rng)
        bases = points_of(sweep.moves(backgrounds))
        tables = self.plain(self._swept(sweep, bases)).reshape(-1, *sweep.levels.shape * 2)
        inner = sweep.variances(sweep.centred(tables).transpose(0, 3, 4, 1, 2)).mean(0)
        variances = np.einsum("al,alb->ab", sweep.weights, inner)
        places = np.triu_indices(len(sweep), 1)
        return sweep.axes[np.stack(places, 1)], variances[places]

    def _affordable(self, sweep: Sweep) -> int:
        """How many backgrounds."""
        return within(CURVE_WORK // (sweep.levels.size * self._work_per_move), 1, MAX_BACKGROUNDS)

    def _paired(self, ranked: Rows, rng: np.random.Generator) -> tuple[Sweep, Tensor]:
        """The axes whose pairs can be afforded, and backgrounds for them."""
        levels = min(PAIR_LEVELS, int(self.data.space.sizes[ranked[:MAX_PAIRED]].max()))
        affordable = math.isqrt(PAIR_WORK // self._work_per_move) // levels
        axes = np.sort(ranked[: within(affordable, MIN_PAIRED, MAX_PAIRED)])
        sweep = Sweep.of(self.data, axes, levels)
        affordable = FURTHER_PAIR_WORK // (sweep.levels.size**2 * self._work_per_move)
        return sweep, self.backgrounds(within(affordable, 1, MAX_PAIR_BACKGROUNDS), rng)

    def _drawn(self, count: int, rng: np.random.Generator) -> Tensor:
        region = self.data.region
        return region.sample(count, rng) if region.has_rules else self._design(count, rng)

    def _design(self, count: int, rng: np.random.Generator) -> Tensor:
        """Over a Latin hypercube, interactions of two axes average out almost exactly."""
        space = self.data.space
        design = latin_hypercubes(space.dimension, count, int(rng.integers(2**31)), 0)
        return space.from_unit_cube(np.array(list(islice(design, count))))

    def _along(self, sweep: Sweep, backgrounds: Tensor) -> Where:
        """The b a L points of a sweep."""
        return sweep.moves(backgrounds)

    def _swept(self, sweep: Sweep, backgrounds: Tensor) -> Values:
        """(b, a, L) posterior means."""
        rows = []
        size = rows_per_chunk(sweep.levels.size * self._elements_per_move, ELEMENTS_IN_CACHE)
        for some in torch.split(backgrounds, size):
            moves = (self._along(piece, some) for piece in sweep.pieces(self._per_chunk))
            means = [self._model.mean(each).view(len(some), -1) for each in moves]
            rows.append(torch.cat(means, 1))
        return on_host(torch.cat(rows)).reshape(-1, *sweep.levels.shape)

    def _sds(self, sweep: Sweep, backgrounds: Tensor) -> Values:
        """(a, L) exact for the average over these backgrounds, which is linear in the function."""
        count = len(backgrounds)
        priors = [self._prior(each, backgrounds) for each in sweep.pieces(PRIOR_MOVES // count)]
        taken = [self._taken(each, backgrounds) for each in sweep.pieces(self._per_chunk // count)]
        covariances = on_host(torch.cat(priors) - torch.cat(taken))
        contrasts = np.eye(sweep.levels.shape[1]) - sweep.weights[:, None]
        sds: Values = np.sqrt(((contrasts @ covariances) * contrasts).sum(2).clip(0))
        return sds

    def _prior(self, sweep: Sweep, backgrounds: Tensor) -> Tensor:
        """(a, L, L) the prior covariances of the averages along each axis."""
        moves = self._along(sweep, backgrounds)
        covariances = self._model.prior(moves, points_of(moves))
        averaged = covariances.reshape((len(backgrounds), *sweep.levels.shape) * 2).mean((0, 3))
        return torch.einsum("aiaj->aij", averaged)

    def _taken(self, sweep: Sweep, backgrounds: Tensor) -> Tensor:
        """(a, L, L) what the results take from `_prior`."""
        whitened = self._model.at(self._along(sweep, backgrounds)).whitened
        averaged = whitened.T.reshape(len(backgrounds), *sweep.levels.shape, -1).mean(0)
        return averaged @ averaged.mT


def plain_axes(data: TrainingData) -> Rows:
    """Among the free axes, those that are a parameter by themselves."""
    positions = [axis for each in data.problem.permutations for axis in each]
    return np.flatnonzero(~np.isin(data.tasks.settings.free, positions))


def _spread(data: TrainingData, axis: int, most: int) -> tuple[Rows, Values]:
    """Levels, and weights on any scale: evenly along an order, or else those most tried."""
    space = data.space
    whole = int(space.free[axis])
    allowed = data.problem.rules.levels.get(whole, range(space.sizes[axis]))
    if len(allowed) <= most:
        return np.array(allowed), np.ones(len(allowed))
    if space.ratios and (ratios := space.ratios[[axis]]).is_log[0]:
        ends = ratios.places(np.array([allowed[0], allowed[-1]]))
        spread = ratios.positions(np.linspace(ends[0], ends[1], most)).round().astype(np.int64)
        levels, counts = np.unique(spread.clip(allowed[0], allowed[-1]), return_counts=True)
        return levels, counts.astype(np.float64)
    if space.ordered[axis]:
        places = np.linspace(0, len(allowed) - 1, most).round().astype(np.int64)
        borders = np.concatenate([[-0.5], (places[1:] + places[:-1]) / 2, [len(allowed) - 0.5]])
        return np.array([allowed[place] for place in places.tolist()]), np.diff(borders)
    tried = data.history.points[data.results, whole].astype(np.int64)
    if space.conditions.owners[axis]:
        tried = tried[space.conditions.active(data.points(data.results).cpu().numpy())[:, axis]]
    counts = np.bincount(tried, minlength=space.sizes[axis])[np.array(allowed)]
    return np.array(allowed)[np.sort(np.argsort(-counts, kind="stable")[:most])], np.ones(most)
