"""The variable graph, cut down to the free axes: couplings for the kernel, supernodes for GBO."""

import math
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components

from nextbest.optimize.arrays import Values
from nextbest.optimize.contract import Edges, Problem
from nextbest.optimize.space.grid import Grid

MAX_EXPANDED = 2**18
"""The pairs of axes that the edges between groups may come to. The weakest edges are left out."""


def membership(problem: Problem) -> Any:
    """(nodes, d) sparse: 1 at the axes of each."""
    width = len(problem.axes)
    starts = np.cumsum([0, *[1] * width, *map(len, problem.groups)])
    axes = np.fromiter(chain(range(width), *problem.groups), np.int64)
    return scipy.sparse.csr_array((np.ones(len(axes)), axes, starts), (len(starts) - 1, width))


def edges_between_axes(problem: Problem) -> Edges | None:
    """An edge joins all the axes of its ends, and a group's own are joined most strongly."""
    if not problem.groups:
        return problem.edges
    nothing, members = np.empty(0, np.int64), membership(problem)
    edges, sizes = problem.edges or Edges(nothing, nothing, np.empty(0)), np.diff(members.indptr)
    groups = np.arange(len(problem.axes), len(sizes))
    heaviest = max(abs(edges.weights).max(initial=0), edges.threshold or 0) or 1.0
    sources, targets = np.r_[groups, edges.sources], np.r_[groups, edges.targets]
    weights = np.r_[np.full(len(groups), heaviest), edges.weights]
    order, counts = np.argsort(-abs(weights), kind="stable"), sizes[sources] * sizes[targets]
    order = order[counts[order] <= MAX_EXPANDED // 16]
    order = order[counts[order].cumsum() <= MAX_EXPANDED]
    kept, firsts = order.repeat(counts[order]), counts[order].cumsum() - counts[order]
    ends = np.divmod(np.arange(len(kept)) - firsts.repeat(counts[order]), sizes[targets[kept]])
    one, other = (
        members.indices[members.indptr[nodes[kept]] + places].astype(np.int64)
        for nodes, places in zip((sources, targets), ends, strict=True)
    )
    return Edges(one, other, weights[kept], edges.threshold)


@dataclass(frozen=True)
class Couplings:
    """Undirected pairs of free axes, each once and the strongest first."""

    pairs: NDArray[np.int64]
    """(e, 2)"""
    strengths: Values
    """(e,) |W| + |W|ᵀ, up to a common factor."""


def find_couplings(edges: Edges | None, space: Grid) -> Couplings:
    ends, weights = _between_free_axes(edges, space)
    codes = ends.min(axis=1) * space.dimension + ends.max(axis=1)
    codes, pair_of_edge = np.unique(codes, return_inverse=True)
    # Scaled before they are added, so that weights near the largest float can't overflow.
    strengths = np.zeros(len(codes))
    np.add.at(strengths, pair_of_edge, abs(weights) / abs(weights).max(initial=0))
    order = np.argsort(-strengths, kind="stable")
    return Couplings(np.stack(np.divmod(codes[order], space.dimension), axis=1), strengths[order])


def find_supernodes(edges: Edges | None, space: Grid) -> NDArray[np.int64]:
    """(d,) the number of each axis's supernode, from 0."""
    if edges is not None and edges.threshold is not None:
        ends, weights = _between_free_axes(edges, space)
        ends = ends[weights >= edges.threshold]
    else:
        ends = _forest_of_small_trees(find_couplings(edges, space), space.dimension)
    graph = scipy.sparse.csr_array((np.ones(len(ends)), ends.T), (space.dimension,) * 2)
    return np.asarray(connected_components(graph, directed=False)[1], np.int64)


def _forest_of_small_trees(couplings: Couplings, dimension: int) -> NDArray[np.int64]:
    """(e, 2) the strongest edges that keep every component within √d axes.

    No single threshold would do: with equal weights it leaves one component or no edges.
    """
    largest, tree_of, kept = math.isqrt(dimension), [[axis] for axis in range(dimension)], []
    for one, other in couplings.pairs.tolist():
        ours, theirs = tree_of[one], tree_of[other]
        if ours is not theirs and len(ours) + len(theirs) <= largest:
            ours += theirs
            for axis in theirs:
                tree_of[axis] = ours
            kept.append((one, other))
    return np.array(kept, np.int64).reshape(-1, 2)


def _between_free_axes(edges: Edges | None, space: Grid) -> tuple[NDArray[np.int64], Values]:
    """(e, 2) ends and (e,) weights, without loops, zero weights and edges of locked axes."""
    if edges is None:
        return np.empty((0, 2), dtype=np.int64), np.empty(0)
    renumbered = np.full(space.width, -1)
    renumbered[space.free] = np.arange(space.dimension)
    ends = renumbered[np.stack([edges.sources, edges.targets], axis=1)]
    keep = (ends >= 0).all(axis=1) & (ends[:, 0] != ends[:, 1]) & (edges.weights != 0)
    return ends[keep], edges.weights[keep]
