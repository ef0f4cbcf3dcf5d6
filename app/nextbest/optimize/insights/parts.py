"""An objective that is the sum of its parts, whose tables give every effect directly.

Shapes: w axes with R features each, n results, a swept axes with L levels each, p pairs.
"""

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.acquisition.knowledge_gradient import log_expected_excess
from nextbest.optimize.acquisition.risk import with_risks
from nextbest.optimize.acquisition.scorer import Scorer
from nextbest.optimize.arrays import Rows, Values
from nextbest.optimize.beliefs.parts import SumOfParts
from nextbest.optimize.contract import Prediction
from nextbest.optimize.insights.landscape import Curves, Landscape, Pairs, on_host
from nextbest.optimize.insights.sweep import Sweep
from nextbest.optimize.parts.total import Total
from nextbest.optimize.surrogates.calibration import LeftOut

BACKGROUNDS = 60
PAIR_LEVELS = 17


class PartsLandscape(Landscape):
    beliefs: SumOfParts

    def __init__(self, beliefs: SumOfParts, total: Total) -> None:
        super().__init__(beliefs, beliefs.calibration, total.noise)
        self.total, self._tables, self._basis = total, total.mean, total.mean.basis

    @property
    def work_per_point(self) -> int:
        return (len(self.total.results.rows) + self._tables.slots.shape[1]) * self.space.width

    @property
    def spread(self) -> float:
        return float(self.total.results.totals.std()) or 1.0

    def moments(self, points: Tensor) -> tuple[Tensor, Tensor]:
        wide = self._basis.widen(points)
        return self.total.means(wide), self.total.variances(wide)

    def in_units(self, means: Values, sds: Values) -> list[Prediction]:
        return self.beliefs.in_units(means, sds)

    def curves(self, sweep: Sweep, rng: np.random.Generator) -> Curves:
        """Their standard deviations are those of the slopes at the best result."""
        axes, features = self._features(sweep)
        backgrounds = self._basis.widen(self.backgrounds(BACKGROUNDS, rng))
        slopes = self._tables.slopes(self._basis(backgrounds).mean(0))[axes]
        means = on_host((features @ slopes[..., None])[..., 0])
        sds = (
            on_host((features @ self.total.roots[axes]).norm(dim=2)) * self.calibration.factors[-1]
        )
        pairs, variances = self._interactions(sweep)
        shared = np.bincount(pairs.ravel(), variances.repeat(2), self.space.dimension)
        return Curves(means, sds, sweep.variances(means) + shared[sweep.axes])

    def interactions(self, ranked: Rows, rng: np.random.Generator) -> tuple[Pairs, Values]:
        return self._interactions(Sweep.of(self.beliefs, np.sort(ranked), PAIR_LEVELS))

    def left_out(self) -> LeftOut:
        return self.beliefs.left_out

    def improvement(self, to_beat: Tensor) -> Scorer:
        return _Improvement(self, to_beat)

    def _features(self, sweep: Sweep) -> tuple[Tensor, Tensor]:
        """The sweep's axes among all, and (a, L, R) its features less their averages."""
        axes = self._basis.free[self.space.tensor(sweep.axes)]
        features = self._basis(self.space.tensor(sweep.levels.T), axes).transpose(0, 1)
        return axes, features - self.space.tensor(sweep.weights[:, None]) @ features

    def _interactions(self, sweep: Sweep) -> tuple[Pairs, Values]:
        """For a sweep of every free axis. A pair may have a table in the parts of both its axes."""
        tables, width, rank = self._tables, self.space.width, self._basis.rank
        axes, features = self._features(sweep)
        covariances = features.new_zeros(width, rank, rank)
        covariances[axes] = features.mT @ (self.space.tensor(sweep.weights[..., None]) * features)

        owners = torch.arange(width, device=axes.device)[:, None].expand_as(tables.slots)
        used = (tables.slots != owners) & torch.isin(owners, axes)
        slots, owners, blocks = tables.slots[used], owners[used], tables.pairs[used]
        blocks = torch.where((slots < owners)[:, None, None], blocks, blocks.mT)
        codes = slots.minimum(owners) * width + slots.maximum(owners)
        codes, places = torch.unique(codes, return_inverse=True)
        merged = blocks.new_zeros(len(codes), rank, rank).index_add_(0, places, blocks)
        low, high = codes // width, codes % width
        variances = (covariances[low] @ merged * (merged @ covariances[high])).sum((1, 2))
        pairs = self.space.free.searchsorted(torch.stack([low, high], 1).cpu().numpy())
        return pairs, on_host(variances)


class _Improvement(Scorer):
    def __init__(self, landscape: PartsLandscape, to_beat: Tensor) -> None:
        self._landscape, self._to_beat = landscape, to_beat

    @property
    def work_per_move(self) -> int:
        return self.work_per_point

    @property
    def work_per_point(self) -> int:
        return self._landscape.work_per_point

    @property
    def pending_limit(self) -> int:
        return 0

    def add_pending(self, points: Tensor) -> None:
        """The insights go by the results alone."""

    def points(self, points: Tensor) -> Tensor:
        means, variances = self._landscape.moments(points)
        leads = means - self._to_beat
        scores = log_expected_excess(leads, variances.sqrt()).logaddexp(leads.clamp_min(0).log())
        return with_risks(scores, self._landscape.beliefs.risks, points)
