"""Lets the results choose how a Gaussian process reads them: the warp, the outliers, the noise.

Each depends on the hyperparameters and on the others, so they take turns. What was chosen is
stored, and is looked at again at a refit or after a surprise.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace

import numpy as np
from scipy.special import log_ndtr
from torch import Tensor

from nextbest.optimize.arrays import Flags, Points, Rows, Values
from nextbest.optimize.contract import ModelState
from nextbest.optimize.models.base import Training, on_host
from nextbest.optimize.models.exact_gp import ExactGP, PriorMean
from nextbest.optimize.models.fit import (
    MAX_FITTED,
    Fitter,
    Observations,
    Trained,
    is_due,
    with_refit_due,
    without_calibration,
)
from nextbest.optimize.models.noise import NoisyRegion
from nextbest.optimize.models.outliers import (
    MAX_SUSPECTS,
    MIN_RESULTS,
    Case,
    Verdict,
    confirmed,
    is_surprising,
)
from nextbest.optimize.models.transfer import SourceModel
from nextbest.optimize.models.transforms import TaskScale
from nextbest.optimize.models.warp import MAX_ERROR, STRAIGHT, USUAL, Warp

HEAD_START = 3.0
"""Of the usual warp, in log likelihood."""
PRICE_OF_RANKS = 6.0
"""Likewise. Normal scores are shaped by the very results that they are judged on."""
PRICE_OF_CHANGE = 2.0
MIN_RANKED = 10
GAIN_OF_A_FIT = 6.0
"""What a fit may add to the log evidence of a rival."""
MAX_REVIEWS = 2
CONTESTS_PER_DOUBLING = 4
"""How often other accounts of the outliers get fits of their own."""
LENIENCY = 1.5
"""In log evidence, for each of a rival's outliers: its hyperparameters have yet to be fitted."""


@dataclass(frozen=True)
class Fit:
    errors: Values
    """For each result: as an outlier, how far it lies above the mean; otherwise 0."""
    region: NoisyRegion | None
    """Its sd is one of the scale's deviations."""
    trained: Trained
    warp: Warp
    """Of the results that are no outliers."""
    prior_mean: PriorMean | None = None


