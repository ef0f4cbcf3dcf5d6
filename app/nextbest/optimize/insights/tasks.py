"""A metric of a study with tasks, looked at as their weighted mean."""

from collections.abc import Callable

import numpy as np
from torch import Tensor

from nextbest.optimize.arrays import Rows, Values
from nextbest.optimize.beliefs.base import Beliefs, Metric
from nextbest.optimize.contract import Prediction
from nextbest.optimize.insights.process import ProcessLandscape
from nextbest.optimize.surrogates.blends import Blends


class TaskLandscape(ProcessLandscape):
    """`moments` ignores a point's task, and backgrounds take the tasks by their weights."""

    def __init__(
        self, beliefs: Beliefs, metric: Metric, convert: Callable[[int, Prediction], Prediction]
    ) -> None:
        """`convert` takes the metric's predictions to a task's units, by a linear map."""
        super().__init__(beliefs, metric)
        assert beliefs.problem.tasks is not None
        self._of_task, weights = convert, np.array(beliefs.problem.tasks.weights)
        typical = [convert(task, Prediction(0.0, 1.0)) for task in range(len(weights))]
        centres, units = np.array([(each.mean, each.sd) for each in typical]).T
        self._centre, self._unit = float(weights @ centres), float(weights @ units)
        self._shares = weights * units / self._unit
        self._blend = Blends(self.process, self.space.tensor(self._shares[None]))

    def in_units(self, means: Values, sds: Values) -> list[Prediction]:
        return [
            Prediction(self._centre + self._unit * each.mean, self._unit * each.sd)
            for each in super().in_units(means, sds)
        ]

    def in_units_of(self, rows: Rows, means: Values, sds: Values) -> list[Prediction]:
        tasks = self.beliefs.evidence.history.points[rows, -1].tolist()
        return list(map(self._of_task, tasks, super().in_units(means, sds)))

    def backgrounds(self, count: int, rng: np.random.Generator) -> Tensor:
        axis, lots = self._blend.kernel.axis, (rng.permutation(count) + 0.5) / count
        tasks = self.space.tensor(self._shares.cumsum().searchsorted(lots))
        return axis.join(axis.split(super().backgrounds(count, rng))[0], tasks)

    def _moments(self, points: Tensor) -> tuple[Tensor, Tensor]:
        kernel, shares = self._blend.kernel, self._blend.weights[0]
        settings = kernel.axis.split(points)[0]
        watched = self._blend.watch(settings[None])
        size, offset = (shares @ matrix @ shares for matrix in kernel.couplings())
        prior = size * kernel.inner.variance(settings) + offset
        return watched.means[0], (prior - watched.whitened.square().sum(0)).clamp_min(0)
