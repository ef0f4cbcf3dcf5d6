"""One objective, with an earlier study to learn from. Its results inform the model only."""

import sys
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nextbest.optimize.acquisition.scorer import Scored, rank
from nextbest.optimize.arrays import Values
from nextbest.optimize.beliefs.base import Metric
from nextbest.optimize.beliefs.single import SingleObjective
from nextbest.optimize.contract import Earlier, Problem
from nextbest.optimize.search.context import Context
from nextbest.optimize.surrogates.inherited import InheritedKernel, InheritedProcess
from nextbest.optimize.surrogates.surrogate import Observations, choose_rows
from nextbest.optimize.surrogates.transform import EARLY_RESULTS, OutcomeTransform, without_cliffs

MAX_RESULTS = 512
"""So many earlier results are used, until the study has so many of its own."""
EXPECTED_SLOPE = 0.8
EARLIER_NOISE = 0.01
"""What this study lacks of the earlier one's parameters and ranges comes out as noise."""
SAME_UNITS = 4.0
"""Results are taken to be in the earlier units while their spread is within this factor of what
the earlier model expects. Two results can be close by chance, so they get its cube."""


@dataclass(frozen=True)
class EarlierResults:
    """The earlier results that are modelled."""

    points: NDArray[np.int64]
    values: Values
    """With their cliffs narrowed, since only their shape is taken over."""

    @classmethod
    def of(cls, problem: Problem, earlier: Earlier) -> "EarlierResults":
        """An axis that a result lacks is put at the baseline's level, or else in the middle.

        The model then knows nothing of the axis's other levels, which is as it should be.
        """
        rows, lacking = np.arange(len(earlier.values)), earlier.points < 0
        # A result at a level that is gone would be credited to another, so it is a last resort.
        is_whole = ~(lacking & ~lacking.all(0)).any(1)
        if is_whole.sum() >= min(EARLY_RESULTS, len(rows) / 2):
            rows = rows[is_whole]
        rows = rows[choose_rows(earlier.values[rows], MAX_RESULTS)]
        usual = problem.baseline or [axis.size // 2 for axis in problem.axes]
        points = earlier.points[rows]
        return cls(np.where(points < 0, usual, points), without_cliffs(earlier.values[rows]))

    @property
    def nbytes(self) -> int:
        return self.points.nbytes + self.values.nbytes


class WarmStarted(SingleObjective):
    def search(self, context: Context) -> Scored:
        """The earlier best points are candidates, and starts too while the model favours them."""
        if not self._uses_earlier:
            return super().search(context)
        earlier, tried, count = self._earlier_results, context.tried, self.problem.options.best_k
        rows = np.argsort(-earlier.values, kind="stable")[:count]
        theirs = tried.region.repair(self.space.from_rows(earlier.points[rows]), context.rng)
        others = torch.unique(torch.cat([context.elite[1:], theirs]), dim=0)
        others = others[rank(self.metric(0).trained.process.at(others).mean)]
        elite = torch.cat([context.elite[:1], others])[: max(2, count)]
        found = super().search(replace(context, elite=elite))
        return Scored.join(found, context.score(theirs)).untried(tried)

    @property
    def learns_from_earlier(self) -> bool:
        return self._uses_earlier

    def _model(self, column: int) -> Metric:
        if column or not self._uses_earlier:
            return super()._model(column)
        evidence, earlier = self.evidence, self._earlier.trained.process
        points = evidence.points(evidence.results)
        # One scale for both studies: a few results, all near the top, would not show the spread.
        before = self._in_present_units(points)
        transform = OutcomeTransform(evidence.values(), beside=before)
        slope = EXPECTED_SLOPE * transform.spread_beside
        changes = transform.targets - slope * earlier.at(points).mean.cpu().numpy()
        seen = self.observations(
            changes, transform.variances(evidence.errors()), favours_best=False
        )
        trained = self.train("change", seen, kernel=lambda: InheritedKernel(earlier, self.kernel()))
        return Metric(replace(trained, process=InheritedProcess(trained.process, slope)), transform)

    @cached_property
    def _earlier_results(self) -> EarlierResults:
        earlier = self.problem.earlier
        assert earlier is not None
        return self.components.cached(
            "earlier results", lambda: EarlierResults.of(self.problem, earlier)
        )

    @cached_property
    def _uses_earlier(self) -> bool:
        if self.problem.earlier is None:
            return False
        varies = len(np.unique(self._earlier_results.values)) > 1
        return varies and len(self.evidence.results) < MAX_RESULTS

    @cached_property
    def _earlier(self) -> Metric:
        """Its results never change, so it is fitted once."""
        points, transform = (
            self._earlier_results.points,
            OutcomeTransform(self._earlier_results.values),
        )
        seen = Observations(
            points, np.arange(len(points)), transform.targets, np.zeros(len(points))
        )
        return Metric(self.train("earlier", seen, EARLIER_NOISE), transform)

    def _in_present_units(self, points: Tensor) -> Values:
        """The earlier values, with their best moved to the best at the results' `points`."""
        # Quarters, so that differences can't overflow.
        before, now = self._earlier_results.values / 4, without_cliffs(self.evidence.values()) / 4
        expected = [each.mean / 4 for each in self._earlier.predict(points[:EARLY_RESULTS])]
        change = self._earlier.transform.amount(0.5) / 4
        found, foreseen = np.ptp(now[:EARLY_RESULTS]), np.hypot(np.ptp(expected), change)
        shortfalls, least = before.max() - before, SAME_UNITS ** (-3 if len(now) == 2 else -1)
        with np.errstate(over="ignore"):
            if found and not least * foreseen < found < SAME_UNITS * foreseen:
                shortfalls = shortfalls / foreseen * found
            moved: Values = np.maximum(4 * (now.max() - shortfalls), -sys.float_info.max)
        return moved
