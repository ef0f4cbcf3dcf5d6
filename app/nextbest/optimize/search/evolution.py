"""`bo` by SciPy's differential evolution, which needs no gradients."""

import numpy as np
import scipy.optimize
from torch import Tensor

from nextbest.optimize.acquisition.scorer import Scored
from nextbest.optimize.arrays import Flags, Values
from nextbest.optimize.search.context import Context
from nextbest.optimize.search.multistart import MAX_REACH, MIN_REACH, MultistartSearch

POPULATION = 32
MAX_GENERATIONS = 20
OVERHANG = 0.1
"""SciPy redraws what leaves its box, and would never hit an end. So its box is a little wider."""
RULED_OUT = 1e30


class EvolutionSearch(MultistartSearch):
    def _optimise(self, context: Context, starts: Scored, axes: Flags) -> Tensor | None:
        """The population shares the other axes of the best start."""
        relaxation, region, rng = self._relaxation, context.tried.region, context.rng
        origins = starts.best(len(starts)).points.cpu().numpy().astype(np.float64)
        moving = relaxation.moving(origins[:1], axes)[0]
        if not moving.any():
            return None
        low, spans = relaxation.low[moving], relaxation.spans[moving]

        def points(shares: Values) -> Tensor:
            positions = np.tile(origins[0], (len(shares), 1))
            positions[:, moving] = low + shares * spans
            return region.repair(self._rounded(positions), rng)

        def losses(columns: Values) -> Values:
            members = points(columns.T)
            scores = context.scorer.points(members).clamp_min(-RULED_OUT)
            return -scores.masked_fill(context.tried.contains(members), -RULED_OUT).cpu().numpy()

        members = np.resize((origins[:, moving] - low) / spans, (POPULATION, len(low)))
        reach = np.geomspace(MIN_REACH, MAX_REACH, POPULATION)[:, None]
        members[len(origins) :] += (reach * rng.standard_normal(members.shape))[len(origins) :]
        affordable = context.work // (4 * POPULATION * context.scorer.work_per_point)
        evolved = scipy.optimize.differential_evolution(
            losses,
            [(-OVERHANG, 1 + OVERHANG)] * len(low),
            maxiter=max(1, min(MAX_GENERATIONS, affordable)),
            tol=0,
            atol=1e-4,
            init=members,
            rng=rng,
            polish=False,
            updating="deferred",
            vectorized=True,
        )
        return points(evolved.population)
