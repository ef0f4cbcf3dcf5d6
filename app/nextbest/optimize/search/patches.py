"""An ascent on additive tables that keeps the clauses, by changing a few linked blocks together.

A *patch* is some blocks of one row of the clauses. Each round takes patches that share no row,
tries random options on all of them at once, and keeps the best for each.
Shapes: w axes in B blocks, L options for a block's levels, r rows, n tries.
"""

import numpy as np
from scipy import sparse
from torch import Tensor

from nextbest.optimize.arrays import Rows
from nextbest.optimize.budget import within
from nextbest.optimize.search.ascent import Ascent
from nextbest.optimize.space.clauses import Clauses
from nextbest.optimize.space.grid import Grid

ROUNDS = 16
MIN_TRIES, MAX_TRIES = 8, 64
WORK_PER_ROUND = 2**19
CHANGED_BLOCKS = 1.6
"""Of a patch in one try, on average."""


def climb_patches(
    ascent: Ascent, clauses: Clauses, space: Grid, point: Tensor, rng: np.random.Generator
) -> Tensor:
    """(w,) with no more broken rows than the point has, and no more spent on changes."""
    basis, options = ascent.tables.basis, ascent.options.cpu().numpy()
    block_of, count = basis.block_of.cpu().numpy(), clauses.pattern.shape[0]
    rows, blocks = clauses.rows, block_of[space.free[clauses.columns[clauses.axes]]]
    tries = within(WORK_PER_ROUND // (clauses.work_per_point + space.width), MIN_TRIES, MAX_TRIES)
    every = np.arange(basis.count)
    for _ in range(ROUNDS if len(rows) else 0):
        of_rows, of_blocks = _patches(rows, blocks, (count, basis.count), rng)
        picks = rng.integers(len(options), size=(tries, basis.count))
        chances = CHANGED_BLOCKS / np.bincount(of_blocks)[of_blocks] * (of_blocks > 0)
        is_free = ascent.are_free(point).cpu().numpy()[picks, every]
        moves = is_free & (rng.random(picks.shape) < chances)
        moves[0] = False
        tried = np.take_along_axis(options, picks[:, block_of], axis=0)
        tried = np.where(moves[:, block_of], tried, point.cpu().numpy())

        gains = np.where(moves, ascent.gains(point).cpu().numpy()[picks, every], 0)
        broken = clauses.gaps(tried[:, space.free]).broken
        merits = _members(of_blocks, count) @ gains.T
        best = np.lexsort((-merits, _members(of_rows, count) @ broken.T))[:, 0]
        point = space.tensor(tried[best[of_blocks[block_of]], np.arange(space.width)])
    return point


def _patches(
    rows: Rows, blocks: Rows, shape: tuple[int, int], rng: np.random.Generator
) -> tuple[Rows, Rows]:
    """The patch of each of r rows, and of B blocks, from 1 to r. A block that must stay has 0."""
    of_rows, of_blocks = (np.zeros(size, np.int64) for size in shape)
    np.maximum.at(of_blocks, blocks, 1 + rng.permutation(shape[0])[rows])
    np.maximum.at(of_rows, rows, of_blocks[blocks])
    of_blocks[blocks[of_rows[rows] != of_blocks[blocks]]] = 0
    return of_rows, of_blocks


def _members(patches: Rows, count: int) -> sparse.csr_array:
    places = np.arange(len(patches))
    return sparse.csr_array((np.ones(len(places)), (patches, places)), (count + 1, len(places)))
