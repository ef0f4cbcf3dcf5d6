"""The partial dependence of an additive model, read from its tables.

Sampling can afford the pairs of only a few axes, and among hundreds would miss the strongest.
Shapes: w axes with R features each; a swept axes with L levels each; p pairs.
"""

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.arrays import Rows, Values
from nextbest.optimize.diagnostics.dependence import (
    MAX_BACKGROUNDS,
    Curves,
    PartialDependence,
    Sweep,
)
from nextbest.optimize.models.additive.model import blended
from nextbest.optimize.models.base import Surrogate, on_host

PAIR_LEVELS = 17


class AdditiveDependence(PartialDependence):
    def __init__(self, metric: Surrogate) -> None:
        super().__init__(metric)
        self._tables, self._roots = blended(metric, self.data.tasks.weights)
        self._basis, self._space = self._tables.basis, self.data.tasks.settings
        self._unit = float(np.ptp(self.plain(np.array([0, 1.0]))))

    def curves(self, sweep: Sweep, rng: np.random.Generator) -> Curves:
        """Their standard deviations are those of the slopes at the best result."""
        axes, features = self._features(sweep)
        settings = self.data.tasks.split(self.backgrounds(MAX_BACKGROUNDS, rng))[0]
        slopes = self._tables.slopes(self._basis(self._space.widen(settings)).mean(0))[axes]
        means = self._unit * on_host((features @ slopes[..., None])[..., 0])
        sds = self._unit * on_host((features @ self._roots[axes]).norm(dim=2))
        pairs, variances = self._interactions(sweep)
        shared = np.bincount(pairs.ravel(), variances.repeat(2), self._space.dimension)
        along = sweep.variances(means) + shared[sweep.axes]
        return Curves(means, sds * self.metric.calibration.factors[-1], along)

    def interactions(self, ranked: Rows, rng: np.random.Generator) -> tuple[Rows, Values]:
        """Of all the pairs that have a table."""
        return self._interactions(Sweep.of(self.data, np.sort(ranked), PAIR_LEVELS))

    def _features(self, sweep: Sweep) -> tuple[Tensor, Tensor]:
        """The sweep's axes among all, and (a, L, R) its features less their averages."""
        tensor = self._space.tensor
        axes = self._basis.free[tensor(sweep.axes)]
        features = self._basis(tensor(sweep.levels.T), axes).transpose(0, 1)
        return axes, features - tensor(sweep.weights[:, None]) @ features

    def _interactions(self, sweep: Sweep) -> tuple[Rows, Values]:
        """A pair may have a table in the parts of both its axes."""
        tables, width, rank = self._tables, self._space.width, self._basis.rank
        axes, features = self._features(sweep)
        covariances = features.new_zeros(width, rank, rank)
        covariances[axes] = features.mT @ (self._space.tensor(sweep.weights[..., None]) * features)

        owners = torch.arange(width, device=axes.device)[:, None].expand_as(tables.slots)
        used = (tables.slots != owners) & torch.isin(owners, axes) & torch.isin(tables.slots, axes)
        slots, owners, blocks = tables.slots[used], owners[used], tables.pairs[used]
        blocks = torch.where((slots < owners)[:, None, None], blocks, blocks.mT)
        codes = slots.minimum(owners) * width + slots.maximum(owners)
        codes, places = torch.unique(codes, return_inverse=True)
        merged = blocks.new_zeros(len(codes), rank, rank).index_add_(0, places, blocks)
        low, high = codes // width, codes % width
        variances = (covariances[low] @ merged * (merged @ covariances[high])).sum((1, 2))
        pairs = self._space.free.searchsorted(torch.stack([low, high], 1).cpu().numpy())
        return pairs, self._unit**2 * on_host(variances)
