"""Where a model is looked at: some levels of each axis, against backgrounds of all the others.

Shapes: a swept axes with up to L levels each; b backgrounds of d free axes.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from nextbest.optimize.arrays import Rows, Values
from nextbest.optimize.beliefs.base import Beliefs
from nextbest.optimize.search.designs import latin_hypercubes
from nextbest.optimize.spaces.grid import Moves


@dataclass(frozen=True)
class Sweep:
    axes: Rows
    """(a,) among the free axes."""
    levels: NDArray[np.int64]
    """(a, L) rising. A short row is filled up with its last level."""
    weights: Values
    """(a, L) the share of its axis that each level stands for; 0 for the filling."""

    @classmethod
    def of(cls, beliefs: Beliefs, axes: Rows, most: int) -> Self:
        """With up to `most` of the levels that the rules leave to each axis."""
        chosen = [_spread(beliefs, axis, most) for axis in axes.tolist()]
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


def plain_axes(beliefs: Beliefs) -> Rows:
    """Among the free axes, those that are a parameter by themselves."""
    problem, space = beliefs.problem, beliefs.space
    others = [axis for positions in problem.permutations for axis in positions]
    if problem.tasks:
        others.append(space.width - 1)
    return np.flatnonzero(~np.isin(space.free, others))


def backgrounds(beliefs: Beliefs, count: int, rng: np.random.Generator) -> Tensor:
    """(count, d) points that stand for the whole region.

    Over a Latin hypercube, interactions of two axes average out almost exactly.
    """
    region, space = beliefs.evidence.region, beliefs.space
    if region.has_rules:
        return region.sample(count, rng)
    design = latin_hypercubes(space.dimension, count, int(rng.integers(2**31)), 0)
    return space.from_unit_cube(np.array([next(design) for _ in range(count)]))


def _spread(beliefs: Beliefs, axis: int, most: int) -> tuple[Rows, Values]:
    """Levels, and weights on any scale: evenly along an order, or else those most tried."""
    space, evidence = beliefs.space, beliefs.evidence
    whole = int(space.free[axis])
    allowed = beliefs.problem.rules.levels.get(whole, range(space.sizes[axis]))
    if len(allowed) <= most:
        return np.array(allowed), np.ones(len(allowed))
    if space.ordered[axis]:
        places = np.linspace(0, len(allowed) - 1, most).round().astype(np.int64)
        borders = np.concatenate([[-0.5], (places[1:] + places[:-1]) / 2, [len(allowed) - 0.5]])
        return np.array([allowed[place] for place in places.tolist()]), np.diff(borders)
    tried = evidence.history.points[evidence.results, whole].astype(np.int64)
    counts = np.bincount(tried, minlength=space.sizes[axis])[np.array(allowed)]
    return np.array(allowed)[np.sort(np.argsort(-counts, kind="stable")[:most])], np.ones(most)
