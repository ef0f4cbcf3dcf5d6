"""Two to four objectives, each under a Gaussian process of its own.

Shapes: n results, c objectives.
"""

from functools import cached_property

import numpy as np
from torch import Tensor

from nextbest.optimize.acquisition.exploration import NOISY_SD_FACTOR
from nextbest.optimize.acquisition.hypervolume import Boxes, HypervolumeScorer
from nextbest.optimize.acquisition.scorer import Scorer
from nextbest.optimize.arrays import Rows, Values
from nextbest.optimize.beliefs.base import MAX_UNMODELLED, Beliefs, Metric, rounded
from nextbest.optimize.contract import Recommendation
from nextbest.optimize.front import spread_out, undominated
from nextbest.optimize.replicates import group_means

MARGIN = 0.1
MIN_MARGIN = 0.5
"""The reference point lies under the front by this share of its extent, and by at least this
many standard deviations of the results. Without a margin, its ends would be worth nothing."""


class SeveralObjectives(Beliefs):
    def scorer(self) -> Scorer:
        _, front = self._front
        return HypervolumeScorer(
            [objective.trained.process for objective in self._objectives],
            Boxes(self._reference(), front, self.space.device),
            self.risks,
            NOISY_SD_FACTOR if self.problem.noisy else 1.0,
        )

    def elite(self, count: int) -> Tensor:
        """Spread along the front, from a point that changes with each result.

        While the front is short, the best on all objectives together fill it up.
        """
        evidence, (rows, front) = self.evidence, self._front
        rows = rows[spread_out(front, count, len(evidence.results) % max(1, len(front)))]
        merits = self._targets.sum(axis=1)
        merits[evidence.results.searchsorted(rows)] = merits.max() + count - np.arange(len(rows))
        best = evidence.best_of(evidence.results, merits, count)
        return evidence.points(best)

    def recommend(self) -> list[Recommendation]:
        """The earliest eligible result at each point of the front, by falling first objective."""
        evidence, (rows, _) = self.evidence, self._front
        if not len(rows):
            return []
        predictions = self.predict(evidence.points(rows))
        points = map(evidence.point, rows)
        return list(map(Recommendation, points, rows.tolist(), predictions))

    def _reference(self) -> Values:
        """(c,) the point from which volumes are measured."""
        _, front = self._front
        # Until a result is eligible, any point would be a gain, and only the risks tell them apart.
        frame = front if len(front) else self._targets
        extent = np.ptp(frame, axis=0)
        reference: Values = frame.min(axis=0) - np.maximum(MARGIN * extent, MIN_MARGIN)
        return reference

    @cached_property
    def _objectives(self) -> list[Metric]:
        return [self.metric(column) for column in range(self.problem.objectives)]

    @cached_property
    def _targets(self) -> Values:
        """(n, c) for every result, the means of its replicates."""
        targets = (objective.transform.targets for objective in self._objectives)
        return np.stack([group_means(self.evidence.groups, own) for own in targets], axis=1)

    @cached_property
    def _front(self) -> tuple[Rows, Values]:
        """The eligible results that no other beats, and their true values as targets."""
        evidence = self.evidence
        rows = evidence.eligible
        values = self._targets[evidence.results.searchsorted(rows)]
        if evidence.is_noisy and len(rows):
            rows, values = self._believed(rows[undominated(values)][:MAX_UNMODELLED])
        best = undominated(values)
        return rows[best], values[best]

    def _believed(self, lucky: Rows) -> tuple[Rows, Values]:
        """The different eligible points that are modelled or `lucky`, and their posterior means."""
        evidence, points = self.evidence, self.evidence.history.points
        wanted = {points[row].tobytes() for row in (*self.metric(0).trained.rows, *lucky)}
        firsts, _ = evidence.replicates()
        rows = firsts[[points[row].tobytes() in wanted for row in firsts]]
        at = evidence.points(rows)
        processes = (objective.trained.process for objective in self._objectives)
        means = np.stack([each.before_pending(at).mean.cpu().numpy() for each in processes], axis=1)
        return rows, rounded(means)
