"""Which points have been tried, answered on the device for many candidates at once."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nextbest.optimize.arrays import Flags
from nextbest.optimize.budget import rows_per_chunk
from nextbest.optimize.contract import Shortfall
from nextbest.optimize.space.designs import Purpose, stream
from nextbest.optimize.space.grid import Grid
from nextbest.optimize.space.listing import TooLargeError
from nextbest.optimize.space.region import Region

LEVELS_PER_DRAW = 2**14
FURTHER_DRAWS = (32, 256)
SOLVER_TRIES = 6
MAX_SPARE = 2**12


class NothingLeftError(Exception):
    def __init__(self, shortfall: Shortfall) -> None:
        super().__init__(shortfall)
        self.shortfall = shortfall


class Keys:
    """Maps points to 64-bit keys, and remembers the keys of a history that only grows.

    Keys are one-to-one where the axes' sizes multiply to 2**64 at most. Otherwise a collision can
    only hide an untried point among very many. Their order is scrambled by the seed, which makes
    it a fair and repeatable way to break ties.
    """

    def __init__(self, space: Grid, seed: int) -> None:
        self._space = space
        odd = stream(seed, Purpose.KEYS).integers(2**64, size=space.dimension, dtype=np.uint64) | 1
        if math.prod(space.sizes.tolist()) <= 2**64:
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
        chunk = rows_per_chunk(self._space.width)
        known = self._known[: len(rows)]
        # Filled in place: small results, kept between the large chunks, would fragment the heap.
        keys = torch.cat([known, known.new_empty(len(rows) - len(known))])
        for start in range(len(known), len(rows), chunk):
            keys[start : start + chunk] = self(self._space.from_rows(rows[start : start + chunk]))
        self._known = keys
        return self._known


class Tried:
    """What a search must not suggest: a history's points, those added since, and any point
    outside the region."""

    _spare: Tensor | None = None
    """Points that it took a listing to find, for the rest of the request."""
    _listing_ended: Shortfall | None = None
    """What to say once those are used up, if another listing would find no more."""

    def __init__(
        self,
        region: Region,
        keys: Keys,
        rows: NDArray[np.integer[Any]] | None = None,
        counted: Flags | None = None,
    ) -> None:
        """Of the (n, width) `rows`, only the (n,) `counted` are tried, if that is given."""
        self.region = region
        self._space = region.space
        self._keys = keys
        nothing = region.space.tensor(np.empty(0, dtype=np.int64))
        tried = nothing if rows is None else keys.of_history(rows)
        self._sorted = (
            (tried if counted is None else tried[self._space.tensor(counted)]).sort().values
        )

    @property
    def fills_space(self) -> bool:
        keys, size = self._sorted, self._space.size
        return size <= len(keys) and size <= 1 + int((keys[1:] != keys[:-1]).sum())

    def on_task(self, task: int) -> "Tried":
        """As it is now, for one of several tasks."""
        narrowed = type(self)(self.region.on_task(task), self._keys)
        narrowed._sorted = self._sorted
        return narrowed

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
        points = self._in_space(count, rng) if self.region.is_whole else self._in_region(count, rng)
        return points[self._space.tensor(rng.permutation(len(points))[:count])]

    def _in_space(self, count: int, rng: np.random.Generator) -> Tensor:
        while not len(points := self.untried(self._space.sample(count, rng))):
            # Only a space that the history nearly fills is listed, so it is a small one.
            if self._space.size <= 2 * len(self._sorted):
                if not len(points := self.untried(self._space.everything())):
                    raise NothingLeftError("exhausted")
                break
        return points

    def _in_region(self, count: int, rng: np.random.Generator) -> Tensor:
        for candidates in self._candidates_by_cost(count, rng):
            if len(points := self.untried(candidates)):
                return points
        raise NothingLeftError(self._listing_ended or "no_feasible_point")

    def _candidates_by_cost(self, count: int, rng: np.random.Generator) -> Iterator[Tensor]:
        """From ever slower sources: the last listing, samples, the solver, and a new listing."""
        if self._spare is not None:
            yield self._spare
        if self._is_listed_whole:
            return
        most, is_easy = max(2, LEVELS_PER_DRAW // self._space.dimension), False
        for size in (min(count, most), *(min(size, 4 * most) for size in FURTHER_DRAWS)):
            yield (sample := self.region.sample(size, rng))
            is_easy |= bool(self.region.allows(sample).any())
        # A region that is easy to hit must be nearly used up, and so small enough to list.
        if is_easy:
            yield from self._listed()
        for _ in range(0 if self._is_listed_whole else SOLVER_TRIES):
            if (solved := self.region.solve(rng)) is None:
                break
            yield solved
        yield from self._listed()

    @property
    def _is_listed_whole(self) -> bool:
        return self._listing_ended == "exhausted"

    def _listed(self) -> Iterator[Tensor]:
        if self._listing_ended:
            return
        wanted = min(MAX_SPARE, rows_per_chunk(self._space.dimension))
        found, count, is_empty = [], 0, True
        try:
            for points in self.region.listed(len(self._sorted)):
                is_empty &= not self.region.allows(points).any()
                found.append(self.untried(points))
                if (count := count + len(found[-1])) >= wanted:
                    break
            else:
                self._listing_ended = "no_feasible_point" if is_empty else "exhausted"
        except TooLargeError:
            self._listing_ended = None if count else "no_feasible_point"
        if count:
            self._spare = torch.cat(found)
            yield self._spare

    def _has(self, keys: Tensor) -> Tensor:
        above = torch.searchsorted(self._sorted, keys, right=True)
        return above > torch.searchsorted(self._sorted, keys)


class NothingTried(Tried):
    """For noisy problems, where any point may be suggested again."""

    def add(self, point: Tensor) -> None:
        pass
