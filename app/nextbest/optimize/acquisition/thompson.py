"""Thompson sampling: the score is one function drawn from the posterior.

The draw is exact at the inducing points, and between them is the mean given those values.
"""

from torch import Tensor

from nextbest.optimize.acquisition.inducing import InducingPoints, SamplingScorer
from nextbest.optimize.surrogates.gp import Marginals


class ThompsonScorer(SamplingScorer):
    def positions(self, positions: Tensor) -> Tensor:
        self._draw_if_due(positions)
        return self._at(positions)

    def _draw(self, inducing: InducingPoints) -> None:
        self._inducing, self._path = inducing, self._normals(inducing, 1)[:, 0]

    def _value(self, points: Tensor, at: Marginals) -> Tensor:
        return at.mean + self._path @ self._inducing.loadings(points, at)
