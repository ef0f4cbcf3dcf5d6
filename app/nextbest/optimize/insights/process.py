"""A metric under a Gaussian process. Averages over the other axes are taken on samples.

Shapes: n results, b backgrounds, a swept axes with L levels each, k = a L moves.
"""

import math

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.acquisition.functions import Acquisition, Goal, expected_improvement
from nextbest.optimize.acquisition.gp_scorer import GpScorer
from nextbest.optimize.acquisition.scorer import ELEMENTS_PER_CHUNK, Scorer
from nextbest.optimize.arrays import Rows, Values
from nextbest.optimize.beliefs.base import Beliefs, Metric
from nextbest.optimize.contract import Prediction
from nextbest.optimize.insights.landscape import Curves, Landscape, Pairs, on_host
from nextbest.optimize.insights.sweep import Sweep
from nextbest.optimize.surrogates.calibration import LeftOut
from nextbest.optimize.surrogates.surrogate import left_out

MAX_BACKGROUNDS, CURVE_WORK = 60, 2**26
MAX_SD_BACKGROUNDS, SD_WORK, PRIOR_MOVES = 12, 2**24, 16
MAX_PAIR_BACKGROUNDS, PAIR_WORK, FURTHER_PAIR_WORK = 12, 2**26, 2**23
MIN_PAIRED, MAX_PAIRED = 4, 32
PAIR_LEVELS = 9


class ProcessLandscape(Landscape):
    def __init__(self, beliefs: Beliefs, metric: Metric) -> None:
        trained = metric.trained
        super().__init__(beliefs, trained.calibration, trained.noise)
        self.process, self._rows, self._metric = trained.process, trained.rows, metric
        self._targets = metric.transform.targets[beliefs.evidence.results.searchsorted(self._rows)]
        self._kernel = self.process.factor.kernel
        results, axes = len(trained.rows), self.space.dimension
        # Products of matrices are many times as quick as their elements would suggest.
        self._work_per_move = results * (4 + results // 64) + axes * (1 + results // 16)
        self._per_chunk = max(1, ELEMENTS_PER_CHUNK // max(results, axes))

    @property
    def work_per_point(self) -> int:
        return len(self._rows) * self._kernel.work_per_pair

    def moments(self, points: Tensor) -> tuple[Tensor, Tensor]:
        chunks = map(self._moments, torch.split(points, self._per_chunk))
        means, variances = zip(*chunks, strict=True)
        return torch.cat(means), torch.cat(variances)

    def plain(self, means: Values) -> Values:
        return self._metric.transform.plain(means)

    def plain_moments(self, means: Values, sds: Values) -> tuple[Values, Values]:
        return self._metric.transform.plain_moments(means, sds)

    def in_units(self, means: Values, sds: Values) -> list[Prediction]:
        return self._metric.in_units(means, sds)

    def curves(self, sweep: Sweep, rng: np.random.Generator) -> Curves:
        affordable = CURVE_WORK // (sweep.levels.size * self._work_per_move)
        count = min(max(affordable, 1), MAX_BACKGROUNDS)
        means = self._swept(sweep, self.backgrounds(count, rng))

        levels = sweep.levels.shape[1]
        work = sweep.levels.size * (10 * levels + self._kernel.work_per_pair)
        count = min(max(math.isqrt(SD_WORK // work), 1), MAX_SD_BACKGROUNDS, count)
        sds = self._sds(sweep, self.backgrounds(count, rng))
        # They are about the whole region, most of which is far from the results.
        means, sds = self.plain_moments(means, sds * self.calibration.factors[-1])
        return Curves(means.mean(0), sds.mean(0), sweep.variances(means).mean(0))

    def interactions(self, ranked: Rows, rng: np.random.Generator) -> tuple[Pairs, Values]:
        """From each pair's whole table of levels, which the background seldom changes much."""
        levels = min(PAIR_LEVELS, int(self.space.sizes[ranked[:MAX_PAIRED]].max()))
        affordable = math.isqrt(PAIR_WORK // self._work_per_move) // levels
        axes = np.sort(ranked[: min(max(affordable, MIN_PAIRED), MAX_PAIRED)])
        sweep = Sweep.of(self.beliefs, axes, levels)
        affordable = FURTHER_PAIR_WORK // (sweep.levels.size**2 * self._work_per_move)
        backgrounds = self.backgrounds(min(max(affordable, 1), MAX_PAIR_BACKGROUNDS), rng)
        bases = sweep.moves(backgrounds).points.flatten(0, 1)
        tables = self.plain(self._swept(sweep, bases)).reshape(-1, *sweep.levels.shape * 2)
        within = sweep.variances(sweep.centred(tables).transpose(0, 3, 4, 1, 2)).mean(0)
        variances = np.einsum("al,alb->ab", sweep.weights, within)
        places = np.triu_indices(len(axes), 1)
        return axes[np.stack(places, 1)], variances[places]

    def left_out(self) -> LeftOut:
        return left_out(self.process, self._rows, self._targets)

    def improvement(self, to_beat: Tensor) -> Scorer:
        goal = Goal(to_beat, beta=torch.zeros_like(to_beat))
        return GpScorer(Acquisition(expected_improvement), self.process, goal, self.beliefs.risks)

    def _moments(self, points: Tensor) -> tuple[Tensor, Tensor]:
        at = self.process.at(points)
        return at.mean, at.variance

    def _swept(self, sweep: Sweep, backgrounds: Tensor) -> Values:
        """(b, a, L) posterior means."""
        rows = []
        for some in torch.split(backgrounds, max(1, self._per_chunk // sweep.levels.size)):
            moves = (piece.moves(some) for piece in sweep.pieces(self._per_chunk))
            means = [self.process.at(each).mean.view(len(some), -1) for each in moves]
            rows.append(torch.cat(means, 1))
        return on_host(torch.cat(rows)).reshape(-1, *sweep.levels.shape)

    def _sds(self, sweep: Sweep, backgrounds: Tensor) -> Values:
        """(a, L) exact for the average over these backgrounds, which is linear in the function."""
        count = len(backgrounds)
        priors = [self._prior(each, backgrounds) for each in sweep.pieces(PRIOR_MOVES // count)]
        taken = [self._taken(each, backgrounds) for each in sweep.pieces(self._per_chunk // count)]
        covariances = on_host(torch.cat(priors) - torch.cat(taken))
        contrasts = np.eye(sweep.levels.shape[1]) - sweep.weights[:, None]
        sds: Values = np.sqrt(((contrasts @ covariances) * contrasts).sum(2).clip(0))
        return sds

    def _prior(self, sweep: Sweep, backgrounds: Tensor) -> Tensor:
        """(a, L, L) the prior covariances of the averages along each axis."""
        moves = sweep.moves(backgrounds)
        covariances = self._kernel.at_moves(moves, moves.points.flatten(0, 1))[0]
        averaged = covariances.reshape((len(backgrounds), *sweep.levels.shape) * 2).mean((0, 3))
        return torch.einsum("aiaj->aij", averaged)

    def _taken(self, sweep: Sweep, backgrounds: Tensor) -> Tensor:
        """(a, L, L) what the results take from `_prior`."""
        whitened = self.process.at(sweep.moves(backgrounds)).whitened
        averaged = whitened.T.reshape(len(backgrounds), *sweep.levels.shape, -1).mean(0)
        return averaged @ averaged.mT
