"""The levels that some axes may take, numbered from 0 as the *rungs* of a ladder for each."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Levels = NDArray[np.int64]
Flags = NDArray[np.bool_]
Which = slice | Levels

ALL = slice(None)


class Lines:
    """`np.interp` for many columns at once, each with knots of its own."""

    def __init__(self, knots: Sequence[tuple[Floats, Floats]]) -> None:
        """For each column, its rising x and its y."""
        counts = np.array([len(x) for x, _ in knots], dtype=np.int64)
        self._x = np.concatenate([np.empty(0), *(x for x, _ in knots)])
        self._y = np.concatenate([np.empty(0), *(y for _, y in knots)])
        self._last = counts.cumsum() - 1
        self._first = self._last - counts + 1
        runs, rises = np.diff(self._x, append=0), np.diff(self._y, append=0)
        self._slopes = np.divide(rises, runs, out=np.zeros(len(runs)), where=runs > 0)
        # Complex numbers sort by their real part first, so one search serves every column.
        self._keys = np.repeat(self._first, counts) + 1j * self._x

    def __call__(self, x: NDArray[Any], which: Which = ALL) -> Floats:
        """(m, j) from (m, j), for the j columns in `which`."""
        first, last = self._first[which], self._last[which]
        x = np.minimum(np.maximum(x, self._x[first]), self._x[last])
        y = self._from_knots(first, x)
        if len(bent := np.flatnonzero(last - first > 1)):
            knots = self._keys.searchsorted(first[bent] + 1j * x[:, bent], side="right") - 1
            y[:, bent] = self._from_knots(knots, x[:, bent])
        return y

    def _from_knots(self, knots: NDArray[np.integer[Any]], x: Floats) -> Floats:
        y: Floats = self._y[knots] + (x - self._x[knots]) * self._slopes[knots]
        return y


class Ladders:
    def __init__(self, choices: Sequence[Sequence[int]]) -> None:
        """For each axis, its levels in the order of the rungs. Very many come as a `range`."""
        self.counts = np.array([len(levels) for levels in choices], dtype=np.int64)
        knots = [knots_of(levels) for levels in choices]
        self._levels = Lines(knots)
        self._rungs = Lines([(np.sort(levels), rungs[levels.argsort()]) for rungs, levels in knots])

    def levels(self, rungs: NDArray[Any], which: Which = ALL) -> Levels:
        return np.rint(self._levels(rungs, which)).astype(np.int64)

    def rungs(self, levels: Levels) -> Floats:
        """Where the ladder's levels rise, one that it lacks gets the nearest rung."""
        return np.rint(self._rungs(levels))


def knots_of(levels: Sequence[int]) -> tuple[Floats, Floats]:
    """Rungs and their levels, between which the others lie on straight lines."""
    rungs = [0, len(levels) - 1] if isinstance(levels, range) else range(len(levels))
    return np.array(rungs, dtype=np.float64), np.array([levels[i] for i in rungs], dtype=np.float64)


def rungs_at(shares: Floats, lowest: Floats | int, highest: NDArray[Any]) -> Floats:
    """From numbers in [0, 1), each rung between the two owning an equal slice."""
    rungs: Floats = np.minimum(lowest + np.floor(shares * (highest - lowest + 1)), highest)
    return rungs