class Selection:
    """For one metric and one request."""

    def __init__(
        self,
        training: Training,
        column: int,
        scale: TaskScale,
        fitter: Fitter,
        source: SourceModel | None,
        stored: ModelState,
    ) -> None:
        self._training, self._column, self._scale = training, column, scale
        self._fitter, self._source, self._stored = fitter, source, stored
        self._data = data = training.data
        # Means over tasks, and bounds, need more of a result than its rank.
        self._may_rank = column < data.problem.objectives and not data.problem.predicts_best
        self._is_immune = np.isin(data.results, stored.get("confirmed", []))
        # Trials finish in any order, so those that were pending are new too.
        self._is_new = data.results >= stored.get("rows", len(data.history.points))
        self._is_new |= np.isin(data.results, stored.get("pending", []))

    def run(self) -> tuple[Fit, ModelState]:
        data, fit = self._data, self._likeliest()
        return fit, fit.trained.state | {
            "outliers": data.results[fit.errors != 0].tolist(),
            "errors": fit.errors[fit.errors != 0].tolist(),
            "confirmed": data.results[self._is_immune].tolist(),
            "region": fit.region and asdict(fit.region),
            "rows": len(data.history.points),
            "pending": data.pending[-MAX_SUSPECTS:].tolist(),
        }

    def _likeliest(self) -> Fit:
        data, stored = self._data, self._stored
        by_row = np.zeros(len(data.history.points))
        by_row[stored.get("outliers", [])] = stored.get("errors", [])
        errors, results = by_row[data.results], len(data.results)
        region = NoisyRegion(**stored["region"]) if stored.get("region") else None
        fit = self._fit(errors, region, stored or None, is_trusted=(errors == 0) & ~self._is_new)
        trained, noisy = fit.trained, data.problem.noisy
        is_refitted = trained.state["results"] != stored.get("results")
        is_new = self._is_new[data.results.searchsorted(trained.rows)]
        # Each further task's own level and spread take up two results.
        may_have_any = (
            results >= MIN_RESULTS + 2 * (data.tasks.count - 1) and fit.warp.targets.any()
        )
        before = {"results": results - int(self._is_new.sum())} if stored else None
        # Among many results, only a cold fit of the noise still hides outliers.
        has_rivals = results <= MAX_FITTED or (noisy and not stored)
        has_rivals &= is_due(before, results, CONTESTS_PER_DOUBLING)
        if may_have_any and (
            is_refitted
            or has_rivals
            or is_surprising(ExactGP(trained.factor, trained.targets), is_new, noisy)
        ):
            fit, loss = self._reviewed(fit, is_refitted)
            fit = self._against_rivals(fit, loss) if has_rivals else fit
        if (is_true := confirmed(data.groups, np.sign(fit.errors))).any():
            self._is_immune |= is_true
            return self._fit(fit.errors * ~is_true, fit.region, None)
        has_new_replicates = data.has_replicates and self._is_new.any()
        return self._restored(fit) if has_new_replicates else fit

    def _reviewed(self, fit: Fit, has_seen_new: bool) -> tuple[Fit, float]:
        """With its loss. The hyperparameters are fitted again if they have seen what changes."""
        for _ in range(MAX_REVIEWS):
            verdict = self._verdict(fit)
            has_changed = (verdict.errors == 0) != (fit.errors == 0)
            state = fit.trained.state
            loss = verdict.loss + self._fitter.prior_loss(state)
            loss += PRICE_OF_RANKS * fit.warp.rank_share + (fit.region.price if fit.region else 0)
            if not has_changed.any():
                return replace(fit, errors=verdict.errors), loss
            if not (has_seen_new or has_changed[~self._is_new].any()):
                return self._fit(verdict.errors, fit.region, state), loss
            fit = self._fit(verdict.errors, fit.region, with_refit_due(state))
        return fit, loss

    def _against_rivals(self, fit: Fit, loss: float) -> Fit:
        """Noise, a rough kernel or a warp can each be fitted to outliers, and then hide them. And
        outliers can pass for a noisy region, or the reverse. So each account gets its own fit."""
        contest = [(fit, loss)]
        if self._data.problem.noisy and self._source is None:
            none = np.zeros(len(fit.errors))
            everything = fit
            if fit.errors.any():
                everything = self._fit(none, fit.region, self._fitter.unfitted(len(none)))
            if region := self._noisy_region(everything):
                rival = self._fit(none, region, None)
                # A first guess at the region makes the predictions better, and so the next guess.
                if region := self._noisy_region(rival):
                    rival = self._fit(none, region, with_refit_due(rival.trained.state))
                    contest.append(self._reviewed(rival, True))
        unfitted = self._fitter.unfitted(int(np.count_nonzero(fit.errors == 0)))
        guess = self._verdict(self._fit(fit.errors, None, unfitted), LENIENCY)
        is_promising = guess.errors[fit.errors == 0].any() and guess.loss < loss + GAIN_OF_A_FIT
        if fit.region or is_promising:
            rival = self._fit(guess.errors, None, with_refit_due(unfitted))
            rival, its_loss = self._reviewed(rival, True)
            if fit.region or rival.errors.any():
                contest.append((rival, its_loss))
        return self._restored(min(contest, key=lambda each: each[1])[0])

    def _noisy_region(self, fit: Fit) -> NoisyRegion | None:
        trained, factor = fit.trained, fit.trained.factor
        misses, variances = map(on_host, ExactGP(factor, trained.targets).leave_one_out())
        variances = (variances - on_host(factor.told_noise)).clip(factor.noise)
        levels = self._levels(trained.rows)
        region = NoisyRegion.find(self._data.space, levels, misses, variances)
        return region and replace(region, sd=fit.warp.mean_amount(region.sd))

    def _restored(self, fit: Fit) -> Fit:
        """The fitter has one kernel and one factor, which later fits have changed."""
        return self._fit(fit.errors, fit.region, fit.trained.state)

    def _verdict(self, fit: Fit, leniency: float = 0.0) -> Verdict:
        """On all results. Those that the factor has no room for stay as they are."""
        data, trained = self._data, fit.trained
        suspects = np.flatnonzero(fit.errors)[-MAX_SUSPECTS:]
        places = np.append(data.results.searchsorted(trained.rows), suspects)
        targets = fit.warp.targets_of(self._scale.deviations[places]).clip(-MAX_ERROR, MAX_ERROR)
        means = np.zeros(len(places))
        if fit.prior_mean:
            means = on_host(fit.prior_mean(self._settings(data.results[places])))
        given = fit.warp, targets, means, self._is_immune[places]
        verdict = Case(trained.factor, data.points(data.results[suspects]), *given).review(leniency)
        errors = fit.errors.copy()
        # An exact result cannot be run again, so one that looks too good has to be believed. It is
        # suspected all the same, or the results around it would take the blame.
        errors[places] = verdict.errors if data.problem.noisy else verdict.errors.clip(max=0)
        return Verdict(errors, verdict.loss)

    def _fit(
        self,
        errors: Values,
        region: NoisyRegion | None,
        state: ModelState | None,
        is_trusted: Flags | None = None,
    ) -> Fit:
        """Without the outliers. A spoilt replicate must not pass for a sign of noise."""
        data, training, is_in = self._data, self._training, errors == 0
        rows, values = data.results[is_in], self._scale.deviations[is_in]
        if region:
            told = self._scale.errors(data.told_errors(self._column))[is_in]
            sds = np.hypot(told, region.sd * region.holds(data.space, self._levels(rows)))
        else:
            trusted = is_in if is_trusted is None else is_trusted
            sds = self._scale.errors(data.errors(self._column, trusted))[is_in]

        def train(warp: Warp, state: ModelState | None, means: Values | None = None) -> Trained:
            targets = warp.targets if means is None else warp.targets - means
            favours_best = means is None and training.favours_best(self._column)
            given = data.history.points, rows, targets, warp.variances(sds), favours_best
            return self._fitter.train(
                Observations(*given, training.precious(rows)), state, training
            )

        if self._source is None:
            allowed = training.may_sharpen, self._may_rank and len(rows) >= MIN_RANKED
            return Fit(errors, region, *_under_likeliest(train, values, rows, state, *allowed))
        kernel = self._fitter.kernel.inner if training.problem.tasks else self._fitter.kernel
        settings = self._settings(rows)
        warp, prior_mean = self._source.prior_for(values, settings, kernel)
        return Fit(
            errors, region, train(warp, state, on_host(prior_mean(settings))), warp, prior_mean
        )

    def _levels(self, rows: Rows) -> Points:
        return self._data.history.points[np.ix_(rows, self._data.space.free)]

    def _settings(self, rows: Rows) -> Tensor:
        return self._data.tasks.split(self._data.points(rows))[0]


