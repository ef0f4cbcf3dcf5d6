"""What every kind of study's models have in common."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from torch import Tensor

from nextbest.optimize.acquisition.feasibility import InfeasibilityRisk
from nextbest.optimize.acquisition.risk import BoundRisk, FailureRisk, Risk
from nextbest.optimize.acquisition.scorer import RESOLUTION, Scored, Scorer
from nextbest.optimize.arrays import Flags, Rows, Values
from nextbest.optimize.components import Components
from nextbest.optimize.contract import ModelState, Prediction, Predictions, Recommendation
from nextbest.optimize.evidence import Evidence
from nextbest.optimize.search.context import Context
from nextbest.optimize.surrogates.fitting import EXPECTED_NOISE
from nextbest.optimize.surrogates.kernel import SpaceKernel
from nextbest.optimize.surrogates.selection import train_under_likeliest
from nextbest.optimize.surrogates.surrogate import Observations, Surrogate, Trained
from nextbest.optimize.surrogates.transform import USUAL, OutcomeTransform

SUCCESS_NOISE = 0.5
"""Unlike results, failures are often down to chance. A few together mustn't close off a region."""

MAX_UNMODELLED = 256
"""Of the results that the model has no room for, the best so many may be recommended."""

FULL_METRICS = 4
"""Any more metrics with bounds share the work that so many models may take."""


def rounded(means: Values) -> Values:
    """Standardised means, with those tied that differ by arithmetic alone."""
    if not np.isfinite(means).all():
        raise FloatingPointError("The posterior mean is not finite.")
    return np.round(means / RESOLUTION) * RESOLUTION


@dataclass(frozen=True)
class Misfit:
    """What a model leaves of the results that it holds."""

    rows: Rows
    residuals: Values
    """In standard deviations of the results."""
    noise: float
    """Their sd as it is fitted, in the column's units."""
    noise_share: float
    """The same, in standard deviations of the results."""
    most_noise: float
    """The sd that the noise could have, were all that it fails to predict noise."""
    is_sharpened: bool = False
    """Its transform spends its precision on the best results."""


@dataclass(frozen=True)
class Metric:
    """The model of one column of the history's values."""

    trained: Trained
    transform: OutcomeTransform
    sign: float = 1.0
    """It models the values times this, so that the transform's tail lies on the unwanted side."""

    def predict(self, points: Tensor, is_open: Flags | bool = False) -> list[Prediction]:
        """For `is_open`, see `Calibration.sds`."""
        trained, at = self.trained, self.trained.process.before_pending(points)
        means, variances = at.mean.cpu().numpy(), at.variance.cpu().numpy()
        sds = trained.calibration.sds(variances, trained.noise, is_open)
        return self.in_units(*self.transform.plain_moments(means, sds))

    def in_units(self, means: Values, sds: Values) -> list[Prediction]:
        """From the transform's plain values."""
        turned = self.transform.in_units(means, sds)
        return [Prediction(self.sign * each.mean, each.sd) for each in turned]

    def misfit(self) -> Misfit:
        trained, transform = self.trained, self.transform
        return Misfit(
            trained.rows,
            trained.process.residuals().cpu().numpy(),
            transform.amount(trained.noise**0.5),
            trained.noise**0.5,
            transform.amount(trained.calibration.least_error),
            transform.strength > USUAL,
        )


