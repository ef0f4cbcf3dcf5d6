"""Partial dependence in a conditional space: each axis, and each pair, where it is active.

A background has a level for every axis, active or not. So a move of a parent leads to a whole
configuration of the other branch, and never to the levels at which that rests.
Shapes: a swept axes with up to L levels each; b backgrounds of d free axes; p pairs.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import combinations

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.arrays import Levels, Rows, Values
from nextbest.optimize.constraints import ParameterConstraints
from nextbest.optimize.diagnostics.dependence import (
    MAX_PAIR_BACKGROUNDS,
    MAX_PAIRED,
    PAIR_LEVELS,
    Curves,
    PartialDependence,
    Sweep,
)
from nextbest.optimize.models.base import Surrogate, on_host

Needs = Mapping[int, frozenset[int]]


class ConditionalDependence(PartialDependence):
    def __init__(self, metric: Surrogate) -> None:
        super().__init__(metric)
        self._space, self._conditions = self.data.space, self.data.space.conditions
        self._work_per_move += self._model.work_per_point
        rules, free = self.data.problem.rules, self._space.free.tolist()
        self._allowed = {n: rules.levels[a] for n, a in enumerate(free) if a in rules.levels}

    def moments(self, points: Tensor) -> tuple[Values, Values]:
        return super().moments(self._rested(points.cpu().numpy()))

    def where_active(self, backgrounds: Tensor, axis: int) -> Tensor:
        return self._space.tensor(self._meeting(backgrounds, self._needs_of(axis)))

    def curves(self, sweep: Sweep, rng: np.random.Generator) -> Curves:
        """What varies within a branch is not put down to its parent. That is left out of the
        covariance of two curves whose backgrounds differ only there. A parent does keep its
        interactions with a child, among the values that activate that."""
        curves = super().curves(sweep, rng)
        backgrounds, main = (
            self.backgrounds(self._affordable(sweep), rng),
            sweep.variances(curves.means),
        )
        variances, conditions = curves.variances.copy(), self._conditions
        for place, (axis, own) in enumerate(zip(sweep.axes.tolist(), sweep.pieces(1), strict=True)):
            if conditions.is_parent[axis]:
                below = np.array([axis in needs for needs in conditions.needs])[conditions.owners]
                inside = self.where_active(backgrounds, axis)
                twins = torch.where(self._space.tensor(below), inside.roll(1, 0), inside)
                one, other = (own.centred(self.plain(self._swept(own, b))) for b in (inside, twins))
                variances[place] = max((one * other * own.weights).sum() / len(inside), main[place])
        families = [
            (parent, child)
            for child in sweep.axes[np.argsort(main - curves.variances, kind="stable")].tolist()
            for parent, levels in self._needs_of(child).items()
            if len(levels) > 1
        ]
        pairs, shared = self._of_pairs(families[:MAX_PAIRED], backgrounds[:MAX_PAIR_BACKGROUNDS])
        np.add.at(variances, sweep.axes.searchsorted(pairs[:, 0]), shared)
        return replace(curves, variances=variances)

    def interactions(self, ranked: Rows, rng: np.random.Generator) -> tuple[Rows, Values]:
        sweep, backgrounds = self._paired(ranked, rng)
        return self._of_pairs(combinations(sweep.axes.tolist(), 2), backgrounds)

    def _of_pairs(
        self, pairs: Iterable[tuple[int, int]], backgrounds: Tensor
    ) -> tuple[Rows, Values]:
        """Like `interactions`, of those pairs that can both vary while both are active."""
        found = {}
        for axes in pairs:
            ours, theirs = map(self._needs_of, axes)
            needs = {**ours, **theirs, **{p: ours[p] & theirs[p] for p in ours if p in theirs}}
            pair = Sweep.of(self.data, np.array(axes), PAIR_LEVELS)
            for axis, levels, weights in zip(axes, pair.levels, pair.weights, strict=True):
                if axis in needs:
                    weights *= np.isin(levels, [*needs[axis]])
            if all(needs.values()) and np.count_nonzero(pair.weights, axis=1).min() > 1:
                pair = replace(pair, weights=pair.weights / pair.weights.sum(1, keepdims=True))
                found[axes] = self._interaction(pair, self._meeting(backgrounds, needs))
        return np.array([*found], np.int64).reshape(-1, 2), np.array([*found.values()])

    def _interaction(self, pair: Sweep, backgrounds: Levels) -> float:
        (first, second), count = pair.levels, pair.levels.shape[1]
        points = np.tile(backgrounds[:, None, None], (1, count, count, 1))
        points[..., pair.axes[0]], points[..., pair.axes[1]] = first[:, None], second
        chunks = torch.split(self._rested(points), self._per_chunk)
        means = self.plain(on_host(torch.cat(list(map(self._model.mean, chunks)))))
        rows, columns = (np.eye(count) - own for own in pair.weights)
        beyond = rows @ means.reshape(points.shape[:-1]) @ columns.T
        return float(pair.weights[0] @ np.square(beyond).mean(0) @ pair.weights[1])

    def _drawn(self, count: int, rng: np.random.Generator) -> Tensor:
        design = self._design(count, rng)
        if self.data.problem.rules == ParameterConstraints():
            return design
        levels, kept = design.cpu().numpy(), self.data.region.sample(count, rng).cpu().numpy()
        for axis, allowed in self._allowed.items():
            levels[:, axis] = [allowed[rank] for rank in rng.integers(len(allowed), size=count)]
        return self._space.tensor(np.where(self._conditions.active(kept), kept, levels))

    def _along(self, sweep: Sweep, backgrounds: Tensor) -> Tensor:
        insides = [self._meeting(backgrounds, self._needs_of(axis)) for axis in sweep.axes]
        points = np.stack(insides, 1)[:, :, None].repeat(sweep.levels.shape[1], 2)
        points[:, np.arange(len(sweep)), :, sweep.axes] = sweep.levels[:, None]
        return self._rested(points)

    def _meeting(self, backgrounds: Tensor, needs: Needs) -> Levels:
        """A parent that is amiss gets one of the needed levels, by a lot that its background
        seeds, so that it is the same in every call."""
        levels: Levels = backgrounds.cpu().numpy().copy()
        for parent, needed in needs.items():
            allowed = self._allowed.get(parent, needed)
            choices = sorted([level for level in needed if level in allowed] or needed)
            for row in np.flatnonzero(~np.isin(levels[:, parent], choices)):
                lot = hash((parent, *levels[row].tolist())) if len(choices) > 1 else 0
                levels[row, parent] = choices[lot % len(choices)]
        return levels

    def _needs_of(self, axis: int) -> Needs:
        needs: Needs = self._conditions.needs[self._conditions.owners[axis]]
        return needs

    def _rested(self, points: Levels) -> Tensor:
        """(m, d) from (..., d)."""
        return self._space.tensor(self._conditions.rested(points.reshape(-1, points.shape[-1])))
