"""Splits the variance of the predictions among the parameters and their pairs (Sobol's method)."""

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.arrays import Flags, Rows, Values
from nextbest.optimize.budget import within
from nextbest.optimize.contract import Edges, Prediction
from nextbest.optimize.diagnostics.dependence import Curves, PartialDependence, Sweep, plain_axes
from nextbest.optimize.diagnostics.findings import Effect, Interaction
from nextbest.optimize.space.graph import edges_between_axes

MIN_LEVELS, MAX_LEVELS, LEVELS_IN_ALL = 5, 33, 2**13
MAX_REORDERINGS, REORDERING_WORK = 120, 2**25
MAX_SHOWN = 12
"""Of the strongest interactions, and again of the graph's."""
NEGLIGIBLE = 1e-12
"""As a share of the results' variance: what is left of a flat function by rounding."""


class Decomposition:
    def __init__(self, dependence: PartialDependence, rng: np.random.Generator) -> None:
        self._dependence, self._space, self._rng = dependence, dependence.data.space, rng
        axes = plain_axes(dependence.data)
        most = within(LEVELS_IN_ALL // max(1, len(axes)), MIN_LEVELS, MAX_LEVELS)
        self._sweep = sweep = Sweep.of(dependence.data, axes, most)
        nothing = Curves(sweep.weights, sweep.weights, np.empty(0))
        curves = dependence.curves(sweep, rng) if len(axes) else nothing
        # Along an axis that has never been varied, the mean's shape comes from the prior alone.
        varied = _are_varied(dependence)[axes]
        self._curves = Curves(curves.means * varied[:, None], curves.sds, curves.variances * varied)
        self._varied = axes[varied]
        # The variance along an axis holds all its interactions, and each of those has two owners.
        self._attributed = (sweep.variances(self._curves.means) + self._curves.variances) / 2
        self._reorderings = self._reordering_variances()
        variance = self._attributed.sum() + sum(self._reorderings.values())
        if not np.isfinite([variance, self._curves.sds.sum()]).all():
            raise FloatingPointError("The posterior is not finite.")
        unit = np.ptp(dependence.plain(np.array([0, 1.0])))
        self._total = float(variance) if variance > NEGLIGIBLE * unit**2 else np.inf

    def effects(self) -> list[Effect]:
        effects = [self._effect(place) for place in range(len(self._sweep))]
        for axis, variance in self._reorderings.items():
            effects.append(Effect(axis, variance / self._total, [], []))
        return sorted(effects, key=lambda effect: (-effect.importance, effect.axis))

    def interactions(self) -> list[Interaction]:
        """The strongest, and those that the graph weighs most."""
        if len(self._sweep) < 2:
            return []
        edges = edges_between_axes(self._dependence.data.problem)
        claims = _Claims(edges, self._space.free, self._sweep.axes)
        pairs, variances = self._dependence.interactions(self._by_priority(claims), self._rng)
        strengths = (variances / self._total).clip(0, 1) * np.isin(pairs, self._varied).all(1)
        order = np.argsort(-strengths, kind="stable")
        places = claims.places_of(pairs[order])
        is_shown = (np.arange(len(order)) < MAX_SHOWN) & (strengths[order] > 0)
        is_shown |= (places >= 0) & (places < MAX_SHOWN)
        shown = []
        for pair, place in zip(order[is_shown], places[is_shown], strict=True):
            ends = self._space.free[claims.ends[place] if place >= 0 else pairs[pair]].tolist()
            weight = float(claims.weights[place]) if place >= 0 else None
            shown.append(Interaction(ends[0], ends[1], float(strengths[pair]), weight))
        return shown

    def _effect(self, place: int) -> Effect:
        sweep, curves = self._sweep, self._curves
        used = sweep.weights[place] > 0
        moments = self._dependence.in_units(curves.means[place, used], curves.sds[place, used])
        average = float(sweep.weights[place, used] @ moments[:, 0])
        return Effect(
            int(self._space.free[sweep.axes[place]]),
            float(self._attributed[place] / self._total),
            sweep.levels[place, used].tolist(),
            [Prediction(mean - average, sd) for mean, sd in moments.tolist()],
        )

    def _by_priority(self, claims: "_Claims") -> Rows:
        """Every swept axis: in turn, two of those that matter most and the two of a claim."""
        ranked = self._sweep.axes[np.argsort(-self._attributed, kind="stable")]
        claimed = claims.ends[:MAX_SHOWN].ravel()
        turns = np.concatenate([np.arange(len(ranked)) // 2, np.arange(len(claimed)) // 2])
        merged = np.concatenate([ranked, claimed])[np.argsort(turns, kind="stable")]
        return np.array(list(dict.fromkeys(merged.tolist())))

    def _reordering_variances(self) -> dict[int, float]:
        """By its first axis, the variance that each permutation causes while the rest stands."""
        dependence, space = self._dependence, self._space
        permutations = [each for each in dependence.data.problem.permutations if len(each) > 1]
        if not permutations:
            return {}
        affordable = REORDERING_WORK // (len(permutations) * dependence.metric.model.work_per_point)
        points = dependence.backgrounds(within(affordable, 2, MAX_REORDERINGS), self._rng)

        def plain_means(points: Tensor) -> Values:
            return dependence.plain(dependence.moments(points)[0])

        before, variances = plain_means(points), {}
        for positions in permutations:
            own = space.tensor(np.isin(space.free, positions))
            inside = dependence.where_active(points, int(space.free.searchsorted(positions.start)))
            start = before if inside is points else plain_means(inside)
            changes = plain_means(torch.where(own, inside.roll(1, 0), inside)) - start
            variances[positions.start] = float(np.square(changes).mean()) / 2
        return variances


def _are_varied(dependence: PartialDependence) -> Flags:
    """(d,) whether the results, or an earlier study's, have several levels of each free axis
    where it is active."""
    data, source = dependence.data, dependence.data.problem.source
    points = data.history.points[data.results]
    points = (np.vstack([points, source.points]) if source else points)[:, data.space.free]
    counts = data.space.conditions.active(points.astype(np.int64)) & (points >= 0)
    firsts = points[counts.argmax(0), np.arange(points.shape[1])]
    varied: Flags = (counts & (points != firsts)).any(0)
    return varied


class _Claims:
    """Each pair of swept axes that the graph joins, by its heaviest edge, the heaviest first."""

    def __init__(self, edges: Edges | None, free: Rows, swept: Rows) -> None:
        self._dimension = len(free)
        ends, weights = np.empty((0, 2), np.int64), np.empty(0)
        if edges is not None:
            ends, weights = np.stack([edges.sources, edges.targets], 1), edges.weights
        kept = np.isin(ends, free[swept]).all(1) & (ends[:, 0] != ends[:, 1]) & (weights != 0)
        order = np.argsort(-abs(weights[kept]), kind="stable")
        ends, weights = free.searchsorted(ends[kept][order]), weights[kept][order]
        firsts = np.sort(np.unique(self._codes(ends), return_index=True)[1])
        self.ends: Rows = ends[firsts]
        """(e, 2) among the free axes."""
        self.weights: Values = weights[firsts]

    def places_of(self, pairs: Rows) -> Rows:
        """(p,) where each of (p, 2) pairs stands among the claims, or -1."""
        places = {code: place for place, code in enumerate(self._codes(self.ends).tolist())}
        return np.array([places.get(code, -1) for code in self._codes(pairs).tolist()], np.int64)

    def _codes(self, pairs: Rows) -> Rows:
        codes: Rows = pairs.min(1) * self._dimension + pairs.max(1)
        return codes
