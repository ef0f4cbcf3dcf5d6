"""What every kind of study's models have in common."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from torch import Tensor

from nextbest.optimize.acquisition.feasibility import InfeasibilityRisk
from nextbest.optimize.acquisition.risk import BoundRisk, FailureRisk, Risk
from nextbest.optimize.acquisition.scorer import RESOLUTION, Scored, Scorer
from nextbest.optimize.arrays import Rows, Values
from nextbest.optimize.components import Components
from nextbest.optimize.contract import ModelState, Prediction, Predictions, Recommendation
from nextbest.optimize.evidence import Evidence
from nextbest.optimize.search.context import Context
from nextbest.optimize.surrogates.kernel import SpaceKernel
from nextbest.optimize.surrogates.surrogate import Observations, Surrogate, Trained
from nextbest.optimize.surrogates.targets import Scale

EXPECTED_NOISE = 0.05
"""Of a noisy problem, as a share of the results' variance. The fit goes on from there."""

SUCCESS_NOISE = 0.5
"""Unlike results, failures are often down to chance. A few together mustn't close off a region."""

SAFE_SHARE = 0.7
"""A point is safe where its success rate is at least this much of the study's."""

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
class Metric:
    """The model of one column of the history's values."""

    trained: Trained
    scale: Scale
    sign: float = 1.0
    """It models the values times this, so that the scale's long tail lies on the unwanted side."""

    def predict(self, points: Tensor) -> list[Prediction]:
        at = self.trained.process.before_pending(points)
        return list(map(self.prediction, at.mean.tolist(), at.variance.sqrt().tolist()))

    def prediction(self, mean: float, sd: float) -> Prediction:
        """From the model's targets back to the column's units."""
        turned = self.scale.prediction(mean, sd)
        return Prediction(self.sign * turned.mean, turned.sd)


class Beliefs(ABC):
    """A study's models, trained on one request's evidence. It holds at least one result."""

    def __init__(
        self, components: Components, evidence: Evidence, state: ModelState | None
    ) -> None:
        self.components, self.evidence = components, evidence
        self.space, self.problem = components.space, components.problem
        # Refitting from the stored values would keep a trace of a result that has been excluded.
        self.stored = state if state and state.get("excluded") == evidence.excluded_digest else {}
        self.state: ModelState = {"excluded": evidence.excluded_digest}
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
        others = (metric.predict(points) for metric in self.other_metrics())
        return list(zip(self.predict_first(points), *others, strict=True))

    def predict_first(self, points: Tensor) -> list[Prediction]:
        """The same for the first column only."""
        return self.metric(0).predict(points)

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
    def risks(self) -> list[Risk]:
        """That a trial fails, and that its result breaks a bound."""
        risks: list[Risk] = []
        failures, infeasible = self.evidence.failures, self.evidence.infeasible
        if len(infeasible) and self.space.continuous.any():
            risks.append(InfeasibilityRisk.of(self._failure_risk("allowed", infeasible).process))
            failures = np.setdiff1d(failures, infeasible)
        if len(failures):
            risks.append(self._failure_risk("success", failures))
        for bound in self.evidence.bounds:
            metric = self.metric(bound.column)
            ends = (metric.scale.target(metric.sign * e) for e in (bound.at_least, bound.at_most))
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

        def build() -> Surrogate:
            built = (kernel or self.kernel)()
            if noise is not None or self.problem.noisy:
                built.expect_noise(noise or EXPECTED_NOISE)
            return Surrogate(self.space, built, sharers)

        trained = self.components.cached(name, build).train(seen, self.stored.get(name))
        self.state[name] = trained.state
        self.fit_seconds += trained.fit_seconds
        return trained

    def _model(self, column: int) -> Metric:
        evidence, is_objective = self.evidence, column < self.problem.objectives
        only_capped = any(b.column == column and math.isinf(b.at_least) for b in evidence.bounds)
        sign = -1.0 if only_capped and not is_objective else 1.0
        scale = Scale(sign * evidence.values(column))
        seen = self.observations(
            scale.targets, scale.variances(evidence.errors(column)), is_objective
        )
        others = evidence.history.values.shape[1] - self.problem.objectives
        sharers = 1 if is_objective else math.ceil(others / FULL_METRICS)
        trained = self.train(f"metric {column}" if column else "objective", seen, sharers=sharers)
        return Metric(trained, scale, sign)

    def _failure_risk(self, name: str, failures: Rows) -> Risk:
        """Regresses on success as 1 and failure as 0. Failures at random come out as noise."""
        evidence = self.evidence
        rows = np.union1d(evidence.results, failures)
        succeeded = np.isin(rows, evidence.results)
        rate, sd = succeeded.mean(), succeeded.std()
        targets = (succeeded - rate) / sd
        seen = Observations(evidence.history.points, rows, targets, np.zeros(len(rows)))
        process = self.train(name, seen, SUCCESS_NOISE).process
        return FailureRisk(process, float((SAFE_SHARE - 1) * rate / sd))
