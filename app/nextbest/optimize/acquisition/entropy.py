"""Predictive entropy search, by BoTorch: what a result would tell of where the optimum lies.

Its estimate is not smooth, so it offers no gradients.
Shapes: s sampled optima, a inducing points (those optima and the elite), m points.
"""

from types import SimpleNamespace
from typing import Any

import torch
from botorch.acquisition.predictive_entropy_search import qPredictiveEntropySearch
from botorch.models.model import Model
from torch import Tensor

from nextbest.optimize.acquisition.inducing import InducingPoints, SamplingScorer
from nextbest.optimize.surrogates.gp import Marginals

OPTIMA = 8
MAX_ITERATIONS = 20
MIN_INFORMATION = 1e-9
WORK_PER_OPTIMUM = 512
POINTS_PER_CHUNK = 1024


class GivenLoadings(Model):
    """A model whose input is its answer: a mean, and then loadings on independent normals.

    BoTorch's search wants joint posteriors of many small sets. This gives them for any kernel.
    """

    def __init__(self, results: Tensor, noise: Tensor) -> None:
        super().__init__()
        self.train_inputs = (results,)
        self._noise = noise

    @property
    def num_outputs(self) -> int:
        return 1

    def posterior(self, X: Tensor, *others: Any, **options: Any) -> Any:
        covariance = X[..., 1:] @ X[..., 1:].mT
        if options.get("observation_noise"):
            covariance = covariance + self._noise.expand(X.shape[-2]).diag()
        return SimpleNamespace(mean=X[..., :1], mvn=SimpleNamespace(covariance_matrix=covariance))


class EntropyScorer(SamplingScorer):
    @property
    def work_per_point(self) -> int:
        return super().work_per_point + OPTIMA * WORK_PER_OPTIMUM

    def _draw(self, inducing: InducingPoints) -> None:
        """Each optimum is the highest inducing point of a draw, leaving out the elite."""
        known = len(self._elite)
        worth = inducing.at.mean + self._risk_costs(inducing.points)
        draws = worth[:, None] + inducing.lower @ self._normals(inducing, OPTIMA)
        optima = inducing.points[known + draws[known:].argmax(0)]
        self._inducing = InducingPoints(self.process, torch.cat([self._elite, optima]))
        # BoTorch's jitters are absolute, and would swamp the variances of a converging search.
        self._unit = self._inducing.lower[known:].square().sum(1).mean().sqrt()
        own = self._inputs(self._inducing.points, self._inducing.at)
        model = GivenLoadings(own[:known], self.process.factor.kernel.noise / self._unit**2)
        self._gain = qPredictiveEntropySearch(model, own[known:], max_ep_iterations=MAX_ITERATIONS)

    def _value(self, points: Tensor, at: Marginals) -> Tensor:
        chunks = torch.split(self._inputs(points, at)[:, None], POINTS_PER_CHUNK)
        return torch.cat([self._gain(chunk) for chunk in chunks]).clamp_min(MIN_INFORMATION).log()

    def _inputs(self, points: Tensor, at: Marginals) -> Tensor:
        """(m, a + 2) for `GivenLoadings`. No set holds two candidates, so they share one normal."""
        loadings = self._inducing.loadings(points, at)
        rest = (at.variance - loadings.square().sum(0)).clamp_min(0).sqrt()
        mean = at.mean - self._inducing.at.mean[0]
        return torch.vstack([mean, loadings, rest]).T / self._unit
