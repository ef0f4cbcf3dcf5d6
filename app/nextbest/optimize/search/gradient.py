"""`bo` by gradient ascents: L-BFGS-B, or SLSQP where there are linear rules to keep.

Shapes: b ascents, d axes, v variables that move in all the ascents together, k linear rules.
"""

from collections.abc import Iterator

import numpy as np
import scipy.optimize
import torch
from torch import Tensor

from nextbest.optimize.acquisition.scorer import Scored
from nextbest.optimize.arrays import Flags, Values
from nextbest.optimize.search.ascent import Constraint, affordable_steps, ascend
from nextbest.optimize.search.context import Context
from nextbest.optimize.search.multistart import MultistartSearch
from nextbest.optimize.search.relaxation import Relaxation

MAX_STEPS = 6
MIN_UNIT, MAX_UNIT = 1e-5, 0.1
MAX_CONSTRAINED = 128
"""Variables under SLSQP, whose steps take cubic time."""


class GradientSearch(MultistartSearch):
    def _optimise(self, context: Context, starts: Scored, axes: Flags) -> Tensor | None:
        space, relaxation = self._space, self._relaxation
        points = starts.best(len(starts)).points
        origins = points.cpu().numpy().astype(np.float64)
        moving = relaxation.moving(origins, axes)
        if len(relaxation.coefficients):
            moving = _at_most(MAX_CONSTRAINED, moving, context.rng)
        if not moving.any():
            return None
        # The nearer to a result, the sharper the peak. One line search serves all the ascents
        # only if each has a unit to suit.
        nearness = space.distance(points, context.elite).amin(1).cpu().numpy()
        units = (nearness / 4).clip(MIN_UNIT, MAX_UNIT)[:, None] * relaxation.spans
        limits = _Limits(relaxation, origins, moving, units)
        start, unit, where = map(space.tensor, (origins, units[moving], moving))

        def positions(variables: Tensor) -> Tensor:
            return start + torch.zeros_like(start).masked_scatter(where, variables * unit)

        steps = affordable_steps(context, points, MAX_STEPS)
        try:
            peaks = ascend(
                context, positions, np.zeros(len(unit)), limits.bounds, steps, [*limits.rules()], 1
            )
        except NotImplementedError:
            return None
        return self._rounded(peaks.cpu().numpy())


class _Limits:
    """Ranges and rules in terms of the (v,) variables, which count units from their origins."""

    def __init__(
        self, relaxation: Relaxation, origins: Values, moving: Flags, units: Values
    ) -> None:
        self._relaxation, self._origins, self._moving = relaxation, origins, moving
        self._units = units[moving]
        self._ascents, self._axes = moving.nonzero()
        self.bounds = scipy.optimize.Bounds(
            *((end - origins)[moving] / self._units for end in (relaxation.low, relaxation.high))
        )

    def rules(self) -> Iterator[Constraint]:
        relaxation = self._relaxation
        # A rule that nothing can move would make SLSQP's equations singular.
        touched = self._moving @ (relaxation.coefficients != 0).T
        equal = relaxation.at_least == relaxation.at_most
        for kind, sign, limits, among in (
            ("eq", 1, relaxation.at_least, equal),
            ("ineq", 1, relaxation.at_least, ~equal),
            ("ineq", -1, relaxation.at_most, ~equal),
        ):
            if (chosen := touched & among & np.isfinite(limits)).any():
                yield self._rule(kind, sign, limits, chosen)

    def _rule(self, kind: str, sign: int, limits: Values, chosen: Flags) -> Constraint:
        """For the (b, k) chosen sums."""
        ascents, rules = chosen.nonzero()
        coefficients = self._relaxation.coefficients
        own: Values = coefficients[np.ix_(rules, self._axes)] * (ascents[:, None] == self._ascents)

        def margins(variables: Values) -> Values:
            sums: Values = self._numbers(variables)[0] @ coefficients.T
            return sign * (sums[chosen] - limits[rules])

        def slopes(variables: Values) -> Values:
            by_unit: Values = self._numbers(variables)[1][self._moving] * self._units
            return sign * by_unit * own

        return {"type": kind, "fun": margins, "jac": slopes}

    def _numbers(self, variables: Values) -> tuple[Values, Values]:
        positions = self._origins.copy()
        positions[self._moving] += variables * self._units
        return self._relaxation.numbers(positions)


def _at_most(limit: int, moving: Flags, rng: np.random.Generator) -> Flags:
    """The first ascents keep their variables, and the next a random part of its own."""
    places = np.arange(len(moving))[:, None] + rng.random(moving.shape)
    kept: Flags = moving & (places <= np.sort(places[moving])[:limit].max(initial=-1))
    return kept
