"""Picks the setting to recommend for a blend of tasks, in the user's units.

An exact result stands in place of its prediction, so a prediction has to beat it to win.
"""

import math
from collections.abc import Callable
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.arrays import Values
from nextbest.optimize.beliefs.base import Beliefs
from nextbest.optimize.contract import Predictions, Recommendation
from nextbest.optimize.observed import TaskResults
from nextbest.optimize.spaces.task_axis import TaskAxis
from nextbest.optimize.tasks.peaks import CONFIDENCE, Peaks

Average = Callable[[Tensor, list[Predictions]], Predictions]
"""Of one setting's (t, d) points, and their predictions."""


class Recommender:
    def __init__(self, beliefs: Beliefs, axis: TaskAxis, average: Average) -> None:
        self._beliefs, self._axis, self._average = beliefs, axis, average
        self._evidence, self._space = beliefs.evidence, beliefs.space
        self._results = TaskResults(beliefs.evidence)

    def best(self, blends: Values, settings: Tensor, peaks: Peaks) -> list[Recommendation]:
        """For each of (G, T) blends: one of its (G, k, d) settings, or the one with the best
        results. A blend for which none is fit is left out."""
        candidates = list(map(self._candidates, blends, settings))
        # All at once, as a pass through a model costs much the same for one point as for many.
        every = torch.cat([each.flatten(0, 1) for each in candidates])
        modelled = zip(peaks.risk_costs(every).tolist(), self._beliefs.predict(every), strict=True)
        best = []
        for own in candidates:
            judged = [self._judge(each, [*islice(modelled, len(each))]) for each in own]
            if fit := list(filter(None, judged)):
                # Of equals, the first is taken, which is the one with results.
                best.append(max(fit, key=lambda each: each.predictions[0].mean))
        return best

    def _candidates(self, blend: Values, settings: Tensor) -> Tensor:
        """(k, t, d) the setting with the best results and the others, on each of t tasks."""
        if (row := self._results.best(blend)) is not None:
            tried = self._evidence.points(np.array([row]))
            settings = torch.cat([self._axis.split(tried)[0], settings])
        return self._axis.join(settings[:, None], self._space.tensor(np.flatnonzero(blend)))

    def _judge(
        self, points: Tensor, modelled: list[tuple[float, Predictions]]
    ) -> Recommendation | None:
        """A setting on its tasks, given the cost of the risks and the predictions on each.

        None if it is unfit for one of them, or may well be.
        """
        whole = [self._space.to_point(point) for point in points]
        rows = [self._results.rows_at(point) for point in whole]
        is_allowed = self._evidence.region.allows(points).all()
        if not is_allowed or any(map(self._results.is_unfit, whole)):
            return None
        untried = (cost for own, (cost, _) in zip(rows, modelled, strict=True) if not len(own))
        if sum(untried) < math.log(CONFIDENCE):
            return None

        predictions = [predicted for _, predicted in modelled]
        if not self._evidence.is_noisy:
            predictions = [
                self._results.exact(own) if len(own) else predicted
                for own, predicted in zip(rows, predictions, strict=True)
            ]
        mean = self._average(points, predictions)
        row = int(rows[0][0]) if len(points) == 1 and len(rows[0]) else None
        return Recommendation(whole[0], row, mean)
