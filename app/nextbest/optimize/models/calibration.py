"""Corrects a model's standard deviations by the errors that it makes on results left out.

A model can be too sure near its results and too unsure far from them, or the other way round. Its
own variance says which of the two a point is, so errors are compared among like variances.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtr, stdtrit

from nextbest.optimize.arrays import Flags, Rows, Values

BANDWIDTH, BEYOND = 0.3, 1.0
"""In the logarithm of the standard deviation."""
KNOTS = 12
PRIOR_WEIGHT = 1.0
"""As how many errors it counts that the model is right about itself."""
FLATTERY = 1.3
"""Fresh errors are so much larger, since the hyperparameters have seen the result left out."""
CROWDING = 1.15
"""And so much again where the model knows most: a search crowds in where it predicts well."""


@dataclass(frozen=True)
class LeaveOneOut:
    """Each result that a model holds, oldest first, as the others predict it. Noise included."""

    rows: Rows
    targets: Values
    means: Values
    sds: Values


@dataclass(frozen=True)
class Calibration:
    """Lists, as it is stored with the hyperparameters."""

    log_sds: list[float]
    sizes: list[float]
    """The root mean square of fresh errors, over the model's own sd."""
    factors: list[float]
    """The same, widened for the doubt about it."""
    log_least_error: float
    """Of the root mean square where the model knows most. Any noise is no larger."""

    @classmethod
    def of(cls, checks: LeaveOneOut, flattery: float = 1.0) -> Self:
        """`flattery` is the model's own, beyond the usual."""
        logs = np.log(checks.sds)
        squares = np.square(flattery * (checks.targets - checks.means) / checks.sds)
        if not np.isfinite([logs, squares]).all():
            raise FloatingPointError("The posterior is not finite.")
        knots = np.linspace(logs.min(), logs.max(), KNOTS)
        weights = np.exp(-np.square((knots[:, None] - logs) / BANDWIDTH) / 2)
        counts = weights.sum(1) + PRIOR_WEIGHT
        sizes = (
            FLATTERY
            * np.geomspace(CROWDING, 1, KNOTS)
            * np.sqrt((weights @ squares + PRIOR_WEIGHT) / counts)
        )
        # By Student's t, as few errors tell their size only roughly.
        factors = sizes * stdtrit(counts + 1, ndtr(2)) / 2
        # Small errors near the results say nothing for places far less known than any of those.
        sizes, factors = (np.append(own, max(own[-1], FLATTERY)) for own in (sizes, factors))
        best_known = logs <= np.median(logs)
        least = FLATTERY * np.square(checks.targets - checks.means)[best_known].mean() ** 0.5
        knots = np.append(knots, knots[-1] + BEYOND)
        return cls(knots.tolist(), sizes.tolist(), factors.tolist(), math.log(max(least, 1e-300)))

    def scaled(self, log_factor: float) -> Self:
        """For a scale that is so many times as large."""
        log_sds = [log + log_factor for log in self.log_sds]
        return replace(self, log_sds=log_sds, log_least_error=self.log_least_error + log_factor)

    def at(self, variances: Values) -> Values:
        """The factors for standard deviations, given the model's variances of a result."""
        factors: Values = np.interp(np.log(variances) / 2, self.log_sds, self.factors)
        return factors

    def sds(self, variances: Values, noise: float, is_open: Flags | bool) -> Values:
        """From those of the true values, and the variance that the model leaves unexplained.

        Where `is_open`, that may be no noise but detail of the function, and so adds to the doubt.
        """
        return self.at(variances + noise) * np.sqrt(variances + noise * is_open)

    def typical_errors(self, variances: Values, noise: float, is_open: bool) -> Values:
        """The same, without the margin that keeps 95% within two."""
        sizes = np.interp(np.log(variances + noise) / 2, self.log_sds, self.sizes)
        errors: Values = sizes * np.sqrt(variances + noise * is_open)
        return errors
