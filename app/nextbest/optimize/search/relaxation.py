"""Ordered axes taken as continuous: their ranges, the linear rules, and SciPy's ascents along them.

Shapes: b points, d axes, k linear rules, v variables that move in all the ascents together.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy.optimize
import torch
from torch import Tensor

from nextbest.optimize.acquisition.base import Context
from nextbest.optimize.arrays import Flags, Values
from nextbest.optimize.constraints import Numbers
from nextbest.optimize.contract import Problem
from nextbest.optimize.space.grid import Grid
from nextbest.optimize.strategy import MANY_LEVELS

SlsqpConstraint = dict[str, Any]
"""As SLSQP takes them."""


class Relaxation:
    def __init__(self, space: Grid, problem: Problem) -> None:
        rules, axes = problem.rules, space.free.tolist()
        allowed = [rules.levels.get(axis, range(problem.axes[axis].size)) for axis in axes]
        self.low = np.array([levels[0] for levels in allowed], dtype=np.float64)
        self.high = np.array([levels[-1] for levels in allowed], dtype=np.float64)
        self.spans = self.high - self.low
        # Two levels count as ordered, but may be a permutation's or the tasks'.
        self.relaxed: Flags = space.ordered & (space.sizes > 2) & (self.spans > 0)
        self.wide: Flags = self.relaxed & (self.spans >= MANY_LEVELS)
        """Relaxed axes of so many levels that rounding to one loses nothing."""
        self._baseline = None
        if rules.max_changes is not None and problem.baseline is not None:
            self._baseline = np.array(problem.baseline)[space.free]

        self._numbers = {p: rules.numbers[a] for p, a in enumerate(axes) if a in rules.numbers}
        coefficients = np.zeros((len(rules.linear), space.width))
        for row, rule in zip(coefficients, rules.linear, strict=True):
            row[list(rule.coefficients)] = list(rule.coefficients.values())
        first, largest = np.zeros((2, space.width))
        for axis, numbers in rules.numbers.items():
            first[axis], largest[axis] = numbers.values[0], np.abs(numbers.values).max()
        first[space.free] = 0
        scales = np.maximum(np.abs(coefficients) @ largest, np.finfo(np.float64).tiny)
        limits = np.array([(rule.at_least, rule.at_most) for rule in rules.linear]).reshape(-1, 2)
        self.coefficients: Values = coefficients[:, space.free] / scales[:, None]
        """(k, d) scaled so that no sum is larger than 1."""
        self.at_least, self.at_most = (limits.T - coefficients @ first) / scales

    def moving(self, points: Values, among: Flags) -> Flags:
        """(b, d) which of the (d,) axes may move without making one more change."""
        if self._baseline is None:
            return np.tile(among, (len(points), 1))
        changed: Flags = among & (points != self._baseline)
        return changed

    def numbers(self, positions: Values) -> tuple[Values, Values]:
        """(b, d) what the positions stand for in the linear rules, and its slope for each level."""
        numbers, slopes = np.zeros((2, *positions.shape))
        for axis, knots in self._numbers.items():
            numbers[:, axis], slopes[:, axis] = _along(knots, positions[:, axis])
        return numbers, slopes


def _along(knots: Numbers, positions: Values) -> tuple[Values, Values]:
    levels = np.array(knots.levels, dtype=np.float64)
    values = np.log(knots.values) if knots.log else np.array(knots.values, dtype=np.float64)
    line = levels[1:-1].searchsorted(positions, side="right")
    slopes = (values[line + 1] - values[line]) / (levels[line + 1] - levels[line])
    numbers = values[line] + slopes * (positions - levels[line])
    return (np.exp(numbers), np.exp(numbers) * slopes) if knots.log else (numbers, slopes)


def affordable_steps(context: Context, starts: Tensor, most: int) -> int:
    return max(1, min(most, context.work // (len(starts) * context.acquisition.work_per_point)))


def ascend(
    context: Context,
    positions: Callable[[Tensor], Tensor],
    start: Values,
    bounds: scipy.optimize.Bounds,
    steps: int,
    constraints: Sequence[SlsqpConstraint] = (),
    scores_per_step: int = 2,
) -> Tensor:
    """The (b, d) `positions` of the (v,) variables that score highest.

    The ascents are independent, so they are run as one, on their sum.
    """
    device = context.current.device

    def loss(flat: Values) -> tuple[float, Values]:
        variables = torch.tensor(flat, device=device, requires_grad=True)
        with torch.enable_grad():
            total = -context.acquisition.score(positions(variables)).sum()
        (gradient,) = torch.autograd.grad(total, variables)
        return float(total.detach()), gradient.cpu().numpy()

    options = {"maxiter": steps, "ftol": 1e-6}
    if not constraints:
        options["maxfun"] = scores_per_step * steps
    found = scipy.optimize.minimize(
        loss,
        start,
        jac=True,
        method="SLSQP" if constraints else "L-BFGS-B",
        bounds=bounds,
        constraints=constraints,
        options=options,
    ).x
    return positions(torch.tensor(found if np.isfinite(found).all() else start, device=device))
