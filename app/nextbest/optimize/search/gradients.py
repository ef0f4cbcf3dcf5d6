"""An acquisition function and the rules, with their gradients, as `quasi_newton` takes them.

Shapes: b ascents, r points, d axes, a of which move in some ascent, j margins.
"""

import numpy as np
import torch

from nextbest.optimize.acquisition.base import Acquisition
from nextbest.optimize.arrays import Rows, Values
from nextbest.optimize.models.base import on_host
from nextbest.optimize.search.borders import Borders
from nextbest.optimize.search.quasi_newton import Slopes
from nextbest.optimize.search.relaxation import Relaxation
from nextbest.optimize.space.clauses import Clauses

DIFFERENCE = 5e-3
"""In units: the step of a finite difference. A converged model's rounding would swamp less."""
OFF_LEVEL = 1e-6
"""In units. Exactly on a level, the graph kernel jumps a little."""
MAX_PROBING_WORK = 2**16
"""Under it, scoring a probe along each axis takes less time than autograd's bookkeeping."""
FAR = 1e12


class Ascents:
    """The variables of each count its own units from its origin."""

    def __init__(
        self,
        acquisition: Acquisition,
        relaxation: Relaxation,
        origins: Values,
        units: Values,
        clauses: Clauses | None,
    ) -> None:
        """From (b, d) places, and (b, d) units that are 0 where an axis stays."""
        self._acquisition, self._relaxation, self._origins = acquisition, relaxation, origins
        self._space, self._axes = acquisition.models.space, np.flatnonzero(units.any(0))
        self._units = units[:, self._axes]
        self._borders = Borders(clauses, self._space, self._axes) if clauses else None

    @property
    def bounds(self) -> tuple[Values, Values]:
        """(b, a)"""
        relaxation = self._relaxation
        beyond = relaxation.is_endless * relaxation.periods
        ends = np.stack([relaxation.low - beyond, relaxation.high + beyond])[:, None]
        units = np.where(self._units > 0, self._units, np.inf)
        low, high = (ends - self._origins)[..., self._axes] / units
        return low, high

    def places(self, ascents: Rows, variables: Values) -> Values:
        """(r, d) from (r,) and (r, a)."""
        places = self._origins[ascents]
        places[:, self._axes] += variables * self._units[ascents]
        return places

    def slopes(self, ascents: Rows, variables: Values) -> Slopes:
        places, units = self.places(ascents, variables + OFF_LEVEL), self._units[ascents]
        work = np.count_nonzero(units) * self._acquisition.work_per_point
        differentiated = self._probed if work <= MAX_PROBING_WORK else self._derived
        values, gradients = differentiated(places, units)
        gradients[~np.isfinite(gradients)] = 0
        return Slopes(values, gradients, *self._margins(ascents, variables))

    def _probed(self, places: Values, units: Values) -> tuple[Values, Values]:
        (rows, columns), r = units.nonzero(), len(places)
        probes = places[rows]
        probes[np.arange(len(rows)), self._axes[columns]] += DIFFERENCE * units[rows, columns]
        positions = self._relaxation.positions(np.concatenate([places, probes]))
        scores = on_host(self._acquisition.score(self._space.tensor(positions)))
        gradients = np.zeros_like(units)
        gradients[rows, columns] = (scores[r:] - scores[rows]) / DIFFERENCE
        return scores[:r], gradients

    def _derived(self, places: Values, units: Values) -> tuple[Values, Values]:
        positions, ratios = self._relaxation.positions(places), self._relaxation.ratios
        leaves = self._space.tensor(positions).requires_grad_()
        with torch.enable_grad():
            scores = self._acquisition.score(leaves)
            slopes = on_host(torch.autograd.grad(scores.sum(), leaves)[0])
        slopes = slopes * ratios.slopes(positions) if ratios else slopes
        return on_host(scores.detach()), slopes[:, self._axes] * units

    def _margins(self, ascents: Rows, variables: Values) -> tuple[Values, Values]:
        """(r, j) in units, and (r, j, a) normals."""
        relaxation, (r, a) = self._relaxation, variables.shape
        if not (len(relaxation.coefficients) or self._borders):
            return np.empty((r, 0)), np.empty((r, 0, a))
        places = self.places(ascents, variables)
        parts = [relaxation.margins(places, self._axes)]
        if self._borders:
            parts.append(self._borders.margins(relaxation.rounded(places)))
        margins, slopes = map(np.hstack, zip(*parts, strict=True))
        slopes = slopes * self._units[ascents, None]
        sizes = np.hypot.reduce(slopes, axis=2, initial=0)
        # A rule that an ascent can't move is as the start has it, which keeps the rules.
        margins = np.where((sizes > 0) | np.isinf(margins), margins, np.inf)
        sizes[sizes == 0] = 1
        with np.errstate(over="ignore"):
            return (margins / sizes).clip(-FAR, FAR), slopes / sizes[..., None]
