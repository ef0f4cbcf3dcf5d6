"""Which blocks each part may depend on: those that the graph names, and those that results show."""

import itertools
import math
from typing import Any

import numpy as np
import scipy.sparse
import scipy.stats
import torch
from numpy.typing import NDArray
from torch import Tensor

from nextbest.optimize.arrays import Rows
from nextbest.optimize.contract import Problem
from nextbest.optimize.models.additive.basis import Basis
from nextbest.optimize.space.graph import membership

MIN_SLOTS, MAX_SLOTS = 12, 48
FEATURES_PER_PART, SLOTS_IN_ALL = 192, 2**16
ROOM_IN_GROUPS = 1.5
"""A block of several axes has more features, so both of those are then raised by this factor."""
STRETCH_WITHOUT_GRAPH = 1.5
"""Without a graph, so many times as many slots are allowed, if they then hold every block."""
SPARE_SLOTS = 4
"""So many, at least, are left for blocks that the graph misses."""
TWO_HOP_WEIGHT = 0.3
"""The weight of a neighbour's neighbours. A graph that was measured at one configuration lacks
cells that matter at others."""
SPARE_SHARE = 0.01
FALSE_FINDS, FALSE_FINDS_WITHOUT_GRAPH = 0.05, 3.0
"""How many blocks a part may take on by chance, in one search for new ones."""
MAX_TESTS = 2**24
"""Each part is tested against each block. Beyond 1,024, that leaves room for fewer features."""
MAX_PAIRS_WITH_GRAPH = 2**21
"""Where a graph names most neighbours, the parts of a large network take turns to seek more."""


