"""Acquisition functions of one objective's mean and standard deviation, as targets.

The formulas are BoTorch's, on moments that may come from moves. An ascent scores a few points many
times, so its time goes with the count of operations, and one formula here replaces three there.
"""

import math
from abc import abstractmethod
from dataclasses import replace

import numpy as np
import torch
from scipy.constants import golden_ratio
from torch import Tensor

from nextbest.optimize.acquisition.base import Acquisition, Context, Pool, Scored, Search, rank
from nextbest.optimize.acquisition.leaves import Leaves
from nextbest.optimize.arrays import Values
from nextbest.optimize.models.base import JITTER, Marginals, on_host
from nextbest.optimize.models.exact_gp import add_noise
from nextbest.optimize.models.feasibility import INFEASIBILITY_COST
from nextbest.optimize.models.model_list import ModelList
from nextbest.optimize.space.grid import Where, points_of

NOISY_SD_FACTOR = 2.0
"""Expected improvement takes the next result to be exact. Under noise it then stays so near
the best point that the differences drown. On continuous axes, the factor would only send it to the
corners."""
NOISE_SDS, BOLD_SD_FACTORS = (0.02, 0.2), (1.3, 3.5)
"""With one objective, the factor grows with the noise that the targets show."""
SCOUT_SD_FACTOR = 2.0
"""Likewise for a target's proxies, whose results are as good as noisy, and cheap."""
GREEDY_SHARE, GREEDY_SD_FACTOR = 1 / 5, 0.3
"""Only a tried point can be the best, so some of those trials go where the mean is highest."""
MIN_SD_FACTOR, MAX_SD_FACTOR = 1.3, 3.0
PATIENCE, GROWTH = 6, 0.2
"""Among permutations, after so many results without a new best, the factor grows by so much."""
RUGGED_PATIENCE, SMOOTH_PATIENCE = 1, 4
"""Probes begin after so many trials without a gain: soon, if the results are modelled by ranks."""
RUGGED_SHARE = 1 / 4
"""Of the ranks in a warp. Smooth functions often take a little of them by chance."""
PROBE_SD_FACTOR = 2.0
TIE, TIES_TO_STALL = 3e-4, 3
MIN_POWER = 0.4
POLISHING = 1 / 3
"""The share of a stalled search's trials that trust the model."""
BY_LEAF = 1 / 2
"""The share of trials for which each leaf of a space with conditions seeks its own best."""
SD_AT_RESULTS = 2e-5
FAR_TAIL, CERTAIN = -1e4, 10.0
"""Gains, in standard deviations."""


def log_expected_improvement(gain: Tensor, sd: Tensor) -> Tensor:
    """log E[max(0, gain + sd Z)] = log sd φ(z) (1 + z Φ(z) / φ(z)), or that of a certain gain."""
    capped = (gain / sd).clamp_max(CERTAIN)
    near = capped.clamp_min(FAR_TAIL)
    ratio = math.sqrt(math.pi / 2) * torch.special.erfcx(near * -math.sqrt(0.5))
    size = sd.maximum(gain / CERTAIN) * (1 + near * ratio)
    value: Tensor = size.log() - (capped.square() + math.log(2 * math.pi)) / 2
    return value


def log_heavy_tailed_improvement(gain: Tensor, scale: Tensor) -> Tensor:
    """The same for Student's t with two degrees of freedom: log scale (z + √(z² + 2)) / 2."""
    return (scale / math.sqrt(2)).log() + (gain / scale / math.sqrt(2)).asinh()


