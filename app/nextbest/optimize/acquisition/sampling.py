"""Acquisition functions that draw from the joint posterior, at a few hundred inducing points.

They need nothing of a model but its covariances, so they serve every kind of space.
Shapes: a inducing points, m points, s sampled optima.
"""

import math
from abc import abstractmethod
from types import SimpleNamespace
from typing import Any

import torch
from botorch.acquisition.predictive_entropy_search import qPredictiveEntropySearch
from botorch.models.model import Model as BoTorchModel
from torch import Tensor

from nextbest.optimize.acquisition.base import Acquisition, Context, Scored, Search
from nextbest.optimize.models.base import JITTER, Marginals, Model
from nextbest.optimize.models.model_list import ModelList
from nextbest.optimize.space.grid import Where, points_of

MAX_INDUCING = 256
OPTIMA = 8
MAX_ITERATIONS = 20
MIN_INFORMATION = 1e-9
WORK_PER_OPTIMUM = 512


class InducingPoints:
    def __init__(self, model: Model, points: Tensor) -> None:
        self.points, self.at, self._model = points, model.at(points), model
        prior = model.prior(points, points)
        explained = self.at.whitened.T @ self.at.whitened
        jitter = (10 * JITTER * prior.diagonal()).diag()
        self.lower: Tensor = torch.linalg.cholesky(prior - explained + jitter)
        """(a, a) times standard normals, it gives a draw's deviations from the mean."""

    def loadings(self, where: Where, at: Marginals) -> Tensor:
        """(a, m) how those normals move the draw at other points."""
        cross = self._model.prior(where, self.points).T - self.at.whitened.T @ at.whitened
        loadings: Tensor = torch.linalg.solve_triangular(self.lower, cross, upper=False)
        return loadings


class Sampling(Acquisition):
    """Draws anew for each search and after each pending point.

    The inducing points are the starts and the first points to be scored after that. So they are
    where the search looks, and keep the study's rules.
    """

    shares_searches = False

    def __init__(self, models: ModelList) -> None:
        super().__init__(models)
        self.model = models.objectives[0].model
        self._is_drawn = False

    @property
    def work_per_move(self) -> int:
        return super().work_per_move + MAX_INDUCING

    def maximize(self, search: Search, context: Context) -> Scored:
        self._starts, self._rng = context.starts[: MAX_INDUCING // 16], context.rng
        self._is_drawn = False
        return super().maximize(search, context)

    def expect(self, points: Tensor, fantasies: Tensor) -> None:
        self._is_drawn = False

    def points(self, points: Tensor) -> Tensor:
        self._draw_if_due(points)
        return super().points(points)

    def value(self, where: Where) -> Tensor:
        self._draw_if_due(where)
        return self._value(where, self.model.at(where))

    def _draw_if_due(self, where: Where) -> None:
        if not self._is_drawn:
            points, room = points_of(where), MAX_INDUCING - len(self._starts)
            others = points[:: max(1, math.ceil(len(points) / room))].detach().long()
            self._draw(InducingPoints(self.model, torch.cat([self._starts, others])))
            self._is_drawn = True

    def _normals(self, inducing: InducingPoints, count: int) -> Tensor:
        """(a, count)"""
        return inducing.lower.new_tensor(self._rng.standard_normal((len(inducing.points), count)))

    @abstractmethod
    def _draw(self, inducing: InducingPoints) -> None: ...

    @abstractmethod
    def _value(self, where: Where, at: Marginals) -> Tensor: ...


class PathwiseThompson(Sampling):
    """One drawn function: exact at the inducing points, and between them the mean given those."""

    def _draw(self, inducing: InducingPoints) -> None:
        self._inducing, self._path = inducing, self._normals(inducing, 1)[:, 0]

    def _value(self, where: Where, at: Marginals) -> Tensor:
        return at.mean + self._path @ self._inducing.loadings(where, at)


class PredictiveEntropySearch(Sampling):
    """BoTorch's: what a result would tell of where the optimum lies. Its estimate is not smooth."""

    is_differentiable = False

    @property
    def work_per_point(self) -> int:
        return super().work_per_point + OPTIMA * WORK_PER_OPTIMUM

    def _draw(self, inducing: InducingPoints) -> None:
        """Each optimum is the highest inducing point of a draw, leaving out the starts."""
        known = len(self._starts)
        worth = inducing.at.mean + self.models.log_feasibility(inducing.points)
        draws = worth[:, None] + inducing.lower @ self._normals(inducing, OPTIMA)
        optima = inducing.points[known + draws[known:].argmax(0)]
        self._inducing = InducingPoints(self.model, torch.cat([self._starts, optima]))
        # BoTorch's jitters are absolute, and would swamp the variances of a converging search.
        self._unit = self._inducing.lower[known:].square().sum(1).mean().sqrt()
        own = self._inputs(self._inducing.points, self._inducing.at)
        model = _Loadings(own[:known], self.model.noise / self._unit**2)
        self._gain = qPredictiveEntropySearch(model, own[known:], max_ep_iterations=MAX_ITERATIONS)

    def _value(self, where: Where, at: Marginals) -> Tensor:
        gains: Tensor = self._gain(self._inputs(where, at)[:, None])
        return gains.clamp_min(MIN_INFORMATION).log()

    def _inputs(self, where: Where, at: Marginals) -> Tensor:
        """(m, a + 2) for `_Loadings`. No set holds two candidates, so they share one normal."""
        loadings = self._inducing.loadings(where, at)
        rest = (at.variance - loadings.square().sum(0)).clamp_min(0).sqrt()
        mean = at.mean - self._inducing.at.mean[0]
        return torch.vstack([mean, loadings, rest]).T / self._unit


class _Loadings(BoTorchModel):
    """A model whose input is a mean, and then loadings on independent normals.

    On the model itself, BoTorch would condition on every result, and evaluate the kernel at all
    the optima again for each candidate.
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
