"""Which points have been tried, answered on the device for many candidates at once."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nextbest.optimize.contract import Shortfall
from nextbest.optimize.randomness import Purpose, stream
from nextbest.optimize.spaces.grid import Grid
from nextbest.optimize.spaces.region import Region

LEVELS_PER_CHUNK = 2**21


class NothingLeftError(Exception):
    def __init__(self, shortfall: Shortfall) -> None:
        super().__init__(shortfall)
        self.shortfall = shortfall


class Keys:
    """Maps points to 64-bit keys, and remembers the keys of a history that only grows.

    Keys are one-to-one in a space of up to 2**64 points. In a larger one, a collision can only
    hide an untried point among very many. Their order is scrambled by the seed, which makes it
    a fair and repeatable way to break ties.
    """

    def __init__(self, space: Grid, seed: int) -> None:
        self._space = space
        odd = stream(seed, Purpose.KEYS).integers(2**64, size=space.dimension, dtype=np.uint64) | 1
        if space.size <= 2**64:
            strides = np.cumprod(np.append(1, space.sizes)[:-1].astype(np.uint64))
            odd = odd[:1] * strides
        self._multipliers = space.tensor(odd.view(np.int64))
        self._known = self._multipliers.new_empty(0)

    @property
    def nbytes(self) -> int:
        return self._known.nbytes + self._multipliers.nbytes

    def __call__(self, points: Tensor) -> Tensor:
        """(...) keys of (..., d) points. The arithmetic wraps round."""
        return (points * self._multipliers).sum(-1)

    def of_history(self, rows: NDArray[np.integer[Any]]) -> Tensor:
        chunk = max(1, LEVELS_PER_CHUNK // self._space.width)
        known = self._known[: len(rows)]
        starts = range(len(known), len(rows), chunk)
        new = [self(self._space.from_rows(rows[start : start + chunk])) for start in starts]
        self._known = torch.cat([known, *new])
        return self._known


class Tried:
    """What a search must not suggest: a history's points, those added since, and any point
    outside the region."""

    def __init__(self, region: Region, keys: Keys, rows: NDArray[np.integer[Any]]) -> None:
        self.region = region
        self._space = region.space
        self._keys = keys
        self._sorted = keys.of_history(rows).sort().values

    @property
    def fills_space(self) -> bool:
        keys, size = self._sorted, self._space.size
        return size <= len(keys) and size <= 1 + int((keys[1:] != keys[:-1]).sum())

    def forgotten(self) -> "Tried":
        return NothingTried(self.region, self._keys)

    def add(self, point: Tensor) -> None:
        key = self._keys(point[None])
        place = int(torch.searchsorted(self._sorted, key))
        self._sorted = torch.cat([self._sorted[:place], key, self._sorted[place:]])

    def contains(self, points: Tensor) -> Tensor:
        """(...) whether each of (..., d) points is ruled out."""
        return self._has(self._keys(points)) | ~self.region.allows(points)

    def untried(self, points: Tensor) -> Tensor:
        """The different untried points among (m, d), in the order of their keys."""
        return points[self.first_untried(points)]

    def first_untried(self, points: Tensor) -> Tensor:
        """The positions of `untried(points)` among `points`."""
        keys, order = self._keys(points).sort(stable=True)
        keep = ~self._has(keys) & self.region.allows(points)[order]
        keep[1:] &= keys[1:] != keys[:-1]
        return order[keep]

    def sample_untried(self, count: int, rng: np.random.Generator) -> Tensor:
        """From 1 to `count` random untried points. Raises `NothingLeftError`."""
        while not len(points := self.untried(self.region.sample(count, rng))):
            # Only a space that the history nearly fills is listed, so it is a small one.
            if self._space.size <= 2 * len(self._sorted):
                points = self.untried(self._space.everything())
                if not len(points):
                    raise NothingLeftError("exhausted")
                break
        return points[self._space.tensor(rng.permutation(len(points))[:count])]

    def _has(self, keys: Tensor) -> Tensor:
        above = torch.searchsorted(self._sorted, keys, right=True)
        return above > torch.searchsorted(self._sorted, keys)


class NothingTried(Tried):
    """For noisy problems, where any point may be suggested again."""

    def __init__(self, region: Region, keys: Keys) -> None:
        self.region = region
        self._space = region.space
        self._keys = keys
        self._sorted = region.space.tensor(np.empty(0, dtype=np.int64))

    def add(self, point: Tensor) -> None:
        pass
