"""The models of a study: kept between requests, and brought up to date by each."""

from functools import cached_property

import numpy as np

from nextbest.optimize.acquisition.functions import Goal
from nextbest.optimize.acquisition.scorer import RESOLUTION, Safety, Scorer
from nextbest.optimize.algorithms import Composition
from nextbest.optimize.contract import ModelState, Problem
from nextbest.optimize.evidence import Evidence, Rows
from nextbest.optimize.spaces.grid import Grid
from nextbest.optimize.surrogates.fitting import Vector
from nextbest.optimize.surrogates.surrogate import Observations, Surrogate, Trained
from nextbest.optimize.surrogates.targets import Scale

OBJECTIVE, SUCCESS = "objective", "success"
"""The two surrogates, as they are named in the stored state."""

EXPECTED_NOISE = 0.05
"""Of a noisy problem, as a share of the results' variance. The fit goes on from there."""

NOISY_BOLDNESS = 2.0
"""Expected improvement takes the next result to be exact. Under noise it then stays so near
the best point that the differences drown."""

SUCCESS_NOISE = 0.5
"""Unlike results, failures are often down to chance. A few together mustn't close off a region."""

SAFE_SHARE = 0.7
"""A point is safe where its success rate is at least this much of the study's."""


class Guide:
    """A composition's parts, built for one problem and kept between requests."""

    def __init__(self, space: Grid, problem: Problem, composition: Composition) -> None:
        self.space = space
        self.problem = problem
        self.composition = composition
        self.search = composition.search(space, problem)
        self._surrogates: dict[str, Surrogate] = {}

    @property
    def nbytes(self) -> int:
        return sum(surrogate.nbytes for surrogate in self._surrogates.values())

    def surrogate(self, name: str) -> Surrogate:
        if name not in self._surrogates:
            kernel = self.composition.kernel(self.space, self.problem.edges)
            if name == SUCCESS:
                kernel.expect_noise(SUCCESS_NOISE)
            elif self.problem.noisy:
                kernel.expect_noise(EXPECTED_NOISE)
            self._surrogates[name] = Surrogate(self.space, kernel)
        return self._surrogates[name]


class Models:
    """A guide's surrogates, trained on one request's evidence."""

    def __init__(self, guide: Guide, evidence: Evidence, state: ModelState | None) -> None:
        self.guide, self.evidence = guide, evidence
        # A warm start would keep a trace of a result that has been taken out.
        self._stored = state if state and state.get("excluded") == evidence.excluded_digest else {}
        self.state: ModelState = {"excluded": evidence.excluded_digest}
        self.fit_seconds = 0.0

        history = evidence.history
        self.scale = Scale(history.values[evidence.results])
        told_noise = self.scale.variances(evidence.errors)
        self._exact = not guide.problem.noisy
        seen = Observations(
            history.points, evidence.results, self.scale.targets, told_noise, self._exact
        )
        self.objective = self._train(OBJECTIVE, seen)

    def elite(self, count: int) -> Rows:
        """The rows of up to `count` different points, those believed best first."""
        if self._exact:
            return self.evidence.best_rows(count)
        means = np.round(self._fitted_means / RESOLUTION)
        return self.evidence.best_of(self.objective.rows, means, count)

    def scorer(self) -> Scorer:
        guide, options = self.guide, self.guide.problem.options
        # The best of many noisy results is mostly luck, and too high for anything to beat.
        best = (self.scale.targets if self._exact else self._fitted_means).max()
        to_beat = best + self.scale.distance(options.xi)
        boldness = NOISY_BOLDNESS if not self._exact and options.acquisition == "ei" else 1.0
        level, beta = guide.space.tensor(np.array([to_beat, options.beta]))
        goal = Goal(level, beta, boldness)
        safety = self._train_safety() if len(self.evidence.failures) else None
        return Scorer(guide.composition.acquisition, self.objective.process, goal, safety)

    @cached_property
    def _fitted_means(self) -> Vector:
        return self.objective.process.fitted_means().cpu().numpy()

    def _train(self, name: str, seen: Observations) -> Trained:
        trained = self.guide.surrogate(name).train(seen, self._stored.get(name))
        self.state[name] = trained.state
        self.fit_seconds += trained.fit_seconds
        return trained

    def _train_safety(self) -> Safety:
        """Regresses on success as 1 and failure as 0. Failures at random come out as noise."""
        evidence = self.evidence
        rows = np.union1d(evidence.results, evidence.failures)
        succeeded = np.isin(rows, evidence.results)
        rate, sd = succeeded.mean(), succeeded.std()
        targets = (succeeded - rate) / sd
        seen = Observations(evidence.history.points, rows, targets, np.zeros(len(rows)))
        threshold = self.guide.space.tensor(np.array((SAFE_SHARE - 1) * rate / sd))
        return Safety(self._train(SUCCESS, seen).process, threshold)