class Analytic(Acquisition):
    """A subclass needs only `of_moments`."""

    sd_factor, sd_power = 1.0, 1.0
    """Standard deviations are raised to the power, which widens small ones most, and scaled."""

    def __init__(self, models: ModelList) -> None:
        super().__init__(models)
        self.model, self.options = models.objectives[0].model, models.problem.options
        rows, values = models.true_values()
        is_feasible = np.isin(rows, models.data.feasible)
        feasible = values[is_feasible, 0]
        self._feasible = rows[is_feasible], feasible
        # Until a result is feasible, any point would be a gain, and only that chance tells apart.
        best = feasible.max() if len(feasible) else values.min() - 1
        self.best_f = float(best) + self.margin
        if models.space.continuous.any() and not models.problem.noisy:
            self._widen_if_stalled(feasible)

    @abstractmethod
    def of_moments(self, mean: Tensor, sd: Tensor) -> Tensor:
        """(m,) from (m,)."""

    def value(self, where: Where) -> Tensor:
        return self.value_at(where, self.model.at(where))

    def value_at(self, where: Where, at: Marginals) -> Tensor:
        return self.of_marginals(at)

    def of_marginals(self, at: Marginals) -> Tensor:
        sd = at.sd if self.sd_power == 1 else at.sd**self.sd_power
        return self.of_moments(at.mean, sd if self.sd_factor == 1 else self.sd_factor * sd)

    def expect(self, points: Tensor, fantasies: Tensor) -> None:
        self.best_f = max([self.best_f, *fantasies[:, 0].tolist()])

    def settle_for(self, points: Tensor) -> None:
        self.best_f = min(self.best_f, float(self.model.mean(points).max()) + self.margin)

    def choose(self, shortlist: Tensor, rng: np.random.Generator) -> int:
        """One of the (q, d) best candidates."""
        return 0

    def pool(self, candidates: Scored, picks: int, rescored: int) -> Pool:
        return RankOnePool(self, candidates, picks)

    def _widen_if_stalled(self, targets: Values) -> None:
        """For a continuous search, once several results tie for best.

        It never runs out of points near its best result, and would polish a local optimum for
        ever. Aiming higher only sends it to the corners, so small standard deviations are widened
        instead: by a power that varies with the count of trials, in steps that fit no batch size.
        """
        if np.count_nonzero(targets > targets.max(initial=-np.inf) - TIE) >= TIES_TO_STALL:
            share = self.models.data.live_trials * golden_ratio % 1
            self.sd_power = min(1.0, MIN_POWER + (1 - MIN_POWER) * share / (1 - POLISHING))
            # Without a margin, the widening would make the best result itself worth another trial.
            self.best_f += 2 * SD_AT_RESULTS**self.sd_power


class ExpectedImprovement(Analytic):
    """Where GBO has stopped gaining, every other search is a *probe*.

    A normal model that has seen a value do badly elsewhere rules it out at the best result too, and
    goes on polishing what hardly matters. Real interactions have heavier tails. So a probe changes
    one parameter of the best result, by the improvement that a Student's t would expect.
    """

    def __init__(self, models: ModelList) -> None:
        super().__init__(models)
        self._is_bold = models.problem.noisy and not models.space.continuous.any()
        if self._is_bold:
            noise_sd = self.model.typical_noise**0.5
            self.sd_factor = float(np.interp(noise_sd, NOISE_SDS, BOLD_SD_FACTORS))
        elif models.problem.permutations and not models.problem.noisy:
            self.sd_factor = permutation_sd_factor(models.true_values()[1][:, 0])
        self._usual_sd_factor, self._is_probing, self._turns = self.sd_factor, False, 0
        self._scouts = False
        has_leaves = models.space.conditions and len(self._feasible[0])
        self._leaves = Leaves(models.data, *self._feasible) if has_leaves else None
        self._is_by_leaf = False

    def value_at(self, where: Where, at: Marginals) -> Tensor:
        if self._leaves and self._is_by_leaf:
            return self._leaves.log_worth(points_of(where), at, self.of_marginals)
        return self.of_marginals(at)

    def expect(self, points: Tensor, fantasies: Tensor) -> None:
        super().expect(points, fantasies)
        if self._leaves:
            self._leaves.add(points, on_host(fantasies[:, 0]))

    def scout(self) -> None:
        self._scouts = True
        if not self.models.space.continuous.any():
            self.sd_factor = max(self.sd_factor, SCOUT_SD_FACTOR)

    def of_moments(self, mean: Tensor, sd: Tensor) -> Tensor:
        if self._is_probing:
            return log_heavy_tailed_improvement(mean - self.best_f, PROBE_SD_FACTOR * sd)
        return log_expected_improvement(mean - self.best_f, sd)

    def take_turn(self) -> None:
        if self._scouts:
            return
        share = (self.models.data.live_trials + self._turns) * golden_ratio % 1
        self._is_by_leaf = bool(self._leaves) and share >= 1 - BY_LEAF
        if self._is_bold:
            self.sd_factor = GREEDY_SD_FACTOR if share < GREEDY_SHARE else self._usual_sd_factor
        self._is_probing = not self._is_by_leaf and self._may_probe() and self._is_probe_due()
        self._turns += 1

    def maximize(self, search: Search, context: Context) -> Scored:
        if self._is_probing:
            space, limit = self.models.space, context.affordable(context.work, self.work_per_move)
            moves = space.moves(context.starts[:1], space.changes(limit, context.rng))
            found = Scored(moves.points[0], self.moves(moves)[0]).untried(context.tried)
            # Each may have been tried, or be likely to fail.
            if len(found := found[found.scores > -INFEASIBILITY_COST / 100]):
                return found
            self._is_probing = False
        return super().maximize(search, context)

    def _may_probe(self) -> bool:
        models, problem, options = self.models, self.models.problem, self.options
        # Along a bound, a gain takes several changes at once.
        is_excepted = problem.noisy or problem.permutations or models.bounds or models.data.guards
        return options.name == "gbo" and options.refine and not is_excepted

    def _is_probe_due(self) -> bool:
        data = self.models.data
        waited = np.count_nonzero(data.searched > data.best_rows(1)[0])
        waited -= np.isin(data.pending, data.searched).sum()
        is_rugged = self.models.objectives[0].transform.warp.rank_share > RUGGED_SHARE
        overdue = waited - (RUGGED_PATIENCE if is_rugged else SMOOTH_PATIENCE)
        return bool(overdue >= 0 and (overdue + len(data.pending) + self._turns) % 2 == 0)


