"""The one loop of every model-based algorithm: train, then search and condition point by point."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.acquisition.functions import Goal
from nextbest.optimize.acquisition.scorer import Safety, Scorer
from nextbest.optimize.algorithms import Composition
from nextbest.optimize.contract import ModelState, Prediction, Problem
from nextbest.optimize.evidence import Evidence
from nextbest.optimize.randomness import Purpose, stream
from nextbest.optimize.search.context import Context
from nextbest.optimize.spaces.grid import Grid
from nextbest.optimize.spaces.tried import Tried
from nextbest.optimize.surrogates.gp import GaussianProcess
from nextbest.optimize.surrogates.surrogate import Observations, Surrogate, Trained
from nextbest.optimize.surrogates.targets import Scale

WORK_PER_POINT = 2**26
WORK_PER_BATCH = 2**30


class Guide:
    """A composition's parts, built for one problem and kept between requests."""

    def __init__(self, space: Grid, problem: Problem, composition: Composition) -> None:
        self.space = space
        self.problem = problem
        self.composition = composition
        self.search = composition.search(space, problem)
        self.objective = Surrogate(space, composition.kernel(space, problem.edges))
        self.success = Surrogate(space, composition.kernel(space, problem.edges))

    @property
    def nbytes(self) -> int:
        return self.objective.nbytes + self.success.nbytes


class Batch:
    """The models as one request finds them, and the points that they choose."""

    def __init__(
        self, guide: Guide, evidence: Evidence, state: ModelState | None, designed: list[Tensor]
    ) -> None:
        """`designed` are the points that this same request takes from the design."""
        self._guide, self._evidence = guide, evidence
        space, options, history = guide.space, guide.problem.options, evidence.history

        # A warm start would keep a trace of a result that has been taken out.
        stored = state if state and state.get("excluded") == evidence.excluded_digest else {}
        self.state: ModelState = {"excluded": evidence.excluded_digest}
        self.fit_seconds = 0.0

        self._scale = Scale(history.values[evidence.results])
        seen = Observations(history.points, evidence.results, self._scale.targets)
        self._process = self._record(
            "objective", guide.objective.train(seen, stored.get("objective"))
        )
        to_beat = self._scale.targets.max() + self._scale.distance(options.xi)
        goal = Goal(*space.tensor(np.array([to_beat, options.beta])))
        safety = self._train_safety(stored.get("success")) if len(evidence.failures) else None
        self._scorer = Scorer(guide.composition.acquisition, self._process, goal, safety)

        pending = evidence.pending[-guide.objective.pending_limit :]
        if len(pending) or designed:
            self._scorer.add_pending(
                torch.vstack([space.from_rows(history.points[pending]), *designed])
            )

    @torch.inference_mode()
    def choose(self, tried: Tried, drawn: range) -> Iterator[tuple[Tensor, Prediction]]:
        """A point for each number in `drawn`. The caller adds each to `tried`."""
        guide, evidence, levels = self._guide, self._evidence, self._evidence.history.points
        problem, space = guide.problem, guide.space
        elite = space.from_rows(levels[evidence.best_rows(problem.options.best_k)])
        walked = space.from_rows(levels[evidence.searched[-1:]])
        current = walked[0] if len(walked) else elite[0]
        work = min(WORK_PER_POINT, WORK_PER_BATCH // len(drawn))
        for step, number in enumerate(drawn, start=len(evidence.searched)):
            rng = stream(problem.seed, Purpose.SUGGESTION, number)
            context = Context(self._scorer, tried, elite, current, step, work, rng)
            current = self._scorer.choose(guide.search(context), rng)
            yield current, self._predict(current)
            if number != drawn[-1]:
                self._scorer.add_pending(current[None])

    def _train_safety(self, state: ModelState | None) -> Safety:
        """Regresses on success as 1 and failure as 0. Failures at random come out as noise."""
        evidence = self._evidence
        rows = np.union1d(evidence.results, evidence.failures)
        succeeded = np.isin(rows, evidence.results)
        rate, sd = succeeded.mean(), succeeded.std()
        seen = Observations(evidence.history.points, rows, (succeeded - rate) / sd)
        process = self._record("success", self._guide.success.train(seen, state))
        threshold = (0.7 * rate - rate) / sd
        return Safety(process, self._guide.space.tensor(np.array(threshold)))

    def _record(self, name: str, trained: Trained) -> GaussianProcess:
        self.state[name] = trained.state
        self.fit_seconds += trained.fit_seconds
        return trained.process

    def _predict(self, point: Tensor) -> Prediction:
        posterior = self._process.posterior(point[None])
        return self._scale.prediction(float(posterior.mean), float(posterior.variance.sqrt()))
