"""A metric of a study with tasks, looked at as their weighted mean."""

from collections.abc import Callable

import numpy as np
from torch import Tensor

from nextbest.optimize.arrays import Values
from nextbest.optimize.beliefs.base import Beliefs
from nextbest.optimize.contract import Prediction
from nextbest.optimize.insights.process import ProcessLandscape
from nextbest.optimize.surrogates.blends import Blends
from nextbest.optimize.surrogates.surrogate import Trained


class TaskLandscape(ProcessLandscape):
    """`moments` ignores a point's task, and backgrounds take the tasks by their weights."""

    def __init__(
        self,
        beliefs: Beliefs,
        trained: Trained,
        targets: Values,
        convert: Callable[[int, float, float], Prediction],
    ) -> None:
        """`convert` takes a task's targets back to their units. Tasks differ by a linear map."""
        super().__init__(beliefs, trained, targets, self._of_mean)
        assert beliefs.problem.tasks is not None
        self._of_task, weights = convert, np.array(beliefs.problem.tasks.weights)
        typical = [convert(task, 0.0, 1.0) for task in range(len(weights))]
        centres, units = np.array([(each.mean, each.sd) for each in typical]).T
        self._stretch = float(weights @ units / units[0])
        self._shift = float(weights @ centres - self._stretch * centres[0])
        self._shares = weights * units / (weights @ units)
        self._blend = Blends(self.process, self.space.tensor(self._shares[None]))

    def prediction_for(self, row: int, mean: float, sd: float) -> Prediction:
        return self._of_task(int(self.beliefs.evidence.history.points[row, -1]), mean, sd)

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

    def _of_mean(self, mean: float, sd: float) -> Prediction:
        first = self._of_task(0, mean, sd)
        return Prediction(self._shift + self._stretch * first.mean, self._stretch * first.sd)