class ProbabilityOfImprovement(Analytic):
    def of_moments(self, mean: Tensor, sd: Tensor) -> Tensor:
        logs: Tensor = torch.special.log_ndtr((mean - self.best_f) / sd)
        return logs


class UpperConfidenceBound(Analytic):
    def of_moments(self, mean: Tensor, sd: Tensor) -> Tensor:
        return mean + math.sqrt(self.options.beta) * sd


class ShortlistThompson(UpperConfidenceBound):
    """Takes the maximum of one joint draw over the candidates with the highest bounds."""

    shortlist = 128

    def choose(self, shortlist: Tensor, rng: np.random.Generator) -> int:
        (mean,), (covariance,) = self.model.joint(shortlist[None])
        # Our own normals, because BoTorch would take them from torch's global generator.
        normals = mean.new_tensor(rng.standard_normal(len(mean)))
        lower = torch.linalg.cholesky(add_noise(covariance, mean.new_tensor(100 * JITTER)))
        return int((mean + lower @ normals).argmax())


def permutation_sd_factor(targets: Values) -> float:
    """Given the results so far, oldest first.

    Among permutations, expected improvement settles for the smallest moves, whose gains are sure
    but slight. On a plateau, such as a schedule has away from its bottleneck, those gain nothing.
    """
    waited = len(targets) - 1 - int(targets.argmax())
    return min(MAX_SD_FACTOR, MIN_SD_FACTOR + GROWTH * max(0, waited - PATIENCE))


class RankOnePool(Pool):
    """A pick changes the covariance of the m candidates by rank one, so it costs one kernel row."""

    _acquisition: Analytic

    def __init__(self, acquisition: Analytic, candidates: Scored, picks: int) -> None:
        super().__init__(acquisition, candidates, picks, len(candidates))
        if self._picks == 1:
            return
        self._at = acquisition.model.at(candidates.points)
        self._updates = self._at.mean.new_zeros(self._picks - 1, len(candidates))
        """The further rows of `whitened`, one for each pick."""
        self._log_feasibility = candidates.scores - self._values()
        """(m,) the part of each score that no pick changes."""

    def flush(self) -> None:
        self._acquisition.add_pending(torch.stack(self._picked))

    def _choose(self, rng: np.random.Generator) -> int:
        candidates = self._candidates
        best = rank(candidates.scores)[: self._acquisition.shortlist]
        scores = candidates.scores[best]
        # One that scores far under the best is too likely to be infeasible.
        shortlist = best[scores >= scores[0] - INFEASIBILITY_COST / 100]
        return int(shortlist[self._acquisition.choose(candidates.points[shortlist], rng)])

    def _rescore_after(self, place: int) -> None:
        acquisition, points, at = self._acquisition, self._candidates.points, self._at
        prior = acquisition.model.prior(points[place, None], points)[0]
        explained = sum(rows[:, place] @ rows for rows in (at.whitened, self._updates))
        spread = at.variance[place] + acquisition.model.noise + JITTER * prior[place]
        update = self._updates[len(self._picked) - 1] = (prior - explained) / spread.sqrt()
        self._at = replace(at, variance=(at.variance - update.square()).clamp_min(0))
        is_bounded = acquisition.models.bounds or acquisition.models.guards
        if not is_bounded or self._log_feasibility[place] > math.log(0.5):
            acquisition.expect(points[place, None], at.mean[place, None, None])
        if not self._repeats:
            self._log_feasibility[place] = -torch.inf
        self._candidates = Scored(points, self._values() + self._log_feasibility)

    def _values(self) -> Tensor:
        acquisition = self._acquisition
        return acquisition.models.tempered(acquisition.value_at(self._candidates.points, self._at))
