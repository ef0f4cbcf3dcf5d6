"""L-BFGS within bounds, for several ascents side by side. Under rules it becomes SQP.

A call of an acquisition function costs nearly the same for one point as for twenty. So each step
tries several lengths at once, in place of a line search. SciPy's L-BFGS-B and SLSQP take one point
a call, and need two to five times as many calls.
Shapes: b ascents, r points, d variables, j rules.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from nextbest.optimize.arrays import Rows, Values

LENGTHS = np.array([0.3, 1.0, 3.0])
MIN_RISE = 1e-5
PENALTY = 1.1
"""Times the most that breaking a rule could gain."""
SLACK = 1e-9
"""Two rules that face each other make an equality, which rounding must not empty."""
MIN_BEND = 1e-12
TINY = 1e-100


class Slopes(NamedTuple):
    """A function and its rules at r points."""

    values: Values
    """(r,)"""
    gradients: Values
    """(r, d)"""
    margins: Values
    """(r, j) how far inside each rule's border they lie."""
    normals: Values
    """(r, j, d) the gradients of those, of length 1."""

    def take(self, rows: Rows) -> "Slopes":
        return Slopes(*(each[rows] for each in self))

    def merits(self, prices: Values) -> Values:
        """(r,) where each unit beyond a border has an (r,) price."""
        merits: Values = self.values + prices * np.minimum(self.margins, 0).sum(1)
        return merits


class InverseHessian:
    """Of minus the function, for each ascent, from its steps so far."""

    def __init__(self, scales: Values) -> None:
        self._scales = scales[:, None]
        self._pairs: list[tuple[Values, Values]] = []
        """(b, d) steps and falls of the gradient, scaled so that their products are 1, or 0."""

    def keep(self, rows: Rows) -> None:
        self._scales = self._scales[rows]
        self._pairs = [(step[rows], fall[rows]) for step, fall in self._pairs]

    def update(self, step: Values, fall: Values, stretches: Values) -> None:
        """Where a step shows no peak ahead, the next is longer by its (b,) stretch."""
        bend = _dots(step, fall)
        falls = _dots(fall, fall) + TINY
        is_concave = bend > np.sqrt(falls) * MIN_BEND
        # The usual bend / falls is shorter, and too timid for so few steps.
        own = np.sqrt(_dots(step, step) / falls)
        self._scales = np.where(is_concave, own, self._scales * stretches[:, None])
        weights = is_concave / np.sqrt(np.maximum(bend, TINY))
        self._pairs.append((step * weights, fall * weights))

    def __matmul__(self, vectors: Values) -> Values:
        """Times (..., b, d), by the two-loop recursion."""
        shares = []
        for step, fall in reversed(self._pairs):
            shares.append(_dots(step, vectors))
            vectors = vectors - shares[-1] * fall
        product: Values = self._scales * vectors
        for step, fall in self._pairs:
            product += (shares.pop() - _dots(fall, product)) * step
        return product


def maximize(
    slopes: Callable[[Rows, Values], Slopes], low: Values, high: Values, counts: Sequence[int]
) -> Values:
    """(b, d) variables between their bounds. They start at 0, where 1 is a fair step.

    `slopes` takes (r,) ascents and their (r, d) variables. Each step is taken by the highest
    ascents, as many as its count says. They may end a little beyond a rule's border.
    """
    found, ascents = np.zeros(low.shape), np.arange(len(low))
    here = slopes(ascents, found)
    prices = _lengths(_free(here.gradients, low, high))
    inverse = InverseHessian(1 / (prices + TINY))
    for count in counts:
        if count < len(ascents):
            kept = np.argsort(-here.merits(prices), kind="stable")[:count]
            ascents, here = ascents[kept], here.take(kept)
            inverse.keep(kept)
        at, b = found[ascents], len(ascents)
        room = low[ascents] - at, high[ascents] - at
        free = _free(here.gradients, *room)
        if here.margins.size:
            directions, pulls = _within_rules(inverse, here, *room)
        else:
            directions, pulls = (inverse @ free) * (free != 0), here.margins
        prices = PENALTY * np.maximum(_lengths(free), pulls.sum(1))
        steps = np.minimum(np.maximum(LENGTHS[:, None, None] * directions, room[0]), room[1])
        tried = slopes(np.tile(ascents, len(LENGTHS)), (at + steps).reshape(-1, at.shape[1]))
        rises = tried.merits(np.tile(prices, len(LENGTHS))).reshape(-1, b) - here.merits(prices)
        best = rises.argmax(0), np.arange(b)
        step, there, has_risen = steps[best], tried.take(best[0] * b + best[1]), rises[best] > 0

        # A step that fails still shows the curvature: of the Lagrangian, where borders bend.
        fall = here.gradients - there.gradients
        fall += (pulls[:, None] @ (here.normals - there.normals))[:, 0]
        stretches = np.where(has_risen, LENGTHS[-1], LENGTHS[0] ** 2)
        inverse.update(step, fall * (abs(step) > SLACK), stretches)
        found[ascents] += step * has_risen[:, None]
        for now, new in zip(here, there, strict=True):
            now[has_risen] = new[has_risen]
        if (abs(rises) < MIN_RISE).all():
            break
    return found


def _free(gradients: Values, below: Values, above: Values) -> Values:
    """Without the parts that push against a bound, given the room on either side."""
    free: Values = gradients * (np.where(gradients > 0, above, -below) > SLACK)
    return free


def _dots(one: Values, other: Values) -> Values:
    """(..., 1) from (..., d)."""
    dots: Values = np.vecdot(one, other)[..., None]
    return dots


def _lengths(vectors: Values) -> Values:
    lengths: Values = np.sqrt(np.vecdot(vectors, vectors))
    return lengths


def _within_rules(
    inverse: InverseHessian, here: Slopes, below: Values, above: Values
) -> tuple[Values, Values]:
    """The (b, d) steps to the peaks of the quadratic models, within the bounds and the rules'
    tangents; and the (b, j) Lagrange multipliers. Where the tangents leave no room, both are 0.

    Each is a least-distance problem, which Lawson and Hanson solve by non-negative least squares.
    """
    j, d = here.normals.shape[1:]
    spreads, bases = np.linalg.eigh((inverse @ np.eye(d)[:, None]).swapaxes(0, 1))
    roots = bases * np.sqrt(np.maximum(spreads, spreads[:, -1:] * MIN_BEND))[:, None]
    rows = np.concatenate([here.normals @ roots, roots, -roots], axis=1)
    sizes, peaks = _lengths(rows) + TINY, (here.gradients[:, None] @ roots)[:, 0]
    margins = np.hstack([here.margins + SLACK, -below, above])
    misses = -(margins + np.vecdot(rows, peaks[:, None])) / sizes
    worst = np.maximum(misses.max(1, keepdims=True), TINY)
    systems = np.dstack([rows / sizes[..., None], np.maximum(misses / worst, -1 / SLACK)])
    last = np.append(np.zeros(d), 1)
    weights = np.array([nnls(system.T, last)[0] for system in systems])
    left = 1 - _dots(weights, systems[..., d])
    has_room = left > MIN_BEND
    pulls = weights * has_room * worst / np.maximum(left, MIN_BEND) / sizes
    steps = np.vecdot(roots, peaks[:, None] + pulls[:, None] @ rows) * has_room
    return steps, pulls[:, :j]
