"""A Gaussian process classifier, by expectation propagation.

A trial runs where a smooth function is positive. Only its signs are seen, so a result and a failure
close together pin the border down without making the function rough, and the border is carried on
to where nothing has been tried. Each trial becomes a *site*: a pseudo-result with a variance of its
own. An exact process is fitted to those, and conditioned on them.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, lapack
from scipy.special import log_ndtr

from nextbest.optimize.arrays import Flags, Rows, Values
from nextbest.optimize.budget import within
from nextbest.optimize.contract import ModelState
from nextbest.optimize.models.base import Training, on_host
from nextbest.optimize.models.exact_gp import ExactGP
from nextbest.optimize.models.fit import (
    Fitter,
    Observations,
    choose_rows,
    last_refit,
    with_refit_due,
)
from nextbest.optimize.models.gp import study_kernel

NAME = "classifier"
MAX_TRIALS = 256
COLD_FITS = 3
"""Sites and hyperparameters depend on each other. Later, they take turns from ask to ask."""
MAX_SWEEPS, WORK_PER_NEW_TRIAL = 30, 2**22
"""A sweep's work is the cube of the count of trials."""
DAMPING, TOLERANCE = 0.5, 0.01
MIN_PRECISION, MAX_SHRINKAGE = 1e-3, 0.999
MISHAPS, MISHAPS_IN = 1.0, 6.0
"""The prior of the rate at which trials fail wherever they are: so many, in so many trials."""


@dataclass(frozen=True)
class Sites:
    """Of n trials."""

    rows: Rows
    signs: Values
    """1 for a result, and -1 for a failure."""
    may_be_mishap: Flags
    natural: Values
    """(2, n) each pseudo-result times its precision, and that precision."""

    def __getitem__(self, places: Rows) -> "Sites":
        return Sites(*(field[..., places] for field in vars(self).values()))

    @property
    def moments(self) -> tuple[Values, Values]:
        """The pseudo-results, and their variances."""
        return self.natural[0] / self.natural[1], 1 / self.natural[1]

    def propagate(self, covariance: Values, sweeps: int) -> tuple[Values, Values]:
        """Updates all sites at once until they settle. Gives their (n, n) Cholesky factor, and the
        (n,) chances that a trial has failed because of where it lies."""
        has_failed, rate, before = self.signs < 0, MISHAPS / MISHAPS_IN, np.zeros(len(self.rows))
        successes = np.count_nonzero(~has_failed)
        for sweep in range(sweeps + 1):
            targets, noises = self.moments
            lower = cholesky(covariance + np.diag(noises), lower=True)
            means, variances = _left_out(lower, targets, noises)
            sds = np.sqrt(variances)
            margins = self.signs * means / sds
            logs = log_ndtr(margins)
            rates = rate * (self.may_be_mishap & has_failed)
            with np.errstate(divide="ignore"):
                evidence = np.logaddexp(np.log(rates), np.log1p(-rates) + logs)
            lost: Values = has_failed * np.exp(logs - evidence)
            mishaps = (has_failed - lost).sum()
            rate = (mishaps + MISHAPS) / (mishaps + successes + MISHAPS_IN)
            if sweep == sweeps or abs(np.exp(logs) - before).max() < TOLERANCE:
                break
            before = np.exp(logs)
            # By so many sds a sign moves the mean, and it takes such a share from the variance.
            pulls = (1 - rates) * np.exp(-(margins**2) / 2 - evidence) / math.sqrt(2 * math.pi)
            shrinkages = (pulls * (margins + pulls)).clip(0, MAX_SHRINKAGE)
            precisions = (shrinkages / (1 - shrinkages) / variances).clip(MIN_PRECISION)
            weighted = means * precisions + self.signs * pulls * sds * (precisions + 1 / variances)
            self.natural[:] += DAMPING * (np.stack([weighted, precisions]) - self.natural)
        return lower, lost


def train_classifier(training: Training, failures: Rows) -> tuple[ExactGP, Values]:
    """The process, and for each of the search's trials that it holds, the chance that it was lost
    to a region that fails."""
    data, state = training.data, training.stored.get(NAME)
    trials = np.union1d(data.results, failures)
    sites = _sites_of(training, trials, failures, state)
    fitter = training.cached(NAME, lambda: Fitter(data.space, study_kernel(data)))
    # The fitter would count only the trials that it is given.
    is_due = state is not None and last_refit(state["trials"]) != last_refit(len(trials))
    new = len(trials) - (state["trials"] if state else 0)
    sweeps = within(new * WORK_PER_NEW_TRIAL // len(sites.rows) ** 3, 1, MAX_SWEEPS)
    for _ in range(1 if state else COLD_FITS):
        seen = Observations(data.history.points, sites.rows, *sites.moments, favours_best=False)
        trained = fitter.train(seen, with_refit_due(state) if state and is_due else state, training)
        state, factor, is_due = trained.state, trained.factor, True
        sites = sites[sites.rows.searchsorted(trained.rows)]
        covariance = on_host(factor.lower @ factor.lower.T - factor.told_noise.diag())
        lower, lost = sites.propagate(covariance, sweeps)
        # The fitter keeps the factor, so that the next ask needs the kernel for new trials only.
        targets, *settled = map(data.space.tensor, (*sites.moments, lower))
        factor.adopt(*settled)
    kept = {"rows": _signed(sites).tolist(), "sites": sites.natural.tolist()}
    training.state[NAME] = trained.state | kept | {"trials": len(trials)}
    return ExactGP(factor, targets), lost[data.history.searched[sites.rows]]


def _sites_of(training: Training, trials: Rows, failures: Rows, state: ModelState | None) -> Sites:
    """As the last ask left them. A new one starts as its sign, with a variance of 1."""
    data = training.data
    rows = trials[choose_rows(np.zeros(len(trials)), MAX_TRIALS, favours_best=False)]
    signs = np.where(np.isin(rows, failures), -1.0, 1.0)
    sites = Sites(rows, signs, ~np.isin(rows, data.infeasible), np.stack([signs, abs(signs)]))
    if state:
        _, now, then = np.intersect1d(_signed(sites), state["rows"], return_indices=True)
        sites.natural[:, now] = np.array(state["sites"])[:, then]
    return sites


def _signed(sites: Sites) -> Rows:
    """A result may come to count as a failure, and its site is then of no use."""
    return np.where(sites.signs > 0, sites.rows, ~sites.rows)


def _left_out(lower: Values, targets: Values, noises: Values) -> tuple[Values, Values]:
    """The function's mean and variance at each point, from the other points' targets."""
    root = lapack.dtrtri(lower, lower=True)[0]
    precisions = np.square(root).sum(0)
    means = targets - root.T @ (root @ targets) / precisions
    return means, (1 / precisions - noises).clip(1e-12)
