"""Results that a simulator has spoilt: which they are, and when one turns out to be true.

As in relevance pursuit, they are picked greedily, but an outlier is left out altogether. A set of
outliers is judged by the evidence of the others, with the kernel's scale fitted to them, and by how
likely so many results are to be off by so much. An outlier is off by about the range of the others.
A smaller surprise is the function's own, however sure the model was.
"""

import copy
import math
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import betaln
from torch import Tensor

from nextbest.optimize.arrays import Flags, Values
from nextbest.optimize.models.base import on_host
from nextbest.optimize.models.exact_gp import ExactGP, Factor
from nextbest.optimize.models.warp import Warp
from nextbest.optimize.replicates import Groups

MIN_RESULTS = 12
MAX_SHARE = 1 / 3
SPOILT, SOUND = 0.5, 4.0
"""The beta prior of the share of outliers."""
SIZE, SIZE_SPREAD = 0.8, 0.6
"""Of an outlier's error: as a share of the range, and the sd of its logarithm."""
BURDEN_OF_PROOF = 3.0
"""In log evidence, for the first outlier."""
HOPELESS = 12.0
"""A pursuit ends once it is so far behind the best set that it has passed."""
SURPRISE = 2.0
"""In standard deviations. A new result that is so far off has all results reviewed."""
MAX_SUSPECTS = 128
"""Of the outliers, and again of the other results, so many are reviewed at a time."""
STEP = 0.05
"""Of the targets, for a warp's slope."""
CONFIRMING_RUNS = 5
"""If one run in five is spoilt, so many are all spoilt less than once in 1,000 times."""


@dataclass(frozen=True)
class Verdict:
    errors: Values
    """(n,) how far each outlier lies above the others' prediction, as a target; 0 for the rest."""
    loss: float
    """The negative log evidence. Of the results' own units, so that warps can be compared."""


@dataclass(frozen=True)
class Case:
    """The n results that a factor holds, and then those that are left out so far."""

    factor: Factor
    left_out: Tensor
    """(m, d)"""
    warp: Warp
    targets: Values
    """(n + m,)"""
    prior_means: Values
    is_immune: Flags

    def review(self, leniency: float = 0.0) -> Verdict:
        """`leniency` is taken off the loss for each outlier."""
        whole, held = self.factor, len(self.factor.points)
        if len(self.left_out):
            whole = copy.copy(whole)
            told = torch.nn.functional.pad(whole.told_noise, (0, len(self.left_out)))
            whole.update(torch.cat([whole.points, self.left_out]), told)
        pursuit = _Pursuit(self, whole, held, leniency)
        return pursuit.run(len(self.left_out))


class _Pursuit:
    """Leaves k suspects out and takes them back, each by one sweep of their precision matrix."""

    def __init__(self, case: Case, whole: Factor, held: int, leniency: float) -> None:
        self._case, self._leniency, targets = case, leniency, case.targets
        precision, centred = on_host(whole.precision(len(targets))), targets - case.prior_means
        weights = precision @ centred
        surprises = abs(weights) / precision.diagonal() ** 0.5
        ranked = np.argsort(-surprises[:held], kind="stable")
        chosen = ranked[~case.is_immune[ranked]][:MAX_SUSPECTS]
        self._suspects = suspects = np.append(np.arange(held, len(targets)), chosen)
        border = weights[suspects]
        self._swept = np.block(
            [[precision[np.ix_(suspects, suspects)], border[:, None]], [border, weights @ centred]]
        )
        self._log_determinant = 2 * float(whole.lower.diagonal().log().sum())
        below, self._values, above = case.warp.plain(targets + STEP * np.arange(-1, 2)[:, None])
        self._log_stretches = np.log((above - below).clip(1e-300) / (2 * STEP))
        self.is_out = np.zeros(len(suspects), np.bool_)

    @property
    def errors(self) -> Values:
        """(k,) of those left out, how far they lie above the others' prediction."""
        return self._swept[:-1, -1]

    @property
    def gains(self) -> Values:
        """(k,) what each adds to the misfit while it is in."""
        gains: Values = np.square(self.errors) / abs(self._swept.diagonal()[:-1]).clip(1e-300)
        return gains

    def toggle(self, place: int) -> None:
        column = self._swept[:, place].copy()
        pivot = float(column[place])
        self._swept -= np.outer(column, column / pivot)
        self._swept[place] = self._swept[:, place] = column / abs(pivot)
        self._swept[place, place] = -1 / pivot
        self.is_out[place] ^= True
        self._log_determinant += math.log(abs(pivot))

    def loss(self) -> float:
        case, errors, out = self._case, self.errors[self.is_out], self._suspects[self.is_out]
        count, high, others = len(out), np.count_nonzero(errors > 0), np.delete(self._values, out)
        variance = max(self._swept[-1, -1], 1e-12) / len(others)
        normal = len(others) * math.log(math.tau * math.e * variance) + self._log_determinant
        loss = normal / 2 + np.delete(self._log_stretches, out).sum()
        loss += len(self._values) * case.warp.log_unit - betaln(SPOILT + count, SOUND + len(others))
        if count:
            sizes = abs(self._values[out] - case.warp.plain(case.targets[out] - errors))
            logs = np.log(sizes.clip(1e-300))
            misses = (logs - math.log(SIZE * np.ptp(others) or 1)) / SIZE_SPREAD
            loss += (logs + np.square(misses) / 2 + math.log(SIZE_SPREAD * math.tau**0.5)).sum()
            loss += BURDEN_OF_PROOF - self._leniency * count
            loss += betaln(0.5, 0.5) - betaln(0.5 + high, 0.5 + count - high)
        return float(loss)

    def run(self, start: int) -> Verdict:
        """The likeliest set that it passes. It leaves out the first suspects, goes on from there
        while that pays, and then all the way back."""
        for place in range(start):
            self.toggle(place)
        least, best, is_growing = self.loss(), self.errors * self.is_out, True
        while is_growing or self.is_out.any():
            gains = self.gains
            is_full = self.is_out.sum() + 1 > MAX_SHARE * len(self._values)
            if is_growing and (is_full or not gains[~self.is_out].any()):
                is_growing = False
                continue
            scores = gains * ~self.is_out if is_growing else np.where(self.is_out, -gains, -np.inf)
            self.toggle(int(scores.argmax()))
            if (loss := self.loss()) < least:
                least, best = loss, self.errors * self.is_out
            is_growing &= loss < least + HOPELESS
        errors = np.zeros(len(self._values))
        errors[self._suspects] = best
        return Verdict(errors, least)


def is_surprising(process: ExactGP, is_new: Flags, either_way: bool) -> bool:
    """Whether a new result is far from what all the others predict."""
    misses = on_host(process.surprises(np.flatnonzero(is_new)))
    sizes = abs(misses) if either_way else -misses
    return bool(
        (sizes > SURPRISE * np.square(on_host(process.whitened_targets)).mean() ** 0.5).any()
    )


def confirmed(groups: Groups, signs: Values) -> Flags:
    """(n,) the outliers that all their replicates bear out, given each result's sign of error."""
    counts = np.bincount(groups)[groups]
    is_unanimous = abs(np.bincount(groups, signs))[groups] == counts
    is_true: Flags = is_unanimous & (counts >= CONFIRMING_RUNS)
    return is_true
