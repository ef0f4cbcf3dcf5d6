"""The limits on metrics and on their parts, read off the models in one way.

A limit's *room* is by how much it is kept, in a unit of its own. It is negative once it is broken.
Shapes: m points, g amounts that a model predicts, j limits on those, k moves of single axes.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from nextbest.optimize.arrays import Rows, Values
from nextbest.optimize.contract import Limit
from nextbest.optimize.models.additive.guards import GuardModel
from nextbest.optimize.models.base import on_host
from nextbest.optimize.plan.changes import Changes, Selections, matrix_of
from nextbest.optimize.predict import Predictor
from nextbest.optimize.space.grid import Grid, Moves, Where

MOVES_AT_ONCE = 1024
TINY, ROUNDING, HUGE = 1e-300, 1e-12, 1e100


class Gauge(ABC):
    """Of one model, on one task. Points may be of any task."""

    def __init__(
        self, predictor: Predictor, task: int, labels: list[Limit], limits: Values
    ) -> None:
        """`limits` are (2, g): the least and the most."""
        self.task, self._predictor, self._data = task, predictor, predictor.whole.data
        sides, self._places = np.nonzero(np.isfinite(limits))
        self.labels = [labels[place] for place in self._places]
        self._signs, self._limits = 1 - 2 * sides, limits[sides, self._places]
        assert self._data.problem.baseline is not None
        baseline = predictor.space.from_rows(np.array([self._data.problem.baseline]))
        live = self.moments(baseline)[0, self._places]
        self._units = np.maximum(abs(live).max(1), abs(self._limits)).clip(TINY)
        self.live = self._rooms_of(live[:, 0]), live[:, 1] / self._units
        """The (j,) rooms that are expected of the baseline, and their sds."""

    @abstractmethod
    def moments(self, points: Tensor) -> Values:
        """(m, g, 2) means and sds, in the metric's units."""

    @abstractmethod
    def _effects(self, changes: Changes, made: Selections) -> sparse.csr_array:
        """Like `slopes`, on the g amounts."""

    @abstractmethod
    def _amounts(self, row: int) -> Values | None:
        """(g,) that a result was told with."""

    def rooms(self, points: Tensor) -> tuple[Values, Values]:
        """(m, j) means and sds."""
        means, sds = self.moments(points)[:, self._places].transpose(2, 0, 1)
        with np.errstate(over="ignore"):
            return self._rooms_of(means), (sds / self._units).clip(max=HUGE)

    def slopes(self, changes: Changes, made: Selections) -> sparse.csr_array:
        """For each change, the rooms with it less those without, if the others are as `made`."""
        slopes = self._effects(changes, made)[:, self._places]
        with np.errstate(over="ignore"):
            scaled = slopes.data / (self._signs * self._units)[slopes.indices]
        slopes.data = scaled.clip(-HUGE, HUGE)
        return slopes

    def told(self, points: Tensor) -> Values:
        """(m, j) the rooms of their latest results, or NaN."""
        data, rooms = self._data, np.full((len(points), len(self.labels)), np.nan)
        for place, is_at in enumerate(data.are_at(self._on_task(points), data.results)):
            if is_at.any() and (told := self._amounts(data.results[is_at][-1])) is not None:
                rooms[place] = self._rooms_of(told[self._places])
        return rooms

    def _rooms_of(self, amounts: Values) -> Values:
        with np.errstate(over="ignore"):
            rooms: Values = self._signs * (amounts / self._units - self._limits / self._units)
        return rooms.clip(-HUGE, HUGE)

    def _on_task(self, points: Tensor) -> Tensor:
        tasks = self._predictor.tasks
        return tasks.join(tasks.split(points)[0], self.task)