class Neighbourhoods:
    """An empty slot holds the block of the first. That is the part's own, if it has one."""

    def __init__(self, problem: Problem, basis: Basis, nodes: Rows) -> None:
        """`nodes` are those of the parts."""
        space, edges, free = basis.space, problem.edges, basis.free.cpu().numpy()
        room = min(FEATURES_PER_PART / basis.rank, SLOTS_IN_ALL / len(nodes))
        affordable = min(MAX_SLOTS, int(room * (1 if basis.is_plain else ROOM_IN_GROUPS)))
        others = max(MIN_SLOTS, affordable) - 1
        if len(free) <= others * (STRETCH_WITHOUT_GRAPH if edges is None else 1):
            others = len(free)
        holds_all = others == len(free)
        own, near = _own_and_near(problem, basis, nodes)
        for matrix in (own, near):
            matrix.data *= np.isin(matrix.indices, free)
        # Own blocks come first, and of those the ones that other parts share least.
        ranks = own.multiply(1 + 1 / own.sum(axis=0).clip(1)) * (1 + near.max())
        most = others if holds_all else others - SPARE_SLOTS
        slots, _ = _ranked(scipy.sparse.csr_array(ranks + near), most + 1, others + 1)
        slots[:, 0] = np.where(slots[:, 0] < 0, free[0], slots[:, 0])
        for row in slots if holds_all else ():
            rest = np.setdiff1d(free, row)
            row[np.flatnonzero(row < 0)[: len(rest)]] = rest
        is_filled, slots = slots >= 0, np.where(slots < 0, slots[:, :1], slots)

        places = np.arange(len(nodes)).repeat(others + 1), slots.ravel()
        is_own = (own[places].reshape(slots.shape) > 0) & is_filled
        weights = near[places].reshape(slots.shape) * (is_filled & ~is_own)
        totals, is_named = weights.sum(1, keepdims=True), weights > 0
        spare = np.where(totals > 0, SPARE_SHARE, 1 / others)
        shares = np.where(is_named, weights / np.where(totals > 0, totals, 1), spare)
        self.is_plain = basis.is_plain
        self.slots = space.tensor(slots)
        """(P, K) before any result is seen."""
        self.is_own = space.tensor(is_own)
        """(P, K) the slots that hold blocks of the part's own group."""
        self.shares = space.tensor(shares * ~is_own)
        """(P, K) of the variance that other blocks are expected to cause."""
        self.spare = space.tensor(~is_filled & (not holds_all))
        """(P, K) the slots that the results fill."""
        self._has_spare = bool(self.spare.any())
        self._finds_per_step = SPARE_SLOTS if edges is None else SPARE_SLOTS // 2
        wanted = min(basis.rank, 2 * basis.members.shape[1]) if space.ordered.all() else basis.rank
        self._tested_features = min(wanted, max(1, MAX_TESTS // (len(nodes) * basis.count)))
        pairs = len(nodes) * basis.count
        self._turns = 1 if edges is None else math.ceil(pairs / MAX_PAIRS_WITH_GRAPH)
        false_finds = np.where(totals > 0, FALSE_FINDS, FALSE_FINDS_WITHOUT_GRAPH)
        self._thresholds = space.tensor(
            scipy.stats.chi2.isf(false_finds / len(free), self._tested_features)
        )

    @property
    def nbytes(self) -> int:
        return self.slots.nbytes + self.shares.nbytes + 2 * self.spare.nbytes

    def regressors(self, features: Tensor) -> Tensor:
        """(2, n, B t) from (B, R, n) features: the t that are tested, and their squares."""
        tested = features[:, : self._tested_features].flatten(0, 1)
        return torch.stack([tested, tested.square()]).mT

    def discover(
        self, parts: Tensor, slots: Tensor, variances: Tensor, misfits: Tensor, regressors: Tensor
    ) -> Tensor:
        """(c, K) `slots`, with the weakest spare ones given to blocks that explain the misfits.

        `variances` are (c, K), and `misfits` (c, n). This is a score test of each block.
        """
        if not self._has_spare or (int(parts[0]) // len(parts) + misfits.shape[1]) % self._turns:
            return slots
        spreads = (misfits.square() @ regressors[1]).clamp_min_(1e-300)
        squares = (misfits @ regressors[0]).square_().div_(spreads)
        scores = squares.view(len(parts), -1, self._tested_features).sum(2)
        scores, found = scores.scatter_(1, slots, 0).topk(self._finds_per_step)
        strengths = variances.masked_fill(~self.spare[parts], torch.inf)
        weakest = strengths.argsort(dim=1, stable=True)[:, : self._finds_per_step]
        taken = torch.where(scores > self._thresholds[parts], found, slots.gather(1, weakest))
        return slots.scatter(1, weakest, taken)


def _own_and_near(problem: Problem, basis: Basis, nodes: Rows) -> tuple[Any, Any]:
    """(P, B) sparse: the blocks of each part's node, and the weights of those around it."""
    width, members = len(problem.axes), membership(problem)
    graph = _strongest(_couplings(problem, members.shape[0]), MAX_SLOTS)
    two_hops = _by_row(graph) @ graph
    wider = graph + TWO_HOP_WEIGHT / 2 * (two_hops + two_hops.T)
    known = np.flatnonzero(nodes >= 0)
    shape = len(nodes), members.shape[0]
    named = scipy.sparse.csr_array((np.ones(len(known)), (known, nodes[known])), shape)
    # A part that is named after a parameter lies where that parameter's groups do.
    located = (named + named[:, :width] @ members.T).sign()
    in_blocks = scipy.sparse.csr_array((np.ones(width), (np.arange(width), basis.blocks)))
    blocks = (members @ in_blocks).sign()
    # No part has room for all the blocks of a huge group, and every part may lie beside it.
    first_blocks = _strongest(blocks, MAX_SLOTS)
    first_blocks.eliminate_zeros()
    return named @ blocks, located @ wider @ first_blocks


def _couplings(problem: Problem, nodes: int) -> Any:
    """Sparse |W| + |W|ᵀ, up to a common factor. A permutation's part, which is told for its first
    position, is tied to the others."""
    edges, shape = problem.edges, (nodes, nodes)
    ties = np.array([(each.start, axis) for each in problem.permutations for axis in each[1:]], int)
    directed = scipy.sparse.csr_array((np.ones(len(ties)), ties.reshape(-1, 2).T), shape)
    if edges is not None and edges.weights.any():
        weights = abs(edges.weights) / abs(edges.weights).max() * (edges.sources != edges.targets)
        directed += scipy.sparse.csr_array((weights, (edges.sources, edges.targets)), shape)
    return directed + directed.T


def _by_row(matrix: Any) -> Any:
    return scipy.sparse.diags_array(1 / matrix.sum(axis=1).clip(1e-300)) @ matrix


def _strongest(matrix: Any, most: int) -> Any:
    columns, weights = _ranked(matrix, most, most)
    starts = np.arange(len(columns) + 1) * most
    return scipy.sparse.csr_array((weights.ravel(), columns.ravel().clip(0), starts), matrix.shape)


def _ranked(matrix: Any, most: int, room: int) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """(rows, room) the columns and weights of each row's `most` largest entries, then -1 and 0."""
    table = np.full((matrix.shape[0], room), -1)
    sizes = np.zeros(table.shape)
    # Row by row, as a dense graph has millions of pairs within two hops.
    for row, entries in enumerate(itertools.starmap(slice, itertools.pairwise(matrix.indptr))):
        if entries.start == entries.stop:
            continue
        columns, weights = matrix.indices[entries], matrix.data[entries]
        kept = np.flatnonzero((weights > 0) & (weights >= np.sort(weights)[-most:][:1]))
        kept = kept[np.lexsort((columns[kept], -weights[kept]))[:most]]
        table[row, : len(kept)], sizes[row, : len(kept)] = columns[kept], weights[kept]
    return table, sizes
