"""An objective that is the sum of its parts. See `nextbest.optimize.parts`."""

import math
import time
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.acquisition.scorer import Scored, Scorer
from nextbest.optimize.arrays import Rows, Values
from nextbest.optimize.beliefs.base import Beliefs, Misfit, rounded
from nextbest.optimize.beliefs.warm_start import WarmStarted
from nextbest.optimize.contract import Objection, Prediction, Problem
from nextbest.optimize.defaults import default_name, default_options
from nextbest.optimize.evidence import Evidence
from nextbest.optimize.parts.ascent import LevelOptions
from nextbest.optimize.parts.basis import MAX_UNORDERED, Basis
from nextbest.optimize.parts.fitting import Fitter, sample_of
from nextbest.optimize.parts.local import Hyperparameters, Sample
from nextbest.optimize.parts.neighbourhoods import Neighbourhoods
from nextbest.optimize.parts.records import FEW_AXES, UsableParts, row_limit
from nextbest.optimize.parts.scorer import DrawScorer
from nextbest.optimize.parts.search import PeakSearch
from nextbest.optimize.parts.tables import Posterior
from nextbest.optimize.parts.total import Results, Total
from nextbest.optimize.search.context import Context
from nextbest.optimize.surrogates.calibration import Calibration, LeftOut
from nextbest.optimize.surrogates.surrogate import choose_rows, is_due, last_refit

MIN_AGREEMENT, MIN_RESULTS_TO_JUDGE = 0.78, 8
"""An earlier study that agrees less than this, after so many results, is set aside. Parts start
from the earlier ones, so even an unrelated network comes to about 0.7."""
MAX_RESULTS_TO_START_OVER = 32
"""With more results of its own, a study no longer starts from the earlier study's best point."""
MIN_COHERENCE = 0.05
FOLDS, CALIBRATIONS_PER_DOUBLING = 8, 2
MAX_JUDGED = 1024
"""Of noisy results, the best so many may be recommended."""


class Structure:
    """What follows from the problem alone."""

    def __init__(self, beliefs: Beliefs) -> None:
        self.basis = Basis(beliefs.problem.axes, beliefs.space)
        self.neighbourhoods = Neighbourhoods(beliefs.problem.edges, self.basis)
        self.options = LevelOptions(beliefs.problem, self.basis)
        self.nbytes = self.neighbourhoods.nbytes + self.options.nbytes