def _under_likeliest(
    train: Callable[[Warp, ModelState | None], Trained],
    values: Values,
    rows: Rows,
    state: ModelState | None,
    may_sharpen: bool,
    may_rank: bool,
) -> tuple[Trained, Warp]:
    """The warp under which the better results are predicted best. The state names its own.

    Rivals are judged at each refit, under its hyperparameters, which costs next to nothing. That
    shows a gain of orders of magnitude, but not that a straight scale would make the function a
    simple one. So now and then the straight warp gets a fit of its own.
    """
    chosen = kept = Warp(values, *(state or {}).get("warp", ()))
    trained = train(kept, state)
    is_refitted = trained.state["results"] != (state or {}).get("results")
    if is_refitted and kept.targets.any() and (rivals := kept.rivals(may_sharpen, may_rank)):
        scores = _scores([kept, *rivals], trained, rows)
        # Another strength takes a cold fit, which a narrow lead is not worth.
        scores[1:] -= [PRICE_OF_CHANGE * (each.strength != kept.strength) for each in rivals]
        straight = next((each for each in rivals if each.strength == STRAIGHT), None)
        if (chosen := [kept, *rivals][int(scores.argmax())]) is not kept:
            # Among blends, the hyperparameters can follow at their next refit, unless they are new.
            fitted = without_calibration(trained.state) if state else with_refit_due(trained.state)
            trained = train(chosen, fitted if chosen.strength == kept.strength else None)
        elif straight and is_due(state, trained.state["results"]):
            tried = train(straight, with_refit_due(trained.state))
            if _scores([straight], tried, rows)[0] > scores[0]:
                chosen, trained = straight, tried
            else:
                trained = train(kept, trained.state)
    shape = [chosen.strength, chosen.rank_share]
    return trained._replace(state=trained.state | {"warp": shape}), chosen


def _scores(warps: list[Warp], trained: Trained, rows: Rows) -> Values:
    """Log likelihoods of the results, each as it is predicted from all the others.

    From the earlier ones alone, a search's late results are foreseen too vaguely. Ranks, which
    stretch just those, would then win on smooth functions too.
    Of the worse half, only that they are worse has to be foreseen. Otherwise a flat function with
    an exact cliff would win.
    """
    held, factor = rows.searchsorted(trained.rows), trained.factor
    targets = np.stack([each.targets[held] for each in warps], 1)
    slopes = np.stack([each.log_slopes[held] for each in warps], 1)
    precision = on_host(factor.precision(len(held)))
    sds = precision.diagonal()[:, None] ** -0.5
    misses = precision @ targets * sds
    sizes = np.sqrt(np.square(misses).mean(0)).clip(1e-100)
    sds = sds * sizes
    misses, shortfalls = misses / sizes, warps[0].shortfalls[held]
    middle = np.argsort(shortfalls, kind="stable")[len(held) // 2]
    densities = slopes - np.log(sds) - np.square(misses) / 2
    chances = log_ndtr(misses + (targets[middle] - targets) / sds)
    scores: Values = np.where((shortfalls < shortfalls[middle])[:, None], densities, chances).sum(0)
    priors = (HEAD_START * (w.strength == USUAL) - PRICE_OF_RANKS * w.rank_share for w in warps)
    scores += np.fromiter(priors, float)
    return scores
