"""Which axes each part may depend on: those that the graph names, and those that results show."""

import itertools
from typing import Any

import numpy as np
import scipy.sparse
import scipy.stats
import torch
from numpy.typing import NDArray
from torch import Tensor

from nextbest.optimize.contract import Problem
from nextbest.optimize.models.additive.tables import Basis

MIN_SLOTS, MAX_SLOTS = 12, 48
FEATURES_PER_PART, SLOTS_IN_ALL = 192, 2**16
STRETCH_WITHOUT_GRAPH = 1.5
"""Without a graph, so many times as many slots are allowed, if they then hold every axis."""
SPARE_SLOTS = 4
"""So many, at least, are left for axes that the graph misses."""
TWO_HOP_WEIGHT = 0.3
"""The weight of a neighbour's neighbours. A graph that was measured at one configuration lacks
cells that matter at others."""
SPARE_SHARE = 0.01
FALSE_FINDS, FALSE_FINDS_WITHOUT_GRAPH = 0.05, 3.0
"""How many axes a part may take on by chance, in one search for new ones."""
MAX_TESTS = 2**24
"""Each part is tested against each axis. Beyond 1,024 axes, that leaves room for fewer features."""


class Neighbourhoods:
    """An empty slot holds its part's own axis, as the first slot does."""

    def __init__(self, problem: Problem, basis: Basis) -> None:
        space, edges = basis.space, problem.edges
        affordable = min(MAX_SLOTS, FEATURES_PER_PART // basis.rank, SLOTS_IN_ALL // space.width)
        others = max(MIN_SLOTS, affordable) - 1
        if space.dimension <= others * (STRETCH_WITHOUT_GRAPH if edges is None else 1):
            others = space.dimension
        is_free = np.isin(np.arange(space.width), space.free)
        holds_all = others == space.dimension
        graph = _strongest(_couplings(problem), MAX_SLOTS)
        two_hops = _by_row(graph) @ graph
        wider = graph + TWO_HOP_WEIGHT / 2 * (two_hops + two_hops.T)
        wider.data *= is_free[wider.indices]
        slots, weights = _ranked(wider, others if holds_all else others - SPARE_SLOTS, others)
        if holds_all:
            for axis, row in enumerate(slots):
                rest = np.setdiff1d(space.free, [axis, *row])
                row[np.flatnonzero(row == axis)[: len(rest)]] = rest

        named = weights > 0
        totals = weights.sum(1, keepdims=True)
        spare = np.where(totals > 0, SPARE_SHARE, 1 / others)
        shares = np.where(named, weights / np.where(totals > 0, totals, 1), spare)
        own = np.arange(space.width)[:, None]
        self.slots = space.tensor(np.hstack([own, slots]))
        """(w, K) before any result is seen."""
        self.shares = space.tensor(shares)
        """(w, K - 1) of the variance that other axes are expected to cause."""
        self.spare = space.tensor(np.hstack([own < 0, ~named & (not holds_all)]))
        """(w, K) the slots that the results fill."""
        self._finds_per_step = SPARE_SLOTS if edges is None else SPARE_SLOTS // 2
        wanted = min(basis.rank, 2) if space.ordered.all() else basis.rank
        self._tested_features = min(wanted, max(1, MAX_TESTS // space.width**2))
        false_finds = np.where(totals > 0, FALSE_FINDS, FALSE_FINDS_WITHOUT_GRAPH)
        self._thresholds = space.tensor(
            scipy.stats.chi2.isf(false_finds / space.dimension, self._tested_features)
        )

    @property
    def nbytes(self) -> int:
        return self.slots.nbytes + self.shares.nbytes + self.spare.nbytes

    def regressors(self, features: Tensor) -> Tensor:
        """(2, n, w t) from (w, R, n) features: the t that are tested, and their squares."""
        tested = features[:, : self._tested_features].flatten(0, 1)
        return torch.stack([tested, tested.square()]).mT

    def discover(
        self, parts: Tensor, slots: Tensor, variances: Tensor, misfits: Tensor, regressors: Tensor
    ) -> Tensor:
        """(c, K) `slots`, with the weakest spare ones given to axes that explain the misfits.

        `variances` are (c, K), and `misfits` (c, n). This is a score test of each axis.
        """
        if not self.spare.any():
            return slots
        spreads = (misfits.square() @ regressors[1]).clamp_min_(1e-300)
        squares = (misfits @ regressors[0]).square_().div_(spreads)
        scores = squares.view(len(parts), -1, self._tested_features).sum(2)
        scores, found = scores.scatter_(1, slots, 0).topk(self._finds_per_step)
        strengths = variances.masked_fill(~self.spare[parts], torch.inf)
        weakest = strengths.argsort(dim=1, stable=True)[:, : self._finds_per_step]
        taken = torch.where(scores > self._thresholds[parts], found, slots.gather(1, weakest))
        return slots.scatter(1, weakest, taken)


def _couplings(problem: Problem) -> Any:
    """(w, w) sparse |W| + |W|ᵀ, up to a common factor. A permutation's part, which is told for its
    first position, is tied to the others."""
    edges, shape = problem.edges, (len(problem.axes),) * 2
    ties = np.array([(each.start, axis) for each in problem.permutations for axis in each[1:]], int)
    directed = scipy.sparse.csr_array((np.ones(len(ties)), ties.reshape(-1, 2).T), shape)
    if edges is not None and edges.weights.any():
        weights = abs(edges.weights) / abs(edges.weights).max()
        directed += scipy.sparse.csr_array((weights, (edges.sources, edges.targets)), shape)
    return directed + directed.T


def _by_row(matrix: Any) -> Any:
    return scipy.sparse.diags_array(1 / matrix.sum(axis=1).clip(1e-300)) @ matrix


def _strongest(matrix: Any, most: int) -> Any:
    columns, weights = _ranked(matrix, most, most)
    starts = np.arange(len(columns) + 1) * most
    return scipy.sparse.csr_array((weights.ravel(), columns.ravel(), starts), matrix.shape)


def _ranked(matrix: Any, most: int, room: int) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """(w, room) the columns and weights of each row's `most` largest entries off the diagonal."""
    table = np.repeat(np.arange(matrix.shape[0])[:, None], room, axis=1)
    sizes = np.zeros(table.shape)
    # Row by row, as a dense graph has millions of pairs within two hops.
    for row, entries in enumerate(itertools.starmap(slice, itertools.pairwise(matrix.indptr))):
        columns = matrix.indices[entries]
        weights = matrix.data[entries] * (columns != row)
        kept = np.flatnonzero((weights > 0) & (weights >= np.sort(weights)[-most:][:1]))
        kept = kept[np.lexsort((columns[kept], -weights[kept]))[:most]]
        table[row, : len(kept)], sizes[row, : len(kept)] = columns[kept], weights[kept]
    return table, sizes
