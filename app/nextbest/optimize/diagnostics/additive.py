"""The partial dependence of an additive model, read from its tables.

Sampling can afford the pairs of only a few axes, and among hundreds would miss the strongest.
Shapes: blocks of axes with R features each; a swept axes with L levels each; p pairs.
"""

from itertools import combinations, product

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
        blocks, features = self._features(sweep)
        settings = self.data.tasks.split(self.backgrounds(MAX_BACKGROUNDS, rng))[0]
        slopes = self._tables.slopes(self._basis(self._space.widen(settings)).mean(0))[blocks]
        means = self._unit * on_host((features @ slopes[..., None])[..., 0])
        sds = self._unit * on_host((features @ self._roots[blocks]).norm(dim=2))
        pairs, variances = self._interactions(sweep)
        shared = np.bincount(pairs.ravel(), variances.repeat(2), self._space.dimension)
        along = sweep.variances(means) + shared[sweep.axes]
        return Curves(means, sds * self.metric.calibration.factors[-1], along)

    def interactions(self, ranked: Rows, rng: np.random.Generator) -> tuple[Rows, Values]:
        """Of all the pairs that have a table."""
        return self._interactions(Sweep.of(self.data, np.sort(ranked), PAIR_LEVELS))

    def _features(self, sweep: Sweep) -> tuple[Tensor, Tensor]:
        """The blocks of the sweep's axes, and (a, L, R) its features less their averages."""
        tensor = self._space.tensor
        axes = self._basis.free_axes[tensor(sweep.axes)]
        features = self._basis.alone(axes, tensor(sweep.levels.T)).transpose(0, 1)
        return self._basis.block_of[axes], features - tensor(sweep.weights[:, None]) @ features

    def _interactions(self, sweep: Sweep) -> tuple[Rows, Values]:
        """Those of axes in different blocks, and then those within one."""
        basis, tensor, features = self._basis, self._space.tensor, self._features(sweep)[1]
        covariances = features.mT @ (tensor(sweep.weights[..., None]) * features)
        places = np.full(self._space.width + 1, -1)
        places[self._space.free[sweep.axes]] = np.arange(len(sweep))
        members, (low, high, tables) = tensor(places[basis.members]), self._between_blocks()
        roles, pairs, variances = range(members.shape[1]), [], []
        for one, other in product(roles, roles):
            ends = torch.stack([members[low, one], members[high, other]], 1)
            ours, theirs = (tensor(self._own_features(role)) for role in (one, other))
            used = (ends >= 0).all(1)
            own, (left, right) = tables[:, ours][:, :, theirs][used], ends[used].T
            left_sizes = covariances[:, ours][:, :, ours][left]
            right_sizes = covariances[:, theirs][:, :, theirs][right]
            pairs.append(ends[used])
            variances.append((left_sizes @ own * (own @ right_sizes)).sum((1, 2)))
        sizes = self._tables.effects.square() * basis.variances
        for one, other in combinations(roles, 2):
            used = (members[:, [one, other]] >= 0).all(1)
            pairs.append(members[used][:, [one, other]])
            variances.append(
                sizes[used][:, tensor(basis.degrees[:, [one, other]].min(1) > 0)].sum(1)
            )
        axes = np.sort(sweep.axes[torch.cat(pairs).cpu().numpy()], axis=1)
        return axes, self._unit**2 * on_host(torch.cat(variances))

    def _own_features(self, role: int) -> Rows:
        degrees = self._basis.degrees
        return np.flatnonzero(degrees[:, role] == degrees.sum(1))

    def _between_blocks(self) -> tuple[Tensor, Tensor, Tensor]:
        """(p,) lower and higher blocks, and (p, R, R). A pair may have tables in several parts."""
        tables, count = self._tables, self._basis.count
        owners = tables.slots[:, :1].expand_as(tables.slots)
        used = tables.slots != owners
        slots, owners, pairs = tables.slots[used], owners[used], tables.pairs[used]
        pairs = torch.where((slots < owners)[:, None, None], pairs, pairs.mT)
        codes = slots.minimum(owners) * count + slots.maximum(owners)
        codes, places = torch.unique(codes, return_inverse=True)
        merged = pairs.new_zeros(len(codes), *pairs.shape[1:]).index_add_(0, places, pairs)
        return codes // count, codes % count, merged
