"""A random walk within the rules, which spreads points evenly from wherever a repair left them.

It is Gibbs sampling over ranks, by many *moves* at a time. A move takes one axis, or two axes of
a sum that trade against each other, to a random place on the line that the rules leave it. The
rank of its *leader* is drawn, and any other axis follows.

Shapes: m points, k axes, r sums, v variables (the axes that may move, of all the points).
A *slot* is one sum of one point, and an *entry* one variable's factor in one slot.
"""

import numpy as np

from nextbest.optimize.arrays import Flags, Levels, Rows, Values
from nextbest.optimize.space.grid import locate
from nextbest.optimize.space.sums import Sums
from nextbest.optimize.space.terms import ranks_at

MAX_STEPS = 32
MAX_WORK = 2**20
"""In entries. Very many rules that overlap get fewer steps, and so a less even spread."""
SINGLE_CHANCE = 0.75
"""That a step moves one axis of a sum alone, which is how its total changes."""
NEGLIGIBLE = 1e-9


class Walk:
    def __init__(self, sums: Sums, ranks: Values, mobile: Flags, rng: np.random.Generator) -> None:
        """From (m, k) `ranks` that keep the sums, along the (m, k) `mobile` axes."""
        self._sums, self._ranks, self._rng = sums, ranks.copy(), rng
        self._numbers = sums.terms.numbers(ranks)
        starts = sums.by_column.indptr
        counts = np.diff(starts)
        self._at = np.nonzero(mobile & (sums.highest > sums.lowest) & (counts > 0))
        self._points, self._axes = self._at
        self._own = np.arange(len(self._axes))

        counts = counts[self._axes]
        self._variables, nth = locate(np.arange(counts.sum()), counts)
        self._first_entries = counts.cumsum() - counts
        entries = starts[self._axes[self._variables]] + nth
        self._rows, self._factors = sums.by_column.indices[entries], sums.by_column.data[entries]
        self._slots = self._points[self._variables] * len(sums.low) + self._rows

        # An axis of an equality can move only by a trade within it.
        narrow_counts = np.bincount(self._variables, sums.is_narrow[self._rows], len(self._own))
        self._is_bound = narrow_counts > 0
        self._is_tangled = (narrow_counts > 1) & sums.continuous[self._axes]

    def __call__(self) -> Values:
        """(m, k) ranks. Rounding may leave a few just outside."""
        if not len(self._own):
            return self._ranks
        overlap = len(self._variables) > len(self._own)
        work = len(self._variables) + len(self._ranks) * self._sums.matrix.nnz // 16
        plane = self._plane() if self._is_tangled.any() else None
        for step in range(min(MAX_STEPS * (1 + overlap), MAX_WORK // work)):
            if step % 2 and plane is not None:
                self._step(*self._across(plane), is_careful=True)
            else:
                # Careful moves can't share a sum, so under many sums only bold ones get far.
                self._step(*self._trades(), is_careful=not (overlap and step % 3 == 2))
        return self._ranks

    def _trades(self) -> tuple[Rows, Values]:
        """(v,) each variable's leader, and how far it goes when that goes by 1."""
        sums, rng = self._sums, self._rng
        # Each trades within the first of its sums, in a random order that equalities lead.
        precedence = (rng.permutation(len(sums.low)) + len(sums.low) * sums.is_narrow)[self._rows]
        firsts = np.maximum.reduceat(precedence, self._first_entries)
        homes = np.flatnonzero(precedence == firsts[self._variables])
        order = (self._slots[homes] + rng.random(len(homes))).argsort()
        slots = self._slots[homes[order]]
        places = self._own - slots.searchsorted(slots)
        skipped = (rng.random() < SINGLE_CHANCE) & ~self._is_bound[order]
        seconds = np.flatnonzero((places > 0) & ((places + skipped) % 2 == 1))
        pairs, factors = order[np.stack([seconds - 1, seconds])], self._factors[homes]
        # The finer axis follows, as it can match the other's steps.
        grains = abs(factors) * (sums.terms.gaps * ~sums.continuous)[self._axes]
        leading, following = np.where(grains[pairs[0]] >= grains[pairs[1]], pairs, pairs[::-1])
        leaders, directions = self._own.copy(), np.ones(len(homes))
        leaders[following], directions[following] = leading, -factors[leading] / factors[following]
        return leaders, directions

    def _plane(self) -> Values | None:
        """(m, k, k) projects a direction onto those that keep all equalities, if affordable."""
        sums, (m, k) = self._sums, self._ranks.shape
        if m * k * max(k, sums.is_narrow.sum()) > MAX_WORK:
            return None
        spans = np.zeros((m, k))
        spans[self._at] = ((sums.most - sums.least) * sums.continuous)[self._axes]
        equalities = sums.matrix[np.flatnonzero(sums.is_narrow)].toarray() * spans[:, None]
        plane: Values = spans[:, :, None] * (np.eye(k) - np.linalg.pinv(equalities) @ equalities)
        return plane

    def _across(self, plane: Values) -> tuple[Rows, Values]:
        """Like `_trades`, which can't keep two equalities that share axes: one move a point."""
        directions = (plane @ self._rng.standard_normal((*self._ranks.shape, 1)))[..., 0]
        directions *= abs(directions) > NEGLIGIBLE * (self._sums.most - self._sums.least)
        variables = np.zeros(directions.shape, dtype=np.int64)
        variables[self._at] = self._own
        leading = variables[np.arange(len(variables)), abs(directions).argmax(axis=1)]
        own = directions[self._at]
        leaders = np.where(own != 0, leading[self._points], self._own)
        return leaders, np.divide(own, own[leaders], out=np.ones(len(own)), where=own != 0)

    def _step(self, leaders: Rows, directions: Values, *, is_careful: bool) -> None:
        """Makes the moves. A point that ends outside the rules stays where it was."""
        sums, terms, axes = self._sums, self._sums.terms, self._axes
        ranks, numbers = self._ranks[self._at], self._numbers[self._at]
        room = np.stack([sums.least[axes], sums.most[axes]]) - numbers
        lines = self._narrowed(
            np.tile([[-np.inf], [np.inf]], len(axes)), leaders, room / directions
        )
        is_made = (
            self._keep_sums(lines, leaders, directions) if is_careful else leaders != self._own
        )
        is_made[leaders[is_made]] = True

        first, last = terms.ranks(numbers + lines[:, leaders], axes)
        first, last = np.ceil(first - 1e-6).clip(max=ranks), np.floor(last + 1e-6).clip(min=ranks)
        drawn = ranks_at(self._rng.random(len(axes)), first, last)
        wanted = numbers + directions * (terms.numbers(drawn[None], axes)[0] - numbers)[leaders]
        moved = np.where(leaders == self._own, drawn, np.rint(terms.ranks(wanted[None], axes)[0]))
        reached = terms.numbers(moved[None], axes)[0]
        is_off = abs(reached - wanted) > 1e-6 * terms.gaps[axes]
        is_made[leaders[is_off & self._is_bound & ~sums.continuous[axes]]] = False
        if terms.is_log.any():
            before, after = (self._density(x, leaders, directions) for x in (numbers, reached))
            is_made &= np.log(self._rng.random(len(axes))) < after - before

        new_ranks, new_numbers = self._ranks.copy(), self._numbers.copy()
        new_ranks[self._at] = np.where(is_made[leaders], moved, ranks)
        new_numbers[self._at] = np.where(is_made[leaders], reached, numbers)
        totals, drift = sums.totals(new_numbers), NEGLIGIBLE * sums.is_fine_equality
        inside = ((totals >= sums.low - drift) & (totals <= sums.high + drift)).all(axis=1)
        self._ranks[inside], self._numbers[inside] = new_ranks[inside], new_numbers[inside]

    def _keep_sums(self, lines: Values, leaders: Rows, directions: Values) -> Flags:
        """Shortens the (2, v) `lines` to suit the sums. Of the moves that change the same sum,
        one is chosen by lot: (v,) says which leaders' moves may be made."""
        sums, totals = self._sums, self._sums.totals(self._numbers).ravel()
        keys = leaders[self._variables] * len(totals) + self._slots
        keys, merged = np.unique(keys, return_inverse=True)
        each = self._factors * directions[self._variables]
        effects = np.bincount(merged, each)
        is_felt = abs(effects) > NEGLIGIBLE * np.bincount(merged, abs(each))
        (moves, slots), effects = np.divmod(keys[is_felt], len(totals)), effects[is_felt]
        rows = slots % len(sums.low)
        room = np.stack([limit[rows] for limit in sums.limits]) - totals[slots]
        with np.errstate(over="ignore"):
            self._narrowed(lines, moves, room / effects)

        lots, winning = 1 + self._rng.random(len(leaders)), np.zeros(len(totals))
        lots[moves[sums.is_narrow[rows]]] = 0
        np.maximum.at(winning, slots, lots[moves])
        lots[moves[lots[moves] < winning[slots]]] = 0
        is_made: Flags = (lots > 0) & (leaders == self._own)
        return is_made

    @staticmethod
    def _narrowed(lines: Values, moves: Levels, ends: Values) -> Values:
        np.maximum.at(lines[0], moves, np.minimum(*ends))
        np.minimum.at(lines[1], moves, np.maximum(*ends))
        return lines

    def _density(self, numbers: Values, leaders: Rows, directions: Values) -> Values:
        """(v,) the logarithm of how much of the region lies at one rank of each leader.

        It varies because the ranks of a log scale crowd together at its low end.
        """
        grains = self._sums.terms.grains(numbers, self._axes)
        volume = -np.bincount(leaders, np.log(grains) * (leaders != self._own), len(leaders))
        slopes = directions * grains[leaders] / grains
        with np.errstate(over="ignore", divide="ignore"):
            length = np.log(np.bincount(leaders, slopes**2, len(leaders)))[leaders] / 2
        return np.where(self._is_bound, length, volume)
