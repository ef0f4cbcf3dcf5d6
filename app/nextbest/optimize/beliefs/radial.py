"""`rbfn`: one objective, under a radial-basis network. Risks keep their Gaussian processes."""

from functools import cached_property

import numpy as np
from torch import Tensor

from nextbest.optimize.acquisition.radial_scorer import RadialScorer
from nextbest.optimize.acquisition.scorer import Scorer
from nextbest.optimize.arrays import Rows
from nextbest.optimize.beliefs.base import Beliefs, Misfit
from nextbest.optimize.contract import Prediction, Recommendation
from nextbest.optimize.observed import best_observed
from nextbest.optimize.spaces.arrangement import Arrangement
from nextbest.optimize.surrogates.radial_basis import RadialBasis, RadialDistance
from nextbest.optimize.surrogates.surrogate import choose_rows
from nextbest.optimize.surrogates.transform import OutcomeTransform


class RadialNetwork(Beliefs):
    def scorer(self) -> Scorer:
        return RadialScorer(self._network, self.risks)

    def recommend(self) -> list[Recommendation]:
        """The network passes through its results, so it has nothing to add to them."""
        return best_observed(self.problem, self.evidence)

    def predict_first(self, points: Tensor) -> list[Prediction]:
        network = self._network
        means = network.at(network.distance.between(points, network.centres))
        moments = means.cpu().numpy(), np.full(len(means), network.error)
        return self._transform.in_units(*self._transform.plain_moments(*moments))

    def misfit(self, column: int) -> Misfit:
        if column:
            return super().misfit(column)
        return Misfit(
            self.evidence.results[self._chosen], np.zeros(len(self._chosen)), 0.0, 0.0, 0.0
        )

    @cached_property
    def _transform(self) -> OutcomeTransform:
        return OutcomeTransform(self.evidence.values())

    @cached_property
    def _distance(self) -> RadialDistance:
        space, name = self.space, self.problem.options.distance
        assert isinstance(space, Arrangement)
        return self.components.cached("radial distance", lambda: RadialDistance(space, name))

    @cached_property
    def _chosen(self) -> Rows:
        limit = self._distance.max_centres
        return choose_rows(self._transform.targets, limit, not self.problem.noisy)

    @cached_property
    def _network(self) -> RadialBasis:
        centres = self.evidence.points(self.evidence.results[self._chosen])
        targets = self.space.tensor(self._transform.targets[self._chosen])
        return RadialBasis(self._distance, centres, targets)
