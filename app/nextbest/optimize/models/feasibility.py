"""The probability that a trial is of use: that it runs, is allowed, and keeps the bounds."""

import numpy as np
from botorch.utils.probability.utils import log_ndtr, log_prob_normal_in, ndtr
from scipy.special import ndtri
from torch import Tensor

from nextbest.optimize.arrays import Rows, Values
from nextbest.optimize.models.base import Surrogate, Training
from nextbest.optimize.models.classifier import train_classifier
from nextbest.optimize.models.warp import FAR
from nextbest.optimize.space.grid import Where

LOST_SHARES, LEAST_CHANCES = (0.2, 0.45, 0.5), (0.35, 0.75, 0.9)
"""The more of a search's trials have been lost, the safer the next one has to be."""
BOLD_SHARE, BOLD_CHANCE, MAX_LOST_IF_BOLD = 1 / 4, 0.27, 0.42
"""Some asks need less. Otherwise a border that is drawn too near would never be put to the test."""
SPARED = 2
"""So many trials count as not lost, so that the first failure closes nothing off."""
INFEASIBILITY_COST = 1e3
SAFE_MARGIN = 1.5
"""In standard deviations of the classifier."""
MIN_BAND = 1e-6


class WithinBounds:
    """That a metric lies between its limits, which may differ by task."""

    def __init__(self, surrogate: Surrogate, limits: Values) -> None:
        self.model, self._tasks = surrogate.model, surrogate.data.tasks
        self.limits = surrogate.transform.limits(limits)
        """(2, T) as targets."""
        self._has_low, self._has_high = map(np.any, np.isfinite(self.limits))
        low, high = self.limits.clip(-FAR, FAR)
        self._limits = surrogate.data.space.tensor(np.stack([low, high.clip(low + MIN_BAND)]))

    def log_probability(self, where: Where) -> Tensor:
        at = self.model.at(where)
        low, high = (self._limits_at(where) - at.mean) / at.sd
        logs: Tensor
        if self._has_low and self._has_high:
            logs = log_prob_normal_in(low, high)
        else:
            logs = log_ndtr(-low if self._has_low else high)
        return logs

    def keeps(self, points: Tensor, fantasies: Tensor) -> Tensor:
        low, high = self._limits_at(points).unbind()
        return (fantasies >= low) & (fantasies <= high)

    def _limits_at(self, where: Where) -> Tensor:
        return self._limits if self._tasks.count == 1 else self._limits[:, self._tasks.of(where)]


class Success:
    """That a point lies outside the regions where trials fail. Failures at random don't count."""

    def __init__(self, training: Training, failures: Rows) -> None:
        self.model, lost = train_classifier(training, failures)
        share = lost.sum() / (len(lost) + SPARED)
        is_bold = training.data.turn < BOLD_SHARE and share < MAX_LOST_IF_BOLD
        least = BOLD_CHANCE if is_bold else np.interp(share, LOST_SHARES, LEAST_CHANCES)
        self._least_margin = float(ndtri(least))

    def chance(self, where: Where) -> Tensor:
        chances: Tensor = ndtr(self._margins(where))
        return chances

    def log_probability(self, where: Where) -> Tensor:
        """Under the least chance it falls far faster. A model of the results promises most where
        it has none, so a large gain at a tiny chance would otherwise win every time."""
        margins = self._margins(where)
        logs: Tensor = log_ndtr(margins)
        return logs - INFEASIBILITY_COST * (self._least_margin - margins).clamp_min(0).square()

    def add_pending(self, points: Tensor) -> Tensor:
        """(m,) which of (m, d) points are safe. The others are taken to lie on the border at best,
        so that a batch closes in on it in steps, and does not stake everything on one guess."""
        at, is_safe = self.model.at(points), self._margins(points) > SAFE_MARGIN
        if not is_safe.all():
            guesses, noises = at.mean[~is_safe, None].clamp_max(0), at.variance[~is_safe, None]
            self.model = self.model.condition_on_observations(points[~is_safe], guesses, noises)
        return is_safe

    def _margins(self, where: Where) -> Tensor:
        at = self.model.at(where)
        return at.mean / (at.variance + self.model.noise).sqrt()