class SumOfParts(WarmStarted):
    """Until the parts prove to depend on their neighbourhoods, `total` is None and the model of
    the whole objective answers."""

    @staticmethod
    def objection(problem: Problem, evidence: Evidence) -> Objection | None:
        """Why the parts that were told can't be modelled, if they can't."""
        if problem.tasks or problem.permutations:
            return "tasks" if problem.tasks else "permutations"
        options, free = problem.options, [axis for axis in problem.axes if axis.size > 1]
        name = default_name(problem.axes)
        usual = default_options(name, problem.axes, permutations=False, tasks=0, warm=False)
        is_default = (options.name, options.kernel) == (name, usual.kernel)
        is_default &= options.acquisition in (usual.acquisition, "thompson")
        # A few features of an axis can't tell very many labels apart, or find a fine optimum.
        labels = sum(not axis.ordered and axis.size > MAX_UNORDERED + 1 for axis in free)
        too_fine = len(free) <= FEW_AXES and any(axis.continuous for axis in free)
        if not is_default:
            return "algorithm"
        if too_fine or 2 * labels > len(free):
            return "continuous" if too_fine else "labels"
        return "unexplained" if UsableParts.of(problem, evidence) is None else None

    def scorer(self) -> Scorer:
        if self.total is None:
            return super().scorer()
        evidence = self.evidence
        step, pending = len(evidence.searched), len(evidence.pending)
        return DrawScorer(self.total, self.risks, step, pending, len(evidence.eligible) > 0)

    def search(self, context: Context) -> Scored:
        if self.total is None:
            return super().search(context)
        if self._earlier_best is not None and context.step == len(self.evidence.searched):
            repaired = context.tried.region.repair(context.elite[:1], context.rng)
            # By the history, since a noisy study counts nothing as tried, and once is enough.
            everything = np.arange(len(self.evidence.history.points))
            is_new = not len(self.evidence.rows_at(self.space.to_point(repaired[0]), everything))
            if is_new and not context.tried.contains(repaired):
                return context.score(repaired)
        return PeakSearch(context, self._structure.options, self.problem)()

    def elite(self, count: int) -> Tensor:
        if self.total is None:
            return super().elite(count)
        rows = self._best_rows(count) if self.evidence.is_noisy else self.evidence.best_rows(count)
        points = self.evidence.history.points[rows]
        if self._earlier_best is not None:
            points = np.vstack([self._earlier_best, points])[:count]
        return self.space.from_rows(points)

    def predict_first(self, points: Tensor) -> list[Prediction]:
        if self.total is None:
            return super().predict_first(points)
        wide, total = self._structure.basis.widen(points), self.total
        means, variances = total.means(wide).cpu().numpy(), total.variances(wide).cpu().numpy()
        sds = self.calibration.sds(variances, total.noise, self.evidence.is_open(points))
        if not np.isfinite([means, sds]).all():
            raise FloatingPointError("The prediction is not finite.")
        return self.in_units(means, sds)

    @property
    def learns_from_earlier(self) -> bool:
        return super().learns_from_earlier if self.trained is None else self.trained[0].earlier > 0

    def in_units(self, means: Values, sds: Values) -> list[Prediction]:
        """From the scale of `total`."""
        with np.errstate(over="ignore"):
            moments = np.ldexp([means + self.top, sds], self.told.now.total_exponent)
        return list(map(Prediction, *np.nan_to_num(moments).tolist()))

    def misfit(self, column: int) -> Misfit:
        if column or self.total is None:
            return super().misfit(column)
        results, noise = self.total.results, self.total.noise**0.5
        spread = float(results.totals.std()) or 1.0
        residuals = self.total.residuals().cpu().numpy() / spread
        sizes = self.in_units(np.zeros(2), np.array([noise, self.calibration.least_error]))
        return Misfit(results.rows, residuals, sizes[0].sd, noise / spread, sizes[1].sd)

    @cached_property
    def left_out(self) -> LeftOut:
        """A fold at a time. No closed form covers the parts' processes, the tables made of them
        and the correction of those."""
        assert self.trained is not None
        assert self.total is not None
        (sample, fitted), results, anchor = self.trained, self.total.results, self.total.anchor
        folds = torch.arange(len(results.rows), device=anchor.device) % FOLDS
        means, variances = torch.zeros_like(results.totals), torch.zeros_like(results.totals)
        for held_out in (folds == fold for fold in range(min(FOLDS, len(folds)))):
            total, kept = self.total, ~held_out[results.has_parts]
            if kept.sum() > 1:
                given = sample.keeping(kept), fitted, self._structure.basis, anchor, self.told.slope
                total = Total(Posterior.of(*given), anchor, results.keeping(~held_out))
            points = results.points[held_out]
            means[held_out] = total.means(points)
            variances[held_out] = total.variances(points) + total.noise
        moments = results.totals, means, (variances + results.told_noise).sqrt()
        return LeftOut(results.rows, *(each.cpu().numpy() for each in moments))

    @cached_property
    def calibration(self) -> Calibration:
        """Renewed seldom, as it costs as much as a fit. It is stored in the objective's units."""
        exponent, results = self.told.now.total_exponent, len(self.evidence.results)
        state = self.stored.get("parts calibration")
        if state is None or is_due(state, results, CALIBRATIONS_PER_DOUBLING):
            fresh = Calibration.of(self.left_out).scaled(exponent)
            state = {"results": results, "calibration": vars(fresh)}
        self.state["parts calibration"] = state
        return Calibration(**state["calibration"]).scaled(-exponent)

    @cached_property
    def _structure(self) -> Structure:
        return self.components.cached("parts", lambda: Structure(self))

    @cached_property
    def told(self) -> UsableParts:
        told = UsableParts.of(self.problem, self.evidence)
        assert told is not None, "there is no `objection`"
        return told

    @cached_property
    def top(self) -> float:
        """The highest result, on the scale of `total`, which counts from there."""
        return math.ldexp(self.evidence.values().max(), -self.told.now.total_exponent)

    @cached_property
    def _best_point(self) -> Rows:
        best: Rows = self.evidence.history.points[self.evidence.best_rows(1)[0]].astype(np.int64)
        return best

    @cached_property
    def _earlier_best(self) -> Rows | None:
        """The earlier study's best point, which this model starts from if it takes over early."""
        earlier, evidence = self.problem.earlier, self.evidence
        has_begun = "parts" in self.stored and np.isin(evidence.searched, evidence.results).any()
        is_late = has_begun or len(evidence.results) > MAX_RESULTS_TO_START_OVER
        if earlier is None or not len(earlier.values) or is_late:
            return None
        levels = earlier.points[earlier.values.argmax()]
        return np.where(levels < 0, self._best_point, levels)

    @cached_property
    def total(self) -> Total | None:
        if self.trained is None:
            return None
        evidence, told, space = self.evidence, self.told, self.space
        anchor = space.tensor(
            self._best_point if self._earlier_best is None else self._earlier_best
        )
        coherence = min(max(told.now.coherence, MIN_COHERENCE), 1)
        parts = Posterior.of(*self.trained, self._structure.basis, anchor, told.slope)

        values, exponent = evidence.values(), told.now.total_exponent
        has_parts = np.isin(evidence.results, told.now.rows)
        bare = np.flatnonzero(~has_parts)
        bare = bare[choose_rows(values[bare], row_limit(space.width), not self.problem.noisy)]
        chosen = np.union1d(np.flatnonzero(has_parts), bare)
        errors = evidence.errors()[chosen].clip(max=abs(values).max())
        results = Results(
            rows=evidence.results[chosen],
            points=space.tensor(evidence.history.points[evidence.results[chosen]].astype(np.int64)),
            totals=space.tensor(np.ldexp(values[chosen], -exponent) - self.top),
            told_noise=space.tensor(np.square(np.ldexp(errors, -exponent))),
            has_parts=space.tensor(has_parts[chosen]),
            orphans=space.tensor(
                np.isin(np.arange(space.width), space.free) & ~told.now.present.any(0)
            ),
            add_up=told.now.adds_up(told.slope),
            coherence=coherence,
        )
        return Total(parts, anchor, results)

    @cached_property
    def trained(self) -> tuple[Sample, Hyperparameters] | None:
        """Refits if that is due, and notes the state. None if the parts are not local."""
        told, structure = self.told, self._structure
        state = self.stored.get("parts", {})

        def prepare(warm: bool) -> tuple[Sample, Fitter]:
            earlier = told.earlier if warm else None
            sample = sample_of(told.now, earlier, structure.basis, structure.neighbourhoods)
            return sample, Fitter(sample, structure.neighbourhoods, self.problem.noisy)

        warm = told.earlier is not None and state.get("warm", True)
        sample, fitter = prepare(warm)
        fitted = fitter.loaded(state["fitted"]) if state.get("fitted") else None
        results = len(self.evidence.results)
        is_stale = not state or (state["fitted"] and fitted is None)
        if is_stale or last_refit(state["results"]) != last_refit(results):
            started = time.perf_counter()
            fitted = fitter.fit(fitted) if fitter.parts_are_local() else None
            can_judge = warm and told.now.count >= MIN_RESULTS_TO_JUDGE
            if fitted and can_judge and fitted.agreement.mean() < MIN_AGREEMENT:
                sample, fitter = prepare(warm := False)
                fitted = fitter.fit(None)
            state = {"results": results, "warm": warm, "fitted": fitted and fitter.stored(fitted)}
            # As they are stored, so that the next request finds the same.
            fitted = fitted and fitter.loaded(state["fitted"])
            self.fit_seconds += time.perf_counter() - started
        self.state["parts"] = state
        return (sample, fitted) if fitted else None

    def _highest_mean(self) -> Rows:
        return super()._highest_mean() if self.total is None else self._best_rows(1)

    def _best_rows(self, count: int) -> Rows:
        """By their posterior means."""
        assert self.total is not None
        evidence = self.evidence
        rows = evidence.best_rows(MAX_JUDGED)
        means = self.total.means(self.space.tensor(evidence.history.points[rows].astype(np.int64)))
        spread = self.told.now.totals.std() or 1.0
        return evidence.best_of(rows, rounded(means.cpu().numpy() / spread), count)
