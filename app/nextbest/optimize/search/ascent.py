"""Gradient ascents of a scorer, between the levels of ordered axes, by SciPy.

Shapes: b ascents, d axes, v variables that move in all the ascents together, k linear rules.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy.optimize
import torch
from torch import Tensor

from nextbest.optimize.arrays import Values
from nextbest.optimize.search.context import Context

Constraint = dict[str, Any]
"""As SLSQP takes them."""


def affordable_steps(context: Context, starts: Tensor, most: int) -> int:
    return max(1, min(most, context.work // (len(starts) * context.scorer.work_per_point)))


def ascend(
    context: Context,
    positions: Callable[[Tensor], Tensor],
    start: Values,
    bounds: scipy.optimize.Bounds,
    steps: int,
    constraints: Sequence[Constraint] = (),
    scores_per_step: int = 2,
) -> Tensor:
    """The (b, d) `positions` of the (v,) variables that score highest.

    The ascents are independent, so they are run as one, on their sum.
    """
    device = context.current.device

    def loss(flat: Values) -> tuple[float, Values]:
        variables = torch.tensor(flat, device=device, requires_grad=True)
        with torch.enable_grad():
            total = -context.scorer.positions(positions(variables)).sum()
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