class Beliefs(ABC):
    """A study's models, trained on one request's evidence. It holds at least one result."""

    def __init__(
        self, components: Components, evidence: Evidence, state: ModelState | None
    ) -> None:
        self.components, self.evidence = components, evidence
        self.space, self.problem = components.space, components.problem
        # Refitting from the stored values would keep a trace of a result that has been excluded,
        # or of the belief that results are exact.
        shows_noise = self.problem.noisy or evidence.replicates_differ
        self.state: ModelState = {"excluded": evidence.excluded_digest, "noisy": shows_noise}
        self.stored = state if state and state.items() >= self.state.items() else {}
        self.fit_seconds = 0.0
        self._metrics: dict[int, Metric] = {}

    @abstractmethod
    def scorer(self) -> Scorer: ...

    @abstractmethod
    def recommend(self) -> list[Recommendation]:
        """What is believed best, of what keeps the rules and the bounds."""

    def elite(self, count: int) -> Tensor:
        """(count, d) different points to search from, the best first; fewer if need be."""
        return self.evidence.points(self.evidence.best_rows(count))

    def search(self, context: Context) -> Scored:
        return self.components.search(context)

    def predict(self, points: Tensor) -> list[Predictions]:
        """For each of (m, d) points, from the results alone."""
        is_open = self.evidence.is_open(points)
        others = (metric.predict(points, is_open) for metric in self.other_metrics())
        return list(zip(self.predict_first(points), *others, strict=True))

    def predict_first(self, points: Tensor) -> list[Prediction]:
        """The same for the first column only."""
        return self.metric(0).predict(points, self.evidence.is_open(points))

    def misfit(self, column: int) -> Misfit:
        return self.metric(column).misfit()

    @cached_property
    def misfits(self) -> list[Misfit]:
        return list(map(self.misfit, range(self.evidence.history.values.shape[1])))

    def other_metrics(self) -> Iterator[Metric]:
        """Of every column but the first, which a kind of study may model in a way of its own."""
        return map(self.metric, range(1, self.evidence.history.values.shape[1]))

    def kernel(self) -> SpaceKernel:
        """A new one, for any of the study's Gaussian processes."""
        return self.components.composition.kernel(self.space, self.problem.edges)

    def metric(self, column: int) -> Metric:
        if column not in self._metrics:
            self._metrics[column] = self._model(column)
        return self._metrics[column]

    @cached_property
    def failure_risks(self) -> list[FailureRisk | InfeasibilityRisk]:
        risks: list[FailureRisk | InfeasibilityRisk] = []
        failures, infeasible = self.evidence.failures, self.evidence.infeasible
        if len(infeasible) and self.space.continuous.any():
            risks.append(InfeasibilityRisk.of(self._failure_risk("allowed", infeasible).process))
            failures = np.setdiff1d(failures, infeasible)
        if len(failures):
            risks.append(self._failure_risk("success", failures))
        return risks

    @cached_property
    def risks(self) -> list[Risk]:
        """That a trial fails, and that its result breaks a bound."""
        risks: list[Risk] = [*self.failure_risks]
        for bound in self.evidence.bounds:
            metric = self.metric(bound.column)
            ends = (
                metric.transform.target(metric.sign * e) for e in (bound.at_least, bound.at_most)
            )
            risks.append(BoundRisk(metric.trained.process, *sorted(ends)))
        return risks

    def observations(self, targets: Values, told_noise: Values, favours_best: bool) -> Observations:
        """Of every result. Under noise the best are the lucky ones, and are never favoured."""
        points, rows = self.evidence.history.points, self.evidence.results
        return Observations(
            points, rows, targets, told_noise, favours_best and not self.problem.noisy
        )

    def train(
        self,
        name: str,
        seen: Observations,
        noise: float | None = None,
        kernel: Callable[[], SpaceKernel] | None = None,
        sharers: int = 1,
    ) -> Trained:
        """The process that is kept, and whose hyperparameters are stored, under `name`."""
        trained = self._surrogate(name, noise, kernel, sharers).train(seen, self.stored.get(name))
        self.state[name] = trained.state
        self.fit_seconds += trained.fit_seconds
        return trained

    def model(
        self, name: str, values: Values, errors: Values, favours_best: bool, sharers: int = 1
    ) -> Metric:
        """The same for (n,) values of the results, under the transform that suits them."""
        surrogate = self._surrogate(name, None, None, sharers)

        def train(transform: OutcomeTransform, state: ModelState | None) -> Trained:
            seen = self.observations(transform.targets, transform.variances(errors), favours_best)
            trained = surrogate.train(seen, state)
            self.fit_seconds += trained.fit_seconds
            return trained

        rows, state = self.evidence.results, self.stored.get(name)
        trained, transform = train_under_likeliest(
            train, values, rows, state, self.components.may_sharpen
        )
        self.state[name] = trained.state
        return Metric(trained, transform)

    def _surrogate(
        self, name: str, noise: float | None, kernel: Callable[[], SpaceKernel] | None, sharers: int
    ) -> Surrogate:
        def build() -> Surrogate:
            built = (kernel or self.kernel)()
            if noise is not None or self.problem.noisy:
                built.expect_noise(noise or EXPECTED_NOISE)
            return Surrogate(self.space, built, sharers)

        return self.components.cached(name, build)

    def _model(self, column: int) -> Metric:
        evidence, is_objective = self.evidence, column < self.problem.objectives
        only_capped = any(b.column == column and math.isinf(b.at_least) for b in evidence.bounds)
        sign = -1.0 if only_capped and not is_objective else 1.0
        others = evidence.history.values.shape[1] - self.problem.objectives
        sharers = 1 if is_objective else math.ceil(others / FULL_METRICS)
        name, values = f"metric {column}" if column else "objective", sign * evidence.values(column)
        model = self.model(name, values, evidence.errors(column), is_objective, sharers)
        return replace(model, sign=sign)

    def _failure_risk(self, name: str, failures: Rows) -> FailureRisk:
        """Regresses on success as 1 and failure as 0. Failures at random come out as noise."""
        evidence = self.evidence
        rows = np.union1d(evidence.results, failures)
        succeeded = np.isin(rows, evidence.results)
        rate, sd = succeeded.mean(), succeeded.std()
        targets = (succeeded - rate) / sd
        seen = Observations(evidence.history.points, rows, targets, np.zeros(len(rows)))
        process = self.train(name, seen, SUCCESS_NOISE).process
        return FailureRisk(process, float(rate), float(sd))
