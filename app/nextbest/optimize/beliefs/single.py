"""One objective, under one Gaussian process."""

from functools import cached_property

import numpy as np
from torch import Tensor

from nextbest.optimize.acquisition.exploration import (
    NOISY_SD_FACTOR,
    permutation_sd_factor,
    widened_if_stalled,
)
from nextbest.optimize.acquisition.functions import Goal
from nextbest.optimize.acquisition.scorer import Scorer
from nextbest.optimize.arrays import Rows, Values
from nextbest.optimize.beliefs.base import MAX_UNMODELLED, Beliefs, rounded
from nextbest.optimize.contract import Recommendation
from nextbest.optimize.replicates import group_means


class SingleObjective(Beliefs):
    def scorer(self) -> Scorer:
        objective, options = self.metric(0), self.problem.options
        rows, believed = self._believed
        eligible = believed[np.isin(rows, self.evidence.eligible)]
        # Until a result is eligible, any point would be a gain, and only the risks tell them apart.
        best = eligible.max() if len(eligible) else believed.min() - 1
        to_beat = best + objective.transform.distance(options.xi)
        level, beta = self.space.tensor(np.array([to_beat, options.beta]))
        goal = Goal(level, beta, self._sd_factor)
        if self.space.continuous.any() and not self.problem.noisy:
            goal = widened_if_stalled(goal, eligible, self.evidence.live_trials)
        acquisition = self.components.composition.acquisition
        assert acquisition is not None
        return acquisition(objective.trained.process, goal, self.risks)

    def elite(self, count: int) -> Tensor:
        if not self.evidence.is_noisy:
            return super().elite(count)
        rows, means = self._believed
        return self.evidence.points(self.evidence.best_of(rows, rounded(means), count))

    def recommend(self) -> list[Recommendation]:
        """The earliest result at the point with the highest posterior mean."""
        evidence, best = self.evidence, self._highest_mean()
        point = evidence.point(best[0])
        if (row := evidence.first_result_at(point)) is None:
            return []
        return [Recommendation(point, row, self.predict(evidence.points(best))[0])]

    def _highest_mean(self) -> Rows:
        """(1,) an eligible result, if there is any."""
        evidence, trained = self.evidence, self.metric(0).trained
        rows, means = trained.rows, trained.process.fitted_means().cpu().numpy()
        if len(rows) < len(evidence.results):
            rows = np.union1d(evidence.best_of(rows, means, 1), evidence.best_rows(MAX_UNMODELLED))
            means = trained.process.at(evidence.points(rows)).mean.cpu().numpy()
        return evidence.best_of(rows, rounded(means), 1)

    @property
    def _sd_factor(self) -> float:
        if self.problem.options.acquisition != "ei":
            return 1.0
        if self.problem.noisy:
            return NOISY_SD_FACTOR
        return permutation_sd_factor(self._believed[1]) if self.problem.permutations else 1.0

    @cached_property
    def _believed(self) -> tuple[Rows, Values]:
        """Results and their true values. The best of many noisy ones is mostly luck."""
        objective = self.metric(0)
        if not self.evidence.is_noisy:
            return self.evidence.results, group_means(
                self.evidence.groups, objective.transform.targets
            )
        return objective.trained.rows, objective.trained.process.fitted_means().cpu().numpy()
