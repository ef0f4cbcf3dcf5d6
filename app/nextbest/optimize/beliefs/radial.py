"""`rbfn`: one objective, under a radial-basis network. Risks keep their Gaussian processes."""

from functools import cached_property

from torch import Tensor

from nextbest.optimize.acquisition.radial_scorer import RadialScorer
from nextbest.optimize.acquisition.scorer import Scorer
from nextbest.optimize.beliefs.base import Beliefs
from nextbest.optimize.contract import Prediction, Recommendation
from nextbest.optimize.observed import best_observed
from nextbest.optimize.spaces.arrangement import Arrangement
from nextbest.optimize.surrogates.radial_basis import RadialBasis, RadialDistance
from nextbest.optimize.surrogates.surrogate import choose_rows
from nextbest.optimize.surrogates.targets import Scale


class RadialNetwork(Beliefs):
    def scorer(self) -> Scorer:
        return RadialScorer(self._network, self.risks)

    def recommend(self) -> list[Recommendation]:
        """The network passes through its results, so it has nothing to add to them."""
        return best_observed(self.problem, self.evidence)

    def predict_first(self, points: Tensor) -> list[Prediction]:
        network = self._network
        means = network.at(network.distance.between(points, network.centres))
        return [self._scale.prediction(mean, network.error) for mean in means.tolist()]

    @cached_property
    def _scale(self) -> Scale:
        return Scale(self.evidence.values())

    @cached_property
    def _network(self) -> RadialBasis:
        space, evidence, targets = self.space, self.evidence, self._scale.targets
        assert isinstance(space, Arrangement)
        name = self.problem.options.distance
        distance = self.components.cached("radial distance", lambda: RadialDistance(space, name))
        chosen = choose_rows(targets, distance.max_centres, not self.problem.noisy)
        centres = evidence.points(evidence.results[chosen])
        return RadialBasis(distance, centres, space.tensor(targets[chosen]))
