"""The changes between the baseline and a target, and what the models expect of any set of them.

A *selection* is a row of k booleans, which says which of the k changes are made.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from nextbest.optimize.arrays import Flags, Values
from nextbest.optimize.beliefs.base import Beliefs
from nextbest.optimize.contract import Point, Predictions, Problem

Selections = Flags

POINTS_PER_CHUNK = 512
LEVELS_PER_SEARCH = 2**22
"""How much an ordering, or a round of exchanges, may have predicted."""
ROWS_PER_SEARCH = 2**23
"""The same in rows of the other metrics' models, which every prediction goes through."""
MAX_EXCHANGES = 8
MARGIN_IN_SDS = 1.0
"""By how much a metric that is only predicted must clear its bounds."""


def first_axes(problem: Problem) -> NDArray[np.int64]:
    """(d,) for each axis, the first one of its parameter."""
    firsts = np.arange(len(problem.axes))
    for positions in problem.permutations:
        firsts[positions] = positions.start
    return firsts


class Changes:
    def __init__(self, problem: Problem, target: Point) -> None:
        self._baseline, self._target = np.array(problem.baseline), np.array(target)
        firsts = first_axes(problem)
        self.axes = np.unique(firsts[self._baseline != self._target])
        """(k,) the first axis of each parameter that changes."""
        self._changed = np.flatnonzero(np.isin(firsts, self.axes))
        self._change_of = self.axes.searchsorted(firsts[self._changed])

    def __len__(self) -> int:
        return len(self.axes)

    def points(self, selections: Selections) -> NDArray[np.int64]:
        """(m, d) where m selections lead."""
        points, axes = np.tile(self._baseline, (len(selections), 1)), self._changed
        made = selections[:, self._change_of]
        points[:, axes] = np.where(made, self._target[axes], self._baseline[axes])
        return points


class Forecast:
    """Orders and thins out changes by their predicted effect."""

    def __init__(self, changes: Changes, beliefs: Beliefs) -> None:
        self._changes, self._beliefs = changes, beliefs
        width = beliefs.space.width
        rows = sum(len(metric.trained.rows) for metric in beliefs.other_metrics())
        self._affordable = max(1, min(LEVELS_PER_SEARCH // width, ROWS_PER_SEARCH // max(1, rows)))

    def order(self) -> NDArray[np.int64]:
        """Each next change is the one that gains most, if possible of those that keep the limits.

        Very many changes are taken in blocks, the best few at a time.
        """
        count = len(self._changes)
        block = math.ceil(count / max(1, self._affordable // count))
        made, order = np.zeros(count, dtype=np.bool_), []
        while len(left := np.flatnonzero(~made)):
            means, is_allowed = self._judge(made | (left[:, None] == np.arange(count)))
            best = left[np.lexsort((-means, ~is_allowed))[:block]]
            made[best] = True
            order.append(best)
        return np.concatenate(order)

    def gains(self, order: NDArray[np.int64]) -> Values:
        """What each change adds to those before it."""
        beliefs, chunks = self._beliefs, self._chunks(_prefixes(order, len(order)))
        predicted = (beliefs.predict_first(beliefs.space.from_rows(points)) for points in chunks)
        means = [each.mean for chunk in predicted for each in chunk]
        with np.errstate(over="ignore"):
            return np.diff(means)

    def best_selection(self, most: int) -> tuple[Selections, float]:
        """At most so many changes that keep the limits, and their predicted result.

        That is minus infinity if no such selection is found.
        """
        selection, mean = self._best(_prefixes(self.order(), most))
        for _ in range(MAX_EXCHANGES):
            outs, ins = np.flatnonzero(selection), np.flatnonzero(~selection)
            if not 0 < len(outs) * len(ins) <= self._affordable:
                break
            flips = np.eye(len(selection), dtype=np.bool_)
            exchanged = selection ^ flips[outs, None] ^ flips[ins]
            other, its_mean = self._best(exchanged.reshape(-1, len(selection)))
            if its_mean <= mean:
                break
            selection, mean = other, its_mean
        return selection, mean

    def _best(self, selections: Selections) -> tuple[Selections, float]:
        means, is_allowed = self._judge(selections)
        means = np.where(is_allowed, means, -np.inf)
        return selections[means.argmax()], float(means.max())

    def _judge(self, selections: Selections) -> tuple[Values, Flags]:
        """Each one's predicted result, and whether it is expected to keep the limits."""
        beliefs, predicted, allowed = self._beliefs, [], []
        for points in self._chunks(selections):
            predicted += beliefs.predict(beliefs.space.from_rows(points))
            allowed.append(beliefs.evidence.region.allows_rows(points))
        within = np.array([self._clears_bounds(each) for each in predicted])
        return np.array([each[0].mean for each in predicted]), np.concatenate(allowed) & within

    def _chunks(self, selections: Selections) -> Iterator[NDArray[np.int64]]:
        for start in range(0, len(selections), POINTS_PER_CHUNK):
            yield self._changes.points(selections[start : start + POINTS_PER_CHUNK])

    def _clears_bounds(self, predictions: Predictions) -> bool:
        for bound in self._beliefs.evidence.bounds:
            metric = predictions[bound.column]
            margin = MARGIN_IN_SDS * metric.sd
            if not bound.at_least + margin <= metric.mean <= bound.at_most - margin:
                return False
        return True


def _prefixes(order: NDArray[np.int64], longest: int) -> Selections:
    """The first 0, 1, 2... changes of an order."""
    return order.argsort() < np.arange(longest + 1)[:, None]
