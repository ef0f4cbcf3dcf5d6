"""Integer programming, for sums that are too hard to meet by projection."""

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from nextbest.optimize.arrays import Levels, Values
from nextbest.optimize.spaces.rules.change_limit import ChangeLimit
from nextbest.optimize.spaces.rules.sums import Sums

MAX_LISTED_RANKS = 256
MAX_WHOLE_RANKS = 2**20
"""Any more lie closer together than the solver's own tolerance."""
MAX_LISTED_ENTRIES = 2**18
"""Of the matrix. Past this, uneven axes are solved as continuous ones, and then rounded."""
OPTIONS = {"node_limit": 500, "mip_rel_gap": 0.25, "time_limit": 10}
"""The limit on nodes is what normally ends a search, on any machine alike. But the first node of a
large programme can take hours."""


class Solver:
    """Its variables are those that make up each axis's position from 0 to 1; then each axis's
    distance from a target; and where changes are limited, whether each axis is changed."""

    def __init__(self, sums: Sums, limit: ChangeLimit | None) -> None:
        self._sums, self._change_limit = sums, limit
        self._spans = np.where(sums.most > sums.least, sums.most - sums.least, 1)
        k, steps = len(sums.columns), sums.highest - sums.lowest
        entries = np.bincount(sums.matrix.indices, minlength=k) * steps
        self._lists = entries[steps <= MAX_LISTED_RANKS].sum() <= MAX_LISTED_ENTRIES
        factors, tops, whole = zip(*map(self._variables, range(k)), strict=True)
        lengths = np.array([len(each) for each in factors])
        self._positions = sparse.block_diag([sparse.coo_array([each]) for each in factors], "csr")
        """(k, v)"""
        flags = k if limit else 0
        self._tops = np.concatenate([np.repeat(tops, lengths), np.ones(k + flags)])
        self._whole = np.concatenate([np.repeat(whole, lengths), np.zeros(k), np.ones(flags)])
        self._costs = np.repeat([0, 1, 0], [lengths.sum(), k, flags])

        matrix, low, high = sums.in_unit_cube(sums.low, sums.high)
        # A single rank must count for more than the solver's tolerance.
        self._rules = [self._rows(matrix @ self._positions, low, high, unit_steps=True)]
        if (lengths > 1).any():
            self._rules.append(self._rows(self._positions[lengths > 1].sign(), 0, 1))
        if limit:
            live, each = self._position(limit.baseline), sparse.eye_array(k)
            self._rules += [
                self._rows(self._positions, -np.inf, live, -each),
                self._rows(self._positions, live, np.inf, each),
                LinearConstraint(np.repeat([0, 1], [lengths.sum() + k, k]), ub=limit.count),
            ]

    def near(self, point: Levels) -> Levels | None:
        """(k,) levels not far from those of a (d,) point. Rounding may leave them just outside."""
        sums, target = self._sums, self._position(point)
        k, v = self._positions.shape
        distances = sparse.eye_array(k, len(self._costs) - v)
        found = milp(
            self._costs,
            integrality=self._whole,
            bounds=Bounds(0, self._tops),
            constraints=[
                *self._rules,
                LinearConstraint(sparse.hstack([self._positions, -distances]), ub=target),
                LinearConstraint(sparse.hstack([self._positions, distances]), lb=target),
            ],
            options=dict(OPTIONS),
        )
        if found.x is None:
            return None
        numbers = sums.least + self._positions @ found.x[:v] * (sums.most - sums.least)
        levels: Levels = sums.terms.allowed.levels(np.rint(sums.terms.ranks(numbers[None])))[0]
        if self._change_limit:
            return np.where(found.x[-k:] < 0.5, self._change_limit.baseline[sums.columns], levels)
        return levels

    def _position(self, point: Levels) -> Values:
        position: Values = (self._sums.numbers_at(point[None])[0] - self._sums.least) / self._spans
        return position

    def _variables(self, term: int) -> tuple[Values, float, bool]:
        """An axis's variables: what each adds to its position, their top, and if they are whole.

        Evenly spaced ranks are counted by one. A few uneven ones each have their own.
        """
        sums = self._sums
        steps = sums.highest[term] - sums.lowest[term]
        shares = np.linspace(0, 1, int(min(steps, MAX_LISTED_RANKS)) + 1)[1:]
        ranks = (sums.lowest[term] + steps * shares)[:, None]
        numbers = sums.terms.numbers(ranks, np.array([term]))[:, 0]
        positions = (numbers - sums.least[term]) / self._spans[term]
        if steps <= MAX_WHOLE_RANKS and np.allclose(positions, shares, rtol=0, atol=1e-9):
            return np.array([1 / max(steps, 1)]), steps, True
        is_listed = self._lists and steps <= MAX_LISTED_RANKS
        return (positions, 1, True) if is_listed else (np.ones(1), 1, False)

    def _rows(
        self,
        matrix: sparse.csr_array,
        low: Values | float,
        high: Values | float,
        on_flags: sparse.dia_array | None = None,
        *,
        unit_steps: bool = False,
    ) -> LinearConstraint:
        rows, v = matrix.shape
        if unit_steps:
            scales = np.maximum(abs(matrix).max(axis=1).toarray(), 1e-9)
            matrix, low, high = matrix / scales[:, None], low / scales, high / scales
        ending = [] if on_flags is None else [on_flags]
        gap = len(self._costs) - v - sum(block.shape[1] for block in ending)
        blocks = [matrix, sparse.csr_array((rows, gap)), *ending]
        return LinearConstraint(sparse.hstack(blocks), low, high)
