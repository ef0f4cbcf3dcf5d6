"""Picks the setting to recommend for a blend of tasks, in the user's units.

An exact result stands in place of its prediction, so a prediction has to beat it to win.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.arrays import Rows, Values
from nextbest.optimize.beliefs.base import Beliefs
from nextbest.optimize.contract import Point, Prediction, Predictions, Recommendation
from nextbest.optimize.observed import TaskResults
from nextbest.optimize.spaces.task_axis import TaskAxis
from nextbest.optimize.surrogates.gp import GaussianProcess
from nextbest.optimize.tasks.peaks import CONFIDENCE, Peaks


class Recommender:
    def __init__(
        self, beliefs: Beliefs, axis: TaskAxis, processes: Sequence[GaussianProcess]
    ) -> None:
        """`processes` are those behind the predictions, one for each column."""
        self._beliefs, self._axis, self._processes = beliefs, axis, processes
        self._evidence, self._space = beliefs.evidence, beliefs.space
        self._results = TaskResults(beliefs.evidence)

    def best(self, blend: Values, settings: Tensor, peaks: Peaks) -> Recommendation | None:
        """Of (k, d) settings and the one with the best results, for (T,) weights `blend`."""
        if (row := self._results.best(blend)) is not None:
            tried = self._evidence.points(np.array([row]))
            settings = torch.cat([self._axis.split(tried)[0], settings])
        tasks = np.flatnonzero(blend)
        judged = [self._judge(setting, tasks, blend[tasks], peaks) for setting in settings]
        # Of equals, the first is taken, which is the one with results.
        return max(filter(None, judged), key=lambda pair: pair[0], default=(0, None))[1]

    def _judge(
        self, setting: Tensor, tasks: Rows, weights: Values, peaks: Peaks
    ) -> tuple[float, Recommendation] | None:
        """Its value, unless it is unfit for one of the tasks, or may well be."""
        points = self._axis.join(setting, self._space.tensor(tasks))
        whole: list[Point] = [self._space.to_point(point) for point in points]
        rows = [self._results.rows_at(point) for point in whole]
        is_allowed = self._evidence.region.allows(points).all()
        if not is_allowed or any(map(self._results.is_unfit, whole)):
            return None
        untried = points[self._space.tensor(np.array([not len(own) for own in rows]))]
        if len(untried) and peaks.risks and peaks.risk_costs(untried).sum().exp() < CONFIDENCE:
            return None

        predictions = self._beliefs.predict(points)
        if not self._beliefs.problem.noisy:
            predictions = [
                self._results.exact(own) if len(own) else predicted
                for own, predicted in zip(rows, predictions, strict=True)
            ]
        mean = self._mean(points, predictions, weights)
        row = int(rows[0][0]) if len(tasks) == 1 and len(rows[0]) else None
        return mean[0].mean, Recommendation(whole[0], row, mean)

    def _mean(self, points: Tensor, predictions: list[Predictions], weights: Values) -> Predictions:
        """The weighted mean of the tasks' values, whose errors are correlated."""
        if len(points) == 1:
            return predictions[0]
        means = []
        for process, column in zip(self._processes, zip(*predictions, strict=True), strict=True):
            whitened = process.before_pending(points).whitened
            covariance = process.factor.kernel.forward(points, points) - whitened.T @ whitened
            sds = covariance.diagonal().clamp_min(1e-30).sqrt()
            correlation = (covariance / sds / sds[:, None]).clamp(-1, 1).cpu().numpy()
            spreads = weights * [each.sd for each in column]
            largest = spreads.max() or 1.0  # Divided by, so that the squares can't overflow.
            variance = max(0.0, (spreads / largest) @ correlation @ (spreads / largest))
            mean = weights @ [each.mean for each in column]
            means.append(Prediction(float(mean), float(largest * variance**0.5)))
        return tuple(means)