class TotalGauge(Gauge):
    def __init__(self, predictor: Predictor, task: int, column: int, limits: Values) -> None:
        self._column = column
        super().__init__(predictor, task, [(column, None)], limits[:, None])

    def moments(self, points: Tensor) -> Values:
        return self._predictor.predict(self._on_task(points))[:, self._column, None]

    def _effects(self, changes: Changes, made: Selections) -> sparse.csr_array:
        effects = metric_effects(self._predictor, self._column, self.task, changes, made)
        return sparse.csr_array(effects[:, None])

    def _amounts(self, row: int) -> Values:
        return self._data.history.values[row, self._column, None]


class GuardGauge(Gauge):
    def __init__(self, predictor: Predictor, task: int, model: GuardModel) -> None:
        self.model = model
        labels: list[Limit] = [(model.column, node) for node in model.nodes.tolist()]
        super().__init__(predictor, task, labels, model.limits[:, task])

    def moments(self, points: Tensor) -> Values:
        return self.model.predict(self._on_task(points))

    def _effects(self, changes: Changes, made: Selections) -> sparse.csr_array:
        point, opposite = changes.points(np.array([made, ~made]))
        at = self._on_task(self._predictor.space.from_rows(point[None]))[0]
        by_axis = self.model.effects(at, changes.moved, opposite[changes.moved])
        signs, places = np.where(made, -1.0, 1.0)[changes.owners], np.arange(len(changes.moved))
        effects = sparse.csr_array(sparse.csr_array((signs, (changes.owners, places))) @ by_axis)
        if not len(waking := changes.switches.waking):
            return effects
        # A slope along one axis misses the branch that comes with it.
        pieces = map(self._predictor.space.from_rows, changes.flipped(made, waking))
        live = self.moments(at[None])[..., 0]
        whole = np.concatenate([self.moments(each)[..., 0] for each in pieces]) - live
        whole *= np.where(made, -1, 1)[waking, None] * (abs(whole) > ROUNDING * abs(live))
        chosen = matrix_of(waking[:, None].tolist(), len(changes))
        return sparse.csr_array(effects + chosen.T @ (sparse.csr_array(whole) - chosen @ effects))

    def _amounts(self, row: int) -> Values | None:
        parts = self._data.history.parts
        if parts is None or row not in parts.rows:
            return None
        places: Rows = parts.nodes.searchsorted(self.model.nodes)
        amounts: Values = parts.values[parts.rows.searchsorted(row), places, self.model.column]
        return amounts


def metric_effects(
    predictor: Predictor, column: int, task: int, changes: Changes, made: Selections
) -> Values:
    """(k,) in the metric's units."""
    metric, blend = predictor.models.metrics[column], np.eye(predictor.tasks.count)[task]

    def means(where: Where) -> Values:
        targets = on_host(metric.model.mean(where))
        plain = metric.transform.warp.plain_moments(targets, 0 * targets)
        return np.asarray(metric.transform.in_units(*plain, blend)[:, 0])

    return effects_on(means, predictor, task, changes, made)


def effects_on(
    function: Callable[[Where], Values],
    predictor: Predictor,
    task: int,
    changes: Changes,
    made: Selections,
) -> Values:
    """(k,) a function with each change less without it, if the others are as `made`."""
    space: Grid = predictor.space
    ends = predictor.tasks.rows_on(changes.points(np.array([made, ~made])), task)
    base, opposite = space.from_rows(ends)
    if not (predictor.models.problem.permutations or predictor.models.problem.branches):
        axes = space.tensor(space.free.searchsorted(changes.moved))
        chunks = torch.split(axes, MOVES_AT_ONCE)
        values = [function(Moves(base[None], own, opposite[None, own])) for own in chunks]
    else:
        pieces = changes.flipped(made, np.arange(len(changes)))
        values = [function(space.from_rows(predictor.tasks.rows_on(own, task))) for own in pieces]
    with np.errstate(over="ignore"):
        effects = np.nan_to_num(np.concatenate(values) - function(base[None]))
    return np.where(made, -effects, effects)
